// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The guest's end of "lab sh": runs many commands at once over one
 * virtio-serial port. efalab/frames.py describes the protocol.
 *
 * This is process 1, so the guest panics if it fails, and it reaps orphans.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PAYLOAD		(128 * 1024)
#define OUTPUT_WINDOW		4
#define ALIVE_SECONDS		5
#define MAX_SESSIONS		200
/* Enough to empty a pipe or a terminal, whatever else still writes to it. */
#define FINAL_READS		32
#define STATUS_LAB_FAILURE	255

enum frame_type {
	FRAME_RUN,
	FRAME_TERMINAL,
	FRAME_STDIN,
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_ACK,
	FRAME_EXIT,
	FRAME_HANGUP,
	FRAME_ALIVE,
};

struct frame_header {
	uint32_t session;
	uint32_t type;
	uint32_t length;
};

enum { STREAM_IN, STREAM_OUT, STREAM_ERR, STREAMS };
enum { POLL_PORT, POLL_CHILDREN, POLL_TIMER, POLL_SESSIONS };

/*
 * A session outlives its shell while background jobs hold its output open.
 * What they write is dropped, which spares them a SIGPIPE.
 */
struct session {
	uint32_t id;
	pid_t shell;		/* 0 once it has ended or the client has left */
	int fd[STREAMS];	/* -1 when closed */
	int unacknowledged;
	char *input;
	size_t input_length;
	size_t input_written;
};

static struct session sessions[MAX_SESSIONS];
static int session_count;
static int port;

static void send_frame(uint32_t session, enum frame_type type, const void *data, size_t length)
{
	static char frame[sizeof(struct frame_header) + MAX_PAYLOAD];
	struct frame_header header = { session, type, length };
	char *end = mempcpy(mempcpy(frame, &header, sizeof(header)), data, length);

	for (char *next = frame; next < end;) {
		ssize_t written = write(port, next, end - next);

		if (written < 0)
			err(1, "write to the host");
		next += written;
	}
}

static void send_exit(uint32_t session, uint8_t status)
{
	send_frame(session, FRAME_EXIT, &status, sizeof(status));
}

static void receive(void *data, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t count = read(port, (char *)data + done, length - done);

		if (count <= 0)
			err(1, "read from the host");
		done += count;
	}
}

static void close_stream(struct session *session, int stream)
{
	if (session->fd[stream] >= 0)
		close(session->fd[stream]);
	session->fd[stream] = -1;
}

static void drop_input(struct session *session)
{
	free(session->input);
	session->input = NULL;
}

static void detach(struct session *session)
{
	session->shell = 0;
	session->unacknowledged = 0;
	close_stream(session, STREAM_IN);
	drop_input(session);
}

static void exec_shell(const char *command)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	closefrom(STREAMS);
	if (chdir("/root"))
		err(STATUS_LAB_FAILURE, "/root");
	execl("/bin/bash", "bash", *command ? "-c" : NULL, command, NULL);
	err(STATUS_LAB_FAILURE, "/bin/bash");
}

static void start_on_pipes(struct session *session, const char *command)
{
	int child[STREAMS];

	for (int stream = 0; stream < STREAMS; stream++) {
		int ends[2];

		if (pipe(ends))
			err(1, "pipe");
		session->fd[stream] = ends[stream == STREAM_IN];
		child[stream] = ends[stream != STREAM_IN];
	}
	session->shell = fork();
	if (!session->shell) {
		setsid();
		for (int stream = 0; stream < STREAMS; stream++)
			dup2(child[stream], stream);
		exec_shell(command);
	}
	for (int stream = 0; stream < STREAMS; stream++)
		close(child[stream]);
}

static void start_on_terminal(struct session *session, const char *payload)
{
	struct winsize size;
	int terminal = -1;

	memcpy(&size, payload, sizeof(size));
	session->shell = forkpty(&terminal, NULL, NULL, &size);
	if (!session->shell)
		exec_shell("");
	session->fd[STREAM_IN] = dup(terminal);
	session->fd[STREAM_OUT] = terminal;
	session->fd[STREAM_ERR] = -1;
}

static void refuse(uint32_t session, const char *reason)
{
	send_frame(session, FRAME_STDERR, reason, strlen(reason));
	send_exit(session, STATUS_LAB_FAILURE);
}

static void start_session(const struct frame_header *header, const char *payload)
{
	struct session *session;

	if (session_count == MAX_SESSIONS) {
		refuse(header->session, "lab: too many commands at once\n");
		return;
	}
	session = &sessions[session_count++];
	*session = (struct session){ .id = header->session };
	if (header->type == FRAME_TERMINAL)
		start_on_terminal(session, payload);
	else
		start_on_pipes(session, payload);
	for (int stream = 0; stream < STREAMS; stream++)
		fcntl(session->fd[stream], F_SETFL, O_NONBLOCK);
	if (session->shell < 0) {
		refuse(session->id, "lab: the guest cannot fork\n");
		detach(session);
	}
}

static void take_input(struct session *session, const char *data, size_t length)
{
	if (!length || session->fd[STREAM_IN] < 0) {
		close_stream(session, STREAM_IN);
		return;
	}
	session->input = malloc(length);
	if (!session->input)
		err(1, "malloc");
	memcpy(session->input, data, length);
	session->input_length = length;
	session->input_written = 0;
}

static void handle_frame(void)
{
	static char payload[MAX_PAYLOAD + 1];
	struct frame_header header;

	receive(&header, sizeof(header));
	if (header.length > MAX_PAYLOAD)
		errx(1, "frame of %u bytes", header.length);
	receive(payload, header.length);
	payload[header.length] = '\0';

	if (header.type == FRAME_RUN || header.type == FRAME_TERMINAL) {
		start_session(&header, payload);
		return;
	}
	for (struct session *session = sessions; session < sessions + session_count; session++) {
		if (session->id != header.session || !session->shell)
			continue;
		if (header.type == FRAME_STDIN) {
			take_input(session, payload, header.length);
		} else if (header.type == FRAME_ACK) {
			session->unacknowledged--;
		} else if (header.type == FRAME_HANGUP) {
			/* The shell may not have made its process group yet. */
			kill(session->shell, SIGKILL);
			kill(-session->shell, SIGKILL);
			detach(session);
		}
	}
}

static void feed_input(struct session *session)
{
	ssize_t written = write(session->fd[STREAM_IN], session->input + session->input_written,
				session->input_length - session->input_written);

	if (written < 0) {
		if (errno != EAGAIN) {
			close_stream(session, STREAM_IN);
			drop_input(session);
		}
		return;
	}
	session->input_written += written;
	if (session->input_written == session->input_length) {
		drop_input(session);
		send_frame(session->id, FRAME_ACK, "", 0);
	}
}

/* Returns whether there was anything to read. */
static bool forward_output(struct session *session, int stream)
{
	static char data[MAX_PAYLOAD];
	ssize_t length = read(session->fd[stream], data, sizeof(data));

	if (length <= 0) {
		if (!length || errno != EAGAIN)
			close_stream(session, stream);
		return false;
	}
	if (session->shell) {
		send_frame(session->id, FRAME_STDIN + stream, data, length);
		session->unacknowledged++;
	}
	return true;
}

static void finish(struct session *session, int status)
{
	for (int stream = STREAM_OUT; stream < STREAMS; stream++)
		for (int reads = 0; reads < FINAL_READS; reads++)
			if (!forward_output(session, stream))
				break;
	send_exit(session->id, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	detach(session);
}

static void reap_children(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(signals, &info, sizeof(info)) < 0)
		err(1, "signalfd");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (int i = 0; i < session_count; i++)
			if (sessions[i].shell == pid)
				finish(&sessions[i], status);
}

static void show_life(int timer)
{
	uint64_t ticks;

	if (read(timer, &ticks, sizeof(ticks)) < 0)
		err(1, "timerfd");
	for (int i = 0; i < session_count; i++)
		if (sessions[i].shell)
			send_frame(sessions[i].id, FRAME_ALIVE, "", 0);
}

static void forget_ended_sessions(void)
{
	for (int i = session_count - 1; i >= 0; i--)
		if (!sessions[i].shell && sessions[i].fd[STREAM_OUT] < 0 &&
		    sessions[i].fd[STREAM_ERR] < 0)
			sessions[i] = sessions[--session_count];
}

static void watch_streams(const struct session *session, struct pollfd *fds)
{
	bool has_room = session->unacknowledged < OUTPUT_WINDOW;
	bool has_input = session->input;

	fds[STREAM_IN] = (struct pollfd){ has_input ? session->fd[STREAM_IN] : -1, POLLOUT, 0 };
	for (int stream = STREAM_OUT; stream < STREAMS; stream++)
		fds[stream] = (struct pollfd){ has_room ? session->fd[stream] : -1, POLLIN, 0 };
}

static void serve_streams(struct session *session, const struct pollfd *fds)
{
	if (fds[STREAM_IN].revents)
		feed_input(session);
	for (int stream = STREAM_OUT; stream < STREAMS; stream++)
		if (fds[stream].revents)
			forward_output(session, stream);
}

int main(int argc, char **argv)
{
	static struct pollfd fds[POLL_SESSIONS + MAX_SESSIONS * STREAMS];
	const struct itimerspec period = { { ALIVE_SECONDS, 0 }, { ALIVE_SECONDS, 0 } };
	sigset_t children;
	int signals, timer;

	if (argc != 2)
		errx(1, "usage: agent PORT");
	/* Swapped out, it could be silent for long enough to be taken for dead. */
	if (mlockall(MCL_CURRENT | MCL_FUTURE))
		err(1, "mlockall");
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	port = open(argv[1], O_RDWR);
	signals = signalfd(-1, &children, 0);
	timer = timerfd_create(CLOCK_MONOTONIC, 0);
	if (port < 0 || signals < 0 || timer < 0 || timerfd_settime(timer, 0, &period, NULL))
		err(1, "start");

	fds[POLL_PORT] = (struct pollfd){ port, POLLIN, 0 };
	fds[POLL_CHILDREN] = (struct pollfd){ signals, POLLIN, 0 };
	fds[POLL_TIMER] = (struct pollfd){ timer, POLLIN, 0 };
	send_frame(0, FRAME_ALIVE, "", 0);

	for (;;) {
		forget_ended_sessions();
		for (int i = 0; i < session_count; i++)
			watch_streams(&sessions[i], &fds[POLL_SESSIONS + i * STREAMS]);
		if (poll(fds, POLL_SESSIONS + session_count * STREAMS, -1) < 0)
			continue;
		for (int i = 0; i < session_count; i++)
			serve_streams(&sessions[i], &fds[POLL_SESSIONS + i * STREAMS]);
		if (fds[POLL_CHILDREN].revents)
			reap_children(signals);
		if (fds[POLL_TIMER].revents)
			show_life(timer);
		if (fds[POLL_PORT].revents)
			handle_frame();
	}
}
