// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends and receives, over SRD and UD. */
#include "loopback.h"

#define WIDE_ID		0xfedcba9876543210ULL
#define GRH_SIZE	40

static void device_describes_itself(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_qp_init_attr init_attr;
	struct ib_port_attr port;
	struct ib_qp_attr attr;
	union ib_gid gid;
	u16 pkey;

	KUNIT_EXPECT_EQ(test, (bool)lb->device->kverbs_provider, true);
	KUNIT_EXPECT_EQ(test, lb->device->attrs.vendor_id, 0x1d0f);
	KUNIT_EXPECT_EQ(test, lb->device->attrs.max_send_sge, 2);
	KUNIT_EXPECT_EQ(test, lb->device->attrs.max_sge_rd, 1);
	KUNIT_EXPECT_GE(test, lb->device->num_comp_vectors, 1);

	KUNIT_ASSERT_EQ(test, ib_query_port(lb->device, 1, &port), 0);
	KUNIT_EXPECT_EQ(test, port.state, IB_PORT_ACTIVE);
	KUNIT_EXPECT_EQ(test, port.active_mtu, IB_MTU_4096);
	KUNIT_EXPECT_EQ(test, port.max_msg_sz, 8928);
	KUNIT_ASSERT_EQ(test, ib_query_pkey(lb->device, 1, 0, &pkey), 0);
	KUNIT_EXPECT_EQ(test, pkey, 0xffff);
	KUNIT_ASSERT_EQ(test, lb->device->ops.query_gid(lb->device, 0, 0, &gid), 0);
	KUNIT_EXPECT_MEMEQ(test, &gid, "\xfe\x80", 2);

	open_end(test, &lb->a, EFA_QPT_SRD, 0, 3);
	KUNIT_ASSERT_EQ(test, ib_query_qp(lb->a.qp, &attr, IB_QP_STATE, &init_attr), 0);
	KUNIT_EXPECT_EQ(test, attr.qp_state, IB_QPS_RTS);
	KUNIT_EXPECT_EQ(test, attr.qkey, lb->a.qkey);
	KUNIT_EXPECT_EQ(test, attr.rnr_retry, 3);
}

static void send_gathers_and_scatters(struct kunit *test)
{
	struct loopback *lb = test->priv;
	const u32 lengths[] = { 0, 1, 2, 33, 4096, lb->mtu };
	struct ib_sge to[] = {
		local_sge(&lb->b, 0, 7),
		local_sge(&lb->b, 7, 1000),
		local_sge(&lb->b, 1007, SZ_64K),
	};
	struct ib_recv_wr recv = { .wr_id = ~WIDE_ID, .sg_list = to, .num_sge = 3 };
	int i;

	for (i = 0; i < ARRAY_SIZE(lengths); i++) {
		u32 head = lengths[i] / 2, tail = lengths[i] - head;
		struct ib_sge from[] = {
			local_sge(&lb->a, i, head),
			local_sge(&lb->a, SZ_64K, tail),
		};
		struct ib_srd_wr wr = request_to_b(lb, IB_WR_SEND, WIDE_ID, from, 2);
		struct ib_wc wc;

		KUNIT_ASSERT_EQ(test, ib_post_recv(lb->b.qp, &recv, NULL), 0);
		post_send(test, &lb->a, &wr.wr);
		expect_wc(test, &lb->a, WIDE_ID, IB_WC_SEND, IB_WC_SUCCESS);
		wc = expect_wc(test, &lb->b, ~WIDE_ID, IB_WC_RECV, IB_WC_SUCCESS);

		KUNIT_EXPECT_EQ(test, wc.byte_len, lengths[i]);
		KUNIT_EXPECT_EQ(test, wc.src_qp, lb->a.qp->qp_num);
		KUNIT_EXPECT_EQ(test, wc.wc_flags, 0);
		expect_bytes(test, lb->b.buffer, lb->a.buffer + i, head);
		expect_bytes(test, lb->b.buffer + head, lb->a.buffer + SZ_64K, tail);
		KUNIT_EXPECT_EQ(test, lb->b.buffer[lengths[i]], 0);
	}
}

static void inline_data_is_copied_at_post(struct kunit *test)
{
	struct loopback *lb = test->priv;
	u8 data[32];
	struct ib_sge sges[] = { { (uintptr_t)data, 5 }, { (uintptr_t)data + 5, 27 } };
	struct ib_srd_wr wr = request_to_b(lb, IB_WR_SEND_WITH_IMM, 1, sges, 2);
	struct ib_wc wc;

	memcpy(data, lb->a.buffer, sizeof(data));
	wr.wr.send_flags = IB_SEND_INLINE;
	wr.wr.ex.imm_data = cpu_to_be32(0x01020304);
	post_send(test, &lb->a, &wr.wr);
	memzero_explicit(data, sizeof(data));

	post_recv(test, &lb->b, 2, 0, lb->mtu);
	expect_wc(test, &lb->a, 1, IB_WC_SEND, IB_WC_SUCCESS);
	wc = expect_wc(test, &lb->b, 2, IB_WC_RECV, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 32);
	KUNIT_EXPECT_EQ(test, wc.wc_flags, IB_WC_WITH_IMM);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wc.ex.imm_data), 0x01020304);
	expect_bytes(test, lb->b.buffer, lb->a.buffer, 32);
}

/* Fill b's receive queue in one call. Request i takes the i-th 16 KiB. */
static void post_recv_chain(struct kunit *test)
{
	struct ib_recv_wr *wrs = kunit_kcalloc(test, QUEUE_DEPTH, sizeof(*wrs), GFP_KERNEL);
	struct ib_sge *sges = kunit_kcalloc(test, QUEUE_DEPTH, sizeof(*sges), GFP_KERNEL);
	struct loopback *lb = test->priv;
	int i;

	KUNIT_ASSERT_TRUE(test, wrs && sges);
	for (i = 0; i < QUEUE_DEPTH; i++) {
		sges[i] = local_sge(&lb->b, i * SZ_16K, lb->mtu);
		wrs[i] = (struct ib_recv_wr) { .wr_id = i, .sg_list = &sges[i], .num_sge = 1 };
		wrs[i].next = i + 1 < QUEUE_DEPTH ? &wrs[i + 1] : NULL;
	}
	KUNIT_ASSERT_EQ(test, ib_post_recv(lb->b.qp, wrs, NULL), 0);
}

/* Message @n is found by its immediate, as messages arrive in any order. */
static void full_chains_lap_every_ring(struct kunit *test)
{
	struct ib_srd_wr *wrs = kunit_kcalloc(test, QUEUE_DEPTH, sizeof(*wrs), GFP_KERNEL);
	struct ib_sge *sges = kunit_kcalloc(test, QUEUE_DEPTH, sizeof(*sges), GFP_KERNEL);
	struct loopback *lb = test->priv;
	u32 base, i, n;

	KUNIT_ASSERT_TRUE(test, wrs && sges);

	for (base = 0; base < 10 * QUEUE_DEPTH; base += QUEUE_DEPTH) {
		u64 sent = 0, filled = 0, arrived = 0;

		for (i = 0; i < QUEUE_DEPTH; i++) {
			n = base + i;
			sges[i] = local_sge(&lb->a, n * 1000, n * 13);
			wrs[i] = request_to_b(lb, IB_WR_SEND_WITH_IMM, i, &sges[i], 1);
			wrs[i].wr.ex.imm_data = cpu_to_be32(n);
			wrs[i].wr.next = i + 1 < QUEUE_DEPTH ? &wrs[i + 1].wr : NULL;
		}
		post_recv_chain(test);
		post_send(test, &lb->a, &wrs[0].wr);
		KUNIT_EXPECT_EQ(test, ib_post_send(lb->a.qp, &wrs[0].wr, NULL), -ENOMEM);

		for (i = 0; i < QUEUE_DEPTH; i++) {
			struct ib_wc send = next_wc(test, &lb->a), recv = next_wc(test, &lb->b);

			KUNIT_ASSERT_EQ(test, send.status, IB_WC_SUCCESS);
			KUNIT_ASSERT_EQ(test, recv.status, IB_WC_SUCCESS);
			n = be32_to_cpu(recv.ex.imm_data);
			KUNIT_ASSERT_LT(test, n - base, QUEUE_DEPTH);
			KUNIT_ASSERT_EQ(test, recv.byte_len, n * 13);
			expect_bytes(test, lb->b.buffer + recv.wr_id * SZ_16K,
				     lb->a.buffer + n * 1000, n * 13);
			sent |= BIT_ULL(send.wr_id);
			filled |= BIT_ULL(recv.wr_id);
			arrived |= BIT_ULL(n - base);
		}
		KUNIT_EXPECT_EQ(test, sent & filled & arrived, GENMASK_ULL(QUEUE_DEPTH - 1, 0));
	}
}

static void ud_payload_follows_the_grh(struct kunit *test)
{
	struct ib_ud_wr wr = { .wr = { .wr_id = 1, .opcode = IB_WR_SEND, .num_sge = 1 } };
	struct loopback *lb = test->priv;
	struct ib_sge sge;
	struct ib_wc wc;

	open_end(test, &lb->a, IB_QPT_UD, 0, 0);
	open_end(test, &lb->b, IB_QPT_UD, 0, 0);
	sge = local_sge(&lb->a, 0, 4096);
	wr.wr.sg_list = &sge;
	wr.ah = lb->ah;
	wr.remote_qpn = lb->b.qp->qp_num;
	wr.remote_qkey = lb->b.qkey;

	post_recv(test, &lb->b, 2, 0, GRH_SIZE + 4096);
	post_send(test, &lb->a, &wr.wr);
	expect_wc(test, &lb->a, 1, IB_WC_SEND, IB_WC_SUCCESS);
	wc = expect_wc(test, &lb->b, 2, IB_WC_RECV, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.byte_len, GRH_SIZE + 4096);
	KUNIT_EXPECT_EQ(test, wc.src_qp, lb->a.qp->qp_num);
	expect_bytes(test, lb->b.buffer + GRH_SIZE, lb->a.buffer, 4096);
}

static void send_without_a_receive_fails_alone(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_srd_wr wr = request_to_b(lb, IB_WR_SEND, 1, NULL, 0);
	struct ib_wc wc;

	open_end(test, &lb->a, EFA_QPT_SRD, 0, 1);
	post_send(test, &lb->a, &wr.wr);
	wc = expect_wc(test, &lb->a, 1, IB_WC_SEND, IB_WC_RNR_RETRY_EXC_ERR);
	KUNIT_EXPECT_EQ(test, wc.vendor_err, 10);

	post_recv(test, &lb->b, 2, 0, lb->mtu);
	post_send(test, &lb->a, &wr.wr);
	expect_wc(test, &lb->a, 1, IB_WC_SEND, IB_WC_SUCCESS);
	expect_wc(test, &lb->b, 2, IB_WC_RECV, IB_WC_SUCCESS);
}

static void each_vector_interrupts_its_own_cpu(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_srd_wr wr;
	int vector;

	if (!has_events) {
		KUNIT_EXPECT_EQ(test, lb->device->num_comp_vectors, 1);
		KUNIT_EXPECT_EQ(test, ib_req_notify_cq(lb->b.cq, IB_CQ_NEXT_COMP), -EOPNOTSUPP);
		return;
	}

	for (vector = 0; vector < lb->device->num_comp_vectors; vector++) {
		open_end(test, &lb->b, EFA_QPT_SRD, vector, RNR_FOREVER);
		post_recv(test, &lb->b, 2, 0, lb->mtu);
		KUNIT_ASSERT_EQ(test, ib_req_notify_cq(lb->b.cq, IB_CQ_NEXT_COMP), 0);

		wr = request_to_b(lb, IB_WR_SEND, 1, NULL, 0);
		post_send(test, &lb->a, &wr.wr);
		KUNIT_ASSERT_GT(test, wait_for_completion_timeout(&lb->b.event, TIMEOUT), 0);
		KUNIT_EXPECT_EQ(test, lb->b.event_cpu, vector);
		expect_wc(test, &lb->a, 1, IB_WC_SEND, IB_WC_SUCCESS);
	}
}

static struct kunit_case send_cases[] = {
	KUNIT_CASE(device_describes_itself),
	KUNIT_CASE(send_gathers_and_scatters),
	KUNIT_CASE(inline_data_is_copied_at_post),
	KUNIT_CASE_SLOW(full_chains_lap_every_ring),
	KUNIT_CASE(ud_payload_follows_the_grh),
	KUNIT_CASE(send_without_a_receive_fails_alone),
	KUNIT_CASE(each_vector_interrupts_its_own_cpu),
	{}
};

static struct kunit_suite send_suite = {
	.name = "efa_srd_send",
	.init = loopback_init,
	.exit = loopback_exit,
	.test_cases = send_cases,
};

kunit_test_suite(send_suite);
