// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Asking a person or a script for what verbs cannot do, such as cutting the fabric. */

#include <linux/module.h>

#include "runner.h"

#define RC_OPERATOR_SECONDS	600

static int answered = -1;
module_param(answered, int, 0644);
MODULE_PARM_DESC(answered, "The last request that the operator has met; load with 0 to have one");

void rc_require_operator(void)
{
	rc_require(READ_ONCE(answered) >= 0, "no operator");
}

/* Both ends call it. The operator acts once both have asked, so it needs no connection. */
void rc_ask(const char *favour)
{
	struct rc_end *end = rc_self();
	int number = ++end->questions;

	pr_info("# request %d: %s\n", number, favour);
	end->patience += RC_OPERATOR_SECONDS;
	rc_await(READ_ONCE(answered) >= number);
	end->patience -= RC_OPERATOR_SECONDS;
}
