// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "owner.h"

struct owner owner;

void owner_start(void)
{
	owner.free_slots = take_from(16, 16, 3);
	owner.pool_size = take_from(40, 40, 2);
}

void owner_stop(void)
{
	assert(!owner.maps_lent && !owner.num_jobs && !conn->to_recall);
	free(owner.spare);
	memset(&owner, 0, sizeof(owner));
}

static bool takes_slot(struct job job)
{
	return job.kind == JOB_SEND || job.kind == JOB_TRANSFER;
}

void owner_add_job(struct job job)
{
	if (takes_slot(job))
		assert(owner.free_slots--);
	if (job.kind == JOB_SEND)
		swap(job.packet, owner.spare);
	owner.jobs[owner.num_jobs++] = job;
}

struct job owner_take_job(void)
{
	struct job *place = &owner.jobs[take_below(owner.num_jobs)], job = *place;

	memmove(place, place + 1, (owner.jobs + --owner.num_jobs - place) * sizeof(job));
	owner.free_slots += takes_slot(job);
	return job;
}

void owner_finish_map_job(struct job job)
{
	if (job.kind == JOB_REG)
		efa_rc_map_registered(job.map, !one_in(32));
	else if (job.kind == JOB_INV)
		efa_rc_map_invalidated(job.map, !one_in(32));
	else
		efa_rc_map_finish(job.map);
}

struct efa_rc_packet *owner_packet(void)
{
	if (!owner.spare) {
		owner.spare = malloc(sizeof(*owner.spare) + min(conn->local.mtu, conn->peer.mtu));
		owner.spare->buf = owner.spare + 1;
	}
	return owner.spare;
}

struct efa_rc_map *owner_get_map(void)
{
	if (owner.maps_lent == owner.pool_size)
		return NULL;

	owner.maps_lent++;
	return malloc(sizeof(struct efa_rc_map));
}

bool owner_recall(void)
{
	struct efa_rc_region *lent = conn->to_recall;

	if (!lent)
		return false;

	if (!owner.recalling) {
		owner.recalling = true;
		lent->recalls++;
		efa_rc_conn_recall(conn, lent);
		return true;
	}
	if (!list_empty(&lent->maps))
		return false;

	lent->recalls--;
	efa_rc_region_put(lent);
	conn->to_recall = NULL;
	owner.recalling = false;
	return true;
}

u64 efa_rc_carrier_now(struct efa_rc_conn *conn)
{
	return now;
}

void efa_rc_carrier_put_map(struct efa_rc_map *map)
{
	owner.maps_lent--;
	free(map);
}

void efa_rc_carrier_invalidate(struct efa_rc_map *map)
{
	owner_add_job((struct job) { JOB_INV, .map = map });
}

void efa_rc_carrier_destroy(struct efa_rc_map *map)
{
	owner_add_job((struct job) { JOB_DESTROY, .map = map });
}
