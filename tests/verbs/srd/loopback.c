// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/random.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>

#include "loopback.h"

static char *device_name = "efa_0";
module_param_named(device, device_name, charp, 0444);
MODULE_PARM_DESC(device, "The adapter to test");

bool has_events, has_fast_reg, has_read, has_write;
module_param_named(events, has_events, bool, 0444);
MODULE_PARM_DESC(events, "The adapter has event queues");
module_param_named(fast_reg, has_fast_reg, bool, 0444);
MODULE_PARM_DESC(fast_reg, "The adapter has fast registration");
module_param_named(read, has_read, bool, 0444);
MODULE_PARM_DESC(read, "The adapter has RDMA read");
module_param_named(write, has_write, bool, 0444);
MODULE_PARM_DESC(write, "The adapter has RDMA write");

struct ib_ah *create_own_ah(struct loopback *lb)
{
	struct rdma_ah_attr attr = { .port_num = 1 };
	union ib_gid gid;
	int err;

	err = rdma_query_gid(lb->device, 1, 0, &gid);
	if (err)
		return ERR_PTR(err);

	rdma_ah_set_grh(&attr, &gid, 0, 0, 0, 0);
	return rdma_create_ah(lb->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
}

struct ib_qp *create_qp(struct loopback *lb, struct ib_cq *cq, enum ib_qp_type type, u32 depth)
{
	struct ib_qp_init_attr attr = {
		.qp_type = type,
		.send_cq = cq,
		.recv_cq = cq,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = {
			.max_send_wr = depth,
			.max_recv_wr = depth,
			.max_send_sge = 2,
			.max_recv_sge = 3,
			.max_inline_data = 32,
		},
	};

	return ib_create_qp(lb->pd, &attr);
}

/* Return: a new Q_Key, which keeps out late packets for the last QP of this number. */
u32 start_qp(struct kunit *test, struct ib_qp *qp, u8 rnr_retry)
{
	struct ib_qp_attr attr = {
		.port_num = 1,
		.qkey = get_random_u32() & ~IB_QP_SET_QKEY,
		.rnr_retry = rnr_retry,
	};
	int rnr = qp->qp_type == EFA_QPT_SRD ? IB_QP_RNR_RETRY : 0;

	attr.qp_state = IB_QPS_INIT;
	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PORT | IB_QP_QKEY |
					   IB_QP_PKEY_INDEX), 0);
	attr.qp_state = IB_QPS_RTR;
	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp, &attr, IB_QP_STATE), 0);
	attr.qp_state = IB_QPS_RTS;
	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN | rnr), 0);
	return attr.qkey;
}

static void on_completion(struct ib_cq *cq, void *context)
{
	struct end *end = context;

	end->event_cpu = smp_processor_id();
	complete(&end->event);
}

/* Without a drain. */
void close_end(struct end *end)
{
	if (!IS_ERR_OR_NULL(end->qp))
		ib_destroy_qp(end->qp);
	if (!IS_ERR_OR_NULL(end->cq))
		ib_destroy_cq(end->cq);
	end->qp = NULL;
	end->cq = NULL;
}

/* Give @end a new CQ and a new QP that is ready to send. */
void open_end(struct kunit *test, struct end *end, enum ib_qp_type type, int vector, u8 rnr_retry)
{
	struct ib_cq_init_attr attr = { .cqe = 2 * QUEUE_DEPTH, .comp_vector = vector };
	struct loopback *lb = test->priv;

	close_end(end);
	init_completion(&end->event);
	end->cq = ib_create_cq(lb->device, on_completion, NULL, end, &attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->cq);
	end->qp = create_qp(lb, end->cq, type, QUEUE_DEPTH);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->qp);
	end->qkey = start_qp(test, end->qp, rnr_retry);
}

static void init_end(struct kunit *test, struct end *end)
{
	struct loopback *lb = test->priv;

	end->buffer = dma_alloc_coherent(lb->device->dma_device, BUFFER_SIZE, &end->dma,
					 GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, end->buffer);
	open_end(test, end, EFA_QPT_SRD, 0, RNR_FOREVER);
}

static void exit_end(struct loopback *lb, struct end *end)
{
	if (end->buffer)
		dma_free_coherent(lb->device->dma_device, BUFFER_SIZE, end->buffer, end->dma);
}

static void loopback_destroy(void *context)
{
	struct loopback *lb = context;

	exit_end(lb, &lb->a);
	exit_end(lb, &lb->b);
	if (!IS_ERR_OR_NULL(lb->ah))
		rdma_destroy_ah(lb->ah, RDMA_DESTROY_AH_SLEEPABLE);
	if (!IS_ERR_OR_NULL(lb->pd))
		ib_dealloc_pd(lb->pd);
	ib_device_put(lb->device);
}

int loopback_init(struct kunit *test)
{
	struct loopback *lb = kunit_kzalloc(test, sizeof(*lb), GFP_KERNEL);
	struct ib_port_attr port;
	struct rnd_state random;

	KUNIT_ASSERT_NOT_NULL(test, lb);
	test->priv = lb;

	lb->device = ib_device_get_by_name(device_name, RDMA_DRIVER_EFA);
	KUNIT_ASSERT_NOT_NULL(test, lb->device);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, loopback_destroy, lb), 0);
	KUNIT_ASSERT_EQ(test, ib_query_port(lb->device, 1, &port), 0);
	lb->mtu = port.max_msg_sz;

	lb->pd = ib_alloc_pd(lb->device, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, lb->pd);
	lb->ah = create_own_ah(lb);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, lb->ah);
	init_end(test, &lb->a);
	init_end(test, &lb->b);

	prandom_seed_state(&random, get_random_u64());
	prandom_bytes_state(&random, lb->a.buffer, BUFFER_SIZE);
	return 0;
}

/* Runs before the test's own actions, which may free what the QPs use. */
void loopback_exit(struct kunit *test)
{
	struct loopback *lb = test->priv;

	if (!lb)
		return;
	close_end(&lb->a);
	close_end(&lb->b);
}

struct ib_sge local_sge(struct end *end, u32 offset, u32 length)
{
	return (struct ib_sge) { end->dma + offset, length, end->qp->pd->local_dma_lkey };
}

struct ib_srd_wr request_to_b(struct loopback *lb, enum ib_wr_opcode opcode, u64 wr_id,
			      struct ib_sge *sges, int num_sge)
{
	return (struct ib_srd_wr) {
		.wr = { .wr_id = wr_id, .opcode = opcode, .sg_list = sges, .num_sge = num_sge },
		.ah = lb->ah,
		.remote_qpn = lb->b.qp->qp_num,
		.remote_qkey = lb->b.qkey,
	};
}

/* With interrupts off, as under a consumer's lock. */
void post_send(struct kunit *test, struct end *end, struct ib_send_wr *wr)
{
	int err;

	local_irq_disable();
	err = ib_post_send(end->qp, wr, NULL);
	local_irq_enable();
	KUNIT_ASSERT_EQ(test, err, 0);
}

void post_recv(struct kunit *test, struct end *end, u64 wr_id, u32 offset, u32 length)
{
	struct ib_sge sge = local_sge(end, offset, length);
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };

	KUNIT_ASSERT_EQ(test, ib_post_recv(end->qp, &wr, NULL), 0);
}

/* Where there are events it relies on them, so that a lost one fails the test. */
struct ib_wc next_wc(struct kunit *test, struct end *end)
{
	unsigned long deadline = jiffies + TIMEOUT;
	struct ib_wc wc;
	int ret;

	while (!ib_poll_cq(end->cq, 1, &wc)) {
		KUNIT_ASSERT_TRUE(test, time_before(jiffies, deadline));

		reinit_completion(&end->event);
		ret = ib_req_notify_cq(end->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);
		if (!has_events) {
			KUNIT_ASSERT_EQ(test, ret, -EOPNOTSUPP);
			fsleep(200);
		} else if (ret != 1) {
			KUNIT_ASSERT_EQ(test, ret, 0);
			KUNIT_ASSERT_GT(test, wait_for_completion_timeout(&end->event, TIMEOUT), 0);
		}
	}

	KUNIT_EXPECT_PTR_EQ(test, wc.qp, end->qp);
	return wc;
}

struct ib_wc expect_wc(struct kunit *test, struct end *end, u64 wr_id, enum ib_wc_opcode opcode,
		       enum ib_wc_status status)
{
	struct ib_wc wc = next_wc(test, end);

	KUNIT_ASSERT_EQ_MSG(test, wc.status, status, "EFA status %u", wc.vendor_err);
	KUNIT_EXPECT_EQ(test, wc.wr_id, wr_id);
	KUNIT_EXPECT_EQ(test, wc.opcode, opcode);
	return wc;
}

/* KUNIT_EXPECT_MEMEQ() would print every byte of a large buffer. */
void expect_bytes(struct kunit *test, const u8 *actual, const u8 *expected, size_t length)
{
	KUNIT_ASSERT_EQ_MSG(test, memcmp(actual, expected, length), 0, "%zu bytes", length);
}

MODULE_DESCRIPTION("Loopback tests of EFA's kernel verbs");
MODULE_LICENSE("Dual BSD/GPL");
