// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints the port's speed in units of 100 Mb/s, or the name of the error. */
#include <inttypes.h>
#include <stdio.h>

#include "raw.h"

/* The system's headers are too old for these. */
#define METHOD_QUERY_PORT_SPEED	7
enum { ATTR_PORT, ATTR_SPEED };

int main(void)
{
	uint64_t speed = 0;
	struct ib_uverbs_attr attrs[] = {
		attr_in(ATTR_PORT, &(uint64_t){ 1 }, sizeof(uint64_t)),
		attr_out(ATTR_SPEED, &speed, sizeof(speed)),
	};
	int error;

	abort_on_failure();
	error = call_method(create(NULL, CMD_CONTEXT).fd, UVERBS_OBJECT_DEVICE,
			    METHOD_QUERY_PORT_SPEED, attrs, ARRAY_SIZE(attrs));
	if (error)
		puts(strerrorname_np(error));
	else
		printf("%" PRIu64 "\n", speed);
	return 0;
}
