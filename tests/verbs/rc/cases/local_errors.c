// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests that the client's own device takes, and then cannot carry out. */

#include "suites.h"

#define REGION_SIZE	SZ_64K

struct mistake {
	enum ib_wr_opcode opcode;
	u32 key_flip;
	size_t offset;
	bool invalidated, read_only;
	enum ib_wc_status status;
};

/* The request before the mistake succeeds, and the one after it is flushed. */
static void commit_mistake(struct rc_conn *conn, struct rc_buffer *buffer, struct rc_remote remote,
			   const struct mistake *mistake)
{
	struct ib_mr *mr = rc_new_mr(rc_pd(), REGION_SIZE / PAGE_SIZE);
	struct ib_mr *other = rc_new_mr(rc_pd(), 1);
	struct rc_buffer keyed = {};
	struct rc_request chain[3];

	rc_map(mr, buffer, 0, REGION_SIZE);
	rc_activate(conn, mr, mistake->read_only ? 0 : RC_ALL_ACCESS);
	if (mistake->invalidated)
		rc_do(conn, IB_WR_LOCAL_INV, .invalidate = mr->rkey);
	keyed.address = mr->iova;
	keyed.lkey = mr->lkey ^ mistake->key_flip;

	rc_map(other, buffer, 0, 1);
	rc_build(&chain[0], IB_WR_REG_MR, .id = 0, .mr = other);
	rc_build(&chain[1], mistake->opcode, .id = 1, .remote = remote, .mr = mr,
		 .access = RC_ALL_ACCESS, .invalidate = keyed.lkey,
		 .local = mistake->status == IB_WC_LOC_PROT_ERR ? &keyed : NULL,
		 .offset = mistake->offset, .length = REGION_SIZE);
	rc_build(&chain[2], IB_WR_RDMA_READ, .id = 2, .local = buffer, .length = 1,
		 .remote = remote);
	rc_post_chain(conn, chain, ARRAY_SIZE(chain));
	rc_expect_status(conn, conn->send_cq, 0, IB_WC_SUCCESS);
	rc_expect_status(conn, conn->send_cq, 1, mistake->status);
	rc_expect_status(conn, conn->send_cq, 2, IB_WC_WR_FLUSH_ERR);
	rc_expect_failed(conn);
}

static void check_mistake(void)
{
	const struct mistake *mistake = rc_self()->parameter;
	struct rc_conn *neighbour = rc_open(), *conn = rc_open();
	struct rc_buffer *buffer = rc_client() ? rc_sink(conn, 2 * REGION_SIZE) :
						 rc_filled(REGION_SIZE, 1);
	struct rc_remote remote = rc_offer(conn, buffer, RC_ALL_ACCESS);

	if (!rc_client())
		rc_receive(conn, 0, buffer, 0, REGION_SIZE);
	rc_meet();
	if (rc_client()) {
		/* What lies in the region may arrive, and so may the later READ's byte. */
		size_t spared = mistake->offset ? REGION_SIZE : 1;

		commit_mistake(conn, buffer, remote, mistake);
		rc_expect_poison(buffer->bytes + spared, buffer->size - spared);
	}
	rc_prove_alive(neighbour);
}

#define MISTAKE(name, ...) { name, .parameter = &(const struct mistake) { __VA_ARGS__ } }

const struct rc_suite rc_local_suite = { "local", (const struct rc_case[]) {
	MISTAKE("send_old_tag", IB_WR_SEND, .key_flip = 1, .status = IB_WC_LOC_PROT_ERR),
	MISTAKE("write_invalidated", IB_WR_RDMA_WRITE, .invalidated = true,
		.status = IB_WC_LOC_PROT_ERR),
	MISTAKE("write_beyond", IB_WR_RDMA_WRITE, .offset = 1, .status = IB_WC_LOC_PROT_ERR),
	MISTAKE("read_beyond", IB_WR_RDMA_READ, .offset = 1, .status = IB_WC_LOC_PROT_ERR),
	MISTAKE("read_without_right", IB_WR_RDMA_READ, .read_only = true,
		.status = IB_WC_LOC_PROT_ERR),
	MISTAKE("register_while_valid", IB_WR_REG_MR, .status = IB_WC_MW_BIND_ERR),
	MISTAKE("invalidate_unknown_key", IB_WR_LOCAL_INV, .key_flip = 0x7fff0000,
		.status = IB_WC_MW_BIND_ERR),
	{}
}, check_mistake };
