// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "raw_queue.h"

/* Little-endian, like the guests. */
struct inline_send {
	uint16_t id;
	uint8_t op;
	uint8_t control;
	uint16_t qpn;
	uint16_t bytes;
	uint32_t immediate;
	uint16_t ah;
	uint16_t hints;
	uint32_t qkey;
	uint8_t reserved[6];
	uint8_t id_high[6];
	uint8_t payload[96];
};

struct receive {
	uint64_t address;
	uint16_t id;
	uint16_t bytes;
	uint32_t key;
};

struct completion {
	uint16_t id;
	uint8_t status;
	uint8_t flags;
	uint16_t qpn;
	union {
		uint16_t bytes;
		uint8_t id_high[6];
	};
};

#define OP_INLINE_SEND		0xa0
#define CONTROL_WHOLE_SIGNALED	0x1c
#define KEY_FIRST_AND_LAST	0xc0000000
#define FLAG_PHASE		0x01
#define FLAG_RECEIVE		0x04

struct window window_of(const struct raw *raw, const struct command *qp, enum window_kind kind)
{
	const struct efa_ibv_create_cq_resp *cq = &raw->cq.out.cq;
	const struct efa_ibv_create_qp_resp *out = &qp->out.qp;
	size_t sq_bytes = roundup(out->llq_desc_offset + qp->in.qp.sq_ring_size, PAGE);
	int fd = raw->context.fd;
	const struct window windows[WINDOWS] = {
		[CQ_RING] = { fd, cq->q_mmap_key, cq->q_mmap_size, PROT_READ, NULL },
		[RQ_RING] = { fd, out->rq_mmap_key, out->rq_mmap_size, PROT_WRITE, NULL },
		[SQ_RING] = { fd, out->llq_desc_mmap_key, sq_bytes, PROT_WRITE, NULL },
		[SQ_DOORBELL] = { fd, out->sq_db_mmap_key, PAGE, PROT_WRITE, NULL },
		[RQ_DOORBELL] = { fd, out->rq_db_mmap_key, PAGE, PROT_WRITE, NULL },
	};

	return windows[kind];
}

int window_map(struct window *window, int flags)
{
	void *memory = mmap(NULL, window->bytes, window->protection, flags, window->fd,
			    window->key);

	if (memory == MAP_FAILED)
		return errno;
	window->memory = memory;
	return 0;
}

void window_unmap(const struct window *window)
{
	assert_return_code(munmap(window->memory, window->bytes), errno);
}

struct command raw_large_qp(struct raw *raw)
{
	struct command qp;

	raw->cq = command_for(raw, CMD_CQ);
	raw->cq.core.cq.cqe = 2 * PAGE / CQE_BYTES;
	assert_int_equal(execute(&raw->cq), 0);
	qp = command_for(raw, CMD_QP);
	qp.core.qp.max_send_wr = MIN(raw->device.out.device.max_sq_wr, 2 * PAGE / WQE_BYTES);
	qp.in.qp.sq_ring_size = qp.core.qp.max_send_wr * WQE_BYTES;
	qp.core.qp.max_recv_wr = 2 * PAGE / RQE_BYTES;
	qp.in.qp.rq_ring_size = 2 * PAGE;
	return qp;
}

static void move_qp(const struct command *qp, enum ibv_qp_state state, uint32_t mask)
{
	struct command modify = modify_command(qp, state, mask);

	assert_int_equal(execute(&modify), 0);
}

struct raw_queue raw_queue_open(const struct raw *raw, struct command qp, const void *cq_ring)
{
	struct raw_queue queue = {
		.raw = raw,
		.qp = qp,
		.ah = create(raw, CMD_AH),
		.mr = create(raw, CMD_MR),
	};

	assert_int_equal(execute(&queue.qp), 0);
	move_qp(&queue.qp, IBV_QPS_INIT, IBV_QP_QKEY | IBV_QP_PORT | IBV_QP_PKEY_INDEX);
	move_qp(&queue.qp, IBV_QPS_RTR, 0);
	move_qp(&queue.qp, IBV_QPS_RTS, IBV_QP_SQ_PSN);
	for (int kind = cq_ring ? RQ_RING : CQ_RING; kind < WINDOWS; kind++) {
		queue.windows[kind] = window_of(raw, &queue.qp, kind);
		assert_int_equal(window_map(&queue.windows[kind], MAP_SHARED), 0);
	}
	queue.cq_ring = cq_ring ?: queue.windows[CQ_RING].memory;
	return queue;
}

void raw_queue_destroy(struct raw_queue *queue)
{
	assert_int_equal(destroy(&queue->qp), 0);
	assert_int_equal(destroy(&queue->ah), 0);
	assert_int_equal(destroy(&queue->mr), 0);
}

void raw_queue_unmap(struct raw_queue *queue)
{
	for (int kind = 0; kind < WINDOWS; kind++)
		if (queue->windows[kind].memory)
			window_unmap(&queue->windows[kind]);
}

void raw_queue_close(struct raw_queue *queue)
{
	raw_queue_destroy(queue);
	raw_queue_unmap(queue);
}

static void ring_doorbell(uint8_t *doorbell, uint16_t count)
{
	/* The queue's entries, write-combined or not, must be out first. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	__atomic_store_n((uint32_t *)doorbell, count, __ATOMIC_RELAXED);
}

static void post_receive(struct raw_queue *queue)
{
	struct receive *ring = (struct receive *)queue->windows[RQ_RING].memory;

	ring[queue->sent % queue->qp.core.qp.max_recv_wr] = (struct receive){
		.address = (uintptr_t)queue->raw->page,
		.id = queue->sent,
		.bytes = PAGE,
		.key = queue->mr.core_out.mr.lkey | KEY_FIRST_AND_LAST,
	};
	ring_doorbell(queue->windows[RQ_DOORBELL].memory + queue->qp.out.qp.rq_db_offset,
		      queue->sent + 1);
}

/* Of the next send. Its low 16 bits are @queue's count. */
static uint64_t id_high(const struct raw_queue *queue)
{
	return queue->qp.in.qp.flags & QP_WITH_LONG_IDS ? 0xfedcba987654 + queue->sent : 0;
}

void raw_queue_stage(struct raw_queue *queue, size_t bytes)
{
	uint32_t depth = queue->qp.core.qp.max_send_wr;
	size_t wqe_bytes = queue->qp.in.qp.sq_ring_size / depth;
	uint64_t *slot = (uint64_t *)(queue->windows[SQ_RING].memory +
				      queue->qp.out.qp.llq_desc_offset +
				      queue->sent % depth * wqe_bytes);
	union {
		struct inline_send send;
		uint64_t words[WIDE_WQE_BYTES / sizeof(uint64_t)];
	} wqe = {
		.send.id = queue->sent,
		.send.op = OP_INLINE_SEND,
		.send.control = CONTROL_WHOLE_SIGNALED | queue->sent / depth % 2,
		.send.qpn = queue->qp.core_out.qp.base.qpn,
		.send.bytes = bytes,
		.send.ah = queue->ah.out.ah.efa_address_handle,
		.send.qkey = QKEY,
	};

	post_receive(queue);
	queue->message_bytes = bytes;
	fill_fresh(queue->message, bytes);
	memcpy(wqe.send.id_high, &(uint64_t){ id_high(queue) }, sizeof(wqe.send.id_high));
	memcpy(wqe.send.payload, queue->message, bytes);
	for (size_t i = 0; i < wqe_bytes / sizeof(*slot); i++)
		__atomic_store_n(&slot[i], wqe.words[i], __ATOMIC_RELAXED);
}

static const struct completion *next_completion(struct raw_queue *queue, uint16_t sub_cq)
{
	const struct command *cq = &queue->raw->cq;
	uint32_t depth = cq->core_out.cq.base.cqe, position;
	const struct completion *entry;
	time_t deadline = 0;

	assert_in_range(sub_cq, 0, cq->in.cq.num_sub_cqs - 1);
	position = queue->consumed[sub_cq]++;
	entry = (const void *)queue->cq_ring +
		(sub_cq * depth + position % depth) * cq->in.cq.cq_entry_size;
	while ((__atomic_load_n(&entry->flags, __ATOMIC_ACQUIRE) & FLAG_PHASE) ==
	       position / depth % 2)
		keep_waiting(&deadline);
	return entry;
}

void raw_queue_announce(struct raw_queue *queue)
{
	ring_doorbell(queue->windows[SQ_DOORBELL].memory + queue->qp.out.qp.sq_db_offset,
		      queue->sent + 1);
}

void raw_queue_deliver(struct raw_queue *queue)
{
	const struct efa_ibv_create_qp_resp *out = &queue->qp.out.qp;
	const struct completion *entries[2];
	uint64_t high = id_high(queue);
	int receives = 0;

	raw_queue_announce(queue);
	/* On one sub-CQ, they come in either order. */
	entries[0] = next_completion(queue, out->send_sub_cq_idx);
	entries[1] = next_completion(queue, out->recv_sub_cq_idx);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		assert_int_equal(entries[i]->status, 0);
		assert_int_equal(entries[i]->id, queue->sent);
		if (entries[i]->flags & FLAG_RECEIVE) {
			assert_int_equal(entries[i]->bytes, queue->message_bytes);
			receives++;
		} else {
			assert_memory_equal(entries[i]->id_high, &high,
					    sizeof(entries[i]->id_high));
		}
	}
	assert_int_equal(receives, 1);
	assert_memory_equal(queue->raw->page, queue->message, queue->message_bytes);
	queue->sent++;
}

void raw_queue_echo(struct raw_queue *queue, size_t bytes, int times)
{
	while (times--) {
		raw_queue_stage(queue, bytes);
		raw_queue_deliver(queue);
	}
}
