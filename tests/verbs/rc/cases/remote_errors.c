// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Requests that the server must refuse. Three suites look at the same scene: "protection" at
 * memory and at a neighbour, "status" at completions, and "event" at asynchronous events.
 */

#include "suites.h"

/* The region starts and ends within pages, and is long enough for a device's fastest path. */
#define REGION_START	(SZ_4K + 8)
#define REGION_SIZE	SZ_64K
#define BUFFER_SIZE	(REGION_SIZE + SZ_16K)
#define OWNERS_BYTE	0x5a
#define RETRY_SECONDS	30

enum spoiling { GOOD, OLD_TAG, INVALIDATED, INVALIDATED_BY_PEER, DEREGISTERED, OTHER_PD, UNKNOWN,
		 ALL_MEMORY };

struct misuse {
	enum ib_wr_opcode opcode;
	enum spoiling key;
	int mr_lacks, qp_lacks;
	int shift;		/* of the request against the region */
	bool wraps;		/* it starts just below 2^64 */
	bool short_receive;
	enum ib_wc_status status, receive_status;
	enum ib_event_type event;
};

struct scene {
	const struct misuse *misuse;
	struct rc_conn *conn;
	struct rc_buffer *buffer, *witness;
	struct rc_remote target;
	struct ib_wc failure;	/* the client's first */
};

static bool is_atomic(const struct misuse *misuse)
{
	return misuse->opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
}

/* Both ends call it, and the server's MR is the one that is spoilt. */
static void spoil_key(struct scene *scene, struct ib_mr *mr, int access)
{
	struct rc_op farewell = { IB_WR_SEND_WITH_INV };
	enum spoiling key = scene->misuse->key;

	if (key == INVALIDATED_BY_PEER) {
		farewell.invalidate = mr ? mr->rkey : scene->target.key;
		if (mr)
			rc_receive(scene->conn, 0, NULL, 0, 0);
		rc_meet();
		if (mr)
			rc_expect_arrival(scene->conn, 0, &farewell);
		else
			rc_do_op(scene->conn, &farewell);
	} else if (key == ALL_MEMORY) {
		scene->target.address = rc_exchange(scene->buffer->dma + REGION_START);
		scene->target.key = rc_exchange(rc_pd()->local_dma_lkey);
	} else if (key == UNKNOWN) {
		scene->target.key ^= 0x7fff0000;
	} else if (mr && key == DEREGISTERED) {
		rc_release_now(mr);
	} else if (mr && (key == INVALIDATED || key == OLD_TAG)) {
		rc_do(scene->conn, IB_WR_LOCAL_INV, .invalidate = mr->rkey);
		if (key == OLD_TAG) {
			rc_map(mr, scene->buffer, REGION_START, REGION_SIZE);
			rc_activate(scene->conn, mr, access);
		}
	}
}

/* The key is sound when it is offered, so that a device that prepares for its use has done so. */
static void offer_region(struct scene *scene)
{
	const struct misuse *misuse = scene->misuse;
	int rights = RC_ALL_ACCESS | (is_atomic(misuse) ? IB_ACCESS_REMOTE_ATOMIC : 0);
	struct ib_qp_attr attr = { .qp_access_flags = rights & ~misuse->qp_lacks };
	struct rc_conn *owner = misuse->key == OTHER_PD ? rc_open(.pd = rc_new_pd()) : scene->conn;
	struct ib_mr *mr = NULL;

	if (!rc_client()) {
		memset(scene->buffer->bytes, OWNERS_BYTE, BUFFER_SIZE);
		mr = rc_new_mr(owner->qp->pd, REGION_SIZE / PAGE_SIZE + 1);
		rc_map(mr, scene->buffer, REGION_START, REGION_SIZE);
		rc_activate(owner, mr, rights & ~misuse->mr_lacks);
	}
	scene->target = rc_share(mr);
	rc_prove_alive(scene->conn);

	spoil_key(scene, mr, rights);
	if (misuse->qp_lacks && !rc_client())
		rc_ok(ib_modify_qp(scene->conn->qp, &attr, IB_QP_ACCESS_FLAGS));
	scene->target.address = misuse->wraps ? -8ULL : scene->target.address + misuse->shift;
}

static void post_receive(struct scene *scene)
{
	const struct misuse *misuse = scene->misuse;
	struct rc_buffer keyed = *scene->buffer;

	if (misuse->opcode == IB_WR_SEND && misuse->key == UNKNOWN)
		keyed.lkey ^= 0x7fff0000;
	rc_receive(scene->conn, 1, &keyed, REGION_START, REGION_SIZE - misuse->short_receive);
}

/*
 * On iWARP a SEND or WRITE may complete before it is refused. So a READ follows, which cannot.
 * The WRITE between them must not take effect.
 */
static void commit_misuse(struct scene *scene, struct rc_remote witness)
{
	const struct misuse *misuse = scene->misuse;
	size_t length = is_atomic(misuse) ? sizeof(u64) : REGION_SIZE;
	struct rc_conn *conn = scene->conn;
	struct rc_request chain[3];

	memset(scene->witness->bytes, 0, scene->witness->size);
	rc_build(&chain[0], misuse->opcode, .id = 0, .local = scene->buffer,
		 .length = misuse->opcode == IB_WR_SEND_WITH_INV ? 0 : length,
		 .remote = scene->target, .invalidate = scene->target.key, .compare_add = 1);
	rc_build(&chain[1], IB_WR_RDMA_WRITE, .id = 1, .local = scene->witness, .length = 8,
		 .remote = witness);
	rc_build(&chain[2], IB_WR_RDMA_READ, .id = 2, .local = scene->witness, .offset = 8,
		 .length = 8, .remote = witness);
	rc_post_chain(conn, chain, ARRAY_SIZE(chain));

	/* The server's QP may fail without a word, and leave the client to time out. */
	rc_self()->patience += RETRY_SECONDS;
	for (int i = 0; i < ARRAY_SIZE(chain); i++) {
		struct ib_wc wc = rc_next(conn->send_cq);

		if (wc.status && !scene->failure.status)
			scene->failure = wc;
	}
	rc_self()->patience -= RETRY_SECONDS;
	rc_check(scene->failure.status, "the request was carried out");
}

static struct scene play_scene(void)
{
	struct scene scene = { rc_self()->parameter };
	struct rc_remote witness;

	if (is_atomic(scene.misuse))
		rc_require_atomics();
	if (scene.misuse->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		rc_require_immediates();

	scene.conn = rc_open();
	scene.buffer = rc_client() ? rc_sink(scene.conn, BUFFER_SIZE) : rc_buffer(BUFFER_SIZE);
	scene.witness = rc_buffer(16);
	rc_register(scene.conn, scene.witness, RC_ALL_ACCESS);
	witness = rc_share(scene.witness->mr);
	offer_region(&scene);
	if (!rc_client())
		post_receive(&scene);
	rc_meet();
	if (rc_client())
		commit_misuse(&scene, witness);
	rc_meet();
	return scene;
}

static void expect_owners_bytes(struct scene *scene, size_t start, size_t end)
{
	rc_check(!memchr_inv(scene->buffer->bytes + start, OWNERS_BYTE, end - start),
		 "bytes %zu to %zu have changed", start, end);
}

/* What does lie in the region may be moved before the rest is refused. */
static void expect_memory_intact(struct scene *scene)
{
	const struct misuse *misuse = scene->misuse;
	bool partly_good = (misuse->shift && !is_atomic(misuse)) || misuse->short_receive;
	size_t outside = misuse->shift < 0 ? 0 : REGION_SIZE - 1;

	if (rc_client() && partly_good) {
		rc_expect_poison(scene->buffer->bytes + outside, 1);
	} else if (rc_client()) {
		rc_expect_poison(scene->buffer->bytes, BUFFER_SIZE);
	} else {
		expect_owners_bytes(scene, 0, partly_good ? REGION_START : BUFFER_SIZE);
		expect_owners_bytes(scene, REGION_START + REGION_SIZE - misuse->short_receive,
				    BUFFER_SIZE);
	}
}

static void check_protection(void)
{
	struct rc_conn *neighbour = rc_open();
	struct scene scene = play_scene();

	expect_memory_intact(&scene);
	rc_expect_failed(scene.conn);
	rc_prove_alive(neighbour);
}

static void check_status(void)
{
	struct scene scene = play_scene();
	const struct misuse *misuse = scene.misuse;
	bool answered = !rc_iwarp() || is_atomic(misuse) || misuse->opcode == IB_WR_RDMA_READ;

	if (rc_client()) {
		rc_check(scene.failure.status == misuse->status, "the status is '%s', not '%s'",
			 ib_wc_status_msg(scene.failure.status), ib_wc_status_msg(misuse->status));
		rc_check(!answered || !scene.failure.wr_id, "a later request was blamed");
	} else {
		rc_expect_poison(scene.witness->bytes, scene.witness->size);
		if (misuse->receive_status)
			rc_expect_status(scene.conn, scene.conn->recv_cq, 1,
					 misuse->receive_status);
	}
}

/* The requester has a completion to go by. The owner has only this. */
static void check_event(void)
{
	struct scene scene = play_scene();

	if (rc_client())
		return;
	rc_await(READ_ONCE(scene.conn->events));
	rc_check(test_bit(scene.misuse->event, &scene.conn->events), "the event is '%s', not '%s'",
		 ib_event_msg(__ffs(scene.conn->events)), ib_event_msg(scene.misuse->event));
}

#define MISUSE(name, ...) { name, .parameter = &(const struct misuse) { __VA_ARGS__ } }
#define DO_READ		IB_WR_RDMA_READ
#define DO_WRITE	IB_WR_RDMA_WRITE
#define DO_ATOMIC	IB_WR_ATOMIC_FETCH_AND_ADD

const struct rc_suite rc_protection_suite = { "protection", (const struct rc_case[]) {
	MISUSE("write_old_tag", DO_WRITE, OLD_TAG),
	MISUSE("write_invalidated", DO_WRITE, INVALIDATED),
	MISUSE("write_invalidated_by_peer", DO_WRITE, INVALIDATED_BY_PEER),
	MISUSE("write_deregistered", DO_WRITE, DEREGISTERED),
	MISUSE("write_other_pd", DO_WRITE, OTHER_PD),
	MISUSE("write_unknown_key", DO_WRITE, UNKNOWN),
	MISUSE("write_all_memory_key", DO_WRITE, ALL_MEMORY),
	MISUSE("write_without_right", DO_WRITE, .mr_lacks = IB_ACCESS_REMOTE_WRITE),
	MISUSE("write_without_qp_flag", DO_WRITE, .qp_lacks = IB_ACCESS_REMOTE_WRITE),
	MISUSE("write_below", DO_WRITE, .shift = -1),
	MISUSE("write_beyond", DO_WRITE, .shift = 1),
	MISUSE("write_wrapping", DO_WRITE, .wraps = true),
	MISUSE("write_immediate_beyond", IB_WR_RDMA_WRITE_WITH_IMM, .shift = 1),
	MISUSE("read_old_tag", DO_READ, OLD_TAG),
	MISUSE("read_invalidated", DO_READ, INVALIDATED),
	MISUSE("read_other_pd", DO_READ, OTHER_PD),
	MISUSE("read_all_memory_key", DO_READ, ALL_MEMORY),
	MISUSE("read_without_right", DO_READ, .mr_lacks = IB_ACCESS_REMOTE_READ),
	MISUSE("read_without_qp_flag", DO_READ, .qp_lacks = IB_ACCESS_REMOTE_READ),
	MISUSE("read_below", DO_READ, .shift = -1),
	MISUSE("read_beyond", DO_READ, .shift = 1),
	MISUSE("read_wrapping", DO_READ, .wraps = true),
	MISUSE("atomic_old_tag", DO_ATOMIC, OLD_TAG),
	MISUSE("atomic_without_right", DO_ATOMIC, .mr_lacks = IB_ACCESS_REMOTE_ATOMIC),
	MISUSE("atomic_without_qp_flag", DO_ATOMIC, .qp_lacks = IB_ACCESS_REMOTE_ATOMIC),
	MISUSE("atomic_beyond", DO_ATOMIC, .shift = REGION_SIZE),
	MISUSE("atomic_unaligned", DO_ATOMIC, .shift = 4),
	MISUSE("invalidate_old_tag", IB_WR_SEND_WITH_INV, OLD_TAG),
	MISUSE("invalidate_other_pd", IB_WR_SEND_WITH_INV, OTHER_PD),
	MISUSE("invalidate_unknown_key", IB_WR_SEND_WITH_INV, UNKNOWN),
	MISUSE("send_too_long", IB_WR_SEND, .short_receive = true),
	MISUSE("send_to_unknown_key", IB_WR_SEND, UNKNOWN),
	{}
}, check_protection };

const struct rc_suite rc_status_suite = { "status", (const struct rc_case[]) {
	MISUSE("write_bad_key", DO_WRITE, OLD_TAG, .status = IB_WC_REM_ACCESS_ERR),
	MISUSE("write_beyond", DO_WRITE, .shift = 1, .status = IB_WC_REM_ACCESS_ERR),
	MISUSE("write_without_qp_flag", DO_WRITE, .qp_lacks = IB_ACCESS_REMOTE_WRITE,
	       .status = IB_WC_REM_INV_REQ_ERR),
	MISUSE("read_without_right", DO_READ, .mr_lacks = IB_ACCESS_REMOTE_READ,
	       .status = IB_WC_REM_ACCESS_ERR),
	MISUSE("read_beyond", DO_READ, .shift = 1, .status = IB_WC_REM_ACCESS_ERR),
	MISUSE("atomic_bad_key", DO_ATOMIC, OLD_TAG, .status = IB_WC_REM_ACCESS_ERR),
	MISUSE("atomic_unaligned", DO_ATOMIC, .shift = 4, .status = IB_WC_REM_INV_REQ_ERR),
	MISUSE("send_too_long", IB_WR_SEND, .short_receive = true,
	       .status = IB_WC_REM_INV_REQ_ERR, .receive_status = IB_WC_LOC_LEN_ERR),
	MISUSE("send_to_unknown_key", IB_WR_SEND, UNKNOWN, .status = IB_WC_REM_OP_ERR,
	       .receive_status = IB_WC_LOC_PROT_ERR),
	{}
}, check_status };

const struct rc_suite rc_event_suite = { "event", (const struct rc_case[]) {
	MISUSE("write_beyond", DO_WRITE, .shift = 1, .event = IB_EVENT_QP_ACCESS_ERR),
	MISUSE("read_without_right", DO_READ, .mr_lacks = IB_ACCESS_REMOTE_READ,
	       .event = IB_EVENT_QP_ACCESS_ERR),
	MISUSE("write_without_qp_flag", DO_WRITE, .qp_lacks = IB_ACCESS_REMOTE_WRITE,
	       .event = IB_EVENT_QP_REQ_ERR),
	{}
}, check_event };
