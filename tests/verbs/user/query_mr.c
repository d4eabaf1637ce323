// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registers a page, and prints its validity mask and three interconnect ids. */
#include <stdio.h>

#include "endpoint.h"

int main(void)
{
	struct efadv_mr_attr attr;
	struct endpoint end;

	abort_on_failure();
	end = endpoint_open((struct endpoint_options){ .buffer_bytes = PAGE });
	assert_int_equal(efadv_query_mr(end.mr, &attr, sizeof(attr)), 0);
	printf("%u %u %u %u\n", attr.ic_id_validity, attr.recv_ic_id, attr.rdma_read_ic_id,
	       attr.rdma_recv_ic_id);
	endpoint_close(&end);
	return 0;
}
