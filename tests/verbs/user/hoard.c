// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes every object that the adapter has left, says so, and keeps them until it is killed. */
#include "raw.h"

int main(void)
{
	struct raw raw;
	size_t count;

	abort_on_failure();
	raw = raw_open();
	for (int kind = 0; kind < OBJECT_KINDS; kind++)
		free(exhaust(&raw, kind, &count));
	report("holding");
	pause();
	return 0;
}
