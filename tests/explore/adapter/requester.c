// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A request's way through the fabric and back. No two keep their order, and
 * one that the adapter has given up may still arrive.
 */

#include "adapter.h"
#include "check/check.h"

#define BYTES_PER_NSEC	12
#define RETRY_INTERVAL	SEC
#define MAX_LINGER	(40 * SEC)

struct operation {
	struct datagram datagram;
	/* NULL once it has completed, and for a forgery or a repeat. */
	struct srd_qp *qp;
	struct list_head node;
	struct srd_ah *ah;
	u64 wr_id;
	struct ib_sge local;
	/* Of a registration or an invalidation. */
	struct srd_mr *mr;
	int access;

	struct event flight, expiry;
	u64 deadline;
	bool answered, repeated;
	enum srd_status status;
};

void (*srd_tap)(struct datagram *datagram);
unsigned int srd_linger_percent = 50;

static void arrive(struct event *event);

static void free_if_over(struct operation *op)
{
	if (!op->qp && !event_pending(&op->flight)) {
		free(op->datagram.data);
		free(op);
	}
}

static void complete(struct operation *op, enum srd_status status)
{
	struct srd_qp *qp = op->qp;

	if (qp) {
		list_del(&op->node);
		event_cancel(&op->expiry);
		op->qp = NULL;
		if (op->mr)
			op->mr->changing = false;
		srd_complete(qp->ibqp.send_cq, (struct ib_wc) { op->wr_id, &qp->ibqp }, status);
	}
	free_if_over(op);
}

/* As late as can be, to show a driver that changes the memory too soon. */
static bool load(struct operation *op)
{
	struct datagram *datagram = &op->datagram;
	struct ib_sge *sge = &op->local;
	struct srd_mr *mr;

	if (datagram->data || op->repeated || datagram->opcode == IB_WR_RDMA_READ)
		return true;

	mr = srd_mr_find(datagram->from, sge->lkey, sge->addr, sge->length, 0);
	if (!mr && sge->lkey != DMA_LKEY)
		return false;

	datagram->data = malloc(sge->length);
	if (mr)
		srd_mr_load(mr, sge->addr, datagram->data, sge->length, NULL);
	else
		memcpy(datagram->data, (void *)sge->addr, sge->length);
	return true;
}

static enum srd_status store(struct operation *op)
{
	struct datagram *datagram = &op->datagram;
	struct ib_sge *sge = &op->local;
	struct srd_mr *mr = srd_mr_find(datagram->from, sge->lkey, sge->addr, sge->length,
					IB_ACCESS_LOCAL_WRITE);

	if (mr)
		srd_mr_store(mr, sge->addr, datagram->data, sge->length, NULL);
	else if (sge->lkey == DMA_LKEY && op->qp)
		memcpy((void *)sge->addr, datagram->data, sge->length);
	else
		return SRD_BAD_LKEY;
	return SRD_OK;
}

static void give_up(struct operation *op, enum srd_status status)
{
	if (op->mr || op->flight.when > now + MAX_LINGER || below(100) >= srd_linger_percent ||
	    !event_pending(&op->flight) || !load(op))
		event_cancel(&op->flight);
	complete(op, status);
}

static void expire(struct event *event)
{
	struct operation *op = container_of(event, struct operation, expiry);

	give_up(op, op->ah->answered ? SRD_STOPPED_ANSWERING : SRD_NEVER_ANSWERED);
}

/* With @ah NULL, all. */
void srd_cancel(struct srd_qp *qp, const struct srd_ah *ah)
{
	struct operation *op, *next;

	list_for_each_entry_safe(op, next, &qp->operations, node)
		if (!ah || op->ah == ah)
			give_up(op, SRD_FLUSHED);
}

static void fly(struct operation *op, u64 when, void (*fn)(struct event *event))
{
	if (op->qp && when >= op->deadline)
		event_at(&op->expiry, op->deadline, NULL, expire);
	if (when < NEVER)
		event_at(&op->flight, when, NULL, fn);
	free_if_over(op);
}

static u64 travel_time(const struct datagram *datagram, u32 bytes)
{
	const struct path *way = path(datagram->from->host, datagram->to->host);
	u64 time = between(5 * USEC, 25 * USEC) + bytes / BYTES_PER_NSEC;

	if (now < way->late_until && one_in(way->late_odds))
		time += spread(way->lateness / 16, way->lateness);
	return time;
}

static bool is_up(const struct adapter *adapter)
{
	return !adapter->dead && adapter->host->powered;
}

/* Return: whether it has to wait, and is to go on with @fn. */
static bool held_up(struct operation *op, struct adapter *from, struct adapter *to,
		    void (*fn)(struct event *event))
{
	u64 until = max3(*srd_cut_until(from->host, to->host), from->cut_until, to->cut_until);

	if (is_up(to) && now >= until)
		return false;

	if (op->repeated || (!is_up(to) && (!op->qp || op->answered)))
		fly(op, NEVER, fn);
	else if (is_up(to))
		fly(op, until + spread(10 * USEC, 20 * MSEC), fn);
	else
		fly(op, now + RETRY_INTERVAL, fn);
	return true;
}

static void acknowledge(struct event *event)
{
	struct operation *op = container_of(event, struct operation, flight);
	struct datagram *datagram = &op->datagram;

	if (held_up(op, datagram->to, datagram->from, acknowledge))
		return;

	if (op->qp)
		op->ah->answered = true;
	if (datagram->opcode == IB_WR_RDMA_READ && !op->status)
		op->status = store(op);
	complete(op, op->status);
}

static struct operation *copy_of(const struct datagram *datagram, bool with_data)
{
	struct operation *op = calloc(1, sizeof(*op));

	op->datagram = *datagram;
	op->datagram.data = with_data ? memcpy(malloc(datagram->length), datagram->data,
					       datagram->length) : NULL;
	return op;
}

/* A send may come again at any time, and an immediate promptly. */
static void repeat(const struct datagram *datagram)
{
	bool send = datagram->opcode == IB_WR_SEND;
	struct operation *op = copy_of(datagram, send);

	op->repeated = true;
	fly(op, now + spread(USEC, send ? MAX_LINGER : 200 * USEC), arrive);
}

static void arrive(struct event *event)
{
	struct operation *op = container_of(event, struct operation, flight);
	struct datagram *datagram = &op->datagram;
	bool read = datagram->opcode == IB_WR_RDMA_READ;
	u64 time;

	if (held_up(op, datagram->from, datagram->to, arrive))
		return;
	if (!load(op)) {
		complete(op, SRD_BAD_LKEY);
		return;
	}

	op->status = srd_respond(datagram, op->repeated);
	op->answered = true;
	if (!op->status && !read && !op->repeated &&
	    now < path(datagram->from->host, datagram->to->host)->repeats_until && one_in(3))
		repeat(datagram);

	time = travel_time(datagram, read ? datagram->length : 0);
	/* The adapter's own retries, at a pace that is not known. */
	if (op->status == SRD_NOT_READY)
		time += spread(500 * USEC, 30 * MSEC);
	fly(op, op->qp ? now + time : NEVER, acknowledge);
}

/* Return: how long it takes until @adapter has moved @bytes more. */
static u64 queue_at(struct adapter *adapter, u32 bytes)
{
	if (!adapter->ns_per_kib)
		return 0;

	adapter->busy_until = max(adapter->busy_until, now) + adapter->ns_per_kib * bytes / SZ_1K;
	return adapter->busy_until - now;
}

static void depart(struct operation *op)
{
	struct datagram *datagram = &op->datagram;
	u32 bytes = datagram->opcode == IB_WR_RDMA_READ ? 0 : datagram->length;
	u64 when = NEVER;

	if (datagram->to && is_up(datagram->from))
		when = now + travel_time(datagram, bytes) +
		       max(queue_at(datagram->from, datagram->length),
			   queue_at(datagram->to, datagram->length));
	fly(op, when, arrive);
}

/* As an application of that host could, which learns nothing of the result. */
void srd_inject(const struct datagram *datagram)
{
	depart(copy_of(datagram, datagram->opcode != IB_WR_RDMA_READ));
}

static void change_mr(struct event *event)
{
	struct operation *op = container_of(event, struct operation, flight);
	struct srd_mr *mr = op->mr;

	if (op->datagram.from->dead)
		return;

	if (op->datagram.from->host->spec.narrow && mr->ibmr.iova >= BIT(48)) {
		complete(op, SRD_UNSUPPORTED);
		return;
	}

	mr->valid = !mr->valid;
	mr->key = op->datagram.rkey;
	mr->access = op->access;
	mr->iova = mr->ibmr.iova;
	mr->length = mr->ibmr.length;
	complete(op, SRD_OK);
}

static void start_binding(struct operation *op, const struct ib_send_wr *wr)
{
	bool registers = wr->opcode == IB_WR_REG_MR;
	u32 key = registers ? reg_wr(wr)->key : wr->ex.invalidate_rkey;
	struct srd_mr *mr = xa_load(&op->datagram.from->mrs, key & MR_INDEX);

	demand(mr && !mr->changing && mr->valid != registers && (mr->key != key) == registers);
	demand(mr->ibmr.length && DIV_ROUND_UP(offset_in_page(mr->ibmr.iova) + mr->ibmr.length,
					       PAGE_SIZE) == mr->count);
	mr->changing = true;
	op->mr = mr;
	op->datagram.rkey = key;
	op->access = registers ? reg_wr(wr)->access : 0;
	event_at(&op->flight, now + spread(2 * USEC, 100 * USEC), NULL, change_mr);
}

static void prepare_rdma(struct operation *op, const struct ib_send_wr *wr)
{
	bool read = wr->opcode == IB_WR_RDMA_READ;
	struct ib_sge *sge = &op->local;
	struct srd_mr *mr = srd_mr_find(op->datagram.from, sge->lkey, sge->addr, sge->length,
					read ? IB_ACCESS_LOCAL_WRITE : 0);

	demand(read || wr->opcode == IB_WR_RDMA_WRITE_WITH_IMM);
	demand(sge->length && (mr || sge->lkey == DMA_LKEY));
	op->datagram.rkey = srd_rdma_wr(wr)->rkey;
	op->datagram.addr = srd_rdma_wr(wr)->remote_addr;
	op->datagram.imm = wr->ex.imm_data;

	for (u32 done = 0, part; mr && !read && (part = sge->length - done); done += part) {
		void *mem = srd_mr_extent(mr, sge->addr + done, &part);

		check_direct_write(mem, part);
	}
}

void srd_start(struct srd_qp *qp, const struct ib_send_wr *wr)
{
	struct operation *op = calloc(1, sizeof(*op));
	struct datagram *datagram = &op->datagram;
	struct adapter *adapter = to_adapter(qp->ibqp.device);
	const struct host_spec *spec = &adapter->host->spec;

	op->qp = qp;
	op->wr_id = wr->wr_id;
	op->deadline = now + spec->timeout;
	list_add_tail(&op->node, &qp->operations);
	datagram->from = adapter;
	datagram->opcode = wr->opcode;
	if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV) {
		start_binding(op, wr);
		return;
	}

	demand(wr->num_sge == 1 && srd_wr(wr)->ah && srd_wr(wr)->ah->device == &adapter->ibdev);
	demand(srd_wr(wr)->remote_qpn <= U16_MAX && srd_wr(wr)->remote_qkey <= S32_MAX);
	op->ah = to_srd_ah(srd_wr(wr)->ah);
	op->local = *wr->sg_list;
	datagram->to = adapter_with(&op->ah->gid);
	datagram->qpn = srd_wr(wr)->remote_qpn;
	datagram->qkey = srd_wr(wr)->remote_qkey;
	datagram->length = op->local.length;
	if (wr->opcode == IB_WR_SEND)
		demand(op->local.length <= spec->mtu && op->local.lkey == DMA_LKEY);
	else
		prepare_rdma(op, wr);

	if (srd_tap && datagram->to) {
		if (wr->opcode == IB_WR_SEND)
			load(op);
		srd_tap(datagram);
	}
	depart(op);
}
