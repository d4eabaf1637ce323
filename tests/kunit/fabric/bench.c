// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <kunit/device.h>
#include <linux/bitfield.h>
#include <linux/delay.h>

#include "bench.h"

static struct bench *bench_of(struct ib_device *ibdev)
{
	return container_of(ibdev, struct bench, ibdev);
}

static int bench_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			   const struct ib_send_wr **bad_wr)
{
	struct bench *bench = bench_of(qp->device);

	bench->doorbells++;
	for (; wr; wr = wr->next)
		bench->requests[bench->nr_requests++] = wr;
	return 0;
}

static int bench_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr)
{
	return 0;
}

static int bench_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct bench_cq *cq = container_of(ibcq, struct bench_cq, ibcq);
	u32 count = min_t(u32, cq->count, budget);

	memcpy(wc, cq->entries, count * sizeof(*wc));
	cq->count -= count;
	memmove(cq->entries, cq->entries + count, cq->count * sizeof(*wc));
	return count;
}

static int bench_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	return 0;
}

static int bench_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents,
			   unsigned int *offset)
{
	mr->iova = sg_dma_address(sg);
	return nents;
}

struct ib_mr *bench_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	struct ib_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL | __GFP_NOFAIL);

	mr->device = pd->device;
	atomic_inc(&bench_of(pd->device)->mrs_allocated);
	return mr;
}

int bench_dereg_mr(struct ib_mr *mr)
{
	kfree(mr);
	return 0;
}

int efa_rc_srd_create(struct efa_rc_srd *srd, struct ib_pd *pd, u32 depth, u32 vector,
		      ib_comp_handler handler, void *context)
{
	struct bench *bench = bench_of(pd->device);

	*srd = (struct efa_rc_srd) { &bench->qp, &bench->results.ibcq, &bench->arrivals.ibcq };
	return 0;
}

void efa_rc_srd_destroy(struct efa_rc_srd *srd)
{
}

bool efa_rc_srd_healthy(struct efa_rc_srd *srd)
{
	return true;
}

static struct owner *owner_of(struct efa_rc_path *path)
{
	WARN_ON(irqs_disabled());
	return container_of(path, struct owner, path);
}

static enum efa_rc_turn owner_turn(struct efa_rc_path *path, enum efa_rc_room room)
{
	struct owner *owner = owner_of(path);

	if (!owner->to_send)
		return EFA_RC_TURN_IDLE;
	if (room != EFA_RC_ROOM_DATA)
		return EFA_RC_TURN_STALLED;

	efa_rc_path_send(path, EFA_RC_HDR_SIZE);
	owner->to_send--;
	return EFA_RC_TURN_MORE;
}

static bool owner_receive(struct efa_rc_path *path, const void *packet, u32 len, u32 source)
{
	const struct efa_rc_route *route = packet;

	owner_of(path)->order = 10 * owner_of(path)->order + le32_to_cpu(route->seq);
	return ++owner_of(path)->received;
}

static bool owner_landed(struct efa_rc_path *path, u16 seq, u32 len, u32 source)
{
	owner_of(path)->order *= 10;
	return ++owner_of(path)->landed;
}

static bool owner_sent(struct efa_rc_path *path, struct efa_rc_packet *packet,
		       enum ib_wc_status status, u32 vendor_err)
{
	owner_of(path)->sent++;
	owner_of(path)->status = status;
	return true;
}

static void owner_map_done(struct efa_rc_hw_map *hw, enum ib_wc_status status, u32 vendor_err)
{
	owner_of(hw->path)->maps_done++;
	owner_of(hw->path)->status = status;
	if (!hw->mr) {
		efa_rc_hw_map_unmap(hw);
		efa_rc_hw_map_put(hw);
	}
}

static void owner_lost(struct efa_rc_path *path, enum ib_wc_status status)
{
	owner_of(path)->lost++;
	owner_of(path)->status = status;
}

static void owner_ping(struct efa_rc_path *path)
{
	owner_of(path)->pinged++;
}

static void owner_silent(struct efa_rc_path *path)
{
	owner_of(path)->silences++;
}

static void owner_suspect(struct efa_rc_path *path)
{
	owner_of(path)->suspected++;
}

static bool owner_tick(struct efa_rc_path *path)
{
	owner_of(path)->ticks++;
	return false;
}

static const struct efa_rc_path_ops owner_ops = {
	.turn = owner_turn,
	.receive = owner_receive,
	.landed = owner_landed,
	.sent = owner_sent,
	.map_done = owner_map_done,
	.ping = owner_ping,
	.silent = owner_silent,
	.suspect = owner_suspect,
	.lost = owner_lost,
	.tick = owner_tick,
};

struct owner *open_owner(struct bench *bench, u64 host)
{
	struct owner *owner = kunit_kzalloc(bench->test, sizeof(*owner), GFP_KERNEL);
	struct efa_rc_msg_address address;

	KUNIT_ASSERT_NOT_NULL(bench->test, owner);
	owner->path.ops = &owner_ops;
	KUNIT_ASSERT_EQ(bench->test,
			efa_rc_path_open(&owner->path, bench->rail, host, 0, EFA_RC_LANE_SHARED,
					 &address), 0);
	list_add(&owner->node, &bench->owners);
	return owner;
}

void connect_owner(struct bench *bench, struct owner *owner, u8 peer_number)
{
	struct efa_rc_msg_address address = { cpu_to_le32(BENCH_QPN), cpu_to_le32(BENCH_QKEY) };
	u8 gid[sizeof(union ib_gid)] = { peer_number };
	struct efa_rc_peer *peer = efa_rc_peer_get(bench->rail, gid);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(bench->test, peer);
	efa_rc_path_connect(&owner->path, peer, &address);
	efa_rc_peer_put(peer);
}

/* Its host has one adapter, of the same number. */
struct owner *new_owner(struct bench *bench, u8 host)
{
	struct owner *owner = open_owner(bench, host);

	connect_owner(bench, owner, host);
	return owner;
}

void close_owner(struct owner *owner, bool quarantine)
{
	send_packets(owner, 0);
	efa_rc_path_close(&owner->path, quarantine);
	owner->closed = true;
}

void send_packets(struct owner *owner, u32 count)
{
	scoped_guard(spinlock_bh, &owner->path.lane->lock)
		owner->to_send = count;
	efa_rc_path_run(&owner->path);
}

void complete_oldest(struct bench *bench, enum ib_wc_status status)
{
	KUNIT_ASSERT_GT(bench->test, bench->nr_requests, 0);
	guard(spinlock_bh)(&bench->lane->lock);

	bench->results.entries[bench->results.count++] = (struct ib_wc) {
		.wr_id = bench->requests[0]->wr_id, .status = status,
	};
	memmove(bench->requests, bench->requests + 1, --bench->nr_requests * sizeof(void *));
	/* As the sweeper would. */
	bench->lane->results_due = true;
	efa_rc_poll_batch(bench->lane);
}

static void add_packet(struct bench *bench, u8 type, u16 handle, u32 len, u32 seq)
{
	struct efa_rc_route *route = bench->lane->receives[bench->next_receive].buf;

	*route = (struct efa_rc_route) { type, 0, cpu_to_le16(handle), cpu_to_le32(seq) };
	bench->arrivals.entries[bench->arrivals.count++] = (struct ib_wc) {
		.wr_id = bench->next_receive++, .opcode = IB_WC_RECV, .byte_len = len,
	};
}

static void add_immediate(struct bench *bench, u16 handle)
{
	bench->arrivals.entries[bench->arrivals.count++] = (struct ib_wc) {
		.wr_id = bench->next_receive++,
		.opcode = IB_WC_RECV_RDMA_WITH_IMM,
		.ex.imm_data = cpu_to_be32(FIELD_PREP(EFA_RC_IMM_HANDLE, handle)),
	};
}

void arrive(struct bench *bench, u8 type, u16 handle, u32 len)
{
	guard(spinlock_bh)(&bench->lane->lock);

	add_packet(bench, type, handle, len, 0);
	efa_rc_poll_batch(bench->lane);
}

void arrive_immediate(struct bench *bench, u16 handle)
{
	arrive_together(bench, handle, "0");
}

/* Each digit is a packet with that number, or 0 for an immediate. */
void arrive_together(struct bench *bench, u16 handle, const char *digits)
{
	guard(spinlock_bh)(&bench->lane->lock);

	for (; *digits; digits++) {
		if (*digits == '0')
			add_immediate(bench, handle);
		else
			add_packet(bench, 0, handle, EFA_RC_HDR_SIZE, *digits - '0');
	}
	efa_rc_poll_batch(bench->lane);
}

/* Return: whether the lane's timers have given the adapter so many. */
bool await_requests(struct bench *bench, u32 count)
{
	unsigned long deadline = jiffies + 5 * HZ;

	while (READ_ONCE(bench->nr_requests) != count && time_is_after_jiffies(deadline))
		fsleep(USEC_PER_MSEC);
	return READ_ONCE(bench->nr_requests) == count;
}

int bench_init(struct kunit *test)
{
	struct bench *bench = kunit_kzalloc(test, sizeof(*bench), GFP_KERNEL);
	struct device *dev = kunit_device_register(test, "adapter");
	struct ib_device *ibdev;

	KUNIT_ASSERT_NOT_NULL(test, bench);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(64)), 0);
	efa_rc_hw_wq = system_dfl_wq;

	ibdev = &bench->ibdev;
	ibdev->dma_device = dev;
	ibdev->dev.init_name = "adapter";
	ibdev->attrs.max_qp_wr = BENCH_DEPTH;
	ibdev->attrs.max_cqe = BENCH_DEPTH;
	ibdev->ops.post_send = bench_post_send;
	ibdev->ops.post_recv = bench_post_recv;
	ibdev->ops.poll_cq = bench_poll_cq;
	ibdev->ops.req_notify_cq = bench_arm_cq;
	ibdev->ops.map_mr_sg = bench_map_mr_sg;
	bench->pd.device = ibdev;
	bench->qp.device = ibdev;
	bench->results.ibcq.device = ibdev;
	bench->arrivals.ibcq.device = ibdev;
	bench->test = test;
	INIT_LIST_HEAD(&bench->owners);

	bench->rail = bench_rail_alloc(ibdev);
	KUNIT_ASSERT_NOT_NULL(test, bench->rail);
	bench->rail->pd = &bench->pd;
	bench->rail->mtu = EFA_RC_MIN_PACKET;
	bench->rail->address_base = EFA_RC_WIDE_BASE;
	bench->rail->pool.wanted = BENCH_MRS;
	bench->lane = bench->rail->lanes;
	test->priv = bench;
	efa_rc_pool_fill(&bench->rail->pool);
	return efa_rc_lane_up(bench->lane);
}

void bench_exit(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner;

	if (!bench)
		return;

	list_for_each_entry(owner, &bench->owners, node) {
		if (!owner->closed)
			close_owner(owner, false);
		efa_rc_path_release(&owner->path);
	}

	/* The PD is not the core's to free. */
	flush_work(&bench->rail->work);
	efa_rc_lane_down(bench->lane);
	KUNIT_EXPECT_TRUE(test, list_empty(&bench->lane->accounts));
	KUNIT_EXPECT_TRUE(test, list_empty(&bench->rail->peers));
	efa_rc_pool_destroy(&bench->rail->pool);
	efa_rc_rail_put(bench->rail);
	synchronize_rcu();
}
