// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What lies below the connection. Its jobs finish in any order, and some fail. */

#include <sanitizer/asan_interface.h>

#include "packets.h"

static struct {
	/* The path whose turn it is, and those that have been kicked. */
	u8 turn;
	unsigned long kicked;
} self;

struct efa_rc_packet *efa_rc_carrier_packet(struct efa_rc_conn *conn, u8 path)
{
	assert(path == self.turn && (conn->paths.up & BIT(path)));
	return owner_packet();
}

static void check_packet(const struct efa_rc_hdr *hdr, u32 len)
{
	const void *end = (void *)hdr + len;
	int size;

	assert(conn->tx.next - conn->tx.acked.seq <= conn->peer.window);
	for (const void *at = hdr + 1; at != end; at += size) {
		const struct efa_rc_rec *rec = at;

		size = efa_rc_record_check(rec, end - at, hdr->type);
		assert(size > 0);
		if (rec->op == EFA_RC_OP_READ_DATA)
			check_no_secret(at + sizeof(struct efa_rc_rec_read_data),
					le16_to_cpu(rec->payload));
	}
}

void efa_rc_carrier_time(struct efa_rc_conn *conn, u8 path)
{
	assert(path == self.turn);
}

void efa_rc_carrier_kick(struct efa_rc_conn *conn, u8 path)
{
	assert(conn->paths.open & BIT(path));
	self.kicked |= BIT(path);
}

u32 efa_rc_carrier_cost(struct efa_rc_conn *conn, u8 path)
{
	assert(conn->paths.open & BIT(path));
	return bend(1000, 4);
}

void efa_rc_carrier_drop(struct efa_rc_conn *conn, u8 path)
{
	self.kicked &= ~BIT(path);
	for (u32 i = 0; i < owner.num_jobs; i++)
		if (owner.jobs[i].path == path)
			owner.jobs[i].path = EFA_RC_NO_PATH;
}

void efa_rc_carrier_send(struct efa_rc_conn *conn, u8 path, u32 len)
{
	check_packet(owner.spare->buf, len);
	owner_add_job((struct job) { JOB_SEND, path });
}

void efa_rc_carrier_start(struct efa_rc_map *map, u32 peer_key, u64 peer_addr, u32 imm)
{
	assert(map->path == self.turn);
	assert(conn->paths.at[map->path].terms.ours &
	       (map->role == EFA_RC_MAP_READ ? EFA_RC_DIRECT_READ : EFA_RC_DIRECT_WRITE));
	owner_add_job((struct job) { JOB_TRANSFER, .map = map });
}

struct efa_rc_map *efa_rc_carrier_get_map(struct efa_rc_conn *conn, u8 path)
{
	assert(conn->paths.up & BIT(path));
	return owner_get_map();
}

/* The adapter can reach these bytes, so they must be the consumer's, and not yet freed. */
static void check_lent(const struct efa_rc_map *map)
{
	u32 length = 0;

	for (const struct scatterlist *sg = map->sg; sg < map->sg + map->nents; sg++) {
		assert(!__asan_region_is_poisoned(ib_virt_dma_to_ptr(sg->address), sg->length));
		length += sg->length;
	}
	assert(length == map->length);
}

int efa_rc_carrier_register(struct efa_rc_map *map)
{
	check_lent(map);
	if (map->role == EFA_RC_MAP_GRANT) {
		int access = region_of(map->key)->access & conn->access;

		assert(!(map->rights & EFA_RC_DIRECT_READ) || (access & IB_ACCESS_REMOTE_READ));
		assert(!(map->rights & EFA_RC_DIRECT_WRITE) || (access & IB_ACCESS_REMOTE_WRITE));
	}

	if (one_in(64))
		return -ENOMEM;
	owner_add_job((struct job) { JOB_REG, .map = map });
	return 0;
}

/* No one can use the map of an operation that never started, so only its MR waits for it. */
void efa_rc_carrier_unmap(struct efa_rc_map *map)
{
	if (map->role == EFA_RC_MAP_GRANT || map->waiter)
		check_lent(map);
	else if (map->region)
		for (u32 i = 0; i < NUM_REGIONS; i++)
			assert(regions[i].mr->key.region != map->region ||
			       region_of(regions[i].mr->key.value));
}

static enum ib_wc_status take_status(void)
{
	return one_in(128) ? IB_WC_RESP_TIMEOUT_ERR : IB_WC_SUCCESS;
}

static void transfer(struct efa_rc_map *map)
{
	if (map->role == EFA_RC_MAP_READ)
		for (const struct scatterlist *sg = map->sg; sg < map->sg + map->nents; sg++)
			memset(ib_virt_dma_to_ptr(sg->address), PEER_BYTE, sg->length);

	efa_rc_transfer_done(map, one_in(3) ? IB_WC_REM_ACCESS_ERR : take_status(), 0);
}

void carrier_finish_one(void)
{
	struct job job;

	if (!owner.num_jobs)
		return;

	job = owner_take_job();
	if (job.kind == JOB_SEND) {
		efa_rc_conn_sent(conn, job.path, job.packet, take_status(), 0);
		free(job.packet);
	} else if (job.kind == JOB_TRANSFER) {
		transfer(job.map);
	} else {
		owner_finish_map_job(job);
	}
}

void carrier_finish_all(void)
{
	while (owner.num_jobs) {
		carrier_finish_one();
		carrier_turn();
		consumer_poll();
	}
}

void carrier_turn(void)
{
	enum efa_rc_turn turn;
	u32 turns = 0;

	/* Those that were stalled may have room again. */
	self.kicked |= BIT(conn->paths.home) | conn->paths.stalled;
	while (self.kicked) {
		assert(turns++ < MAX_TURNS);
		self.turn = __ffs(self.kicked);
		self.kicked &= ~BIT(self.turn);
		turn = efa_rc_conn_turn(conn, self.turn, min(owner.free_slots, EFA_RC_ROOM_DATA));
		if (turn == EFA_RC_TURN_MORE || owner_recall())
			self.kicked |= BIT(self.turn);
	}
}

void carrier_stop(void)
{
	owner_stop();
	memset(&self, 0, sizeof(self));
}
