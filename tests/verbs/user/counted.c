// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Attaches a completion counter after SIGUSR1, by when the test has made the second admin
 * command fail. Then it does so again, and exits with the counter attached.
 */
#include "comp_cntr.h"

int main(void)
{
	struct endpoint end;
	struct cntr cntr;

	abort_on_failure();
	hold_signal();
	end = endpoint_for_counting();
	cntr = cntr_for(&end);
	assert_int_equal(cntr_create(&cntr), 0);
	report("created");
	wait_for_signal();

	assert_int_equal(cntr_attach(&cntr, end.qp, COUNT_ALL), ENOMEM);
	assert_int_equal(cntr_attach(&cntr, end.qp, COUNT_ALL), 0);
	start_qp(end.qp);
	exchange(&end, &end);
	expect_counts(&cntr, 2, 0);
	return 0;
}
