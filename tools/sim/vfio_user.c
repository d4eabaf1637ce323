// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connections and framing. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "vfio_user.h"

#define FLAG_TYPE	GENMASK(3, 0)
#define FLAG_REPLY	BIT(0)
#define FLAG_NO_REPLY	BIT(4)
#define FLAG_ERROR	BIT(5)

struct header {
	u16 id;
	u16 command;
	u32 size;
	u32 flags;
	u32 error;
};

union fd_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(VFIO_USER_MAX_FDS * sizeof(int))];
};

struct vfio_user_server {
	struct loop *loop;
	struct watch listener;
	struct watch client;
	struct header header;
	u32 received;		/* of the header and the body together */
	struct vfio_user_call call;
};

static void end_message(struct vfio_user_server *server)
{
	struct vfio_user_call *call = &server->call;

	for (u32 i = 0; i < call->fd_count; i++)
		if (call->fds[i] >= 0)
			close(call->fds[i]);
	call->fd_count = 0;
	server->received = 0;
}

static void disconnect(struct vfio_user_server *server, const char *reason)
{
	g_printerr("%s: detached: %s\n", server->call.adapter->name, reason);
	end_message(server);
	loop_close(server->loop, &server->client);
	adapter_detach(server->call.adapter);
}

static void keep_fds(struct vfio_user_call *call, struct msghdr *message)
{
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(message); cmsg;
	     cmsg = CMSG_NXTHDR(message, cmsg)) {
		const int *fds = (const int *)CMSG_DATA(cmsg);

		for (size_t i = 0; i < (cmsg->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
			if (call->fd_count < VFIO_USER_MAX_FDS)
				call->fds[call->fd_count++] = fds[i];
			else
				close(fds[i]);
		}
	}
}

/*
 * Returns whether all @size bytes came. It never reads past them, because the
 * next command may be queued already, with descriptors of its own.
 */
static bool receive(struct vfio_user_server *server, void *buffer, size_t size)
{
	struct iovec iov = { buffer, size };
	union fd_space control;
	struct msghdr message = {
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = &control, .msg_controllen = sizeof(control),
	};
	ssize_t got;

	if (!size)
		return true;
	got = recvmsg(server->client.fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (got <= 0) {
		if (!got || errno != EAGAIN)
			disconnect(server, got ? g_strerror(errno) : "the client left");
		return false;
	}
	keep_fds(&server->call, &message);
	server->received += got;
	return (size_t)got == size;
}

static bool send_reply(struct vfio_user_server *server, int error)
{
	struct vfio_user_call *call = &server->call;
	struct header header = server->header;
	struct iovec iov[] = {
		{ &header, sizeof(header) },
		{ call->body, error ? 0 : call->size },
	};
	struct msghdr message = { .msg_iov = iov, .msg_iovlen = G_N_ELEMENTS(iov) };
	union fd_space control = { .bytes = {} };

	header.size = sizeof(header) + iov[1].iov_len;
	header.flags = FLAG_REPLY | (error ? FLAG_ERROR : 0);
	header.error = error;
	if (call->reply_fd >= 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof(int));
		memcpy(CMSG_DATA(&control.header), &call->reply_fd, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(sizeof(int));
	}
	return sendmsg(server->client.fd, &message, MSG_NOSIGNAL) == header.size;
}

static void serve_client(struct watch *watch)
{
	struct vfio_user_server *server = container_of(watch, struct vfio_user_server, client);
	struct vfio_user_call *call = &server->call;
	struct header *header = &server->header;
	int error;

	if (server->received < sizeof(*header) &&
	    !receive(server, (u8 *)header + server->received, sizeof(*header) - server->received))
		return;
	if (header->size < sizeof(*header) || header->size > sizeof(*header) + sizeof(call->body) ||
	    header->flags & FLAG_TYPE) {
		disconnect(server, "malformed message");
		return;
	}
	if (!receive(server, (u8 *)call->body + server->received - sizeof(*header),
		     header->size - server->received))
		return;

	call->command = header->command;
	call->size = header->size - sizeof(*header);
	call->reply_fd = -1;
	error = vfio_user_execute(call);
	end_message(server);
	if (!(header->flags & FLAG_NO_REPLY) && !send_reply(server, error))
		disconnect(server, "the client takes no reply");
}

static void accept_client(struct watch *watch)
{
	struct vfio_user_server *server = container_of(watch, struct vfio_user_server, listener);
	int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);
	struct adapter *adapter = server->call.adapter;

	if (fd < 0)
		return;
	if (server->client.fd >= 0) {
		g_printerr("%s: refused a second client\n", adapter->name);
		close(fd);
		return;
	}
	g_printerr("%s: attached\n", adapter->name);
	server->client.fd = fd;
	loop_add(server->loop, &server->client);
	adapter_attach(adapter);
}

struct vfio_user_server *vfio_user_serve(struct loop *loop, struct adapter *adapter, int listen_fd)
{
	struct vfio_user_server *server = g_new0(struct vfio_user_server, 1);

	server->loop = loop;
	server->call.adapter = adapter;
	server->listener = (struct watch){ listen_fd, accept_client };
	server->client = (struct watch){ -1, serve_client };
	loop_add(loop, &server->listener);
	return server;
}

void vfio_user_stop(struct vfio_user_server *server)
{
	if (server->client.fd >= 0)
		disconnect(server, "the simulator is stopping");
	loop_close(server->loop, &server->listener);
	g_free(server);
}
