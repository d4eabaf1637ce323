// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pages that the adapter is given more than once. */
#include "case.h"
#include "endpoint.h"

CASE(a_second_registration_outlives_the_first)
{
	struct endpoint end = endpoint_open((struct endpoint_options){});
	struct ibv_mr *first = end.mr;

	end.mr = ibv_reg_mr(end.pd, end.buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE);
	assert_non_null(end.mr);
	exchange(&end, &end);
	assert_int_equal(ibv_dereg_mr(first), 0);
	exchange(&end, &end);
	endpoint_close(&end);
}
