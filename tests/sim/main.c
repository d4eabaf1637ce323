// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "rig.h"

struct test {
	char *path;
	void (*run)(void);
};

static GSList *tests;

void add_test(const char *group, const char *name, void (*run)(void))
{
	struct test *test = g_new(struct test, 1);

	*test = (struct test){ g_strdup_printf("/%s/%s", group, name), run };
	tests = g_slist_append(tests, test);
}

static void run_test(const void *data)
{
	((const struct test *)data)->run();
	power_off();
}

static void log_as_comment(const char *text)
{
	g_autofree char *line = g_strchomp(g_strdup(text));

	if (g_test_verbose())
		g_test_message("%s", line);
}

int main(int argc, char **argv)
{
	GPrintFunc usual;
	int status;

	g_test_init(&argc, &argv, NULL);
	for (GSList *link = tests; link; link = link->next)
		g_test_add_data_func(((struct test *)link->data)->path, link->data, run_test);
	usual = g_set_printerr_handler(log_as_comment);
	status = g_test_run();
	g_set_printerr_handler(usual);
	return status;
}
