// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* efa-sim: EFA adapters for QEMU, and the fabric between them. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "control.h"
#include "vfio_user.h"

struct simulator {
	struct fabric *fabric;
	struct loop loop;
	struct watch signals;
	struct control_server *control;
	GPtrArray *servers;
	GPtrArray *socket_paths;
};

static int open_socket(struct simulator *sim, const char *path)
{
	int fd = listen_unix(path);

	if (fd < 0)
		g_printerr("efa-sim: cannot listen on %s: %s\n", path, g_strerror(errno));
	else
		g_ptr_array_add(sim->socket_paths, g_strdup(path));
	return fd;
}

static bool add_adapter(struct simulator *sim, const char *description)
{
	char **parts = g_strsplit(description, ":", 3);
	struct adapter *adapter;
	int fd = -1;

	if (g_strv_length(parts) != 3 || !*parts[0] || !*parts[2])
		g_printerr("efa-sim: '%s' is not NAME:PROFILE:SOCKET\n", description);
	else if (fabric_find_name(sim->fabric, parts[0]))
		g_printerr("efa-sim: two adapters are named '%s'\n", parts[0]);
	else if (!profile_find(parts[1]))
		g_printerr("efa-sim: no profile '%s'\n", parts[1]);
	else
		fd = open_socket(sim, parts[2]);

	if (fd >= 0) {
		adapter = adapter_new(sim->fabric, parts[0], profile_find(parts[1]));
		g_ptr_array_add(sim->servers, vfio_user_serve(&sim->loop, adapter, fd));
	}
	g_strfreev(parts);
	return fd >= 0;
}

static void stop_on_signal(struct watch *watch)
{
	container_of(watch, struct simulator, signals)->loop.stopping = true;
}

/* Each adapter holds an eventfd for every vector, so 48 need more than the usual 1024. */
static void allow_all_descriptors(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

static bool start(struct simulator *sim, const char *control_path, char **adapters)
{
	sigset_t signals;
	int fd;

	allow_all_descriptors();
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	sim->signals = (struct watch){ signalfd(-1, &signals, SFD_CLOEXEC), stop_on_signal };
	loop_add(&sim->loop, &sim->signals);

	fd = open_socket(sim, control_path);
	if (fd < 0)
		return false;
	sim->control = control_serve(&sim->loop, sim->fabric, fd);
	for (; adapters && *adapters; adapters++)
		if (!add_adapter(sim, *adapters))
			return false;
	return true;
}

static int simulate(const char *control_path, u32 seed, char **adapters)
{
	struct simulator sim = {
		.fabric = fabric_new(seed),
		.servers = g_ptr_array_new(),
		.socket_paths = g_ptr_array_new_with_free_func(g_free),
	};
	bool started;

	loop_init(&sim.loop, &sim.fabric->clock);
	started = start(&sim, control_path, adapters);
	if (started) {
		g_printerr("seed %u\n", seed);
		puts("ready");
		fflush(stdout);
		while (!sim.loop.stopping)
			loop_run_once(&sim.loop);
	}

	for (u32 i = 0; i < sim.servers->len; i++)
		vfio_user_stop(sim.servers->pdata[i]);
	for (u32 i = 0; i < sim.socket_paths->len; i++)
		unlink(sim.socket_paths->pdata[i]);
	g_clear_pointer(&sim.control, control_stop);
	g_ptr_array_unref(sim.servers);
	g_ptr_array_unref(sim.socket_paths);
	loop_close(&sim.loop, &sim.signals);
	loop_destroy(&sim.loop);
	fabric_free(sim.fabric);
	return started ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	GOptionContext *context = g_option_context_new("- simulate EFA adapters for QEMU");
	g_autofree char *control_path = NULL;
	int status = EXIT_FAILURE;
	char **adapters = NULL;
	GError *error = NULL;
	gint64 seed = 1;
	const GOptionEntry options[] = {
		{ "control", 0, 0, G_OPTION_ARG_FILENAME, &control_path,
		  "Take commands on this Unix socket", "SOCKET" },
		{ "seed", 0, 0, G_OPTION_ARG_INT64, &seed, "Seed every random choice (1)", "N" },
		{ "adapter", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &adapters,
		  "Serve a default, old, read-only, new or tight adapter", "NAME:PROFILE:SOCKET" },
		{}
	};

	g_option_context_add_main_entries(context, options, NULL);
	if (!g_option_context_parse(context, &argc, &argv, &error))
		g_printerr("efa-sim: %s\n", error->message);
	else if (argc > 1 || !control_path)
		g_printerr("efa-sim: expected --control SOCKET and only options; see --help\n");
	else
		status = simulate(control_path, seed, adapters);

	g_clear_error(&error);
	g_strfreev(adapters);
	g_option_context_free(context);
	return status;
}
