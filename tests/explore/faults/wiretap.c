// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A hostile host runs the real driver, and changes what that sends. So it keeps
 * up with the protocol, and needs only the layouts of the wire.
 */

#include "faults.h"
#include "cm/handshake.h"
#include "proto/wire.h"

#define for_each_record(rec, size, packet, len) \
	for (rec = (packet) + sizeof(struct efa_rc_hdr); \
	     (size = record_size(packet, len, rec)) > 0; rec = (void *)(rec) + (size))

struct knowledge knowledge[MAX_HOSTS];
struct overheard overheard[MAX_HOSTS][MAX_ADAPTERS];

static int record_size(void *packet, u32 len, void *rec)
{
	return efa_rc_record_check(rec, packet + len - rec, ((struct efa_rc_hdr *)packet)->type);
}

/* To a value near the right one, at a limit, or anywhere. */
static void bend_word(u32 *word)
{
	switch (below(5)) {
	case 0:
		*word ^= BIT(below(32));
		break;
	case 1:
		*word += (below(9) - 4) << any_of(0, 3, 8, 16);
		break;
	case 2:
		*word = any_of(0, 1, U16_MAX, S32_MAX, U32_MAX);
		break;
	case 3:
		((u8 *)word)[below(2)] = below(16);
		break;
	default:
		*word = get_random_u32();
	}
}

/* A word of its header, or of the fixed part of a record. */
void bend_packet(void *packet, u32 len)
{
	u32 *words = packet, count = sizeof(struct efa_rc_hdr) / sizeof(u32);
	struct efa_rc_rec *rec;
	int size, seen = 1;

	for_each_record(rec, size, packet, len) {
		if (one_in(++seen)) {
			words = (u32 *)rec;
			count = (size - ALIGN(le16_to_cpu(rec->payload), 8)) / sizeof(u32);
		}
	}
	bend_word(&words[below(count)]);
}

/* At another host's connection, with all but its cookie. */
void aim_packet(void *packet, const struct overheard *at)
{
	struct efa_rc_hdr *hdr = packet;

	hdr->handle = cpu_to_le16(at->handle);
	hdr->seq = cpu_to_le32(at->seq);
}

u32 immediate_for(u16 handle, u32 seq)
{
	return cpu_to_be32(FIELD_PREP(EFA_RC_IMM_HANDLE, handle) | FIELD_PREP(EFA_RC_IMM_SEQ, seq));
}

/* Every piece of a READ's data is said to be the first. */
static void repeat_first_half(void *packet, u32 len)
{
	struct efa_rc_rec *rec;
	int size;

	for_each_record(rec, size, packet, len)
		if (rec->op == EFA_RC_OP_READ_DATA)
			((struct efa_rc_rec_read_data *)rec)->offset = 0;
}

static void note_grants(struct knowledge *known, const struct datagram *datagram)
{
	struct srd_qp *qp = xa_load(&datagram->to->qps, datagram->qpn);
	struct efa_rc_rec *rec;
	int size;

	if (!qp || qp->qkey != datagram->qkey)
		return;

	for_each_record(rec, size, datagram->data, datagram->length) {
		const struct efa_rc_rec_grant *grant = (void *)rec;

		if (rec->op == EFA_RC_OP_GRANT) {
			known->lender = datagram->from;
			known->granted[1] = known->granted[0];
			known->granted[0] = le64_to_cpu(grant->hw_addr);
			known->granted_key = le32_to_cpu(grant->hw_key);
		}
	}
}

static void overhear(const struct datagram *datagram)
{
	const struct efa_rc_hdr *hdr = datagram->data;

	if (hdr->type == EFA_RC_PACKET_REQUESTS)
		overheard[datagram->to->host->index][datagram->to->index] = (struct overheard) {
			.qpn = datagram->qpn,
			.qkey = datagram->qkey,
			.seq = le32_to_cpu(hdr->seq) + efa_rc_cells(datagram->length),
			.handle = le16_to_cpu(hdr->handle),
		};
}

static void tap_hostile(struct knowledge *known, struct datagram *datagram)
{
	bool bends = now < known->bends_until[BEND_PACKETS] && one_in(4);

	if (datagram->opcode != IB_WR_SEND) {
		if (bends)
			bend_word(one_in(2) ? &datagram->imm : &datagram->rkey);
		return;
	}

	free(known->packet.data);
	known->packet = *datagram;
	known->packet.data = memcpy(malloc(datagram->length), datagram->data, datagram->length);

	if (now < known->bends_until[BEND_HALVES])
		repeat_first_half(datagram->data, datagram->length);
	if (bends && one_in(8))
		datagram->length = below(datagram->length);
	else if (bends)
		bend_packet(datagram->data, datagram->length);
}

static void tap_srd(struct datagram *datagram)
{
	struct host *from = datagram->from->host, *to = datagram->to->host;

	if (from == to)
		return;

	if (from->spec.hostile)
		tap_hostile(&knowledge[from->index], datagram);
	else if (datagram->opcode == IB_WR_SEND && to->spec.hostile)
		note_grants(&knowledge[to->index], datagram);
	else if (datagram->opcode == IB_WR_SEND)
		overhear(datagram);
}

/* Only the driver's own messages are changed, and only their fields before any private data. */
static void tap_tcp(void *bytes, size_t len)
{
	struct knowledge *known = &knowledge[this_host->index];
	size_t words = min(len, offsetof(struct efa_rc_msg, hello.private)) / sizeof(u32);
	u32 word, place = below(words) * sizeof(u32);

	if (!this_host->spec.hostile || !words)
		return;

	if (!known->hello && ((u8 *)bytes)[offsetof(struct efa_rc_msg_hdr, type)] ==
			     EFA_RC_MSG_HELLO) {
		known->hello = memcpy(calloc(1, sizeof(struct efa_rc_msg)), bytes, len);
		known->hello_length = len;
	}
	if (now < known->bends_until[BEND_HANDSHAKES] && one_in(2)) {
		memcpy(&word, bytes + place, sizeof(word));
		bend_word(&word);
		memcpy(bytes + place, &word, sizeof(word));
	}
}

void wiretap_start(void)
{
	srd_tap = tap_srd;
	tcp_tap = tap_tcp;
}
