// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What lies below the connection. Its jobs finish in any order, and some fail. */

#include <sanitizer/asan_interface.h>

#include "packets.h"

#define MAX_JOBS	64
#define MAX_TURNS	1000

enum job_kind { JOB_SEND, JOB_TRANSFER, JOB_REG, JOB_INV, JOB_DESTROY };

struct job {
	enum job_kind kind;
	u8 path;
	struct efa_rc_packet *packet;
	struct efa_rc_map *map;
};

static struct {
	struct job jobs[MAX_JOBS];
	u32 num_jobs;
	u32 free_slots;
	u32 pool_size;
	u32 maps_lent;
	struct efa_rc_packet *spare;
	bool recalling;
	/* The path whose turn it is, and those that have been kicked. */
	u8 turn;
	unsigned long kicked;
} self;

static void add_job(struct job job)
{
	if (job.kind == JOB_SEND || job.kind == JOB_TRANSFER)
		assert(self.free_slots--);
	self.jobs[self.num_jobs++] = job;
}

u64 efa_rc_carrier_now(struct efa_rc_conn *conn)
{
	return now;
}

struct efa_rc_packet *efa_rc_carrier_packet(struct efa_rc_conn *conn, u8 path)
{
	assert(path == self.turn && (conn->paths.up & BIT(path)));
	if (!self.spare) {
		u32 size = min(conn->local.mtu, conn->peer.mtu);

		self.spare = malloc(sizeof(*self.spare) + size);
		self.spare->buf = self.spare + 1;
	}
	return self.spare;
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
	for (u32 i = 0; i < self.num_jobs; i++)
		if (self.jobs[i].path == path)
			self.jobs[i].path = EFA_RC_NO_PATH;
}

void efa_rc_carrier_send(struct efa_rc_conn *conn, u8 path, u32 len)
{
	check_packet(self.spare->buf, len);
	add_job((struct job) { JOB_SEND, path, .packet = self.spare });
	self.spare = NULL;
}

void efa_rc_carrier_start(struct efa_rc_map *map, u32 peer_key, u64 peer_addr, u32 imm)
{
	assert(map->path == self.turn);
	assert(conn->paths.at[map->path].terms.ours &
	       (map->role == EFA_RC_MAP_READ ? EFA_RC_DIRECT_READ : EFA_RC_DIRECT_WRITE));
	add_job((struct job) { JOB_TRANSFER, .map = map });
}

struct efa_rc_map *efa_rc_carrier_get_map(struct efa_rc_conn *conn, u8 path)
{
	assert(conn->paths.up & BIT(path));
	if (self.maps_lent == self.pool_size)
		return NULL;

	self.maps_lent++;
	return malloc(sizeof(struct efa_rc_map));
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
	add_job((struct job) { JOB_REG, .map = map });
	return 0;
}

void efa_rc_carrier_invalidate(struct efa_rc_map *map)
{
	add_job((struct job) { JOB_INV, .map = map });
}

void efa_rc_carrier_destroy(struct efa_rc_map *map)
{
	add_job((struct job) { JOB_DESTROY, .map = map });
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

void efa_rc_carrier_put_map(struct efa_rc_map *map)
{
	self.maps_lent--;
	free(map);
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

	self.free_slots++;
	efa_rc_transfer_done(map, one_in(3) ? IB_WC_REM_ACCESS_ERR : take_status(), 0);
}

void carrier_finish_one(void)
{
	struct job job, *place;

	if (!self.num_jobs)
		return;

	place = &self.jobs[take_below(self.num_jobs)];
	job = *place;
	*place = self.jobs[--self.num_jobs];

	switch (job.kind) {
	case JOB_SEND:
		self.free_slots++;
		efa_rc_conn_sent(conn, job.path, job.packet, take_status(), 0);
		free(job.packet);
		break;
	case JOB_TRANSFER:
		transfer(job.map);
		break;
	case JOB_REG:
		efa_rc_map_registered(job.map, !one_in(32));
		break;
	case JOB_INV:
		efa_rc_map_invalidated(job.map, !one_in(32));
		break;
	case JOB_DESTROY:
		efa_rc_map_finish(job.map);
	}
}

void carrier_finish_all(void)
{
	while (self.num_jobs) {
		carrier_finish_one();
		carrier_turn();
		consumer_poll();
	}
}

/* The owner's part in an invalidation that has to wait. Return: whether it is done. */
static bool recall(struct efa_rc_region *lent)
{
	if (!self.recalling) {
		self.recalling = true;
		lent->recalls++;
		efa_rc_conn_recall(conn, lent);
		carrier_turn();
		return false;
	}
	if (!list_empty(&lent->maps))
		return false;

	lent->recalls--;
	efa_rc_region_put(lent);
	conn->to_recall = NULL;
	self.recalling = false;
	return true;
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
		turn = efa_rc_conn_turn(conn, self.turn, min(self.free_slots, EFA_RC_ROOM_DATA));
		if (turn == EFA_RC_TURN_MORE || (conn->to_recall && recall(conn->to_recall)))
			self.kicked |= BIT(self.turn);
	}
}

void carrier_start(void)
{
	self.free_slots = take_from(16, 16, 3);
	self.pool_size = take_from(40, 40, 2);
}

void carrier_stop(void)
{
	assert(!self.maps_lent && !conn->to_recall);
	free(self.spare);
	memset(&self, 0, sizeof(self));
}
