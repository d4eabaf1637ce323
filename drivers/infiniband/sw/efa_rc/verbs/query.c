// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a link says of itself: limits, port and counters. */

#include "../proto/integrity.h"
#include "user.h"

/* The core asks as the link is added, and keeps the answer. It asks again for applications. */
static int efa_rc_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			       struct ib_udata *udata)
{
	int max_sge = READ_ONCE(efa_rc_params.max_sge);

	/* The parameters may have changed since. */
	if (attr != &ibdev->attrs) {
		*attr = ibdev->attrs;
		return 0;
	}

	*attr = (struct ib_device_attr) {
		.sys_image_guid = ibdev->node_guid,
		.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY | IBK_ALLOW_USER_UNREG,
		.max_pd = EFA_RC_MAX_QP,
		.max_cq = EFA_RC_MAX_QP,
		.max_cqe = EFA_RC_MAX_CQE,
		.cq_caps.max_cq_moderation_count = U16_MAX,
		.cq_caps.max_cq_moderation_period = U16_MAX,
		.max_qp = EFA_RC_MAX_QP,
		.max_qp_wr = EFA_RC_MAX_WR,
		.max_send_sge = max_sge,
		.max_recv_sge = max_sge,
		/* rdma_rw reads into one MR, and NFS takes a larger value for its MRs' depth. */
		.max_sge_rd = 1,
		.max_srq = EFA_RC_MAX_QP,
		.max_srq_wr = EFA_RC_MAX_SRQ_WR,
		.max_srq_sge = max_sge,
		.atomic_cap = IB_ATOMIC_GLOB,
		.max_qp_rd_atom = EFA_RC_READ_DEPTH,
		.max_qp_init_rd_atom = EFA_RC_READ_DEPTH,
		.max_res_rd_atom = EFA_RC_MAX_QP * EFA_RC_READ_DEPTH,
		.max_mr = FIELD_MAX(EFA_RC_KEY_INDEX),
		.max_mr_size = (u64)EFA_RC_MAX_MR_PAGES * PAGE_SIZE,
		.max_fast_reg_page_list_len = EFA_RC_MAX_MR_PAGES,
		.page_size_cap = GENMASK(PAGE_SHIFT, ilog2(SZ_4K)),
	};

	if (READ_ONCE(efa_rc_params.integrity)) {
		attr->kernel_cap_flags |= IBK_INTEGRITY_HANDOVER;
		attr->max_pi_fast_reg_page_list_len = EFA_RC_MAX_PI_PAGES;
		attr->sig_prot_cap = IB_PROT_T10DIF_TYPE_1 | IB_PROT_T10DIF_TYPE_2 |
				     IB_PROT_T10DIF_TYPE_3;
		attr->sig_guard_cap = IB_GUARD_T10DIF_CRC | IB_GUARD_T10DIF_CSUM;
	}
	if (to_efa_rc_link(ibdev)->for_users)
		efa_rc_user_query_device(attr);
	return 0;
}

/* The core has already filled in the state and MTU, from the interface. */
static int efa_rc_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	/* It also asks for an IPv4 address, which a link does not need. */
	if (attr->state != IB_PORT_DOWN) {
		bool usable = efa_rc_adapters_usable();

		attr->state = usable ? IB_PORT_ACTIVE : IB_PORT_DOWN;
		attr->phys_state = usable ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_POLLING;
	}

	attr->gid_tbl_len = 1;
	attr->max_msg_sz = EFA_RC_MAX_MESSAGE;
	/* Nominal: adapters come and go. */
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_EDR;
	return 0;
}

static int efa_rc_get_port_immutable(struct ib_device *ibdev, u32 port,
				     struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable) {
		.core_cap_flags = RDMA_CORE_PORT_IWARP,
		.gid_tbl_len = 1,
	};
	return 0;
}

static int efa_rc_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	*gid = to_efa_rc_link(ibdev)->gid;
	return 0;
}

static const struct rdma_stat_desc efa_rc_stat_descs[EFA_RC_STAT_COUNT] = {
	[EFA_RC_STAT_TX_BYTES].name = "tx_bytes",
	[EFA_RC_STAT_RX_BYTES].name = "rx_bytes",
	[EFA_RC_STAT_TX_MESSAGES].name = "tx_messages",
	[EFA_RC_STAT_RX_MESSAGES].name = "rx_messages",
	[EFA_RC_STAT_DIRECT_BYTES].name = "direct_bytes",
	[EFA_RC_STAT_RELAYED_BYTES].name = "relayed_bytes",
	[EFA_RC_STAT_GRANTS].name = "grants",
	[EFA_RC_STAT_STALE_GRANTS].name = "stale_grants",
	[EFA_RC_STAT_EARLY_PACKETS].name = "early_packets",
	[EFA_RC_STAT_GRANT_HITS].name = "grant_hits",
	[EFA_RC_STAT_GRANT_MISSES].name = "grant_misses",
	[EFA_RC_STAT_CREDIT_STALLS].name = "credit_stalls",
	[EFA_RC_STAT_RESETS].name = "resets",
	[EFA_RC_STAT_FAILOVERS].name = "failovers",
	[EFA_RC_STAT_RESENT_PACKETS].name = "resent_packets",
	[EFA_RC_STAT_RETRIES].name = "retries",
	[EFA_RC_STAT_DROPS].name = "drops",
	[EFA_RC_STAT_LANE_RESETS].name = "lane_resets",
	[EFA_RC_STAT_REFUSALS].name = "refusals",
};

static struct rdma_hw_stats *efa_rc_alloc_stats(struct ib_device *ibdev, u32 port)
{
	return rdma_alloc_hw_stats_struct(efa_rc_stat_descs, EFA_RC_STAT_COUNT,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int efa_rc_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
			    int index)
{
	struct efa_rc_link *link = to_efa_rc_link(ibdev);
	int cpu, i;

	for (i = 0; i < EFA_RC_STAT_COUNT; i++) {
		stats->value[i] = 0;
		for_each_possible_cpu(cpu)
			stats->value[i] += per_cpu_ptr(link->stats, cpu)->value[i] +
					   per_cpu(efa_rc_host_stats, cpu).value[i];
	}
	return EFA_RC_STAT_COUNT;
}

const struct ib_device_ops efa_rc_query_ops = {
	.query_device = efa_rc_query_device,
	.query_port = efa_rc_query_port,
	.query_gid = efa_rc_query_gid,
	.get_port_immutable = efa_rc_get_port_immutable,
	.alloc_hw_port_stats = efa_rc_alloc_stats,
	.get_hw_stats = efa_rc_get_stats,
};
