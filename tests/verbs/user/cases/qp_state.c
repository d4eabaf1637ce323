// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Modifying and querying QPs. */
#include "case.h"

#define TO_INIT		(IBV_QP_QKEY | IBV_QP_PORT | IBV_QP_PKEY_INDEX)
#define MODIFIABLE	(TO_INIT | IBV_QP_SQ_PSN | IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_RNR_RETRY)
#define QUERYABLE	(IBV_QP_STATE | TO_INIT | IBV_QP_SQ_PSN | IBV_QP_CAP | IBV_QP_RNR_RETRY)

static const struct transition {
	enum ibv_qp_state from, to;
	uint32_t required, optional;
} transitions[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT, TO_INIT, 0 },
	{ IBV_QPS_INIT, IBV_QPS_INIT, 0, TO_INIT },
	{ IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_QKEY | IBV_QP_PKEY_INDEX },
	{ IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_QKEY | IBV_QP_RNR_RETRY },
	{ IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_QKEY },
	{ IBV_QPS_RTS, IBV_QPS_SQD, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },
	{ IBV_QPS_SQD, IBV_QPS_SQD, 0, IBV_QP_QKEY | IBV_QP_PKEY_INDEX },
	{ IBV_QPS_SQD, IBV_QPS_RTS, 0, IBV_QP_QKEY },
};

static bool is_legal(const struct command *qp, enum ibv_qp_state from, enum ibv_qp_state to,
		     uint32_t mask)
{
	if (mask & IBV_QP_RNR_RETRY && qp->core.qp.qp_type == IBV_QPT_UD)
		return false;
	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
		return !mask;
	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			return (mask & ~transitions[i].optional) == transitions[i].required;
	return false;
}

static void bring_to(const struct command *qp, enum ibv_qp_state goal)
{
	for (enum ibv_qp_state state = IBV_QPS_RESET; state <= MIN(goal, IBV_QPS_SQD); state++) {
		uint32_t mask = state == IBV_QPS_INIT ? TO_INIT : 0;

		if (state == IBV_QPS_RTS)
			mask = IBV_QP_SQ_PSN;
		EXPECT(0, modify_command(qp, state, mask), 0);
	}
	if (goal == IBV_QPS_ERR)
		EXPECT(0, modify_command(qp, goal, 0), 0);
}

static struct ib_uverbs_query_qp_resp query(const struct command *qp)
{
	struct command command = query_command(qp, QUERYABLE);

	assert_int_equal(execute(&command), 0);
	return command.core_out.query;
}

static void try_transition(const struct command *qp, enum ibv_qp_state from, enum ibv_qp_state to,
			   uint32_t mask)
{
	struct command modify = modify_command(qp, to, mask);
	int error = execute(&modify);

	if (error != (is_legal(qp, from, to, mask) ? 0 : EINVAL))
		fail_msg("state %d to %d with mask %#x: %s", from, to, mask, strerror(error));
	if (!error) {
		assert_int_equal(query(qp).qp_state, to);
		if (to != from)
			bring_to(qp, from);
	}
}

static void try_every_transition(struct command qp)
{
	assert_int_equal(execute(&qp), 0);
	for (enum ibv_qp_state from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++) {
		/* Only the adapter enters this one. */
		if (from == IBV_QPS_SQE)
			continue;
		bring_to(&qp, from);
		for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++) {
			uint32_t mask = 0;

			/* Steps through every subset. */
			do
				try_transition(&qp, from, to, mask);
			while ((mask = (mask - MODIFIABLE) & MODIFIABLE));
		}
		assert_int_equal(query(&qp).qp_state, from);
	}
}

CASE(srd_has_exactly_the_documented_transitions)
{
	try_every_transition(command_for(raw, CMD_QP));
}

CASE(ud_has_exactly_the_documented_transitions)
{
	struct command qp = command_for(raw, CMD_QP);

	qp.core.qp.qp_type = IBV_QPT_UD;
	try_every_transition(qp);
}

CASE(other_attributes_are_unsupported)
{
	struct command qp = create(raw, CMD_QP);
	struct command modify = modify_command(&qp, IBV_QPS_INIT, TO_INIT);

	/* The core checks a path's port first, and refuses any alternate path. */
	modify.core.modify.dest.port_num = 1;
	for (uint32_t bit = 1; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
		if (!(bit & (MODIFIABLE | IBV_QP_STATE | IBV_QP_CUR_STATE | IBV_QP_ALT_PATH)))
			EXPECT(EOPNOTSUPP, modify, c.core.modify.attr_mask |= bit);
		EXPECT(bit & QUERYABLE ? 0 : EOPNOTSUPP, query_command(&qp, bit), 0);
	}
	EXPECT(EOPNOTSUPP, modify, c.core.modify.pkey_index = 1);
	EXPECT(EINVAL, modify, c.core.modify.port_num = 2);
	EXPECT(EINVAL, modify, c.core.modify.qp_state = IBV_QPS_ERR + 1);
	assert_int_equal(query(&qp).qp_state, IBV_QPS_RESET);
}

CASE(attributes_are_read_back)
{
	struct command qp = create(raw, CMD_QP);
	struct command modify = modify_command(&qp, IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY);
	struct ib_uverbs_query_qp_resp attr;

	bring_to(&qp, IBV_QPS_RTR);
	EXPECT(EINVAL, modify, c.core.modify.rnr_retry = 8);
	EXPECT(0, modify, c.core.modify.rnr_retry = 3, c.core.modify.sq_psn = 0x4321);
	attr = query(&qp);
	assert_int_equal(attr.qkey, QKEY);
	assert_int_equal(attr.sq_psn, 0x4321);
	assert_int_equal(attr.rnr_retry, 3);
	assert_int_equal(attr.max_send_wr, RAW_DEPTH);
	assert_int_equal(attr.max_recv_wr, RAW_DEPTH);
}
