// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Running out of each kind of object. */
#include "case.h"

static void check_limit(const struct raw *raw, enum command_kind kind)
{
	size_t count;
	struct command *objects = exhaust(raw, kind, &count), *refused = &objects[count];

	assert_true(count);
	expect_result(refused, ENOMEM, "none left");
	assert_int_equal(destroy(&objects[count / 2]), 0);
	assert_int_equal(execute(refused), 0);
	expect_result(&objects[count / 2], ENOMEM, "none left again");

	for (size_t i = 0; i <= count; i++)
		if (i != count / 2)
			assert_int_equal(destroy(&objects[i]), 0);
	free(objects);
}

CASE(contexts_run_out_and_come_back)
{
	check_limit(raw, CMD_CONTEXT);
}

CASE(pds_run_out_and_come_back)
{
	check_limit(raw, CMD_PD);
}

CASE(cqs_run_out_and_come_back)
{
	check_limit(raw, CMD_CQ);
}

CASE(qps_run_out_and_come_back)
{
	check_limit(raw, CMD_QP);
}

CASE(ahs_run_out_and_come_back)
{
	check_limit(raw, CMD_AH);
}

CASE(mrs_run_out_and_come_back)
{
	check_limit(raw, CMD_MR);
}
