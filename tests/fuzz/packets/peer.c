// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A peer that can send anything.
 *
 * Nearly every fault ends the connection, so it looks into the connection for the value
 * that each field should have, and only now and then bends one.
 */

#include "packets.h"

/* One field in so many is bent, and more of those that index memory. */
#define FAULT_RATE	48
#define EDGE_FAULT_RATE	12
#define MAX_RECORDS	6

static struct {
	/* With room for one more record than any MTU allows. */
	u64 packet[2 * EFA_RC_MAX_PACKET / sizeof(u64)];
	u32 used;
	u32 next_seq;
	/* Numbers that it has passed over, as a direct WRITE or a late packet does. */
	u32 gaps[8];
	u32 num_gaps;
	u32 last_id;
} self;

static u64 field(u64 sound)
{
	return bend(sound, FAULT_RATE);
}

void peer_start(void)
{
	self.next_seq = conn->rx.next;
	self.num_gaps = 0;
	self.last_id = 0;
}

/* The first two share a hazard. */
u32 peer_key(void)
{
	return take_from(0x1000, 0x1000, 0x1000, 0x5000, 0x1100);
}

u64 peer_addr(void)
{
	return take_from(0, 0, 512, SZ_4K, 0x8000, -512);
}

static u32 take_length(u32 most)
{
	return min(take_from(most, most, 8, 250, 520, 1, 0), most);
}

static u32 payload_room(void)
{
	u32 used = self.used + sizeof(struct efa_rc_rec_repair);

	return used < conn->local.mtu ? conn->local.mtu - used : 0;
}

static void put_record(void *fixed, u32 size, enum efa_rc_op op, u8 flags, u32 payload)
{
	u32 padded = ALIGN(payload, EFA_RC_RECORD_ALIGN);
	void *at = (void *)self.packet + self.used;

	if (self.used + size + padded > sizeof(self.packet))
		return;

	*(struct efa_rc_rec *)fixed = (struct efa_rc_rec) { op, flags, cpu_to_le16(payload) };
	bend_bytes(fixed, sizeof(struct efa_rc_rec), FAULT_RATE);
	memcpy(at, fixed, size);
	memset(at + size, PEER_BYTE, padded);
	self.used += size + padded;
}

struct range {
	__le32 key;
	__le64 addr;
	u32 length;
};

/* Return: a region that gives @access, if there is one, and now and then another. */
static const struct region *take_region(int access)
{
	u32 first = take_below(NUM_REGIONS);

	if (one_in(EDGE_FAULT_RATE))
		return &regions[first];

	for (u32 i = 0; i < FOREIGN_REGION; i++) {
		const struct region *region = &regions[(first + i) % FOREIGN_REGION];

		if (region->mr->key.valid && (region->access & access))
			return region;
	}
	return NULL;
}

/* Up to @most bytes, often at one end of the region. Return: false if there is none. */
static bool take_range(struct range *range, int access, u32 most)
{
	const struct region *region = take_region(access);
	u32 slack;

	if (!region)
		return false;

	range->length = most == sizeof(u64) ? most : take_length(min(most, region->length));
	slack = region->length - min(range->length, region->length);
	slack = take_from(0, slack, slack, take_below(slack + 1));
	if (most == sizeof(u64))
		slack = ALIGN_DOWN(slack, sizeof(u64));

	range->key = cpu_to_le32(field(region->key));
	range->addr = cpu_to_le64(bend(region->iova + slack, EDGE_FAULT_RATE));
	return true;
}

static void put_send(void)
{
	struct efa_rc_queue *queue = conn->rq.shared ? &conn->rq.shared->queue : &conn->rq.queue;
	struct list_head *next = &queue->inbox;
	struct efa_rc_wqe *wqe = efa_rc_first_wqe(&conn->rq.posted) ?: efa_rc_first_wqe(next);
	u32 len = take_length(min(wqe ? wqe->length - wqe->done : 17, payload_room()));
	u8 flags = take_from(EFA_RC_SEND_LAST, 0, EFA_RC_SEND_LAST | EFA_RC_SEND_INVALIDATE,
			     EFA_RC_SEND_LAST | EFA_RC_SEND_IMMEDIATE | EFA_RC_SEND_SOLICITED);
	struct efa_rc_rec_send rec = {};

	/* It holds up all that follows. */
	if (!wqe && !one_in(4))
		return;

	if (flags & EFA_RC_SEND_INVALIDATE) {
		const struct region *region = take_region(EFA_RC_REMOTE_ACCESS);

		if (!region)
			return;
		rec.key = cpu_to_le32(field(region->key));
	}
	put_record(&rec, sizeof(rec), EFA_RC_OP_SEND, flags, (u16)bend(len, EDGE_FAULT_RATE));
}

static void put_write(void)
{
	struct efa_rc_rec_write rec;
	struct range range;

	if (!take_range(&range, IB_ACCESS_REMOTE_WRITE, payload_room()))
		return;
	rec = (struct efa_rc_rec_write) { .key = range.key, .addr = range.addr };
	put_record(&rec, sizeof(rec), EFA_RC_OP_WRITE, 0, (u16)field(range.length));
}

static __le32 take_id(void)
{
	u32 index = (self.last_id + 1) % conn->local.read_depth;

	self.last_id = conn->tables->responses[index].answer_id / EFA_RC_READ_DEPTH *
		       EFA_RC_READ_DEPTH + EFA_RC_READ_DEPTH + index;
	return cpu_to_le32(field(self.last_id));
}

static void put_retry(void)
{
	const struct efa_rc_response *last = &conn->tables->responses[self.last_id %
								      EFA_RC_READ_DEPTH];
	struct efa_rc_rec_retry rec = { .id = cpu_to_le32(field(last->id)) };

	rec.new_id = cpu_to_le32(field(last->answer_id + EFA_RC_READ_DEPTH));
	rec.offset = cpu_to_le32(bend(0, EDGE_FAULT_RATE));
	rec.end = cpu_to_le32(bend(last->length, EDGE_FAULT_RATE));
	put_record(&rec, sizeof(rec), EFA_RC_OP_RETRY, 0, 0);
}

static void put_read(void)
{
	struct efa_rc_rec_read rec;
	struct range range;

	if (!take_range(&range, IB_ACCESS_REMOTE_READ, UINT32_MAX))
		return;
	rec = (struct efa_rc_rec_read) { .key = range.key, .addr = range.addr };
	rec.length = cpu_to_le32(field(range.length));
	for (u32 copies = one_in(32) ? EFA_RC_READ_DEPTH + 1 : 1; copies; copies--) {
		rec.id = take_id();
		put_record(&rec, sizeof(rec), EFA_RC_OP_READ, 0, 0);
	}
}

static void put_reread(void)
{
	struct efa_rc_rec_reread rec;
	struct range range;

	if (!take_range(&range, IB_ACCESS_REMOTE_READ, UINT32_MAX))
		return;
	rec = (struct efa_rc_rec_reread) { .key = range.key, .addr = range.addr };
	rec.id = take_id();
	rec.offset = cpu_to_le32(bend(take_from(0, range.length / 2), EDGE_FAULT_RATE));
	rec.end = cpu_to_le32(field(range.length));
	put_record(&rec, sizeof(rec), EFA_RC_OP_REREAD, 0, 0);
}

static void put_notice(void)
{
	struct efa_rc_rec_notice rec;
	struct range range;

	if (!take_range(&range, IB_ACCESS_REMOTE_WRITE, UINT32_MAX))
		return;
	rec = (struct efa_rc_rec_notice) { .key = range.key, .addr = range.addr };
	rec.length = cpu_to_le32(field(range.length));
	put_record(&rec, sizeof(rec), EFA_RC_OP_NOTICE, take_from(0, EFA_RC_SEND_SOLICITED), 0);
}

static void put_atomic(void)
{
	struct efa_rc_rec_atomic rec;
	struct range range;

	if (!take_range(&range, IB_ACCESS_REMOTE_ATOMIC, sizeof(u64)))
		return;
	rec = (struct efa_rc_rec_atomic) { .key = range.key, .addr = range.addr };
	rec.id = take_id();
	rec.operand = cpu_to_le64(1 + take(1));
	memset(&rec.compare, take_from(PUBLIC_BYTE, PEER_BYTE), sizeof(rec.compare));
	put_record(&rec, sizeof(rec), EFA_RC_OP_ATOMIC, take_from(0, EFA_RC_ATOMIC_SWAP), 0);
}

static __le32 take_slot(void)
{
	return cpu_to_le32(bend(take_from(0, 1, EFA_RC_GRANT_SLOTS - 1), EDGE_FAULT_RATE));
}

/* Return: an open path, or EFA_RC_NO_PATH. */
static u8 take_path(void)
{
	if (!conn->paths.open)
		return EFA_RC_NO_PATH;
	return one_in(2) ? __ffs(conn->paths.open) : ilog2(conn->paths.open);
}

static void put_cost(void)
{
	struct efa_rc_rec_cost rec = { .ns_per_kib = cpu_to_le32(take(4)) };

	put_record(&rec, sizeof(rec), EFA_RC_OP_COST, field(take_below(2)), 0);
}

static void put_grant(void)
{
	struct efa_rc_rec_grant rec = { .slot = take_slot() };

	rec.key = cpu_to_le32(peer_key());
	rec.epoch = cpu_to_le32(field(conn->paths.at[take_path() % EFA_RC_MAX_PATHS].epoch));
	rec.addr = cpu_to_le64(bend(0, 8));
	rec.length = cpu_to_le32(bend(take_from(SZ_1M, SZ_1M, 5000), 8));
	put_record(&rec, sizeof(rec), EFA_RC_OP_GRANT,
		   bend(EFA_RC_DIRECT_ALL, 8) & EFA_RC_DIRECT_ALL, 0);
}

static void put_revoke(void)
{
	struct efa_rc_rec_slot rec = { .slot = take_slot() };

	put_record(&rec, sizeof(rec), EFA_RC_OP_REVOKE, 0, 0);
}

static void put_tally(void)
{
	struct efa_rc_rec_tally rec = { .bytes = cpu_to_le32(take(4)) };

	put_record(&rec, sizeof(rec), EFA_RC_OP_TALLY, 0, 0);
}

static void put_release(void)
{
	u32 slot = shim_find_bit(conn->grants.revoked, EFA_RC_GRANT_SLOTS, 0, true);
	struct efa_rc_rec_slot rec = { .slot = cpu_to_le32(field(slot)) };

	if (slot < EFA_RC_GRANT_SLOTS || one_in(FAULT_RATE))
		put_record(&rec, sizeof(rec), EFA_RC_OP_RELEASE, 0, 0);
}

/* Return: how much of the start of a READ has come. */
static u32 received(const struct efa_rc_read *read)
{
	const struct efa_rc_ranges *ranges = &conn->tables->arrived;
	u64 start = (u64)(read->id % EFA_RC_READ_DEPTH) << 32;

	for (u32 i = 0; i < ranges->count; i++)
		if (ranges->at[i].start == start)
			return ranges->at[i].end - start;
	return 0;
}

static void put_read_data(void)
{
	const struct efa_rc_read *read = &conn->tables->reads[0], *each;
	struct efa_rc_rec_read_data rec = {};
	u32 skip = take_below(3), len;

	if (list_empty(&conn->reads.active) && !one_in(FAULT_RATE))
		return;
	list_for_each_entry(each, &conn->reads.active, node) {
		read = each;
		if (!skip--)
			break;
	}

	len = take_length(min(read->length - received(read), payload_room()));
	rec.id = cpu_to_le32(field(read->id));
	rec.offset = cpu_to_le32(bend(take_from(received(read), read->length - len),
				      EDGE_FAULT_RATE));
	put_record(&rec, sizeof(rec), EFA_RC_OP_READ_DATA, 0, (u16)field(len));
}

/* Return: the number of a gap, which is then no longer one; or the next. */
static u32 take_seq(u32 cells)
{
	if (efa_rc_seq_before(self.next_seq, conn->rx.next))
		self.next_seq = conn->rx.next;

	if (self.num_gaps && cells == 1 && !one_in(4))
		return self.gaps[--self.num_gaps];
	if (self.num_gaps < ARRAY_SIZE(self.gaps) && one_in(12))
		self.gaps[self.num_gaps++] = self.next_seq++;
	self.next_seq += cells;
	return self.next_seq - cells;
}

/* Numbers at the window's far edge are as telling as those near the next. */
static u32 bend_seq(u32 seq)
{
	return field(one_in(FAULT_RATE) ? conn->rx.next + conn->local.window - take_below(4) : seq);
}

static void put_repair(void)
{
	u32 pieces = 1 + take_below(2);
	struct efa_rc_rec_repair rec;
	struct range range;

	if (!take_range(&range, IB_ACCESS_REMOTE_WRITE, payload_room() / 4))
		return;
	rec = (struct efa_rc_rec_repair) { .key = range.key, .addr = range.addr };
	rec.seq = cpu_to_le32(bend_seq(take_seq(1)));
	rec.total = cpu_to_le32(field(pieces * range.length));
	while (pieces--) {
		rec.offset = cpu_to_le32(field(pieces * range.length));
		put_record(&rec, sizeof(rec), EFA_RC_OP_REPAIR, 0, range.length);
	}
}

static void put_landed(void)
{
	struct efa_rc_rec_landed rec = {};

	if (self.used != sizeof(struct efa_rc_hdr) && !one_in(FAULT_RATE))
		return;
	rec.seq = cpu_to_le32(field(conn->rx.next - take_below(2)));
	rec.count = cpu_to_le32(bend(one_in(FAULT_RATE) ? conn->local.window : 1, EDGE_FAULT_RATE));
	put_record(&rec, sizeof(rec), EFA_RC_OP_LANDED, 0, 0);
}

static void put_noise(void)
{
	u32 len = sizeof(u64) * take_below(8);

	if (self.used + len <= sizeof(self.packet)) {
		take_bytes((void *)self.packet + self.used, len);
		self.used += len;
	}
}

static u32 take_source(void)
{
	return one_in(8) ? EFA_RC_UNKNOWN_SOURCE : PEER_SOURCE + one_in(FAULT_RATE);
}

static void send_packet(enum efa_rc_packet_type type, void (*const records[])(void), u32 kinds)
{
	struct efa_rc_hdr *hdr = (void *)self.packet;
	u32 count = 0, len;
	void *copy;

	self.used = sizeof(*hdr);
	do {
		if (one_in(2 * FAULT_RATE))
			put_noise();
		else
			records[take_below(kinds)]();
	} while (++count < MAX_RECORDS && one_in(2));
	len = min(max((u16)field(self.used), sizeof(*hdr)), self.used);

	*hdr = (struct efa_rc_hdr) { .type = type, .cookie = cpu_to_le64(conn->local.cookie) };
	hdr->flags = take(1);
	hdr->clock = cpu_to_le32(now);
	hdr->echo = cpu_to_le32(now - (one_in(EDGE_FAULT_RATE) ? 1000 : 0));
	hdr->ack = cpu_to_le32(one_in(2) ? conn->tx.acked.seq : conn->tx.next);
	hdr->msn = cpu_to_le32(one_in(2) ? conn->tx.acked.msn : conn->tx.msn);
	if (type == EFA_RC_PACKET_REQUESTS)
		hdr->seq = cpu_to_le32(bend_seq(take_seq(efa_rc_cells(len))));
	hdr->roster.epoch = cpu_to_le32(conn->paths.epoch);
	hdr->roster.open = cpu_to_le32(field(conn->paths.open));
	bend_bytes(hdr, sizeof(*hdr), FAULT_RATE);

	copy = memcpy(malloc(len), self.packet, len);
	regions_note_packet(copy, len);
	while (conn->paths.open) {
		efa_rc_conn_receive(conn, take_path(), copy, len, take_source());
		if (!one_in(FAULT_RATE))
			break;
	}
	free(copy);
}

void peer_send_requests(void)
{
	static void (*const records[])(void) = {
		put_send, put_send, put_write, put_write, put_read, put_notice, put_atomic,
		put_grant, put_grant, put_revoke, put_release, put_tally, put_cost,
	};

	send_packet(EFA_RC_PACKET_REQUESTS, records, ARRAY_SIZE(records));
}

void peer_send_responses(void)
{
	static void (*const records[])(void) = {
		put_read_data, put_read_data, put_read_data, put_repair, put_repair, put_landed,
		put_retry, put_reread,
	};

	send_packet(EFA_RC_PACKET_RESPONSES, records, ARRAY_SIZE(records));
}

void peer_write_directly(void)
{
	u16 seq;

	if (!conn->paths.open || (!conn->grants.any_writable && !one_in(8)))
		return;
	seq = bend_seq(take_seq(1));
	efa_rc_conn_landed(conn, take_path(), seq, take_source());
}

void peer_close(void)
{
	struct efa_rc_closing closing = {};

	if (!one_in(8))
		return;

	closing.ack.seq = bend(conn->tx.next - take_below(4), 8);
	closing.ack.msn = bend(conn->tx.msn - take_below(4), 8);
	closing.fault = (u8)bend(take_below(4), 8);
	closing.culprit = (u8)bend(take_below(4), 8);
	if (closing.culprit == EFA_RC_CULPRIT_READ)
		closing.refused.seq = bend(conn->tables->reads[take_below(4)].id, 8);
	else
		closing.refused.seq = bend(conn->tx.next - take_below(4), 8);
	closing.refused.offset = take(1);
	efa_rc_conn_close(conn, &closing);
}
