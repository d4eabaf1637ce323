/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What travels over TCP, and the states of one end of it.
 * Documentation/wire-protocol.rst is the specification; released layouts and
 * values never change.
 */
#ifndef EFA_RC_HANDSHAKE_H
#define EFA_RC_HANDSHAKE_H

#include "../proto/conn.h"

#define EFA_RC_MAGIC		0x43524645	/* "EFRC" */
#define EFA_RC_VERSION		5
#define EFA_RC_OLDEST_VERSION	5
/* Later versions may lengthen a message up to this. */
#define EFA_RC_MAX_MSG		1024
/* How long a probe may take. */
#define EFA_RC_PROBE_SECS	6

enum efa_rc_msg_type {
	EFA_RC_MSG_HELLO	= 1,
	EFA_RC_MSG_OFFER	= 2,
	EFA_RC_MSG_READY	= 3,
	EFA_RC_MSG_ACCEPT	= 4,
	EFA_RC_MSG_REJECT	= 5,
	EFA_RC_MSG_CLOSE	= 6,
	EFA_RC_MSG_PATHS	= 7,
	EFA_RC_MSG_JOIN		= 8,
	EFA_RC_MSG_COUNT
};

/* Why a connection was not made. */
enum efa_rc_reason {
	EFA_RC_REASON_CONSUMER		= 1,
	EFA_RC_REASON_NO_LISTENER	= 2,
	EFA_RC_REASON_BUSY		= 3,
	EFA_RC_REASON_VERSION		= 4,
	EFA_RC_REASON_NO_ADAPTER	= 5,
	EFA_RC_REASON_NO_PATH		= 6,
	EFA_RC_REASON_PROTOCOL		= 7,
	EFA_RC_REASON_TIMEOUT		= 8,
	EFA_RC_REASON_CANCELLED		= 9,
	EFA_RC_REASON_TCP		= 10,
	EFA_RC_REASON_ZONE		= 11,
	EFA_RC_REASON_ADAPTER_AWAY	= 12,
};

struct efa_rc_msg_hdr {
	__le32 magic;
	u8 version;
	u8 type;
	__le16 length;
};

struct efa_rc_msg_terms {
	struct efa_rc_msg_address address;
	__le64 cookie;
	__le32 first_seq;
	__le16 handle;
	__le16 window;
	__le16 mtu;
	__le16 grant_slots;
	__le16 read_depth;
	/* The consumer's, passed on to the peer's. */
	u8 ird;
	u8 ord;
};

struct efa_rc_msg_private {
	u8 length;
	u8 data[U8_MAX];
};

/* Of two queue pairs that name each other. */
struct efa_rc_msg_numbers {
	__le32 sender;
	__le32 receiver;
};

/* Which of its adapters the listening end is to take, counted from 1; or 0 for any. */
#define EFA_RC_ATTEMPT_ADAPTER	GENMASK(6, 0)
/* If this pair of adapters fails, the sender will try another. */
#define EFA_RC_ATTEMPT_MORE	BIT(7)

struct efa_rc_msg_hello {
	u8 oldest_version;
	u8 attempt;
	/* An enum rdma_ucm_port_space; or 0, with a struct efa_rc_msg_numbers as private data. */
	__le16 port_space;
	__le16 src_port;
	__le16 dst_port;
	struct efa_rc_msg_adapter adapter;
	struct efa_rc_msg_terms terms;
	struct efa_rc_msg_private private;
};

struct efa_rc_msg_ready {
	u8 direct;
	u8 reserved[7];
};

struct efa_rc_msg_accept {
	u8 direct;
	/* The sender has several adapters, and is about to name them. */
	u8 paths_follow;
	__le16 features;
	u8 reserved[4];
	struct efa_rc_msg_terms terms;
	struct efa_rc_msg_private private;
};

struct efa_rc_msg_reject {
	u8 reason;
	u8 reserved[7];
	struct efa_rc_msg_private private;
};

struct efa_rc_msg_close {
	u8 fault;
	u8 unanswered;
	u8 reserved[2];
	__le32 ack;
	__le32 refused_seq;
	__le16 refused_offset;
	u8 culprit;
	u8 reserved2;
	__le32 msn;
	__le32 reserved3;
};

/* The sender's paths, and from the listening end its adapters. */
struct efa_rc_msg_paths {
	struct efa_rc_msg_roster roster;
	/* None of its paths answers. */
	u8 stranded;
	u8 nr_adapters;
	u8 reserved[6];
	u8 gids[EFA_RC_MAX_PATHS][16];
};

/* The connecting end asks for a path with this, and the other agrees with the same. */
struct efa_rc_msg_join {
	__le32 epoch;
	__le16 handle;
	u8 number;
	u8 reserved;
	/* The sender's, with the address of the path's lane; and the receiver's. */
	struct efa_rc_msg_adapter adapter;
	u8 gid[16];
};

struct efa_rc_msg {
	struct efa_rc_msg_hdr hdr;
	union {
		struct efa_rc_msg_hello hello;
		struct efa_rc_msg_adapter offer;
		struct efa_rc_msg_ready ready;
		struct efa_rc_msg_accept accept;
		struct efa_rc_msg_reject reject;
		struct efa_rc_msg_close close;
		struct efa_rc_msg_paths paths;
		struct efa_rc_msg_join join;
		u8 body[EFA_RC_MAX_MSG - sizeof(struct efa_rc_msg_hdr)];
	};
};

void efa_rc_msg_init(struct efa_rc_msg *msg, enum efa_rc_msg_type type, u8 version);
int efa_rc_msg_missing(const struct efa_rc_msg *msg, u32 received);
int efa_rc_msg_check(const struct efa_rc_msg *msg, u8 *version);
void efa_rc_closing_pack(struct efa_rc_msg *msg, const struct efa_rc_closing *closing);
void efa_rc_closing_unpack(struct efa_rc_closing *closing, const struct efa_rc_msg *msg);
void efa_rc_terms_pack(struct efa_rc_msg_terms *wire, const struct efa_rc_terms *terms);
void efa_rc_terms_unpack(struct efa_rc_terms *terms, const struct efa_rc_msg_terms *wire);

enum efa_rc_cm_state {
	/* The end that connects. */
	EFA_RC_CM_DIALING,
	EFA_RC_CM_AWAIT_OFFER,
	EFA_RC_CM_PROBING_OUT,
	EFA_RC_CM_AWAIT_ANSWER,
	/* The end that listens. */
	EFA_RC_CM_AWAIT_HELLO,
	EFA_RC_CM_AWAIT_READY,
	EFA_RC_CM_PROBING_BACK,
	EFA_RC_CM_AWAIT_CONSUMER,
	/* Both. */
	EFA_RC_CM_ESTABLISHED,
	EFA_RC_CM_CLOSED,
};

/* A message that arrives is the event with the number of its type. */
enum efa_rc_cm_event {
	EFA_RC_EVENT_TCP_UP = EFA_RC_MSG_COUNT,
	EFA_RC_EVENT_PROBED,
	EFA_RC_EVENT_ACCEPTED,
	/* Any failure, time limit, local close or rejection. */
	EFA_RC_EVENT_ABORT,
	/* In place of that or of REJECT, if the connecting end is to make another attempt. */
	EFA_RC_EVENT_RETRY,
	EFA_RC_EVENT_COUNT
};

/* Those of one step are carried out in this order, until one fails and so aborts. */
enum efa_rc_cm_action {
	EFA_RC_DO_SEND_HELLO,
	EFA_RC_DO_TAKE_HELLO,
	EFA_RC_DO_SEND_OFFER,
	EFA_RC_DO_TAKE_OFFER,
	EFA_RC_DO_TAKE_READY,
	EFA_RC_DO_PROBE,
	EFA_RC_DO_SEND_READY,
	EFA_RC_DO_RAISE_REQUEST,
	EFA_RC_DO_TAKE_ACCEPT,
	EFA_RC_DO_START_QP,
	EFA_RC_DO_RAISE_ESTABLISHED,
	EFA_RC_DO_SEND_ACCEPT,
	EFA_RC_DO_TAKE_PATHS,
	EFA_RC_DO_TAKE_JOIN,
	/* From here on none fails. */
	EFA_RC_DO_TAKE_CLOSE,
	EFA_RC_DO_FAIL_QP,
	EFA_RC_DO_SEND_REJECT,
	EFA_RC_DO_SEND_CLOSE,
	EFA_RC_DO_HANG_UP,
	EFA_RC_DO_RAISE_FAILURE,
	EFA_RC_DO_RAISE_CLOSE,
	EFA_RC_DO_COUNT
};

unsigned long efa_rc_cm_step(enum efa_rc_cm_state *state, unsigned int event);
unsigned int efa_rc_cm_timeout(enum efa_rc_cm_state state);

#endif /* EFA_RC_HANDSHAKE_H */
