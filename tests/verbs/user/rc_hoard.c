// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rc_hoard PAIRED
 *
 * Connects queue pairs until one is refused, and leaves long SENDs on them that none takes.
 * So many are in pairs, which is all that one host may be accepted for. The rest name themselves.
 */
#include <stdio.h>

#include "rc.h"

#define BYTES (8UL << 20)

int main(int argc, char **argv)
{
	struct rc_end first, ends[2];
	int count;

	abort_on_failure();
	assert_int_equal(argc, 2);
	first = rc_open(BYTES);
	for (count = 1;; count++) {
		struct rc_end *end = &ends[count % 2];

		*end = first;
		end->qp = rc_new_qp(&first);
		if (!end->qp)
			break;

		end->name.qpn = end->qp->qp_num;
		rc_reset(end);
		if (count > atoi(argv[1]))
			rc_connect(end, end->name);
		else if (count % 2)
			continue;
		else
			rc_join(&ends[0], &ends[1]);

		rc_post(end, IBV_WR_RDMA_WRITE, rc_span(end, 0, 1), 0, 0);
		rc_success(end);
		rc_post(end, IBV_WR_SEND, rc_span(end, 0, BYTES), 0, 0);
	}
	assert_int_equal(errno, ENOMEM);
	fprintf(stderr, "%d\nfull\n", count);
	pause();
}
