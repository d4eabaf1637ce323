// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The states of one end of a connection.
 *
 * iw_cm answers a misplaced event with BUG() and a missing one with an endless
 * wait. So each state says how it ends, and whatever it does not expect ends it.
 */

#include "handshake.h"

#define DO(action)	BIT(EFA_RC_DO_##action)

#define EFA_RC_END_CONNECT	(DO(FAIL_QP) | DO(SEND_REJECT) | DO(RAISE_FAILURE))
#define EFA_RC_END_REQUEST	DO(SEND_REJECT)

/* How long to wait for the peer and for our consumer. */
#define EFA_RC_PEER_SECS	8
#define EFA_RC_CONSUMER_SECS	30
/* Longer than the peer's probe and consumer may take, so that it can give its reason. */
#define EFA_RC_ANSWER_SECS	(EFA_RC_PROBE_SECS + EFA_RC_CONSUMER_SECS + 4)

static const struct efa_rc_cm_rule {
	/* Seconds in the state; 0 for no limit. */
	unsigned int timeout;
	unsigned int expects;
	enum efa_rc_cm_state next;
	unsigned long on_expected;
	unsigned long on_other;
} efa_rc_cm_rules[] = {
	[EFA_RC_CM_DIALING] = {
		EFA_RC_PEER_SECS, EFA_RC_EVENT_TCP_UP, EFA_RC_CM_AWAIT_OFFER,
		DO(SEND_HELLO), DO(FAIL_QP) | DO(RAISE_FAILURE),
	},
	[EFA_RC_CM_AWAIT_OFFER] = {
		EFA_RC_PEER_SECS, EFA_RC_MSG_OFFER, EFA_RC_CM_PROBING_OUT,
		DO(TAKE_OFFER) | DO(PROBE), EFA_RC_END_CONNECT,
	},
	[EFA_RC_CM_PROBING_OUT] = {
		EFA_RC_PROBE_SECS, EFA_RC_EVENT_PROBED, EFA_RC_CM_AWAIT_ANSWER,
		DO(SEND_READY), EFA_RC_END_CONNECT,
	},
	[EFA_RC_CM_AWAIT_ANSWER] = {
		EFA_RC_ANSWER_SECS, EFA_RC_MSG_ACCEPT, EFA_RC_CM_ESTABLISHED,
		DO(TAKE_ACCEPT) | DO(START_QP) | DO(RAISE_ESTABLISHED), EFA_RC_END_CONNECT,
	},
	[EFA_RC_CM_AWAIT_HELLO] = {
		EFA_RC_PEER_SECS, EFA_RC_MSG_HELLO, EFA_RC_CM_AWAIT_READY,
		DO(TAKE_HELLO) | DO(SEND_OFFER), EFA_RC_END_REQUEST,
	},
	[EFA_RC_CM_AWAIT_READY] = {
		EFA_RC_PEER_SECS, EFA_RC_MSG_READY, EFA_RC_CM_PROBING_BACK,
		DO(TAKE_READY) | DO(PROBE), EFA_RC_END_REQUEST,
	},
	[EFA_RC_CM_PROBING_BACK] = {
		EFA_RC_PROBE_SECS, EFA_RC_EVENT_PROBED, EFA_RC_CM_AWAIT_CONSUMER,
		DO(RAISE_REQUEST), EFA_RC_END_REQUEST,
	},
	/* iw_cm drops a request without a word if its listener goes. */
	[EFA_RC_CM_AWAIT_CONSUMER] = {
		EFA_RC_CONSUMER_SECS, EFA_RC_EVENT_ACCEPTED, EFA_RC_CM_ESTABLISHED,
		DO(START_QP) | DO(RAISE_ESTABLISHED) | DO(SEND_ACCEPT), EFA_RC_END_REQUEST,
	},
	[EFA_RC_CM_ESTABLISHED] = {
		0, EFA_RC_MSG_CLOSE, EFA_RC_CM_CLOSED,
		DO(TAKE_CLOSE) | DO(RAISE_CLOSE), DO(FAIL_QP) | DO(SEND_CLOSE) | DO(RAISE_CLOSE),
	},
	[EFA_RC_CM_CLOSED] = {},
};

/**
 * efa_rc_cm_step() - move on
 * @state: the state, which is updated
 * @event: an enum efa_rc_cm_event or enum efa_rc_msg_type
 *
 * Return: a bit for each enum efa_rc_cm_action to carry out.
 */
unsigned long efa_rc_cm_step(enum efa_rc_cm_state *state, unsigned int event)
{
	const struct efa_rc_cm_rule *rule = &efa_rc_cm_rules[*state];

	if (*state == EFA_RC_CM_ESTABLISHED && event == EFA_RC_MSG_PATHS)
		return DO(TAKE_PATHS);
	if (*state == EFA_RC_CM_ESTABLISHED && event == EFA_RC_MSG_JOIN)
		return DO(TAKE_JOIN);

	if (*state <= EFA_RC_CM_AWAIT_ANSWER && event == EFA_RC_EVENT_RETRY) {
		*state = EFA_RC_CM_DIALING;
		return (rule->on_other & DO(SEND_REJECT)) | DO(HANG_UP);
	}

	*state = event == rule->expects ? rule->next : EFA_RC_CM_CLOSED;
	return event == rule->expects ? rule->on_expected : rule->on_other;
}

unsigned int efa_rc_cm_timeout(enum efa_rc_cm_state state)
{
	return efa_rc_cm_rules[state].timeout;
}
