// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Flush, drain, and destroying objects that are in use. */
#include "loopback.h"

/* With no receive posted at b, these stay in flight for ever. */
static void post_stuck_sends(struct kunit *test, int count)
{
	struct loopback *lb = test->priv;
	struct ib_sge sge = local_sge(&lb->a, 0, 512);
	struct ib_srd_wr wr = request_to_b(lb, IB_WR_SEND, 0, &sge, 1);

	for (; wr.wr.wr_id < count; wr.wr.wr_id++)
		post_send(test, &lb->a, &wr.wr);
}

static void exchange(struct kunit *test, u64 wr_id)
{
	struct loopback *lb = test->priv;
	struct ib_sge sge = local_sge(&lb->a, wr_id, 512);
	struct ib_srd_wr wr = request_to_b(lb, IB_WR_SEND, wr_id, &sge, 1);

	post_recv(test, &lb->b, wr_id, 0, lb->mtu);
	post_send(test, &lb->a, &wr.wr);
	expect_wc(test, &lb->a, wr_id, IB_WC_SEND, IB_WC_SUCCESS);
	expect_wc(test, &lb->b, wr_id, IB_WC_RECV, IB_WC_SUCCESS);
	expect_bytes(test, lb->b.buffer, lb->a.buffer + wr_id, 512);
}

static void error_state_flushes_each_request_once(struct kunit *test)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct loopback *lb = test->priv;
	struct ib_wc wc;
	u32 seen = 0;
	int i;

	post_stuck_sends(test, 8);
	for (i = 8; i < 15; i++)
		post_recv(test, &lb->a, i, 0, lb->mtu);
	KUNIT_ASSERT_EQ(test, ib_modify_qp(lb->a.qp, &attr, IB_QP_STATE), 0);
	post_recv(test, &lb->a, 15, 0, lb->mtu);

	for (i = 0; i < 16; i++) {
		KUNIT_ASSERT_EQ(test, ib_poll_cq(lb->a.cq, 1, &wc), 1);
		KUNIT_EXPECT_EQ(test, wc.status, IB_WC_WR_FLUSH_ERR);
		KUNIT_EXPECT_EQ(test, wc.opcode, wc.wr_id < 8 ? IB_WC_SEND : IB_WC_RECV);
		seen |= BIT(wc.wr_id);
	}
	KUNIT_EXPECT_EQ(test, seen, 0xffff);
	KUNIT_EXPECT_EQ(test, ib_poll_cq(lb->a.cq, 1, &wc), 0);
}

struct counted_cqe {
	struct ib_cqe cqe;
	int flushed;
};

static void count_flush(struct ib_cq *cq, struct ib_wc *wc)
{
	struct counted_cqe *counted = container_of(wc->wr_cqe, struct counted_cqe, cqe);

	counted->flushed += wc->status == IB_WC_WR_FLUSH_ERR;
}

static void drain_on(struct kunit *test, enum ib_poll_context context)
{
	struct counted_cqe counted = { .cqe.done = count_flush };
	struct loopback *lb = test->priv;
	struct ib_sge sge = local_sge(&lb->a, 0, lb->mtu);
	struct ib_recv_wr recv = { .wr_cqe = &counted.cqe, .sg_list = &sge, .num_sge = 1 };
	struct ib_srd_wr send = request_to_b(lb, IB_WR_SEND, (uintptr_t)&counted.cqe, &sge, 1);
	struct ib_cq *cq;
	struct ib_qp *qp;
	int i;

	cq = ib_alloc_cq(lb->device, NULL, 16, 0, context);
	if (!has_events && context != IB_POLL_DIRECT) {
		/* Nothing would ever poll it. */
		KUNIT_EXPECT_EQ(test, PTR_ERR(cq), -EOPNOTSUPP);
		return;
	}
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, cq);
	qp = create_qp(lb, cq, EFA_QPT_SRD, 8);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, qp);
	start_qp(test, qp, RNR_FOREVER);

	/* The drain needs one entry of each queue for itself. */
	for (i = 0; i < 7; i++) {
		KUNIT_EXPECT_EQ(test, ib_post_send(qp, &send.wr, NULL), 0);
		KUNIT_EXPECT_EQ(test, ib_post_recv(qp, &recv, NULL), 0);
	}
	ib_drain_qp(qp);
	KUNIT_EXPECT_EQ(test, counted.flushed, 14);

	ib_destroy_qp(qp);
	ib_free_cq(cq);
}

static void core_can_drain_a_qp(struct kunit *test)
{
	drain_on(test, IB_POLL_DIRECT);
	drain_on(test, IB_POLL_SOFTIRQ);
	drain_on(test, IB_POLL_WORKQUEUE);
}

static void last_handle_for_a_peer_cancels_its_sends(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_ah *second = create_own_ah(lb);
	int i;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, second);
	rdma_destroy_ah(lb->ah, RDMA_DESTROY_AH_SLEEPABLE);
	lb->ah = second;
	exchange(test, 1);

	post_stuck_sends(test, 4);
	rdma_destroy_ah(lb->ah, RDMA_DESTROY_AH_SLEEPABLE);
	lb->ah = NULL;
	for (i = 0; i < 4; i++)
		KUNIT_EXPECT_NE(test, next_wc(test, &lb->a).status, IB_WC_SUCCESS);
}

/* Each new CQ and QP gets the number of one that died armed and busy. */
static void numbers_are_reused_under_traffic(struct kunit *test)
{
	struct loopback *lb = test->priv;
	int i;

	for (i = 0; i < 6; i++) {
		post_stuck_sends(test, 4);
		post_recv(test, &lb->a, 0, 0, lb->mtu);
		ib_req_notify_cq(lb->a.cq, IB_CQ_NEXT_COMP);
		open_end(test, &lb->a, EFA_QPT_SRD, 0, RNR_FOREVER);
		open_end(test, &lb->b, EFA_QPT_SRD, 0, RNR_FOREVER);
		exchange(test, 100 + i);
	}
}

static void running_out_of_qps_is_harmless(struct kunit *test)
{
	struct loopback *lb = test->priv;
	int count = 0, max = lb->device->attrs.max_qp;
	struct ib_qp **qps = kunit_kcalloc(test, max, sizeof(*qps), GFP_KERNEL);
	struct ib_qp *qp;

	KUNIT_ASSERT_NOT_NULL(test, qps);
	if (max > 16)
		kunit_skip(test, "the adapter has too many");

	/* Queues without entries need no room in the CQ. */
	while (!IS_ERR(qp = create_qp(lb, lb->a.cq, EFA_QPT_SRD, 0)) && count < max)
		qps[count++] = qp;
	KUNIT_EXPECT_EQ(test, PTR_ERR(qp), -ENOMEM);
	KUNIT_EXPECT_EQ(test, count, max - 2);

	open_end(test, &lb->b, EFA_QPT_SRD, 0, RNR_FOREVER);
	exchange(test, 1);
	while (count--)
		ib_destroy_qp(qps[count]);
}

static struct kunit_case lifetime_cases[] = {
	KUNIT_CASE(error_state_flushes_each_request_once),
	KUNIT_CASE(core_can_drain_a_qp),
	KUNIT_CASE(last_handle_for_a_peer_cancels_its_sends),
	KUNIT_CASE_SLOW(numbers_are_reused_under_traffic),
	KUNIT_CASE(running_out_of_qps_is_harmless),
	{}
};

static struct kunit_suite lifetime_suite = {
	.name = "efa_srd_lifetime",
	.init = loopback_init,
	.exit = loopback_exit,
	.test_cases = lifetime_cases,
};

kunit_test_suite(lifetime_suite);
