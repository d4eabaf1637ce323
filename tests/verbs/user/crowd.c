// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps several threads busy with each verb that takes an admin command, until it is killed. */
#include <pthread.h>

#include "raw.h"

#define KINDS		(CMD_QUERY_QP + 1)
#define THREADS		(4 * KINDS)

static pthread_barrier_t all_ready;

static void *repeat(void *argument)
{
	enum command_kind kind = (uintptr_t)argument % KINDS;
	struct raw raw = raw_open();
	struct command qp = create(&raw, CMD_QP), command;

	pthread_barrier_wait(&all_ready);
	for (;;) {
		if (kind == CMD_MODIFY_QP)
			command = modify_command(&qp, IBV_QPS_RESET, 0);
		else if (kind == CMD_QUERY_QP)
			command = query_command(&qp, IBV_QP_STATE);
		else
			command = command_for(&raw, kind == CMD_QUERY_DEVICE ? CMD_PD : kind);
		assert_int_equal(execute(&command), 0);
		if (command.kind < OBJECT_KINDS)
			assert_int_equal(destroy(&command), 0);
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;

	abort_on_failure();
	pthread_barrier_init(&all_ready, NULL, THREADS + 1);
	for (uintptr_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&thread, NULL, repeat, (void *)i), 0);
	pthread_barrier_wait(&all_ready);
	report("crowding");
	pause();
	return 0;
}
