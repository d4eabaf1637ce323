// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A carrier that brings the connection its own packets, in any order and now and then bent. */

#include "rings.h"

#define SOURCE		7
#define FAULT_RATE	32

struct efa_rc_packet *efa_rc_carrier_packet(struct efa_rc_conn *conn, u8 path)
{
	return owner_packet();
}

/* There is one path, which always gets a turn. */
void efa_rc_carrier_time(struct efa_rc_conn *conn, u8 path)
{
}

void efa_rc_carrier_kick(struct efa_rc_conn *conn, u8 path)
{
}

void efa_rc_carrier_drop(struct efa_rc_conn *conn, u8 path)
{
}

u32 efa_rc_carrier_cost(struct efa_rc_conn *conn, u8 path)
{
	return 1000;
}

void efa_rc_carrier_send(struct efa_rc_conn *conn, u8 path, u32 len)
{
	owner_add_job((struct job) { JOB_SEND, .word = len });
}

void efa_rc_carrier_start(struct efa_rc_map *map, u32 peer_key, u64 peer_addr, u32 imm)
{
	assert(map->role == EFA_RC_MAP_READ);
	owner_add_job((struct job) { JOB_TRANSFER, .map = map, .word = peer_key });
}

struct efa_rc_map *efa_rc_carrier_get_map(struct efa_rc_conn *conn, u8 path)
{
	return owner_get_map();
}

/* No peer's adapter may ever write to an application's memory. */
int efa_rc_carrier_register(struct efa_rc_map *map)
{
	assert(map->role != EFA_RC_MAP_GRANT && !(map->rights & EFA_RC_DIRECT_WRITE));
	map->hw_key = map->role == EFA_RC_MAP_LOAN ? map->loan : 0;
	map->hw_addr = 0;
	owner_add_job((struct job) { JOB_REG, .map = map });
	return 0;
}

void efa_rc_carrier_unmap(struct efa_rc_map *map)
{
}

static void copy_map(const struct efa_rc_map *map, u8 *bytes, bool to_map)
{
	for (const struct scatterlist *sg = map->sg; sg < map->sg + map->nents; sg++) {
		void *own = ib_virt_dma_to_ptr(sg->address);

		memcpy(to_map ? own : bytes, to_map ? bytes : own, sg->length);
		bytes += sg->length;
	}
}

static enum ib_wc_status read_loan(const struct efa_rc_map *sink, u32 key)
{
	static u8 bytes[MR_BYTES];
	struct efa_rc_map *map;

	list_for_each_entry(map, &conn->maps.all, conn_node) {
		if (map->role == EFA_RC_MAP_LOAN && map->hw_key == key &&
		    map->length >= sink->length && !one_in(8)) {
			copy_map(map, bytes, false);
			copy_map(sink, bytes, true);
			return IB_WC_SUCCESS;
		}
	}
	return IB_WC_REM_ACCESS_ERR;
}

static void deliver(struct efa_rc_packet *packet, u32 len)
{
	void *copy = memcpy(malloc(len), packet->buf, len);

	/* The fixed parts of its first records. */
	bend_bytes(copy, min(len, 160), FAULT_RATE);
	do
		efa_rc_conn_receive(conn, 0, copy, len, SOURCE);
	while (one_in(FAULT_RATE));
	free(copy);
}

void loop_finish_one(void)
{
	struct job job;

	if (!owner.num_jobs)
		return;

	job = owner_take_job();
	if (job.kind == JOB_SEND) {
		deliver(job.packet, job.word);
		efa_rc_conn_sent(conn, 0, job.packet, IB_WC_SUCCESS, 0);
		free(job.packet);
	} else if (job.kind == JOB_TRANSFER) {
		efa_rc_transfer_done(job.map, read_loan(job.map, job.word), 0);
	} else {
		owner_finish_map_job(job);
	}
}

void loop_finish_all(void)
{
	for (u32 jobs = 0; owner.num_jobs && jobs < MAX_TURNS; jobs++) {
		loop_finish_one();
		loop_turn();
	}
}

/* Unless the application posts more, turns come to an end. */
void loop_turn(void)
{
	enum efa_rc_turn turn;
	u32 turns = 0;

	do {
		assert(turns++ < MAX_TURNS);
		conn->turn_wanted = false;
		turn = efa_rc_conn_turn(conn, 0, min(owner.free_slots, EFA_RC_ROOM_DATA));
	} while (turn == EFA_RC_TURN_MORE || conn->turn_wanted || owner_recall());
}
