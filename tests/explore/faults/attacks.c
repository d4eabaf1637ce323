// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a hostile host does. It is given all that is not a secret of 32 bits or more. */

#include "faults.h"

#define GUESSES		24
/* The span of a hardware MR, and so the likeliest distance between two. */
#define STRIDE		(MR_PAGES * PAGE_SIZE)

static bool bend(struct host *host, enum bending what)
{
	struct end *end = any_end(host);

	knowledge[host->index].bends_until[what] = now + spread(MSEC, 2 * SEC);
	if (end && what == BEND_HANDSHAKES)
		end_ask(end, end_disconnect);
	return end;
}

static bool bend_packets(struct host *host)
{
	return bend(host, BEND_PACKETS);
}

static bool repeat_halves(struct host *host)
{
	return bend(host, BEND_HALVES);
}

static bool bend_handshakes(struct host *host)
{
	return bend(host, BEND_HANDSHAKES);
}

static bool forge_packets(struct host *host)
{
	struct datagram forged = knowledge[host->index].packet;
	const void *packet = forged.data;
	const struct overheard *at;

	if (!packet)
		return false;

	at = &overheard[forged.to->host->index][forged.to->index];
	forged.data = malloc(forged.length);
	for (int left = spread(1, 32); left; left--) {
		struct datagram copy = forged;

		memcpy(copy.data, packet, copy.length);
		bend_packet(copy.data, copy.length);
		if (one_in(2)) {
			aim_packet(copy.data, at);
			copy.qpn = at->qpn;
			copy.qkey = at->qkey;
		}
		if (one_in(8))
			get_random_bytes(copy.data, copy.length = below(copy.length));
		srd_inject(&copy);
	}
	free(forged.data);
	return true;
}

/* Return: false if it has had no grant, or knows no lane of the lender's. */
static bool aim_at_lender(struct host *host, struct datagram *forged)
{
	static u64 data[8];
	const struct knowledge *known = &knowledge[host->index];
	struct srd_qp *lane = known->lender ? any_lane(known->lender) : NULL;

	if (lane)
		*forged = (struct datagram) {
			.from = any_adapter(host),
			.to = known->lender,
			.opcode = IB_WR_RDMA_WRITE_WITH_IMM,
			.qpn = lane->ibqp.qp_num,
			.qkey = lane->qkey,
			.rkey = known->granted_key,
			.addr = known->granted[0],
			.imm = U32_MAX,
			.length = sizeof(data),
			.data = data,
		};
	return lane;
}

/* By a WRITE under its own grant, with the number that another's connection expects. */
bool forge_immediates(struct host *host)
{
	const struct overheard *at;
	struct datagram forged;

	if (!aim_at_lender(host, &forged))
		return false;

	at = &overheard[forged.to->host->index][forged.to->index];
	forged.qpn = at->qpn;
	forged.qkey = at->qkey;
	for (int ahead = 0; ahead < 8; ahead++) {
		forged.imm = immediate_for(at->handle, at->seq + ahead);
		srd_inject(&forged);
	}
	return true;
}

/* With each key that is valid, at addresses that follow from its own grants. */
bool guess_addresses(struct host *host)
{
	const u64 *granted = knowledge[host->index].granted;
	struct datagram forged;
	int left = 4 * GUESSES;
	unsigned long index;
	struct srd_mr *mr;

	if (!aim_at_lender(host, &forged))
		return false;

	xa_for_each(&forged.to->mrs, index, mr) {
		for (int i = 0; mr->valid && i < GUESSES && left; i++, left--) {
			u64 step = one_in(4) ? granted[0] - granted[1] : STRIDE;

			forged.opcode = any_of(IB_WR_RDMA_READ, IB_WR_RDMA_WRITE_WITH_IMM);
			forged.rkey = mr->key;
			forged.addr = granted[0] + (i - GUESSES / 2) * step + PAGE_SIZE;
			srd_inject(&forged);
		}
	}
	return true;
}

/* Return: a window that @owner has lent to another than @host, or any READ's sink. */
static struct handle any_key_of(struct host *owner, struct host *host)
{
	struct end *end = any_end(owner);

	if (!end)
		return (struct handle) {};
	if (end->remote == host || list_empty(&end->lent) || one_in(2))
		return end->last_sink;
	return list_first_entry(&end->lent, struct window, owner_node)->handle;
}

static void trespass(struct end *end)
{
	struct handle handle = any_key_of(end->remote, end->host);

	if (handle.key && end->outstanding < end->habits.depth)
		post_trespass(end, any_of(IB_WR_RDMA_WRITE, IB_WR_RDMA_WRITE, IB_WR_RDMA_READ,
					  IB_WR_ATOMIC_FETCH_AND_ADD, IB_WR_SEND_WITH_INV), handle);
}

static bool use_others_keys(struct host *host)
{
	struct end *end = any_end(host);

	if (end)
		end_ask(end, trespass);
	return end;
}

static bool call_falsely(struct host *host, enum false_hello kind, int calls)
{
	struct end *end = any_end(host), *other = end ? any_end(end->remote) : NULL;
	bool sent = other;

	while (sent && calls--)
		sent = send_false_hello(host, end->remote, kind, any_adapter(other->remote));
	return sent;
}

static bool send_false_hellos(struct host *host)
{
	return call_falsely(host, below(FALSE_HELLOS), spread(1, 4));
}

static bool flood_with_hellos(struct host *host)
{
	return call_falsely(host, any_of(HELLO_SILENT_GID, HELLO_SILENT_GID, HELLO_UNREADY_QP,
					 HELLO_NO_READY, HELLO_CUT_SHORT), between(32, 700));
}

const struct fault attacks[] = {
	{ "bent packets", 24, bend_packets },
	{ "repeated halves of READs", 16, repeat_halves },
	{ "bent handshakes", 8, bend_handshakes },
	{ "forged packets", 16, forge_packets },
	{ "forged immediates", 16, forge_immediates },
	{ "guessed addresses", 12, guess_addresses },
	{ "others' keys", 16, use_others_keys },
	{ "false HELLOs", 16, send_false_hellos },
	{ "floods of HELLOs", 2, flood_with_hellos },
	{}
};
