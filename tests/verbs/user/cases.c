// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * cases GROUP...
 *
 * Runs the cases of each cases/GROUP.c. $EFA_FEATURES says what the adapter has.
 */
#include <stdio.h>

#include "cases/case.h"

#define MAX_CASES 128

static struct {
	const char *file;
	struct CMUnitTest test;
} cases[MAX_CASES];
static size_t case_count;

static int open_context(void **state)
{
	static struct raw raw;

	raw = raw_open();
	*state = &raw;
	return 0;
}

static int close_context(void **state)
{
	raw_close(*state);
	return 0;
}

void add_case(const char *file, const char *name, CMUnitTestFunction function)
{
	assert_true(case_count < MAX_CASES);
	cases[case_count].file = file;
	cases[case_count++].test = (struct CMUnitTest){
		name, function, open_context, close_context, NULL
	};
}

void expect_result(struct command *command, int expected, const char *change)
{
	int error = execute(command);

	if (error != expected)
		fail_msg("%s with %s: \"%s\", not \"%s\"", command_name(command), change,
			 strerror(error), strerror(expected));
	if (!error && command->kind < OBJECT_KINDS)
		assert_int_equal(destroy(command), 0);
}

static bool run_group(const char *group)
{
	struct CMUnitTest tests[MAX_CASES];
	char file[PATH_MAX];
	size_t count = 0;

	snprintf(file, sizeof(file), "cases/%s.c", group);
	for (size_t i = 0; i < case_count; i++)
		if (!strcmp(cases[i].file, file))
			tests[count++] = cases[i].test;
	return count && !_cmocka_run_group_tests(group, tests, count, NULL, NULL);
}

int main(int argc, char **argv)
{
	bool passed = argc > 1;

	for (int i = 1; i < argc; i++)
		passed &= run_group(argv[i]);
	return !passed;
}
