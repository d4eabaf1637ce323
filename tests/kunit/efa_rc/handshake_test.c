// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The handshake: its messages, and iw_cm's rules on every path through its states. */

#include "model.h"

#define DO(action)	BIT(EFA_RC_DO_##action)

/* iw_cm's state for the id, which decides what it may be told next. */
enum id_state {
	ID_NONE,
	ID_CONNECTING,
	ID_REQUESTED,
	ID_ESTABLISHED,
	ID_DONE,
};

static enum id_state raise(struct kunit *test, enum id_state id, unsigned long actions,
			   unsigned int event)
{
	if (actions & DO(RAISE_REQUEST)) {
		KUNIT_EXPECT_EQ(test, id, ID_NONE);
		id = ID_REQUESTED;
	}
	if (actions & (DO(RAISE_FAILURE))) {
		KUNIT_EXPECT_EQ(test, id, ID_CONNECTING);
		id = ID_DONE;
	}
	if (actions & DO(RAISE_ESTABLISHED)) {
		KUNIT_EXPECT_TRUE(test, id == ID_REQUESTED ? event == EFA_RC_EVENT_ACCEPTED :
					id == ID_CONNECTING && event == EFA_RC_MSG_ACCEPT);
		id = ID_ESTABLISHED;
	}
	if (actions & DO(RAISE_CLOSE)) {
		KUNIT_EXPECT_EQ(test, id, ID_ESTABLISHED);
		id = ID_DONE;
	}
	return id;
}

/* Return: the number of paths on which the connection was established. */
static int walk(struct kunit *test, enum efa_rc_cm_state state, enum id_state id, int depth)
{
	int established = 0;
	unsigned int event;

	KUNIT_ASSERT_LT(test, depth, EFA_RC_CM_CLOSED);
	KUNIT_EXPECT_EQ(test, !efa_rc_cm_timeout(state), state == EFA_RC_CM_ESTABLISHED);

	for (event = 1; event < EFA_RC_EVENT_COUNT; event++) {
		enum efa_rc_cm_state next = state;
		unsigned long actions = efa_rc_cm_step(&next, event);
		enum id_state now = raise(test, id, actions, event);

		/* Only a connect that no consumer has heard of can start again. */
		if (next == EFA_RC_CM_DIALING) {
			KUNIT_EXPECT_EQ(test, event, EFA_RC_EVENT_RETRY);
			KUNIT_EXPECT_EQ(test, now, ID_CONNECTING);
			KUNIT_EXPECT_EQ(test, actions & ~DO(SEND_REJECT), DO(HANG_UP));
			continue;
		}

		if (next == state) {
			KUNIT_EXPECT_EQ(test, state, EFA_RC_CM_ESTABLISHED);
			KUNIT_EXPECT_EQ(test, actions,
					event == EFA_RC_MSG_JOIN ? DO(TAKE_JOIN) : DO(TAKE_PATHS));
			continue;
		}

		KUNIT_EXPECT_EQ(test, !!(actions & DO(START_QP)), next == EFA_RC_CM_ESTABLISHED);
		if (next != EFA_RC_CM_CLOSED) {
			KUNIT_EXPECT_NE(test, event, EFA_RC_EVENT_ABORT);
			established += next == EFA_RC_CM_ESTABLISHED;
			established += walk(test, next, now, depth + 1);
			continue;
		}

		/* No event is owed, a queue pair is flushed, and nothing more happens. */
		KUNIT_EXPECT_TRUE(test, now != ID_CONNECTING && now != ID_ESTABLISHED);
		KUNIT_EXPECT_EQ(test, !!(actions & (DO(FAIL_QP) | DO(TAKE_CLOSE))), now == ID_DONE);
		KUNIT_EXPECT_EQ(test, actions & (DO(TAKE_CLOSE) - 1), 0);
		KUNIT_EXPECT_EQ(test, efa_rc_cm_step(&next, event), 0);
	}
	return established;
}

static void every_path_keeps_to_iw_cm(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, walk(test, EFA_RC_CM_DIALING, ID_CONNECTING, 0), 1);
	KUNIT_EXPECT_EQ(test, walk(test, EFA_RC_CM_AWAIT_HELLO, ID_NONE, 0), 1);
}

static struct efa_rc_msg *hello(struct kunit *test)
{
	struct efa_rc_msg *msg = kunit_kzalloc(test, sizeof(*msg), GFP_KERNEL);
	struct efa_rc_terms terms = {
		.cookie = 0x0e0d0c0b04030201, .first_seq = 0x08070605,
		.window = 0x0600, .mtu = 0x22e0, .grant_slots = 0x0100, .read_depth = 0x0080,
	};

	KUNIT_ASSERT_NOT_NULL(test, msg);
	efa_rc_msg_init(msg, EFA_RC_MSG_HELLO, EFA_RC_VERSION);
	msg->hello.oldest_version = EFA_RC_OLDEST_VERSION;
	msg->hello.port_space = cpu_to_le16(0x0106);
	efa_rc_terms_pack(&msg->hello.terms, &terms);
	msg->hello.terms.handle = cpu_to_le16(0x0a09);
	return msg;
}

static int check(const struct efa_rc_msg *msg)
{
	u8 version = EFA_RC_VERSION;

	return efa_rc_msg_check(msg, &version);
}

static void a_hello_is_as_specified(struct kunit *test)
{
	static const u8 start[] = { 'E', 'F', 'R', 'C', 5, 1, 0x58, 0x01, 5, 0, 6, 1 };
	static const u8 terms[] = {
		1, 2, 3, 4, 11, 12, 13, 14, 5, 6, 7, 8, 9, 10, 0, 6, 0xe0, 0x22, 0, 1, 0x80, 0,
	};
	struct efa_rc_msg *msg = hello(test);

	KUNIT_EXPECT_MEMEQ(test, msg, start, sizeof(start));
	KUNIT_EXPECT_MEMEQ(test, (u8 *)msg + 64, terms, sizeof(terms));
	KUNIT_EXPECT_EQ(test, check(msg), 0);
}

static void framing_takes_any_split_and_no_overrun(struct kunit *test)
{
	struct efa_rc_msg *msg = hello(test);

	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 0), 8);
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 7), 1);
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 8), 336);
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 344), 0);

	msg->hdr.length = cpu_to_le16(1024);
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 8), 1016);
	msg->hdr.length = cpu_to_le16(1025);
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 8), -EPROTO);
	msg->hdr.length = cpu_to_le16(343);
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 8), -EPROTO);

	msg = hello(test);
	msg->hdr.type = 0;
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 8), -EPROTO);
	msg->hdr.type = EFA_RC_MSG_CLOSE + 1;
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 8), -EPROTO);

	msg = hello(test);
	msg->hdr.magic = 0;
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 8), -EPROTO);
}

static void the_ends_meet_at_their_newest_common_version(struct kunit *test)
{
	/* With 0 for a refusal. */
	static const struct { u8 type, theirs, their_oldest, before, after; } meetings[] = {
		{ EFA_RC_MSG_HELLO, 9, 1, 5, 5 },
		{ EFA_RC_MSG_HELLO, 5, 5, 6, 5 },
		{ EFA_RC_MSG_HELLO, 9, 6, 5, 0 },
		{ EFA_RC_MSG_HELLO, 4, 1, 5, 0 },
		{ EFA_RC_MSG_HELLO, 0, 0, 5, 0 },
		{ EFA_RC_MSG_OFFER, 5, 0, 6, 5 },
		{ EFA_RC_MSG_OFFER, 4, 0, 5, 0 },
		{ EFA_RC_MSG_OFFER, 6, 0, 5, 0 },
		{ EFA_RC_MSG_READY, 5, 0, 5, 5 },
		{ EFA_RC_MSG_READY, 6, 0, 5, 0 },
		{ EFA_RC_MSG_READY, 5, 0, 6, 0 },
		{ EFA_RC_MSG_REJECT, 9, 0, 5, 5 },
		{ EFA_RC_MSG_REJECT, 4, 0, 5, 5 },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(meetings); i++) {
		struct efa_rc_msg *msg = hello(test);
		u8 version = meetings[i].before;

		msg->hdr.type = meetings[i].type;
		msg->hdr.version = meetings[i].theirs;
		msg->hello.oldest_version = meetings[i].their_oldest;
		KUNIT_EXPECT_EQ_MSG(test, efa_rc_msg_check(msg, &version),
				    meetings[i].after ? 0 : EFA_RC_REASON_VERSION, "meeting %d", i);
		KUNIT_EXPECT_EQ(test, version, meetings[i].after ?: meetings[i].before);
	}
}

static void terms_that_cannot_be_kept_are_refused(struct kunit *test)
{
	struct efa_rc_msg *msgs[7];
	int i;

	for (i = 0; i < ARRAY_SIZE(msgs); i++)
		msgs[i] = hello(test);
	msgs[0]->hello.terms.window = cpu_to_le16(EFA_RC_MIN_WINDOW - 1);
	msgs[1]->hello.terms.window = cpu_to_le16(0x8000);
	msgs[2]->hello.terms.mtu = cpu_to_le16(1023);
	msgs[3]->hello.terms.read_depth = 0;
	msgs[4]->hello.terms.address.qpn = cpu_to_le32(0x10000);
	msgs[5]->hello.terms.address.qkey = cpu_to_le32(0x80000000);
	msgs[6]->hello.adapter.address.qpn = cpu_to_le32(0x10000);

	for (i = 0; i < ARRAY_SIZE(msgs); i++)
		KUNIT_EXPECT_EQ_MSG(test, check(msgs[i]), EFA_RC_REASON_PROTOCOL, "message %d", i);
}

static struct kunit_case handshake_cases[] = {
	KUNIT_CASE(every_path_keeps_to_iw_cm),
	KUNIT_CASE(a_hello_is_as_specified),
	KUNIT_CASE(framing_takes_any_split_and_no_overrun),
	KUNIT_CASE(the_ends_meet_at_their_newest_common_version),
	KUNIT_CASE(terms_that_cannot_be_kept_are_refused),
	{}
};

static struct kunit_suite handshake_suite = {
	.name = "efa_rc_handshake",
	.test_cases = handshake_cases,
};

kunit_test_suite(handshake_suite);
