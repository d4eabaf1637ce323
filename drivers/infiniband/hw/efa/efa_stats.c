// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * hw_counters. The device's are kept by the driver, and the port's by the
 * adapter. Monitoring tools depend on the names and their order.
 */
#include "efa_setup.h"

static const struct rdma_stat_desc efa_device_counters[EFA_NUM_COUNTERS] = {
	[EFA_COUNT_SUBMITTED_CMDS]	= { "submitted_cmds" },
	[EFA_COUNT_COMPLETED_CMDS]	= { "completed_cmds" },
	[EFA_COUNT_CMDS_ERR]		= { "cmds_err" },
	[EFA_COUNT_NO_COMPLETION_CMDS]	= { "no_completion_cmds" },
	[EFA_COUNT_KEEP_ALIVE]		= { "keep_alive_rcvd" },
	[EFA_COUNT_ALLOC_PD_ERR]	= { "alloc_pd_err" },
	[EFA_COUNT_CREATE_QP_ERR]	= { "create_qp_err" },
	[EFA_COUNT_CREATE_CQ_ERR]	= { "create_cq_err" },
	[EFA_COUNT_REG_MR_ERR]		= { "reg_mr_err" },
	[EFA_COUNT_ALLOC_UCONTEXT_ERR]	= { "alloc_ucontext_err" },
	[EFA_COUNT_CREATE_AH_ERR]	= { "create_ah_err" },
	[EFA_COUNT_MMAP_ERR]		= { "mmap_err" },
	[EFA_COUNT_ALLOC_MR_ERR]	= { "alloc_mr_err" },
	[EFA_COUNT_GET_DMA_MR_ERR]	= { "get_dma_mr_err" },
};

/* A paragraph for each enum efa_stats_kind, in the order of its response. */
static const struct rdma_stat_desc efa_port_counters[] = {
	{ "tx_bytes" }, { "tx_pkts" }, { "rx_bytes" }, { "rx_pkts" }, { "rx_drops" },

	{ "send_bytes" }, { "send_wrs" }, { "recv_bytes" }, { "recv_wrs" },

	{ "rdma_read_wrs" }, { "rdma_read_bytes" }, { "rdma_read_wr_err" },
	{ "rdma_read_resp_bytes" },

	{ "rdma_write_wrs" }, { "rdma_write_bytes" }, { "rdma_write_wr_err" },
	{ "rdma_write_recv_bytes" },

	{ "retrans_bytes" }, { "retrans_pkts" }, { "retrans_timeout_events" },
	{ "unresponsive_remote_events" }, { "impaired_remote_conn_events" },
};

static const u8 efa_counters_of_kind[] = {
	[EFA_STATS_PACKETS]	= 5,
	[EFA_STATS_MESSAGES]	= 4,
	[EFA_STATS_RDMA_READ]	= 4,
	[EFA_STATS_RDMA_WRITE]	= 4,
	[EFA_STATS_NETWORK]	= 5,
};

static struct rdma_hw_stats *efa_alloc_device_stats(struct ib_device *ibdev)
{
	return rdma_alloc_hw_stats_struct(efa_device_counters, ARRAY_SIZE(efa_device_counters),
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static struct rdma_hw_stats *efa_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(efa_port_counters, ARRAY_SIZE(efa_port_counters),
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

/* A kind that this adapter lacks stays at 0, and does not spoil the others. */
static int efa_read_port_counters(struct efa_dev *dev, enum efa_stats_kind kind, u64 *values)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_GET_STATS };
	struct efa_resp resp;
	int i, err;

	if (kind == EFA_STATS_RDMA_WRITE && !(dev->limits.caps & EFA_CAP_RDMA_WRITE))
		return 0;

	cmd.get_stats.kind = kind;
	/* Anyone may read the counters. */
	err = efa_admin_exec_for(dev, true, &cmd, &resp);
	if (err)
		return err == -EOPNOTSUPP || err == -EINVAL ? 0 : err;

	for (i = 0; i < efa_counters_of_kind[kind]; i++)
		values[i] = le64_to_cpu(resp.stats[i]);
	return 0;
}

static int efa_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index)
{
	struct efa_dev *dev = to_efa_dev(ibdev);
	int kind, err, count = 0;

	if (!port) {
		for (; count < EFA_NUM_COUNTERS; count++)
			stats->value[count] = atomic64_read(&dev->counters[count]);
		return count;
	}

	for (kind = 0; kind < ARRAY_SIZE(efa_counters_of_kind); kind++) {
		err = efa_read_port_counters(dev, kind, stats->value + count);
		/* A failed registration flushes queues, which is not allowed with the reserves. */
		if (err && READ_ONCE(dev->ibdev))
			return err;
		count += efa_counters_of_kind[kind];
	}
	return count;
}

const struct ib_device_ops efa_stats_ops = {
	.alloc_hw_device_stats = efa_alloc_device_stats,
	.alloc_hw_port_stats = efa_alloc_port_stats,
	.get_hw_stats = efa_get_stats,
};
