// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control socket. A slow client never holds up the adapters for long. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control.h"

#define MAX_LINE 256

struct control_server {
	struct loop *loop;
	struct fabric *fabric;
	struct watch listener;
	GQueue clients;
};

struct control_client {
	struct control_server *server;
	struct watch watch;
	char line[MAX_LINE + 1];
	size_t length;
	bool too_long;
};

static void drop_client(struct control_client *client)
{
	loop_close(client->server->loop, &client->watch);
	g_queue_remove(&client->server->clients, client);
	g_free(client);
}

static void send_reply(int fd, struct json_object *reply)
{
	int format = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
	g_autofree char *text = g_strconcat(json_object_to_json_string_ext(reply, format), "\n",
					    NULL);
	struct timeval patience = { .tv_sec = 1 };

	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	send(fd, text, strlen(text), MSG_NOSIGNAL);
	json_object_put(reply);
}

static void serve_client(struct watch *watch)
{
	struct control_client *client = container_of(watch, struct control_client, watch);
	char *unread = client->line + client->length;
	ssize_t got = recv(watch->fd, unread, MAX_LINE - client->length, MSG_DONTWAIT);
	char *end;

	if (got < 0) {
		if (errno != EAGAIN)
			drop_client(client);
		return;
	}
	end = got ? memchr(unread, '\n', got) : unread;
	client->length += got;
	if (!end) {
		/* Read on to the end: closing on unread bytes would lose the reply. */
		client->too_long |= client->length == MAX_LINE;
		client->length %= MAX_LINE;
		return;
	}

	*end = '\0';
	send_reply(watch->fd, client->too_long ?
		   control_error("the line is longer than %d bytes", MAX_LINE) :
		   control_execute(client->server->fabric, client->line));
	drop_client(client);
}

static void accept_client(struct watch *watch)
{
	struct control_server *server = container_of(watch, struct control_server, listener);
	int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);
	struct control_client *client;

	if (fd < 0)
		return;
	client = g_new0(struct control_client, 1);
	client->server = server;
	client->watch = (struct watch){ fd, serve_client };
	g_queue_push_tail(&server->clients, client);
	loop_add(server->loop, &client->watch);
}

struct control_server *control_serve(struct loop *loop, struct fabric *fabric, int listen_fd)
{
	struct control_server *server = g_new0(struct control_server, 1);

	server->loop = loop;
	server->fabric = fabric;
	server->listener = (struct watch){ listen_fd, accept_client };
	loop_add(loop, &server->listener);
	return server;
}

void control_stop(struct control_server *server)
{
	while (server->clients.head)
		drop_client(server->clients.head->data);
	loop_close(server->loop, &server->listener);
	g_free(server);
}
