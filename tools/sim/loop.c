// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "loop.h"

void loop_init(struct loop *loop, struct clock *clock)
{
	*loop = (struct loop){ .epoll_fd = epoll_create1(EPOLL_CLOEXEC), .clock = clock };
	if (loop->epoll_fd < 0)
		g_error("epoll_create1: %s", g_strerror(errno));
}

void loop_destroy(struct loop *loop)
{
	close(loop->epoll_fd);
}

void loop_add(struct loop *loop, struct watch *watch)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = watch };

	if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, watch->fd, &event))
		g_error("epoll_ctl: %s", g_strerror(errno));
}

void loop_close(struct loop *loop, struct watch *watch)
{
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	close(watch->fd);
	watch->fd = -1;
}

/* One event at a time, so that a handler may free any watch. */
void loop_run_once(struct loop *loop)
{
	u64 due = clock_next_due(loop->clock), now = g_get_monotonic_time();
	u64 wait = due > now ? due - now : 0;
	struct timespec timeout = { wait / G_USEC_PER_SEC, wait % G_USEC_PER_SEC * 1000 };
	struct epoll_event event;
	int ready;

	ready = epoll_pwait2(loop->epoll_fd, &event, 1, due == CLOCK_NEVER ? NULL : &timeout, NULL);
	if (ready < 0 && errno != EINTR)
		g_error("epoll_pwait2: %s", g_strerror(errno));

	now = g_get_monotonic_time();
	clock_advance(loop->clock, now);
	if (ready > 0) {
		struct watch *watch = event.data.ptr;

		watch->readable(watch);
		clock_advance(loop->clock, now);
	}
}

static bool is_dead_socket(const struct sockaddr_un *address)
{
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct stat st;
	bool dead;

	dead = !lstat(address->sun_path, &st) && S_ISSOCK(st.st_mode) &&
	       connect(probe, (const struct sockaddr *)address, sizeof(*address)) &&
	       errno == ECONNREFUSED;
	close(probe);
	return dead;
}

int listen_unix(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd;

	if (g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) >=
	    sizeof(address.sun_path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	if (is_dead_socket(&address))
		unlink(path);

	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -1;
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN)) {
		int error = errno;

		close(fd);
		errno = error;
		return -1;
	}
	return fd;
}
