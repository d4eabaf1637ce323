// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The async event queue (AENQ), which carries news of the device itself, and
 * the event queues (EQs), which say which armed CQ has a new entry.
 */
#include <linux/dma-mapping.h>

#include "efa_objects.h"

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
	unsigned long flags;
	int taken = 0;

	spin_lock_irqsave(&aenq->lock, flags);
	while (aenq->live && taken < EFA_AENQ_DEPTH && efa_ring_take(&aenq->ring, &event)) {
		efa_handle_async_event(dev, &event);
		taken++;
	}
	if (aenq->live && taken)
		efa_write_reg(dev, EFA_REG_AENQ_DOORBELL, aenq->ring.taken);
	spin_unlock_irqrestore(&aenq->lock, flags);
}

static void efa_eq_drain(struct efa_eq *eq, bool rearm)
{
	u32 budget = eq->ring.depth;
	struct efa_eqe eqe;
	struct ib_cq *ibcq;

	lockdep_assert_held(&eq->lock);

	while (eq->live && budget-- && efa_ring_take(&eq->ring, &eqe)) {
		if (le32_get_bits(eqe.header, EFA_EQE_TYPE) != EFA_EQE_COMPLETION)
			continue;
		/* An event can outlive its CQ. */
		ibcq = xa_load(&eq->cqs, le16_to_cpu(eqe.cqn));
		if (!ibcq)
			continue;
		/* An application arms its CQ, and counts the events, by itself. */
		if (ibcq->uobject)
			ibcq->comp_handler(ibcq, ibcq->cq_context);
		else
			efa_cq_event(to_efa_cq(ibcq));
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
	unsigned long flags;

	spin_lock_irqsave(&eq->lock, flags);
	if (rearm)
		eq->rescues = 0;
	efa_eq_drain(eq, rearm);
	spin_unlock_irqrestore(&eq->lock, flags);
}

/*
 * Handle the events whose interrupt has not come.
 * Return: how often that has been needed since the last interrupt.
 */
unsigned int efa_eq_rescue(struct efa_eq *eq)
{
	unsigned int rescues;

	spin_lock_irq(&eq->lock);
	if (efa_ring_pending(&eq->ring, struct efa_eqe)) {
		eq->rescues++;
		efa_eq_drain(eq, true);
	}
	rescues = eq->rescues;
	spin_unlock_irq(&eq->lock);
	return rescues;
}

/* Route the events of a new CQ to it. */
int efa_eq_attach(struct efa_eq *eq, u16 cqn, struct ib_cq *ibcq)
{
	int err = -ENOMEM;

	/* An EQ overflows silently, unless it has room for an event from every CQ. */
	if (atomic_inc_return(&eq->num_cqs) < eq->ring.depth)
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
	efa_eq_sync(eq);
	atomic_dec(&eq->num_cqs);
}

static void efa_eq_halt(struct efa_eq *eq)
{
	spin_lock_irq(&eq->lock);
	eq->live = false;
	spin_unlock_irq(&eq->lock);
}

/* On return, no event is being handled and none will be. */
void efa_events_halt(struct efa_dev *dev)
{
	unsigned int i;

	lockdep_assert_held(&dev->stop_lock);

	spin_lock_irq(&dev->aenq.lock);
	dev->aenq.live = false;
	spin_unlock_irq(&dev->aenq.lock);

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

	/* From here on, efa_events_halt() has to see it. */
	guard(mutex)(&dev->stop_lock);
	if (dev->stopped)
		return -ENODEV;
	eq->live = true;
	dev->num_eqs++;
	return 0;
}

/* Create an unarmed EQ for each spare vector, as far as the device has them. */
int efa_eqs_create(struct efa_dev *dev)
{
	unsigned int i, count = min(dev->limits.max_eq, dev->num_vectors - EFA_FIRST_EQ_VECTOR);
	int err;

	dev->eqs = devm_kcalloc(&dev->pdev->dev, count, sizeof(*dev->eqs), GFP_KERNEL);
	if (!dev->eqs)
		return -ENOMEM;

	for (i = 0; i < count; i++) {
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
