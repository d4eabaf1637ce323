// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control commands. One that fails changes nothing. */
#include "control.h"
#include "lie.h"
#include "request.h"

#define MAX_ARGUMENTS 3

struct command {
	const char *name;
	const char *usage;
	const char *summary;
	u32 argument_counts;	/* bit n: takes n arguments */
	u32 first_adapter;	/* arguments from this one on name adapters */
	struct json_object *(*report)(struct fabric *fabric);
	/* Runs for each adapter, or for the first one named. Returns NULL or a message. */
	char *(*apply)(struct adapter *adapter, char **arguments);
};

struct json_object *control_error(const char *format, ...)
{
	struct json_object *json = json_object_new_object();
	g_autofree char *message = NULL;
	g_autofree char *valid = NULL;
	va_list arguments;

	va_start(arguments, format);
	message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	valid = g_utf8_make_valid(message, -1);
	json_object_object_add(json, "error", json_object_new_string(valid));
	return json;
}

static void set_paths(struct adapter *from, char **arguments, bool open)
{
	GPtrArray *adapters = from->fabric->adapters;

	for (u32 i = 0; i < adapters->len; i++) {
		struct adapter *to = adapters->pdata[i];

		/* Loopback never enters the fabric, so only naming it cuts it. */
		if (arguments[0] ? g_str_equal(to->name, arguments[1]) : open || to != from)
			fabric_set_path(from, to, open);
	}
}

static char *partition(struct adapter *adapter, char **arguments)
{
	set_paths(adapter, arguments, false);
	return NULL;
}

static char *heal(struct adapter *adapter, char **arguments)
{
	set_paths(adapter, arguments, true);
	return NULL;
}

static char *hold(struct adapter *adapter, char **arguments)
{
	fabric_hold_writes(adapter, true);
	return NULL;
}

static char *release(struct adapter *adapter, char **arguments)
{
	fabric_hold_writes(adapter, false);
	return NULL;
}

static char *delay(struct adapter *adapter, char **arguments)
{
	return settings_set(&adapter->settings, "delay_us", arguments[0]);
}

static char *set(struct adapter *adapter, char **arguments)
{
	/* A change of security group may open a path. They take their step after the change. */
	requests_wake(&adapter->fabric->stalled, G_MAXUINT);
	return settings_set(&adapter->settings, arguments[0], arguments[1]);
}

static char *fault(struct adapter *adapter, char **arguments)
{
	u32 kind;
	char *error = parse_word("the fault", fault_names, arguments[0], &kind);

	if (!error)
		fault_inject(adapter, kind);
	return error;
}

static char *revive(struct adapter *adapter, char **arguments)
{
	fault_revive(adapter);
	return NULL;
}

static char *lie(struct adapter *adapter, char **arguments)
{
	u32 kind;
	char *error = parse_word("the lie", lie_names, arguments[0], &kind);

	if (!error)
		lie_order(adapter, kind);
	return error;
}

static struct json_object *help(struct fabric *fabric);

static const struct command commands[] = {
	{ "help", "", "list the commands", BIT(0), .report = help },
	{ "adapters", "", "show each adapter's profile, address, paths and faults", BIT(0),
	  .report = report_adapters },
	{ "counters", "", "show what the adapters have done", BIT(0), .report = report_counters },
	{ "objects", "", "count the objects alive now and at resets", BIT(0),
	  .report = report_objects },
	{ "registrations", "", "show the page lists of the latest memory regions", BIT(0),
	  .report = report_registrations },
	{ "violations", "", "list the breaches of the interface", BIT(0),
	  .report = report_violations },
	{ "settings", "", "show each adapter's settings", BIT(0), .report = report_settings },
	{ "set", " NAME VALUE [ADAPTER]", "change a setting", BIT(2) | BIT(3), 2, .apply = set },
	{ "delay", " MICROSECONDS", "set the fabric's one-way delay", BIT(1), 1, .apply = delay },
	{ "partition", " [FROM TO]", "drop all packets, or those in one direction",
	  BIT(0) | BIT(2), .apply = partition },
	{ "heal", " [FROM TO]", "undo a partition", BIT(0) | BIT(2), .apply = heal },
	{ "hold", " [ADAPTER]", "keep RDMA writes in the fabric", BIT(0) | BIT(1), .apply = hold },
	{ "release", " [ADAPTER]", "deliver held writes and stop holding", BIT(0) | BIT(1),
	  .apply = release },
	{ "fault", " KIND [ADAPTER]", "make an adapter fail", BIT(1) | BIT(2), 1, .apply = fault },
	{ "revive", " [ADAPTER]", "power a dead adapter on", BIT(0) | BIT(1), .apply = revive },
	{ "lie", " KIND [ADAPTER]", "make an adapter lie once", BIT(1) | BIT(2), 1, .apply = lie },
};

static struct json_object *help(struct fabric *fabric)
{
	struct json_object *json = json_object_new_object();

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		g_autofree char *usage = g_strconcat(commands[i].name, commands[i].usage, NULL);

		json_object_object_add(json, usage, json_object_new_string(commands[i].summary));
	}
	return json;
}

static struct json_object *run(struct fabric *fabric, const struct command *command,
			       char **arguments)
{
	u32 total = g_strv_length(arguments);
	const char *only;

	if (total > MAX_ARGUMENTS || !(command->argument_counts & BIT(total)))
		return control_error("usage: %s%s", command->name, command->usage);
	if (command->report)
		return command->report(fabric);

	for (u32 i = command->first_adapter; i < total; i++)
		if (!fabric_find_name(fabric, arguments[i]))
			return control_error("no adapter '%s'", arguments[i]);
	if (!fabric->adapters->len)
		return control_error("there are no adapters");

	only = arguments[command->first_adapter];
	for (u32 i = 0; i < fabric->adapters->len; i++) {
		struct adapter *adapter = fabric->adapters->pdata[i];
		g_autofree char *error = NULL;

		if (!only || g_str_equal(adapter->name, only))
			error = command->apply(adapter, arguments);
		if (error)
			return control_error("%s", error);
	}
	return json_object_new_object();
}

struct json_object *control_execute(struct fabric *fabric, const char *line)
{
	struct json_object *reply = NULL;
	char **words;

	if (!g_shell_parse_argv(line, NULL, &words, NULL))
		return control_error("expected a command; 'help' lists them");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (g_str_equal(commands[i].name, words[0]))
			reply = run(fabric, &commands[i], words + 1);
	if (!reply)
		reply = control_error("no command '%s'; 'help' lists them", words[0]);
	g_strfreev(words);
	return reply;
}
