/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The server side of vfio-user, through which QEMU attaches an adapter. */
#ifndef SIM_VFIO_USER_H
#define SIM_VFIO_USER_H

#include "adapter.h"
#include "loop.h"

#define VFIO_USER_MAX_FDS	16
#define VFIO_USER_MAX_DATA	4096

enum vfio_user_command {
	VFIO_USER_VERSION = 1,
	VFIO_USER_DMA_MAP,
	VFIO_USER_DMA_UNMAP,
	VFIO_USER_DEVICE_GET_INFO,
	VFIO_USER_DEVICE_GET_REGION_INFO,
	VFIO_USER_DEVICE_GET_IRQ_INFO = 7,
	VFIO_USER_DEVICE_SET_IRQS,
	VFIO_USER_REGION_READ,
	VFIO_USER_REGION_WRITE,
	VFIO_USER_DEVICE_RESET = 13,
};

/* A command, which its handler turns into the reply in place. */
struct vfio_user_call {
	struct adapter *adapter;
	u16 command;
	u32 size;			/* of the body */
	u64 body[(16 + VFIO_USER_MAX_DATA) / sizeof(u64)];
	int fds[VFIO_USER_MAX_FDS];	/* a handler that keeps one sets it to -1 */
	u32 fd_count;
	int reply_fd;			/* lent, or -1 */
};

/* vfio_user_commands.c: returns 0 or an errno. */
int vfio_user_execute(struct vfio_user_call *call);

/* Takes over @listen_fd, and serves one client after another. */
struct vfio_user_server *vfio_user_serve(struct loop *loop, struct adapter *adapter, int listen_fd);
void vfio_user_stop(struct vfio_user_server *server);

#endif
