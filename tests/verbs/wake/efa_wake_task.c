// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Wakes the task whose id is written to the parameter. A task in wait_event() only tests its
 * condition again, so this tells a lost wake-up from a wait for something that never came.
 */

#include <linux/module.h>
#include <linux/pid.h>
#include <linux/sched/task.h>

static int wake_task(const char *text, const struct kernel_param *param)
{
	struct task_struct *task;
	int pid, err;

	err = kstrtoint(text, 10, &pid);
	if (err)
		return err;

	rcu_read_lock();
	task = pid_task(find_vpid(pid), PIDTYPE_PID);
	if (task)
		wake_up_process(task);
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}

module_param_call(pid, wake_task, NULL, NULL, 0200);

MODULE_DESCRIPTION("Wakes a task, for tests");
MODULE_LICENSE("Dual BSD/GPL");
