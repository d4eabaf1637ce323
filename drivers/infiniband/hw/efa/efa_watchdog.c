// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Looking, once a second, for the faults that raise no interrupt. */
#include "efa_setup.h"

/* Each is a number of checks in a row. One miss can be a stalled CPU, or a race. */
#define EFA_MAX_SILENT_READS		3
#define EFA_MAX_MISSED_INTERRUPTS	5
/* How long an interrupt may be on its way. */
#define EFA_IRQ_GRACE			(HZ / 10)

static void efa_check_status(struct efa_dev *dev)
{
	struct efa_watchdog *watchdog = &dev->watchdog;
	u32 status;

	if (efa_read_reg(dev, EFA_REG_STATUS, &status)) {
		if (++watchdog->silent_reads >= EFA_MAX_SILENT_READS)
			efa_fail(dev, EFA_RESET_OTHER, "no answer to register reads");
		return;
	}

	watchdog->silent_reads = 0;
	if (status & EFA_STATUS_FATAL)
		efa_fail(dev, EFA_RESET_OTHER, "fatal error in status %#x", status);
	else if (!(status & EFA_STATUS_READY))
		efa_fail(dev, EFA_RESET_OTHER, "not ready in status %#x", status);
}

/* Only a device that has hinted at a timeout is expected to send keep-alives. */
static void efa_check_keep_alive(struct efa_dev *dev)
{
	struct efa_watchdog *watchdog = &dev->watchdog;
	/* ORDER: before the poll, so that a pause of this CPU is not held against the device. */
	unsigned long now = jiffies;

	efa_aenq_poll(dev);
	if (watchdog->keep_alive_ms &&
	    time_after(now, READ_ONCE(watchdog->last_keep_alive) +
			    msecs_to_jiffies(watchdog->keep_alive_ms)))
		efa_fail(dev, EFA_RESET_KEEP_ALIVE, "no keep-alive for %u ms",
			 watchdog->keep_alive_ms);
}

/*
 * A busy EQ often has an event whose interrupt is on its way. Handling it here would
 * take its consumers to whatever CPU this runs on.
 *
 * Return: whether the next check should wait for interrupts.
 */
bool efa_watchdog_expect_irqs(struct efa_dev *dev)
{
	bool due = false;
	unsigned int i;

	for (i = 0; i < dev->num_eqs; i++)
		due |= efa_eq_expect_irq(&dev->eqs[i]);
	return due;
}

/* A lost interrupt leaves its EQ unarmed, so no other would follow it. */
static void efa_check_interrupts(struct efa_dev *dev)
{
	unsigned int i;

	for (i = 0; i < dev->num_eqs; i++)
		if (efa_eq_poll_missed(&dev->eqs[i]) >= EFA_MAX_MISSED_INTERRUPTS)
			efa_fail(dev, EFA_RESET_OTHER, "event queue %u gets no interrupts", i);
}

void efa_watchdog_check(struct efa_dev *dev)
{
	/* Register reads use DMA, which a stop ends. */
	guard(mutex)(&dev->stop_lock);

	if (dev->stopped)
		return;

	efa_check_keep_alive(dev);
	efa_check_interrupts(dev);
	efa_check_status(dev);
}

static void efa_watchdog_work(struct work_struct *work)
{
	struct efa_dev *dev = container_of(work, struct efa_dev, watchdog.work.work);
	struct efa_watchdog *watchdog = &dev->watchdog;

	watchdog->awaits_irqs = !watchdog->awaits_irqs && efa_watchdog_expect_irqs(dev);
	if (watchdog->awaits_irqs) {
		queue_delayed_work(dev->wq, &watchdog->work, EFA_IRQ_GRACE);
		return;
	}

	efa_watchdog_check(dev);
	queue_delayed_work(dev->wq, &watchdog->work, round_jiffies_relative(HZ));
}

void efa_watchdog_start(struct efa_dev *dev)
{
	WRITE_ONCE(dev->watchdog.last_keep_alive, jiffies);
	INIT_DELAYED_WORK(&dev->watchdog.work, efa_watchdog_work);
	queue_delayed_work(dev->wq, &dev->watchdog.work, HZ);
}

void efa_watchdog_stop(struct efa_dev *dev)
{
	cancel_delayed_work_sync(&dev->watchdog.work);
}
