// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The async event queue (AENQ), which carries news of the device itself, and
 * the event queues (EQs), which say which armed CQ has a new entry.
 *
 * Each EQ has an interrupt. Its handler takes the entries, calls the handler of
 * each CQ that they name, and arms the EQ again, all under the EQ's lock. An EQ
 * holds no reference to its CQs. Instead efa_eq_detach() takes that lock once, and
 * after that the CQ may be freed. An entry for a CQ that has gone is dropped.
 *
 * An EQ overflows silently. It has room for an event from each of its CQs, but
 * the device lets an application re-arm a CQ before its event has been taken. So
 * applications have EQs of their own, unless there is only one. When such an EQ
 * has overflowed, each CQ on it that may be waiting gets an event.
 *
 * A fatal event on the AENQ stops the device.
 */
#include <linux/dma-mapping.h>

#include "efa_queues.h"

/* When EQs are short, applications get this part of them. Most poll. */
#define EFA_USER_EQ_DIVISOR	8
/* Replaces the CQ number in an entry that has been taken. */
#define EFA_EQE_TAKEN		cpu_to_le16(U16_MAX)

int efa_aenq_open(struct efa_dev *dev)
{
	struct efa_aenq *aenq = &dev->aenq;
	dma_addr_t addr;

	aenq->ring.depth = EFA_AENQ_DEPTH;
	aenq->ring.entries = dmam_alloc_coherent(&dev->pdev->dev,
						 EFA_AENQ_DEPTH * sizeof(struct efa_async_event),
						 &addr, GFP_KERNEL);
	if (!aenq->ring.entries)
		return -ENOMEM;

	efa_write_ring_base(dev, EFA_REG_AENQ_BASE, addr);
	efa_write_reg(dev, EFA_REG_AENQ_CONFIG,
		      FIELD_PREP(EFA_RING_DEPTH, EFA_AENQ_DEPTH) |
		      FIELD_PREP(EFA_RING_ENTRY_SIZE, sizeof(struct efa_async_event)) |
		      FIELD_PREP(EFA_RING_VECTOR, EFA_MGMT_VECTOR));
	efa_write_reg(dev, EFA_REG_AENQ_DOORBELL, 0);

	aenq->live = true;
	return 0;
}

static void efa_handle_async_event(struct efa_dev *dev, const struct efa_async_event *event)
{
	u16 detail = le16_to_cpu(event->detail);
	u16 group = le16_to_cpu(event->group);

	lockdep_assert_held(&dev->aenq.lock);

	switch (group) {
	case EFA_ASYNC_FATAL:
		dev->aenq.live = false;
		efa_fail(dev, EFA_RESET_OTHER, "fatal error %#x", detail);
		break;
	case EFA_ASYNC_WARNING:
		efa_warn(dev, "device warning %#x\n", detail);
		break;
	case EFA_ASYNC_KEEP_ALIVE:
		efa_count(dev, EFA_COUNT_KEEP_ALIVE);
		WRITE_ONCE(dev->watchdog.last_keep_alive, jiffies);
		break;
	default:
		dev_dbg(&dev->pdev->dev, "async event %u, detail %#x\n", group, detail);
	}
}

void efa_aenq_poll(struct efa_dev *dev)
{
	struct efa_aenq *aenq = &dev->aenq;
	struct efa_async_event event;
	int taken = 0;

	guard(spinlock_irqsave)(&aenq->lock);

	while (aenq->live && taken < EFA_AENQ_DEPTH && efa_ring_take(&aenq->ring, &event)) {
		efa_handle_async_event(dev, &event);
		taken++;
	}
	if (aenq->live && taken)
		efa_write_reg(dev, EFA_REG_AENQ_DOORBELL, aenq->ring.taken);
}

static struct efa_eqe *efa_eq_entry(struct efa_eq *eq, u32 index)
{
	return (struct efa_eqe *)eq->ring.entries + (index & (eq->ring.depth - 1));
}

static bool efa_eq_phase(struct efa_eq *eq, u32 index)
{
	return READ_ONCE(efa_eq_entry(eq, index)->flags) & EFA_PHASE;
}

static void efa_eq_mark_taken(struct efa_eq *eq)
{
	if (eq->has_users)
		WRITE_ONCE(efa_eq_entry(eq, eq->ring.taken - 1)->cqn, EFA_EQE_TAKEN);
}

/* To get at an entry that we have yet to take, the device must overwrite the last that we took. */
static bool efa_eq_is_lapped(struct efa_eq *eq)
{
	u32 last = eq->ring.taken - 1;

	return eq->has_users && (READ_ONCE(efa_eq_entry(eq, last)->cqn) != EFA_EQE_TAKEN ||
				 efa_eq_phase(eq, last) == !!(last & eq->ring.depth));
}

static void efa_eq_deliver(struct ib_cq *ibcq)
{
	/* An application arms its CQ, and counts the events, by itself. */
	if (ibcq->uobject)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	else
		efa_cq_event(to_efa_cq(ibcq), true);
}

/* Skip to where the device is writing, and give each CQ the event that it may have lost. */
static void efa_eq_catch_up(struct efa_eq *eq)
{
	bool phase = efa_eq_phase(eq, 0);
	struct ib_cq *ibcq;
	unsigned long cqn;
	u32 count = 1;

	while (count < eq->ring.depth && efa_eq_phase(eq, count) == phase)
		count++;
	eq->ring.taken = phase ? count : count + eq->ring.depth;
	efa_eq_mark_taken(eq);

	/* Load the phases before the handlers load their CQs' entries. */
	dma_rmb();
	xa_for_each(&eq->cqs, cqn, ibcq)
		if (ibcq->uobject || READ_ONCE(to_efa_cq(ibcq)->armed))
			efa_eq_deliver(ibcq);
}

static inline struct ib_cq *efa_eq_find(struct efa_eq *eq, u16 cqn)
{
	if (!eq->recent || eq->recent_cqn != cqn) {
		eq->recent = xa_load(&eq->cqs, cqn);
		eq->recent_cqn = cqn;
	}
	return eq->recent;
}

static void efa_eq_drain(struct efa_eq *eq, bool rearm)
{
	u32 budget = eq->ring.depth;
	struct efa_eqe eqe;
	struct ib_cq *ibcq;

	lockdep_assert_held(&eq->lock);

	while (eq->live && budget--) {
		if (efa_eq_is_lapped(eq)) {
			efa_eq_catch_up(eq);
			break;
		}
		if (!efa_ring_take(&eq->ring, &eqe))
			break;
		efa_eq_mark_taken(eq);

		if (le32_get_bits(eqe.header, EFA_EQE_TYPE) != EFA_EQE_COMPLETION)
			continue;
		/* An event can outlive its CQ. */
		ibcq = efa_eq_find(eq, le16_to_cpu(eqe.cqn));
		if (ibcq)
			efa_eq_deliver(ibcq);
	}
	if (eq->live && rearm)
		efa_write_reg(eq->dev, EFA_REG_EQ_DOORBELL,
			      EFA_EQ_DB_ARM | FIELD_PREP(EFA_EQ_DB_NUMBER, eq->eqn));
}

/**
 * efa_eq_poll() - call the handler of each CQ that has an event
 * @eq: the queue
 * @rearm: ask for the next interrupt, as the interrupt handler always must
 */
void efa_eq_poll(struct efa_eq *eq, bool rearm)
{
	guard(spinlock_irqsave)(&eq->lock);
	efa_eq_drain(eq, rearm);
	if (rearm)
		WRITE_ONCE(eq->irqs, eq->irqs + 1);
}

/*
 * This leaves the lock to the EQ's own CPU.
 * Return: whether an event is waiting for its interrupt.
 */
bool efa_eq_expect_irq(struct efa_eq *eq)
{
	u32 irqs = READ_ONCE(eq->irqs);

	if (irqs != eq->irqs_seen)
		eq->missed_irqs = 0;
	eq->irqs_seen = irqs;
	/* A race costs one miss at most, and the next interrupt forgives that. */
	eq->irq_due = data_race(efa_ring_pending(&eq->ring, struct efa_eqe) ||
				efa_eq_is_lapped(eq));
	return eq->irq_due;
}

/*
 * Stand in for the interrupt that efa_eq_expect_irq() found due, if it has not come.
 * Whoever may have taken its event meanwhile has not armed the EQ.
 * Return: 0, or how often that has been needed since the last interrupt.
 */
unsigned int efa_eq_poll_missed(struct efa_eq *eq)
{
	if (!eq->irq_due || READ_ONCE(eq->irqs) != eq->irqs_seen)
		return 0;

	guard(spinlock_irq)(&eq->lock);
	efa_eq_drain(eq, true);
	return ++eq->missed_irqs;
}

/* @vector is below num_comp_vectors, which counts the kernel's EQs. */
struct efa_eq *efa_eq_for_user(struct efa_dev *dev, u32 vector)
{
	unsigned int count = dev->num_eqs - dev->num_kernel_eqs;

	return count ? &dev->eqs[dev->num_kernel_eqs + vector % count] : dev->eqs;
}

/* Route the events of a new CQ to it. */
int efa_eq_attach(struct efa_eq *eq, u16 cqn, struct ib_cq *ibcq)
{
	u32 room = eq->ring.depth;
	int err = -ENOMEM;

	/* Applications leave half of the only EQ to the kernel. */
	if (ibcq->uobject && eq == eq->dev->eqs)
		room /= 2;

	if (atomic_inc_return(&eq->num_cqs) < room)
		err = xa_insert(&eq->cqs, cqn, ibcq, GFP_KERNEL);
	if (err)
		atomic_dec(&eq->num_cqs);

	return err == -EBUSY ? efa_reject_id(eq->dev, "CQ", cqn) : err;
}

/* Wait for an interrupt that has already found its CQ. */
void efa_eq_sync(struct efa_eq *eq)
{
	spin_lock_irq(&eq->lock);
	spin_unlock_irq(&eq->lock);
}

/* On return no event refers to the CQ. */
void efa_eq_detach(struct efa_eq *eq, u16 cqn)
{
	xa_erase(&eq->cqs, cqn);
	scoped_guard(spinlock_irq, &eq->lock)
		eq->recent = NULL;
	atomic_dec(&eq->num_cqs);
}

static void efa_eq_halt(struct efa_eq *eq)
{
	guard(spinlock_irq)(&eq->lock);
	eq->live = false;
}

/* On return, no event is being handled and none will be. */
void efa_events_halt(struct efa_dev *dev)
{
	unsigned int i;

	lockdep_assert_held(&dev->stop_lock);

	scoped_guard(spinlock_irq, &dev->aenq.lock)
		dev->aenq.live = false;

	for (i = 0; i < dev->num_eqs; i++)
		efa_eq_halt(&dev->eqs[i]);
}

static int efa_eq_create(struct efa_dev *dev, struct efa_eq *eq, u8 vector)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_CREATE_EQ };
	u32 depth = dev->limits.max_eq_depth;
	struct efa_resp resp;
	dma_addr_t addr;
	int err;

	spin_lock_init(&eq->lock);
	xa_init(&eq->cqs);
	eq->dev = dev;
	eq->ring.depth = depth;
	eq->ring.entries = dmam_alloc_coherent(&dev->pdev->dev, depth * sizeof(struct efa_eqe),
					       &addr, GFP_KERNEL);
	if (!eq->ring.entries)
		return -ENOMEM;

	cmd.create_eq.depth = cpu_to_le16(depth);
	cmd.create_eq.vector = vector;
	cmd.create_eq.format = efa_entry_format(sizeof(struct efa_eqe));
	cmd.create_eq.addr = cpu_to_le64(addr);
	cmd.create_eq.event_types = cpu_to_le32(EFA_EQ_COMPLETION_EVENTS);
	err = efa_admin_exec(dev, &cmd, &resp);
	if (err)
		return err;
	eq->eqn = le16_to_cpu(resp.number);
	efa_eq_mark_taken(eq);

	/* From here on, efa_events_halt() has to see it. */
	guard(mutex)(&dev->stop_lock);
	if (dev->stopped)
		return -ENODEV;
	eq->live = true;
	dev->num_eqs++;
	return 0;
}

/* The kernel has one for each CPU, as far as that leaves applications their part. */
static unsigned int efa_count_kernel_eqs(unsigned int count)
{
	if (count < 2)
		return count;
	return min(num_online_cpus(), count - DIV_ROUND_UP(count, EFA_USER_EQ_DIVISOR));
}

/* Create an unarmed EQ for each spare vector, as far as the device has them. */
int efa_eqs_create(struct efa_dev *dev)
{
	unsigned int i, count = min(dev->limits.max_eq, dev->num_vectors - EFA_FIRST_EQ_VECTOR);
	struct efa_eq *eqs;
	int err;

	/* Each is its own CPU's, and managed memory need not start a cache line. */
	eqs = devm_kcalloc(&dev->pdev->dev, count + 1, sizeof(*eqs), GFP_KERNEL);
	if (!eqs)
		return -ENOMEM;

	dev->eqs = PTR_ALIGN(eqs, __alignof__(*eqs));
	dev->num_kernel_eqs = efa_count_kernel_eqs(count);
	for (i = 0; i < count; i++) {
		dev->eqs[i].has_users = i >= dev->num_kernel_eqs || count == 1;
		err = efa_eq_create(dev, &dev->eqs[i], EFA_FIRST_EQ_VECTOR + i);
		if (err) {
			efa_eqs_destroy(dev);
			return err;
		}
	}
	return 0;
}

void efa_eqs_destroy(struct efa_dev *dev)
{
	unsigned int i;

	for (i = 0; i < dev->num_eqs; i++) {
		efa_eq_halt(&dev->eqs[i]);
		efa_free_number(dev, EFA_CMD_DESTROY_EQ, dev->eqs[i].eqn);
	}
}
