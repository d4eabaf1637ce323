/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The event loop: it sleeps until a socket is readable or a timer is due. */
#ifndef SIM_LOOP_H
#define SIM_LOOP_H

#include "clock.h"

struct watch {
	int fd;
	void (*readable)(struct watch *watch);
};

struct loop {
	int epoll_fd;
	struct clock *clock;
	bool stopping;
};

void loop_init(struct loop *loop, struct clock *clock);
void loop_destroy(struct loop *loop);
void loop_add(struct loop *loop, struct watch *watch);
/* Closes the descriptor, and sets it to -1. */
void loop_close(struct loop *loop, struct watch *watch);
void loop_run_once(struct loop *loop);

/* Returns a listening socket, or -1 with errno set. A dead socket at @path is replaced. */
int listen_unix(const char *path);

#endif
