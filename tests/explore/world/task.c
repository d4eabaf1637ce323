// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tasks, as coroutines. swapcontext() would make two system calls for each switch. */

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include "world.h"

#define STACK		SZ_256K
#define SAVED_REGISTERS	6
#define WAKE_LATENCY	(10 * USEC)

struct task {
	struct list_head node;
	struct event event;
	struct host *host;
	const char *name, *waits_for;
	void (*fn)(void *data);
	void *data;
	void *stack, *sp;
	bool has_reserves;
};

struct task *this_task;

static LIST_HEAD(running);
static LIST_HEAD(idle);
static void *main_sp;
static const void *main_stack;
static size_t main_stack_size;

__attribute__((naked)) static void switch_stack(void **save, void *sp)
{
	asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
	    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

static void enter(struct event *event)
{
	struct task *task = container_of(event, struct task, event);

	this_task = task;
	__sanitizer_start_switch_fiber(NULL, task->stack, STACK);
	switch_stack(&main_sp, task->sp);
	__sanitizer_finish_switch_fiber(NULL, NULL, NULL);
	this_task = NULL;
}

static void leave(void)
{
	__sanitizer_start_switch_fiber(NULL, main_stack, main_stack_size);
	switch_stack(&this_task->sp, main_sp);
	__sanitizer_finish_switch_fiber(NULL, NULL, NULL);
}

static void task_main(void)
{
	__sanitizer_finish_switch_fiber(NULL, &main_stack, &main_stack_size);
	for (;;) {
		this_task->fn(this_task->data);
		list_move(&this_task->node, &idle);
		leave();
	}
}

static struct task *task_create(void)
{
	struct task *task = calloc(1, sizeof(*task));
	void **top;

	task->stack = mmap(NULL, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(task->stack, PAGE_SIZE, PROT_NONE);
	/* As if task_main() had been called, and had then called switch_stack(). */
	top = task->stack + STACK;
	top[-2] = task_main;
	task->sp = top - 2 - SAVED_REGISTERS;
	task->event.bare = true;
	INIT_LIST_HEAD(&task->node);
	return task;
}

static struct task *task_get(struct host *host, const char *name, void (*fn)(void *data),
			     void *data)
{
	struct task *task = list_first_entry_or_null(&idle, struct task, node) ?: task_create();

	list_move_tail(&task->node, &running);
	task->host = host;
	task->name = name;
	task->fn = fn;
	task->data = data;
	task->has_reserves = false;
	return task;
}

void task_spawn(struct host *host, const char *name, void (*fn)(void *data), void *data)
{
	task_wake(task_get(host, name, fn, data));
}

/* From a bare event: start a task on this host at once. */
void task_run(const char *name, void (*fn)(void *data), void *data)
{
	enter(&task_get(this_host, name, fn, data)->event);
}

void task_block(u64 until, const char *what)
{
	this_task->waits_for = what;
	if (until < NEVER)
		event_at(&this_task->event, until, this_task->host, enter);
	leave();
}

void task_wake(struct task *task)
{
	event_at(&task->event, now + below(WAKE_LATENCY), task->host, enter);
}

void task_sleep(u64 time)
{
	task_block(now + time, "time to pass");
}

/* Carry on as a task of @host, or with NULL of none. */
void task_move(struct host *host)
{
	this_task->host = host;
	task_sleep(0);
}

bool task_has_reserves(void)
{
	return this_task->has_reserves;
}

unsigned int memalloc_noreclaim_save(void)
{
	bool had = task_has_reserves();

	this_task->has_reserves = true;
	return had;
}

void memalloc_noreclaim_restore(unsigned int had)
{
	this_task->has_reserves = had;
}

void tasks_print(void)
{
	struct task *task;

	list_for_each_entry(task, &running, node)
		printf("%s: %s waits for %s\n", task->host ? task->host->name : "rig", task->name,
		       task->waits_for);
}
