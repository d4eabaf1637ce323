// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The program that EFA_SIM names, through its command line and its sockets. */
#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

static char *directory;
static pid_t simulator;

/* Returns whether it became ready. Its sockets are relative to a new directory. */
static bool launch(const char *arguments)
{
	g_autofree char *program = g_canonicalize_filename(g_getenv("EFA_SIM"), NULL);
	g_autofree char *line = g_strjoin(" ", "efa-sim", "efa-sim", arguments, NULL);
	char **argv = g_strsplit(line, " ", 0), *name = argv[0], output[16] = "";
	int pipe;

	directory = g_dir_make_tmp("efa-sim-XXXXXX", NULL);
	argv[0] = program;
	g_assert_true(g_spawn_async_with_pipes(directory, argv, NULL,
					       G_SPAWN_DO_NOT_REAP_CHILD |
					       G_SPAWN_FILE_AND_ARGV_ZERO |
					       G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &simulator,
					       NULL, &pipe, NULL, NULL));
	argv[0] = name;
	g_strfreev(argv);
	g_assert_cmpint(read(pipe, output, sizeof(output) - 1), >=, 0);
	close(pipe);
	return g_str_equal(output, "ready\n");
}

/* It must have removed its sockets. */
static void expect_exit(int expected)
{
	int status;

	assert_eq(waitpid(simulator, &status, 0), simulator);
	g_assert_true(WIFEXITED(status));
	assert_eq(WEXITSTATUS(status), expected);
	assert_eq(rmdir(directory), 0);
	g_free(directory);
}

static void terminate(void)
{
	kill(simulator, SIGTERM);
	expect_exit(0);
}

static int connect_to(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	struct timeval patience = { .tv_sec = 30 };

	g_snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", directory, name);
	assert_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return fd;
}

static void send_bytes(int fd, const void *bytes, size_t size)
{
	assert_eq(send(fd, bytes, size, MSG_NOSIGNAL), size);
}

static void assert_answer(const char *text, const char *expected)
{
	int fd = connect_to("control");
	char reply[1 << 18] = "";

	send_bytes(fd, text, strlen(text));
	shutdown(fd, SHUT_WR);
	g_assert_cmpint(recv(fd, reply, sizeof(reply) - 1, MSG_WAITALL), >, 0);
	if (!strstr(reply, expected))
		g_error("no '%s' in %s", expected, reply);
	close(fd);
}

TEST(bad_command_lines_fail_cleanly)
{
	static const char *const lines[] = {
		"--seed 1", "--control control --seed x", "--control control extra",
		"--control missing/control", "--control control --adapter a0:default",
		"--control control --adapter a0:fast:a0",
		"--control control --adapter a0:old:control",
		"--control control --adapter a0:old:a0 --adapter a0:old:a1",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		g_assert_false(launch(lines[i]));
		expect_exit(1);
	}
}

TEST(control_serves_others_while_one_client_dawdles)
{
	g_autofree char *long_line = g_strnfill(1000, 'x');
	int slow;

	g_assert_true(launch("--control control"));
	slow = connect_to("control");
	send_bytes(slow, "coun", 4);
	assert_answer("counters\n", "\"sends\": 0");
	assert_answer("counters", "\"sends\": 0");
	assert_answer("delay 5\n", "there are no adapters");
	assert_answer(long_line, "longer than 256 bytes");
	terminate();
	close(slow);
}

static void send_command(int fd, u16 command, u32 size, const struct field *body, int passed_fd)
{
	u8 bytes[64] = {};
	struct iovec iov = { bytes, 16 + size };
	struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };

	put(bytes, FIELDS({ 0, 2, 0x77 }, { 2, 2, command }, { 4, 4, 16 + size }));
	put(bytes + 16, body);
	if (passed_fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	assert_eq(sendmsg(fd, &message, MSG_NOSIGNAL), 16 + size);
}

static u8 reply_body[256];

/* Returns the reply's errno. */
static u32 take_reply(int fd, u16 command)
{
	u8 header[16];
	ssize_t size;

	assert_eq(recv(fd, header, 16, MSG_WAITALL), 16);
	assert_eq(get(header, 0, 4), (u32)command << 16 | 0x77);
	assert_eq(get(header, 8, 4), get(header, 12, 4) ? 0x21 : 0x01);
	size = get(header, 4, 4) - 16;
	if (size)
		assert_eq(recv(fd, reply_body, size, MSG_WAITALL), size);
	return get(header, 12, 4);
}

static u32 call(int fd, u16 command, u32 size, const struct field *body)
{
	send_command(fd, command, size, body, -1);
	return take_reply(fd, command);
}

static void send_write(int fd, u32 region, u32 offset, u32 value)
{
	send_command(fd, 10, 20, FIELDS({ 0, 8, offset }, { 8, 4, region }, { 12, 4, 4 },
					{ 16, 4, value }), -1);
}

static void assert_closed(int fd)
{
	char byte;

	assert_eq(recv(fd, &byte, 1, 0), 0);
	close(fd);
}

TEST(vfio_user_takes_queued_commands_and_a_second_guest)
{
	int ram = memfd_create("ram", 0);

	assert_eq(ftruncate(ram, 8192), 0);
	g_assert_true(launch("--control control --adapter a0:new:a0"));
	for (u32 id = 1; id <= 2; id++) {
		int fd = connect_to("a0");
		u8 reply[8];

		assert_eq(call(fd, 1, 4, NO_FIELDS), 0);
		assert_closed(connect_to("a0"));
		assert_eq(call(fd, 9, 16, FIELDS({ 8, 4, 7 }, { 12, 4, 8 })), 0);
		assert_eq(get(reply_body, 16, 6), 0xefa31d0f);

		/* Enable DMA, map a page, and ask for CAPS, all before the first reply. */
		send_write(fd, 7, 4, 6);
		send_command(fd, 2, 32, FIELDS({ 4, 4, 3 }, { 8, 8, 4096 }, { 16, 8, 0x5000 },
					       { 24, 8, 4096 }), ram);
		send_write(fd, 0, 0x60, 0x5000);
		send_write(fd, 0, 0x5c, 0x80000 | id);
		for (int i = 0; i < 4; i++)
			assert_eq(take_reply(fd, i == 1 ? 2 : 10), 0);
		assert_eq(pread(ram, reply, 8, 4096), 8);
		assert_eq(get(reply, 0, 8), 0x301500080000 | id);
		assert_answer("adapters", "\"dma_mappings\": 1");

		shutdown(fd, SHUT_WR);
		assert_closed(fd);
		assert_answer("adapters", "\"dma_mappings\": 0");
	}
	assert_answer("violations", "\"total\": 0");
	terminate();
	close(ram);
}

TEST(six_guests_of_eight_adapters_are_served_at_once)
{
	GString *line = g_string_new("--control control");
	struct rlimit files;
	char names[6 * 8][3];
	int fds[6 * 8];

	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
		g_snprintf(names[i], sizeof(names[i]), "%c%zu", (char)('a' + i / 8), i % 8);
		g_string_append_printf(line, " --adapter %s:default:%s", names[i], names[i]);
	}
	/* As a login shell has it. */
	assert_eq(getrlimit(RLIMIT_NOFILE, &files), 0);
	files.rlim_cur = 1024;
	assert_eq(setrlimit(RLIMIT_NOFILE, &files), 0);
	g_assert_true(launch(line->str));
	g_string_free(line, true);
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
		fds[i] = connect_to(names[i]);
		assert_eq(call(fds[i], 1, 4, NO_FIELDS), 0);
		/* QEMU passes an eventfd for each of the 33 vectors. */
		for (u32 vector = 0; vector < 33; vector++) {
			int event = eventfd(0, 0);

			send_command(fds[i], 8, 20, FIELDS({ 4, 4, 0x24 }, { 8, 4, 2 },
							   { 12, 4, vector }, { 16, 4, 1 }), event);
			assert_eq(take_reply(fds[i], 8), 0);
			close(event);
		}
	}
	assert_answer("settings", "\"f7\"");
	assert_answer("adapters", "fe80::efa:ff:fe00:30");
	terminate();
	for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
		close(fds[i]);
}

TEST(vfio_user_resets_and_reconnections_cure_a_dead_adapter)
{
	int fd;

	g_assert_true(launch("--control control --adapter a0:default:a0"));
	fd = connect_to("a0");
	for (int way = 0; way < 3; way++) {
		send_write(fd, 7, 4, 6);
		assert_eq(take_reply(fd, 10), 0);
		assert_answer("fault dead a0", "{");
		assert_answer("adapters", "\"dead\"");
		if (way == 0) {
			assert_eq(call(fd, 13, 0, NO_FIELDS), 0);
		} else if (way == 1) {
			send_write(fd, 7, 0x48, 0x8000);
			assert_eq(take_reply(fd, 10), 0);
		} else {
			shutdown(fd, SHUT_WR);
			assert_closed(fd);
			fd = connect_to("a0");
		}
		assert_eq(call(fd, 9, 16, FIELDS({ 0, 8, 4 }, { 8, 4, 7 }, { 12, 4, 2 })), 0);
		assert_eq(get(reply_body, 16, 2), 0);
		assert_answer("adapters", "\"faults\": []");
	}
	terminate();
	close(fd);
}

TEST(vfio_user_refuses_bad_messages)
{
	u8 oversized[16] = { [7] = 0x7f };
	int fd;

	g_assert_true(launch("--control control --adapter a0:default:a0"));
	fd = connect_to("a0");
	assert_eq(call(fd, 1, 4, FIELDS({ 0, 2, 1 })), ENOTSUP);
	assert_eq(call(fd, 99, 0, NO_FIELDS), ENOTSUP);
	assert_eq(call(fd, 9, 8, NO_FIELDS), EINVAL);
	assert_eq(call(fd, 9, 16, FIELDS({ 0, 8, 4095 }, { 8, 4, 7 }, { 12, 4, 2 })), EINVAL);
	assert_eq(call(fd, 9, 16, FIELDS({ 8, 4, 1 }, { 12, 4, 4 })), EINVAL);
	assert_eq(call(fd, 10, 16, FIELDS({ 8, 4, 7 }, { 12, 4, 4 })), EINVAL);
	assert_eq(call(fd, 8, 20, FIELDS({ 4, 4, 0x24 }, { 8, 4, 2 }, { 12, 4, 33 }, { 16, 4, 1 })),
		  EINVAL);
	send_bytes(fd, oversized, sizeof(oversized));
	assert_closed(fd);
	assert_answer("adapters", "\"attached\": false");
	terminate();
}
