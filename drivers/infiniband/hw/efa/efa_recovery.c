// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Starting a stopped adapter again, and the devlink health reporter that
 * shows and governs that.
 *
 * Every stop queues the function's work item. If a fault caused the stop, the work
 * reports it to devlink, which asks for a recovery unless the administrator has
 * turned that off. A stop without a fault needs no such permission. A restart then
 * ends the old run and begins a new one, under devlink's lock. If that fails, it is
 * tried again after a pause that grows.
 *
 * While the PCI core is suspending, resetting or removing the function, it has a
 * bit in function->holds, and no restart begins.
 */
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>

#include "efa_function.h"

/* A run that lasts this long is a success. After each that is not, the pause doubles. */
#define EFA_GOOD_RUN		(10 * HZ)
#define EFA_MAX_PAUSE_SHIFT	5U
/* From this many failures in a row, each start is preceded by a function reset. */
#define EFA_FAILURES_TO_RESET	3
/* Suspend, shutdown and the diagnosis wait for this too. */
#define EFA_UNREGISTER_WAIT	(5 * HZ)
#define EFA_SHORT_OF_MEMORY	SZ_32M

DEFINE_GUARD(efa_function, struct efa_function *, devl_lock(priv_to_devlink(_T)),
	     devl_unlock(priv_to_devlink(_T)))

/* Not on a WQ_MEM_RECLAIM queue: unregistering flushes queues of the core that lack the flag. */
static void efa_recovery_queue(struct efa_function *function, unsigned long delay)
{
	mod_delayed_work(system_dfl_wq, &function->work, delay);
}

static void efa_restart_later(struct efa_function *function)
{
	unsigned int failures = function->failures++;
	unsigned long pause = failures ? HZ << min(failures - 1, EFA_MAX_PAUSE_SHIFT) : 0;

	function->state = EFA_FUNCTION_RESTARTING;
	function->start_time = jiffies + pause;
	efa_recovery_queue(function, pause);
}

/* The saved state has bus mastering off. */
static void efa_restore_config(struct efa_function *function)
{
	pci_restore_state(function->pdev);
	pci_save_state(function->pdev);
}

/*
 * Between runs, with the device's lock held. Not pci_reset_function_locked(),
 * whose callbacks take devlink's.
 */
int efa_reset_function(struct efa_function *function)
{
	int err = __pci_reset_function_locked(function->pdev);

	if (!err) {
		efa_restore_config(function);
		function->unconfirmed_reset = false;
	}
	return err;
}

/* The PCI core resets the link only if it was frozen, which is when there is a hold. */
void efa_after_link_reset(struct efa_function *function)
{
	guard(efa_function)(function);
	if (test_bit(EFA_HOLD_PCI_ERROR, &function->holds)) {
		efa_restore_config(function);
		function->unconfirmed_reset = false;
		if (function->dev)
			function->dev->unconfirmed_reset = false;
	}
}

static bool efa_memory_is_short(void)
{
	return si_mem_available() < EFA_SHORT_OF_MEMORY / PAGE_SIZE;
}

/*
 * If swap waits for this adapter, no page comes free until it runs. The emergency reserves
 * are only for that case, as the core objects to them if it has to unregister the device.
 */
static int efa_run_again(struct efa_function *function)
{
	unsigned int flags;
	int err;

	function->unannounced = efa_memory_is_short();
	if (!function->unannounced)
		return efa_run_begin(function);

	flags = memalloc_noreclaim_save();
	err = efa_run_begin(function);
	memalloc_noreclaim_restore(flags);
	efa_recovery_queue(function, 0);
	return err;
}

/* Ordinary sockets drop what was allocated from the reserves, and udev names the device. */
static void efa_announce(struct efa_function *function)
{
	if (efa_memory_is_short()) {
		/* Not mod_delayed_work(), which would put off the answer to a stop. */
		queue_delayed_work(system_dfl_wq, &function->work, HZ);
		return;
	}

	function->unannounced = false;
	kobject_uevent(&function->dev->ibdev->dev.kobj, KOBJ_ADD);
}

/* Return: NULL, or what stands in the way. */
static const char *efa_replace_run(struct efa_function *function)
{
	if (!efa_run_unregister(function, EFA_UNREGISTER_WAIT))
		return "the old device is still in use";
	efa_run_end(function);

	if (!pci_device_is_present(function->pdev))
		return "the adapter is not on the bus";

	/* Only a trylock, as the device's lock comes before devlink's, which we hold. */
	if ((function->unconfirmed_reset || function->failures >= EFA_FAILURES_TO_RESET) &&
	    pci_dev_trylock(function->pdev)) {
		efa_reset_function(function);
		pci_dev_unlock(function->pdev);
	}
	/* With bus mastering back on, it could resume DMA to memory that has been freed. */
	if (function->unconfirmed_reset)
		return "the adapter cannot be reset";

	return efa_run_again(function) ? "the adapter does not start" : NULL;
}

static int efa_restart(struct efa_function *function)
{
	struct device *dev = &function->pdev->dev;

	devl_assert_locked(priv_to_devlink(function));

	function->obstacle = efa_replace_run(function);
	if (function->obstacle) {
		dev_err(dev, "no recovery yet: %s\n", function->obstacle);
		function->unhealthy = true;
		devlink_health_reporter_state_update(function->reporter,
						     DEVLINK_HEALTH_REPORTER_STATE_ERROR);
		efa_restart_later(function);
		return -EIO;
	}

	function->state = EFA_FUNCTION_RUNNING;
	function->start_time = jiffies;
	return 0;
}

static void efa_restart_if_due(struct efa_function *function)
{
	long early = function->start_time - jiffies;

	if (early > 0) {
		efa_recovery_queue(function, early);
		return;
	}
	if (efa_restart(function) || !function->unhealthy)
		return;

	function->unhealthy = false;
	devlink_health_reporter_recovery_done(function->reporter);
	devlink_health_reporter_state_update(function->reporter,
					     DEVLINK_HEALTH_REPORTER_STATE_HEALTHY);
}

/* Return: whether there is a new fault to report. */
static bool efa_recovery_step(struct efa_function *function)
{
	if (test_bit(EFA_HOLD_UNBOUND, &function->holds))
		return false;

	if (function->state == EFA_FUNCTION_RESTARTING) {
		if (!function->holds)
			efa_restart_if_due(function);
		return false;
	}
	if (function->state == EFA_FUNCTION_FAILED)
		return false;
	if (!READ_ONCE(function->dev->stopped)) {
		if (function->unannounced)
			efa_announce(function);
		return false;
	}

	if (time_is_before_jiffies(function->start_time + EFA_GOOD_RUN))
		function->failures = 0;

	if (efa_get_fault(function->dev, function->last_fault)) {
		function->state = EFA_FUNCTION_FAILED;
		function->unhealthy = true;
		return true;
	}

	/* It was stopped on purpose. */
	function->failures = 0;
	efa_restart_later(function);
	return false;
}

static void efa_recovery_work(struct work_struct *work)
{
	struct efa_function *function = container_of(work, struct efa_function, work.work);
	/* Writeback may be waiting for this adapter. */
	unsigned int noio = memalloc_noio_save();
	bool failed = false;

	scoped_guard(efa_function, function)
		failed = efa_recovery_step(function);

	if (failed)
		devlink_health_report(function->reporter, function->last_fault, function);
	memalloc_noio_restore(noio);
}

/* @automatic is what devlink_health_report() was given, or NULL for an administrator. */
static int efa_health_recover(struct devlink_health_reporter *reporter, void *automatic,
			      struct netlink_ext_ack *extack)
{
	struct efa_function *function = devlink_health_reporter_priv(reporter);
	unsigned int noio;
	int err;

	if (automatic) {
		efa_restart_later(function);
		return -EINPROGRESS;
	}

	/* When its own recovery fails, the PCI core tells no one. */
	__clear_bit(EFA_HOLD_PCI_ERROR, &function->holds);
	if (function->holds) {
		NL_SET_ERR_MSG_MOD(extack, "the PCI function is being reset or suspended");
		return -EBUSY;
	}

	function->failures = 0;
	noio = memalloc_noio_save();
	err = efa_restart(function);
	memalloc_noio_restore(noio);
	if (err)
		NL_SET_ERR_MSG_MOD(extack, "no recovery yet; the diagnosis says why");
	else
		function->unhealthy = false;
	return err;
}

static const char *efa_state_name(const struct efa_function *function)
{
	if (function->state == EFA_FUNCTION_RESTARTING)
		return "restarting";
	return function->state == EFA_FUNCTION_FAILED || READ_ONCE(function->dev->stopped) ?
	       "stopped" : "running";
}

static int efa_health_diagnose(struct devlink_health_reporter *reporter,
			       struct devlink_fmsg *fmsg, struct netlink_ext_ack *extack)
{
	struct efa_function *function = devlink_health_reporter_priv(reporter);

	devlink_fmsg_string_pair_put(fmsg, "state", efa_state_name(function));
	if (function->last_fault[0])
		devlink_fmsg_string_pair_put(fmsg, "last_fault", function->last_fault);
	if (function->obstacle)
		devlink_fmsg_string_pair_put(fmsg, "obstacle", function->obstacle);
	devlink_fmsg_u32_pair_put(fmsg, "failures_in_a_row", function->failures);
	if (function->dev)
		devlink_fmsg_u32_pair_put(fmsg, "keep_alive_timeout_ms",
					  function->dev->watchdog.keep_alive_ms);
	return 0;
}

static const struct devlink_health_reporter_ops efa_health_ops = {
	.name = "adapter",
	.recover = efa_health_recover,
	.diagnose = efa_health_diagnose,
};

/* Stop the adapter, and keep it so. On return it does no DMA. */
void efa_hold(struct efa_function *function, enum efa_hold hold)
{
	enum efa_reset_reason reason = hold == EFA_HOLD_SHUTDOWN ? EFA_RESET_SHUTDOWN :
								   EFA_RESET_BY_OS;

	guard(efa_function)(function);
	__set_bit(hold, &function->holds);
	if (function->dev)
		efa_stop(function->dev, reason);
}

void efa_note_pci_error(struct efa_function *function)
{
	guard(efa_function)(function);
	if (function->dev)
		efa_fail(function->dev, EFA_RESET_BY_OS, "PCI error");
}

void efa_release(struct efa_function *function, enum efa_hold hold)
{
	guard(efa_function)(function);
	__clear_bit(hold, &function->holds);
	efa_recovery_queue(function, 0);
}

void efa_recovery_enable(struct efa_function *function)
{
	function->start_time = jiffies;
	devlink_register(priv_to_devlink(function));
	efa_release(function, EFA_HOLD_UNBOUND);
}

/* The adapter runs on, so that its consumers can leave in good order. */
void efa_recovery_disable(struct efa_function *function)
{
	scoped_guard(efa_function, function)
		__set_bit(EFA_HOLD_UNBOUND, &function->holds);

	flush_delayed_work(&function->work);
	devlink_unregister(priv_to_devlink(function));
}

struct efa_function *efa_function_create(struct pci_dev *pdev)
{
	static const struct devlink_ops no_ops;
	struct devlink_health_reporter *reporter;
	struct efa_function *function;
	struct devlink *devlink;

	devlink = devlink_alloc(&no_ops, sizeof(*function), &pdev->dev);
	if (!devlink)
		return ERR_PTR(-ENOMEM);

	function = devlink_priv(devlink);
	function->pdev = pdev;
	function->holds = BIT(EFA_HOLD_UNBOUND);
	INIT_DELAYED_WORK(&function->work, efa_recovery_work);

	/* Writeback may be waiting for the completions that a stop produces. */
	function->wq = alloc_ordered_workqueue("efa-%s", WQ_MEM_RECLAIM, pci_name(pdev));
	if (!function->wq) {
		devlink_free(devlink);
		return ERR_PTR(-ENOMEM);
	}

	reporter = devlink_health_reporter_create(devlink, &efa_health_ops, function);
	if (IS_ERR(reporter)) {
		destroy_workqueue(function->wq);
		devlink_free(devlink);
		return ERR_CAST(reporter);
	}
	function->reporter = reporter;
	return function;
}

/* There is no run left that could queue the work. */
void efa_function_destroy(struct efa_function *function)
{
	cancel_delayed_work_sync(&function->work);
	devlink_health_reporter_destroy(function->reporter);
	destroy_workqueue(function->wq);
	devlink_free(priv_to_devlink(function));
}
