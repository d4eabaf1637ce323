// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/slab.h>

#include "model.h"

const struct model_config model_defaults = {
	.seed = 1,
	.first_seq = 1000,
	.threshold = SZ_32K,
	.window = EFA_RC_WINDOW,
	.mtu = 8928,
	.read_depth = EFA_RC_READ_DEPTH,
	.ord = EFA_RC_READ_DEPTH,
	.grant_slots = EFA_RC_GRANT_SLOTS,
	.slots = 128,
	.maps = 16,
	.direct = EFA_RC_DIRECT_ALL,
};

struct model_packet {
	struct efa_rc_packet packet;
	u8 data[];
};

struct model_map {
	struct list_head node;
	/* The adapter would honour its key. */
	bool valid;
	struct efa_rc_map map;
};

struct model_event {
	struct list_head node;
	enum model_kind kind;
	struct model_end *end;
	struct model_packet *packet;
	struct efa_rc_map *map;
	void *data;
	u64 addr;
	u32 length;
	u32 imm;
	/* Of the path that it is on. */
	u32 epoch;
	enum ib_wc_status status;
};

static struct model_end *end_of(struct efa_rc_conn *conn)
{
	return container_of(conn, struct model_end, conn);
}

static struct model_map *model_map_of(struct efa_rc_map *map)
{
	return container_of(map, struct model_map, map);
}

/* The carrier is called under an MR's lock. */
static void *model_alloc(size_t size)
{
	return kmalloc(size, GFP_ATOMIC);
}

static void schedule_event(struct model_event event)
{
	struct model_event *copy = model_alloc(sizeof(*copy));

	*copy = event;
	copy->epoch = event.epoch ?: event.end->model->epoch;
	list_add_tail(&copy->node, &event.end->model->events);
}

static void schedule_for_map(struct efa_rc_map *map, enum model_kind kind)
{
	schedule_event((struct model_event) { .kind = kind, .end = end_of(map->conn), .map = map });
}

static void take_slot(struct model_end *end)
{
	KUNIT_EXPECT_GT(end->model->test, end->free_slots, 0);
	end->free_slots--;
}

u64 efa_rc_carrier_now(struct efa_rc_conn *conn)
{
	return end_of(conn)->now;
}

struct efa_rc_packet *efa_rc_carrier_packet(struct efa_rc_conn *conn, u8 path)
{
	struct model_end *end = end_of(conn);

	if (!end->spare) {
		/* No larger than the MTU, so that KASAN sees an overrun. */
		end->spare = model_alloc(struct_size(end->spare, data, end->model->config.mtu));
		end->spare->packet.buf = end->spare->data;
		memset(end->spare->data, MODEL_POISON, end->model->config.mtu);
	}
	return &end->spare->packet;
}

/* With one path, which has a turn after every event, these have nothing to do. */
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
	return 0;
}

void efa_rc_carrier_send(struct efa_rc_conn *conn, u8 path, u32 len)
{
	struct model_end *end = end_of(conn);

	take_slot(end);
	memcpy(end->model->last_packet, end->spare->data, len);
	end->model->last_length = len;
	schedule_event((struct model_event) {
		.kind = MODEL_ARRIVE, .end = end, .packet = end->spare, .length = len,
	});
	end->spare = NULL;
}

void efa_rc_carrier_start(struct efa_rc_map *map, u32 peer_key, u64 peer_addr, u32 imm)
{
	struct model_end *end = end_of(map->conn);

	take_slot(end);
	KUNIT_EXPECT_TRUE(end->model->test, model_map_of(map)->valid);
	schedule_event((struct model_event) {
		.kind = MODEL_TRANSFER, .end = end, .map = map, .addr = peer_addr, .imm = imm,
	});
}

struct efa_rc_map *efa_rc_carrier_get_map(struct efa_rc_conn *conn, u8 path)
{
	struct model_end *end = end_of(conn);
	struct model_map *map;

	if (!end->free_maps)
		return NULL;

	end->free_maps--;
	map = model_alloc(sizeof(*map));
	map->valid = false;
	sg_init_table(map->map.sg, EFA_RC_MAP_PAGES);
	list_add(&map->node, &end->maps);
	return &map->map;
}

int efa_rc_carrier_register(struct efa_rc_map *map)
{
	struct model *model = end_of(map->conn)->model;

	model->next_hw_addr += SZ_4G;
	map->hw_addr = model->next_hw_addr;
	schedule_for_map(map, MODEL_REG);
	return 0;
}

void efa_rc_carrier_invalidate(struct efa_rc_map *map)
{
	KUNIT_EXPECT_TRUE(end_of(map->conn)->model->test, model_map_of(map)->valid);
	schedule_for_map(map, MODEL_INV);
}

void efa_rc_carrier_destroy(struct efa_rc_map *map)
{
	schedule_for_map(map, MODEL_DESTROY);
}

void efa_rc_carrier_unmap(struct efa_rc_map *map)
{
	KUNIT_EXPECT_FALSE_MSG(end_of(map->conn)->model->test,
			       map->role == EFA_RC_MAP_GRANT && model_map_of(map)->valid,
			       "pages were let go while the peer could reach them");
}

void efa_rc_carrier_put_map(struct efa_rc_map *map)
{
	end_of(map->conn)->free_maps++;
	list_del(&model_map_of(map)->node);
	kfree(model_map_of(map));
}

static struct efa_rc_map *find_granted(struct model_end *end, u64 addr, u32 len, u8 right)
{
	struct model_map *map;

	list_for_each_entry(map, &end->maps, node)
		if (map->valid && (map->map.rights & right) && addr >= map->map.hw_addr &&
		    addr + len <= map->map.hw_addr + map->map.length)
			return &map->map;
	return NULL;
}

static enum ib_wc_status transfer(struct model_end *end, struct efa_rc_map *local, u64 addr)
{
	bool read = local->role == EFA_RC_MAP_READ;
	struct model *model = end->model;
	struct efa_rc_map *remote;
	u32 length = local->length;
	u8 *bounce;

	remote = find_granted(end->peer, addr, length,
			      read ? EFA_RC_DIRECT_READ : EFA_RC_DIRECT_WRITE);
	if (!remote)
		return IB_WC_REM_ACCESS_ERR;
	if (model_random(model, 100) < model->config.refuse_percent)
		length /= 2;

	bounce = kvmalloc(length, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(model->test, bounce);
	if (read) {
		sg_pcopy_to_buffer(remote->sg, remote->nents, bounce, length,
				   addr - remote->hw_addr);
		sg_copy_from_buffer(local->sg, local->nents, bounce, length);
	} else {
		sg_copy_to_buffer(local->sg, local->nents, bounce, length);
		sg_pcopy_from_buffer(remote->sg, remote->nents, bounce, length,
				     addr - remote->hw_addr);
	}
	kvfree(bounce);
	return length == local->length ? IB_WC_SUCCESS : IB_WC_REM_ACCESS_ERR;
}

static void follow_with(const struct model_event *event, enum model_kind kind,
			struct model_end *end)
{
	struct model_event next = *event;

	next.kind = kind;
	next.end = end;
	schedule_event(next);
}

static bool by_chance(struct model *model, u32 percent)
{
	return percent && model_random(model, 100) < percent;
}

static u32 source(struct model *model)
{
	return by_chance(model, model->config.unknown_percent) ? EFA_RC_UNKNOWN_SOURCE :
								 MODEL_SOURCE;
}

static void deliver(struct model_event *event)
{
	event->data = model_alloc(event->length);
	memcpy(event->data, event->packet->data, event->length);
	follow_with(event, MODEL_RECEIVE, event->end->peer);
}

/* Return: whether a turn is due. As on a lane, most packets' results give none. */
static bool report_sent(struct model_end *end, struct model_packet *packet, bool open)
{
	bool ignored = open && end->model->ack_status == IB_WC_SUCCESS &&
		       efa_rc_conn_ignores_sent(&end->conn, 0, &packet->packet);

	if (!ignored)
		efa_rc_conn_sent(&end->conn, open ? 0 : EFA_RC_NO_PATH, &packet->packet,
				 end->model->ack_status, 0);
	kfree(packet);
	end->free_slots++;
	return !ignored || end->conn.paths.stalled;
}

static void happen(struct model_event *event)
{
	struct model_end *end = event->end;
	bool open = event->epoch == end->model->epoch && end->conn.paths.open;

	switch (event->kind) {
	case MODEL_ARRIVE:
		follow_with(event, MODEL_ACK, end);
		deliver(event);
		if (by_chance(end->model, end->model->config.repeat_percent))
			deliver(event);
		return;
	case MODEL_RECEIVE:
		if (open)
			efa_rc_conn_receive(&end->conn, 0, event->data, event->length,
					    source(end->model));
		kfree(event->data);
		break;
	case MODEL_ACK:
		if (!report_sent(end, event->packet, open))
			return;
		break;
	case MODEL_TRANSFER:
		event->status = transfer(end, event->map, event->addr);
		if (event->map->role == EFA_RC_MAP_WRITE && event->status == IB_WC_SUCCESS)
			follow_with(event, MODEL_LAND, end->peer);
		follow_with(event, MODEL_DONE, end);
		return;
	case MODEL_LAND:
		KUNIT_EXPECT_EQ(end->model->test, event->imm >> 16, end->handle);
		if (open)
			efa_rc_conn_landed(&end->conn, 0, event->imm, source(end->model));
		break;
	case MODEL_DONE:
		efa_rc_transfer_done(event->map, event->status, 0);
		end->free_slots++;
		break;
	case MODEL_REG:
		model_map_of(event->map)->valid = true;
		efa_rc_map_registered(event->map, true);
		break;
	case MODEL_INV:
		model_map_of(event->map)->valid = false;
		efa_rc_map_invalidated(event->map, true);
		break;
	default:
		model_map_of(event->map)->valid = false;
		efa_rc_map_finish(event->map);
	}
	model_turn(end);
}

/* What a channel's work does, spread over as many calls as it takes. */
static bool recall(struct model_end *end)
{
	struct efa_rc_region *lent = end->conn.to_recall;

	if (!end->recalling) {
		end->recalling = true;
		lent->recalls++;
		efa_rc_conn_recall(&end->conn, lent);
	}
	if (!list_empty(&lent->maps))
		return false;

	lent->recalls--;
	efa_rc_region_put(lent);
	end->conn.to_recall = NULL;
	end->recalling = false;
	return true;
}

void model_turn(struct model_end *end)
{
	enum efa_rc_turn turn;

	do {
		turn = efa_rc_conn_turn(&end->conn, end->conn.paths.home,
					min_t(u32, end->free_slots, EFA_RC_ROOM_DATA));
	} while (turn == EFA_RC_TURN_MORE || (end->conn.to_recall && recall(end)));
}

/* Return: false if no event can happen. */
bool model_step(struct model *model)
{
	struct model_event *event, *chosen = NULL;
	u32 seen = 0;

	list_for_each_entry(event, &model->events, node)
		if (!(model->held & BIT(event->kind)) && !model_random(model, ++seen))
			chosen = event;
	if (!chosen)
		return false;

	list_del(&chosen->node);
	model->happened[chosen->kind]++;
	happen(chosen);
	kfree(chosen);
	cond_resched();
	return true;
}

void model_run(struct model *model)
{
	while (model_step(model))
		;
}

/* Move both clocks on, and do nothing else. */
void model_sleep(struct model *model, u32 ms)
{
	model->a.now += ms;
	model->b.now += ms;
}

void model_fail(struct model_end *end)
{
	efa_rc_conn_fail(&end->conn, IB_WC_WR_FLUSH_ERR, 0);
	model_turn(end);
}

void model_hear_close(struct model_end *end)
{
	efa_rc_conn_close(&end->conn, &end->peer->conn.end.ours);
	model_turn(end);
}

/* Let time pass, with ticks at one end. */
void model_wait(struct model_end *end, u32 seconds)
{
	u32 i;

	for (i = 0; i < seconds * EFA_RC_TICKS_PER_SEC; i++) {
		model_sleep(end->model, MSEC_PER_SEC / EFA_RC_TICKS_PER_SEC);
		if (efa_rc_conn_tick(&end->conn))
			model_turn(end);
		model_run(end->model);
	}
}

u64 model_stat(struct model *model, enum efa_rc_stat stat)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu_ptr(model->stats, cpu)->value[stat];
	return sum;
}

static void end_init(struct model *model, struct model_end *end, struct model_end *peer, u16 handle)
{
	const struct model_config *config = &model->config;
	struct efa_rc_domain domain = { &end->keys, &end->pd };
	struct ib_qp_init_attr attr = {
		.send_cq = &end->send_cq.ibcq,
		.recv_cq = &end->recv_cq.ibcq,
		.cap = { MODEL_DEPTH, MODEL_DEPTH, MODEL_SGES, MODEL_SGES },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.srq = config->srq ? &end->srq.ibsrq : NULL,
	};
	struct ib_srq_attr srq_attr = { .max_wr = 1, .max_sge = 1 };
	struct efa_rc_terms terms = {
		.cookie = 0x04030201c0de0000 + handle,
		.first_seq = config->first_seq,
		.window = config->window,
		.mtu = config->mtu,
		.grant_slots = config->grant_slots,
		.read_depth = config->read_depth,
	};

	end->model = model;
	end->peer = peer;
	end->handle = handle;
	/* Far apart. */
	end->now = (u64)handle << 30;
	end->free_slots = config->slots;
	end->free_maps = config->maps;
	INIT_LIST_HEAD(&end->maps);
	KUNIT_ASSERT_EQ(model->test, efa_rc_keys_init(&end->keys), 0);
	efa_rc_cq_init(&end->send_cq);
	efa_rc_cq_init(&end->recv_cq);
	KUNIT_ASSERT_EQ(model->test, efa_rc_srq_init(&end->srq, &srq_attr, &domain), 0);
	KUNIT_ASSERT_EQ(model->test,
			efa_rc_conn_init(&end->conn, &end->qp, &attr, &domain, model->stats,
					 (struct efa_rc_rings) {}), 0);
	efa_rc_conn_listen(&end->conn, &terms);
	efa_rc_conn_open_path(&end->conn, 0, model->epoch);
}

static struct efa_rc_path_terms path_terms(const struct model_end *end)
{
	u8 direct = end->model->config.direct;

	return (struct efa_rc_path_terms) { end->peer->handle, EFA_RC_GRANT_SLOTS, direct, direct };
}

/* What is on the old one arrives nowhere, though a direct operation may still be carried out. */
void model_replace_path(struct model *model)
{
	struct model_end *end;

	model->epoch++;
	for (end = &model->a; end; end = end == &model->a ? &model->b : NULL) {
		struct efa_rc_path_terms terms = path_terms(end);

		efa_rc_conn_drop_path(&end->conn, 0);
		efa_rc_conn_open_path(&end->conn, 0, model->epoch);
		efa_rc_conn_use_path(&end->conn, 0, &terms);
		model_turn(end);
	}
}

static void end_start(struct model_end *end)
{
	const struct model_config *config = &end->model->config;
	struct efa_rc_policy policy = {
		.host = MODEL_HOST,
		.read_depth = config->ord,
		.threshold = config->threshold,
	};
	struct efa_rc_path_terms terms = path_terms(end);

	efa_rc_conn_start(&end->conn, &end->peer->conn.local, &policy);
	efa_rc_conn_use_path(&end->conn, 0, &terms);
	model_turn(end);
}

static void end_destroy(struct model_end *end)
{
	struct kunit *test = end->model->test;

	KUNIT_EXPECT_EQ(test, end->conn.state, EFA_RC_CONN_CLOSED);
	KUNIT_EXPECT_EQ(test, end->free_maps, end->model->config.maps);
	efa_rc_conn_destroy(&end->conn);
	efa_rc_srq_destroy(&end->srq);
	efa_rc_cq_destroy(&end->send_cq);
	efa_rc_cq_destroy(&end->recv_cq);
	efa_rc_keys_destroy(&end->keys);
	kfree(end->spare);
}

static void model_release(void *context)
{
	struct model *model = context;
	struct region *region, *next;

	model->held = 0;
	efa_rc_conn_fail(&model->a.conn, IB_WC_WR_FLUSH_ERR, 0);
	efa_rc_conn_fail(&model->b.conn, IB_WC_WR_FLUSH_ERR, 0);
	model_turn(&model->a);
	model_turn(&model->b);
	model_run(model);

	list_for_each_entry_safe(region, next, &model->regions, node)
		region_destroy(region);
	end_destroy(&model->a);
	end_destroy(&model->b);
	free_percpu(model->stats);
	kvfree(model);
}

/* Return: a connected pair with nothing under way, which lasts until the test ends. */
struct model *model_create(struct kunit *test, const struct model_config *config)
{
	struct model *model = kvzalloc(sizeof(*model), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, model);
	model->test = test;
	model->config = *config;
	model->epoch = EFA_RC_FIRST_EPOCH;
	model->stats = alloc_percpu(struct efa_rc_stats);
	KUNIT_ASSERT_TRUE(test, model->stats);
	prandom_seed_state(&model->random, config->seed);
	INIT_LIST_HEAD(&model->events);
	INIT_LIST_HEAD(&model->regions);

	end_init(model, &model->a, &model->b, 0xa);
	end_init(model, &model->b, &model->a, 0xb);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, model_release, model), 0);

	end_start(&model->a);
	end_start(&model->b);
	model_run(model);
	memset(model->happened, 0, sizeof(model->happened));
	return model;
}

void model_destroy(struct model *model)
{
	kunit_release_action(model->test, model_release, model);
}
