// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What applications use, through libibverbs and libefa. */
#include <poll.h>

#include "case.h"
#include "endpoint.h"

#define EVENT_WAIT_MS	30000

CASE(srd_and_ud_carry_messages)
{
	for (int ud = 0; ud < 2; ud++) {
		struct endpoint end = endpoint_open((struct endpoint_options){ .ud = ud });

		for (int i = 0; i <= QUEUE_DEPTH; i++)
			exchange(&end, &end);
		endpoint_close(&end);
	}
}

static void take_event(const struct endpoint *end)
{
	struct pollfd channel = { .fd = end->channel->fd, .events = POLLIN };
	struct ibv_cq *cq;
	void *context;

	assert_int_equal(poll(&channel, 1, EVENT_WAIT_MS), 1);
	assert_int_equal(ibv_get_cq_event(end->channel, &cq, &context), 0);
	assert_ptr_equal(cq, end->cq);
	ibv_ack_cq_events(cq, 1);
}

CASE(every_vector_delivers_events)
{
	uint32_t vectors = raw->context.core_out.context.num_comp_vectors;

	if (!adapter_has("events"))
		skip();
	for (uint32_t vector = 0; vector < vectors; vector++) {
		struct endpoint_options options = { .events = true, .vector = vector };
		struct endpoint end = endpoint_open(options);

		/* The doorbell counts events modulo 4. */
		for (int i = 0; i < 6; i++) {
			assert_int_equal(ibv_req_notify_cq(ibv_cq_ex_to_cq(end.cq), 0), 0);
			exchange(&end, &end);
			take_event(&end);
		}
		/* An event may be on its way when the CQ goes. */
		assert_int_equal(ibv_req_notify_cq(ibv_cq_ex_to_cq(end.cq), 0), 0);
		post_receive(&end, local_span(&end, 0, PAGE));
		endpoint_close(&end);
	}
}

/* The caller ends the poll. */
static struct efadv_cq *start_poll(const struct endpoint *end)
{
	struct ibv_poll_cq_attr attr = {};
	time_t deadline = 0;
	int error;

	while ((error = ibv_start_poll(end->cq, &attr)) == ENOENT)
		keep_waiting(&deadline);
	assert_int_equal(error, 0);
	assert_int_equal(end->cq->status, IBV_WC_SUCCESS);
	return efadv_cq_from_ibv_cq_ex(end->cq);
}

static int read_source(const struct endpoint *from, const struct endpoint *to, union ibv_gid *gid)
{
	int error;

	post_receive(to, local_span(to, 0, PAGE));
	post_send(from, local_span(from, 0, 1));
	expect_successes(from, 1);
	error = efadv_wc_read_sgid(start_poll(to), gid);
	ibv_end_poll(to->cq);
	return error;
}

CASE(an_unknown_sender_is_named_by_its_gid)
{
	struct endpoint_options options = { .efa_wc_flags = EFADV_WC_EX_WITH_SGID };
	struct endpoint from = endpoint_open(options), to = endpoint_open(options);
	union ibv_gid gid = {};
	time_t deadline = 0;
	int error;

	from.peer_qpn = to.qp->qp_num;
	/* So is a known one while its AH is new, and now and then. */
	while ((error = read_source(&from, &to, &gid)) != -ENOENT) {
		assert_int_equal(error, 0);
		assert_memory_equal(gid.raw, adapter_gid().raw, sizeof(gid));
		keep_waiting(&deadline);
	}
	gid = (union ibv_gid){};
	assert_int_equal(ibv_destroy_ah(to.ah), 0);
	to.ah = NULL;
	assert_int_equal(read_source(&from, &to, &gid), 0);
	assert_memory_equal(gid.raw, adapter_gid().raw, sizeof(gid));
	endpoint_close(&from);
	endpoint_close(&to);
}

CASE(a_low_latency_qp_carries_messages)
{
	struct endpoint end;

	if (!adapter_has("low_latency"))
		skip();
	end = endpoint_open((struct endpoint_options){ .service_level = LOW_LATENCY });
	exchange(&end, &end);
	endpoint_close(&end);
}

static void check_write_with_immediate(bool unsolicited)
{
	struct endpoint_options options = {
		.efa_wc_flags = unsolicited ? EFADV_WC_EX_WITH_IS_UNSOLICITED : 0,
		.efa_qp_flags = unsolicited ? EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV : 0,
	};
	struct endpoint from = endpoint_open(options), to = endpoint_open(options);
	struct efadv_cq *cq;

	from.peer_qpn = to.qp->qp_num;
	fill_fresh(from.buffer, BUFFER_BYTES);
	if (!unsolicited)
		post_receive(&to, local_span(&to, 0, PAGE));
	post_rdma(&from, IBV_WR_RDMA_WRITE_WITH_IMM, local_span(&from, 0, BUFFER_BYTES),
		  remote_span(&to, 0, BUFFER_BYTES));
	expect_successes(&from, 1);

	cq = start_poll(&to);
	assert_int_equal(ibv_wc_read_opcode(to.cq), IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(be32toh(ibv_wc_read_imm_data(to.cq)), IMMEDIATE);
	assert_int_equal(ibv_wc_read_byte_len(to.cq), BUFFER_BYTES);
	if (unsolicited)
		assert_true(efadv_wc_is_unsolicited(cq));
	ibv_end_poll(to.cq);
	assert_true(!memcmp(to.buffer, from.buffer, BUFFER_BYTES));
	endpoint_close(&from);
	endpoint_close(&to);
}

CASE(a_write_with_immediate_takes_a_receive)
{
	if (!adapter_has("write"))
		skip();
	check_write_with_immediate(false);
}

CASE(an_unsolicited_write_needs_no_receive)
{
	if (!adapter_has("unsolicited"))
		skip();
	check_write_with_immediate(true);
}

static uint16_t number_of(struct ibv_ah *ah)
{
	struct efadv_ah_attr attr;

	assert_int_equal(efadv_query_ah(ah, &attr, sizeof(attr)), 0);
	return attr.ahn;
}

/* More than some adapters have in all. */
CASE(repeated_ahs_share_one_until_the_last_goes)
{
	struct endpoint end = endpoint_open((struct endpoint_options){});
	struct ibv_ah *repeats[8];

	for (size_t i = 0; i < ARRAY_SIZE(repeats); i++) {
		repeats[i] = endpoint_new_ah(&end, adapter_gid());
		assert_non_null(repeats[i]);
		assert_int_equal(number_of(repeats[i]), number_of(end.ah));
	}
	assert_int_not_equal(create(raw, CMD_AH).out.ah.efa_address_handle, number_of(end.ah));
	for (size_t i = 0; i < ARRAY_SIZE(repeats); i++) {
		assert_int_equal(ibv_destroy_ah(end.ah), 0);
		end.ah = repeats[i];
		exchange(&end, &end);
	}
	endpoint_close(&end);
}

CASE(an_ah_needs_a_gid_that_the_adapter_accepts)
{
	struct command valid = command_for(raw, CMD_AH);

	EXPECT(EINVAL, valid, c.core.ah.attr.grh.dgid[0] = 0);
	EXPECT(EINVAL, valid, c.core.ah.attr.is_global = false);
	EXPECT(EINVAL, valid, c.core.ah.attr.port_num = 2);
}
