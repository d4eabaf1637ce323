// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The RC conformance suite: loading the module runs it, and prints KTAP to the kernel's log. */

#include <linux/glob.h>
#include <linux/inet.h>
#include <linux/module.h>

#include "cases/suites.h"
#include "verbs.h"

static char *address = "";
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "The server's IP address, which also chooses the device");

static ushort port = 7100;
module_param(port, ushort, 0444);
MODULE_PARM_DESC(port, "The first of the server's ports; each listener takes the next");

static char *role = "both";
module_param(role, charp, 0444);
MODULE_PARM_DESC(role, "server, client or both");

static char *cases = "*";
module_param(cases, charp, 0444);
MODULE_PARM_DESC(cases, "Globs of suite.case, with commas; the last match counts, and - excludes");

unsigned int rc_seed = 1, rc_rounds = 10;
module_param_named(seed, rc_seed, uint, 0444);
MODULE_PARM_DESC(seed, "Of the random cases");
module_param_named(rounds, rc_rounds, uint, 0444);
MODULE_PARM_DESC(rounds, "Of the random cases");

unsigned int rc_patience = 20;
module_param_named(patience, rc_patience, uint, 0444);
MODULE_PARM_DESC(patience, "Seconds to wait for any one completion or event");

/* The results, for those who cannot rely on the log. */
static unsigned int planned, passed;
module_param(planned, uint, 0444);
MODULE_PARM_DESC(planned, "Result: the cases that were chosen");
module_param(passed, uint, 0444);
MODULE_PARM_DESC(passed, "Result: those that passed, or do not apply");

static char failures[SZ_2K];
module_param_string(failures, failures, sizeof(failures), 0444);
MODULE_PARM_DESC(failures, "Result: the first of the others, with their reasons");

static const struct rc_suite *const rc_suites[] = {
	&rc_send_suite, &rc_rdma_suite, &rc_atomic_suite, &rc_cq_suite, &rc_srq_suite,
	&rc_keys_suite, &rc_post_suite, &rc_protection_suite, &rc_status_suite, &rc_event_suite,
	&rc_local_suite, &rc_drain_suite, &rc_cm_suite, &rc_integrity_suite, &rc_random_suite,
	&rc_scale_suite, &rc_timeout_suite, &rc_fault_suite,
};

struct rc_host_end {
	struct rc_end end;
	void (*run)(void);
	struct rc_outcome own, other;
};

/* The server, if this host has it, is first. */
static struct rc_host_end rc_ends[2];
static unsigned int rc_end_count;

static bool rc_selected(const struct rc_suite *suite, const struct rc_case *test)
{
	char *name __free(kfree) = kasprintf(GFP_KERNEL | __GFP_NOFAIL, "%s.%s", suite->name,
					     test->name);
	char *globs __free(kfree) = kstrdup(cases, GFP_KERNEL | __GFP_NOFAIL);
	char *rest = globs, *glob;
	bool selected = false;

	while ((glob = strsep(&rest, ",")))
		if (glob_match(glob + (*glob == '-'), name))
			selected = *glob != '-';
	return selected;
}

static int rc_run_step(void (*step)(void), unsigned int ends)
{
	int err = 0;

	for (int i = 0; i < ends; i++)
		rc_step_start(&rc_ends[i].end, step);
	for (int i = 0; i < ends; i++) {
		rc_step_wait(&rc_ends[i].end);
		if (rc_ends[i].end.outcome.verdict != RC_PASSED) {
			pr_info("Bail out! %s\n", rc_ends[i].end.outcome.reason);
			err = -ECONNABORTED;
		}
	}
	return err;
}

/* Outlives the case's thread, to tell the other end how that ended. */
static void rc_supervise(void)
{
	struct rc_host_end *host = container_of(rc_self(), struct rc_host_end, end);

	host->own = rc_step_nest(host->run);
	host->other = host->own;
	rc_control_conclude(&host->other);
}

static void rc_report(unsigned int number, const struct rc_suite *suite,
		      const struct rc_case *test, const struct rc_outcome *own,
		      const struct rc_outcome *other)
{
	const struct rc_outcome *worse = other->verdict > own->verdict ? other : own;
	size_t used = strlen(failures);

	passed += worse->verdict == RC_PASSED || worse->verdict == RC_SKIPPED;
	if (worse->verdict == RC_PASSED) {
		pr_info("ok %u %s.%s\n", number, suite->name, test->name);
	} else if (worse->verdict == RC_SKIPPED) {
		pr_info("ok %u %s.%s # SKIP %s\n", number, suite->name, test->name, worse->reason);
	} else {
		pr_info("# %s\n", worse->reason);
		if (worse == own && other->verdict == RC_FAILED)
			pr_info("# %s\n", other->reason);
		pr_info("not ok %u %s.%s\n", number, suite->name, test->name);
		snprintf(failures + used, sizeof(failures) - used, "not ok %s.%s: %s\n",
			 suite->name, test->name, worse->reason);
	}
}

static int rc_run_case(unsigned int number, const struct rc_suite *suite,
		       const struct rc_case *test)
{
	int err;

	for (int i = 0; i < rc_end_count; i++) {
		rc_ends[i].end.parameter = test->parameter;
		rc_ends[i].end.pd = NULL;
		rc_ends[i].run = test->run ?: suite->run;
	}
	err = rc_run_step(rc_supervise, rc_end_count);
	if (!err)
		rc_report(number, suite, test, &rc_ends[0].own, &rc_ends[0].other);
	for (int i = 0; i < rc_end_count; i++)
		rc_scope_release(&rc_ends[i].end.scope);
	return err;
}

static int rc_run_suites(void)
{
	const struct rc_case *test;
	unsigned int count = 0;
	int err = 0;

	for (int i = 0; i < ARRAY_SIZE(rc_suites); i++)
		for (test = rc_suites[i]->cases; test->name; test++)
			count += rc_selected(rc_suites[i], test);
	pr_info("1..%u\n", count);
	planned = count;
	passed = 0;
	failures[0] = '\0';
	pr_info("# device %s, seed %u\n", dev_name(&rc_ends[0].end.device->dev), rc_seed);

	count = 0;
	for (int i = 0; i < ARRAY_SIZE(rc_suites); i++)
		for (test = rc_suites[i]->cases; test->name && !err; test++)
			if (rc_selected(rc_suites[i], test))
				err = rc_run_case(++count, rc_suites[i], test);
	return err;
}

static int rc_add_end(bool client)
{
	struct rc_end *end = &rc_ends[rc_end_count++].end;
	int err;

	end->client = client;
	end->last_port = port;
	rc_scope_init(&end->scope);
	rc_scope_init(&end->lasting);
	err = inet_pton_with_scope(&init_net, AF_UNSPEC, address, NULL, &end->server);
	rc_set_port(&end->server, port);
	return err;
}

static int __init rc_conformance_init(void)
{
	bool both = !strcmp(role, "both");
	int err = 0;

	if (both || !strcmp(role, "server"))
		err = rc_add_end(false);
	if (!err && (both || !strcmp(role, "client")))
		err = rc_add_end(true);
	if (err || !rc_end_count) {
		pr_err("rc_conformance: address must be an IP address, and role server, client or both\n");
		return -EINVAL;
	}

	pr_info("KTAP version 1\n");
	if (!rc_ends[0].end.client)
		err = rc_run_step(rc_control_listen, 1);
	if (!err)
		err = rc_run_step(rc_control_connect, rc_end_count);
	err = err ? -ENOTCONN : rc_run_suites();
	if (!err)
		err = rc_run_step(rc_control_close, rc_end_count);
	for (int i = 0; i < rc_end_count; i++)
		rc_scope_release(&rc_ends[i].end.lasting);
	return err;
}
module_init(rc_conformance_init);

static void __exit rc_conformance_exit(void)
{
}
module_exit(rc_conformance_exit);

MODULE_DESCRIPTION("Conformance suite for RC verbs and rdma_cm");
MODULE_LICENSE("Dual BSD/GPL");
