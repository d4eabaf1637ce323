// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "base.h"

#define PATIENCE_SECONDS 30

void abort_on_failure(void)
{
	setenv("CMOCKA_TEST_ABORT", "1", true);
}

void keep_waiting(time_t *deadline)
{
	if (!*deadline)
		*deadline = time(NULL) + PATIENCE_SECONDS;
	if (time(NULL) > *deadline)
		fail_msg("nothing came in %d seconds", PATIENCE_SECONDS);
	usleep(100);
}

void *report(const char *line)
{
	fprintf(stderr, "%s\n", line);
	return NULL;
}

static sigset_t held;

void hold_signal(void)
{
	sigemptyset(&held);
	sigaddset(&held, SIGUSR1);
	sigprocmask(SIG_BLOCK, &held, NULL);
}

void wait_for_signal(void)
{
	int signal;

	sigwait(&held, &signal);
}
