// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The command line. Each run has a process of its own, so that no run depends on another. */

#include <getopt.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runs.h"

/* In the rig's time, and in the real world's seconds. */
#define RUN_LIMIT	(3600 * SEC)
#define REAL_LIMIT	600

static const char usage[] =
	"usage: explore [-v] [-k] [-f FIRST_SEED] [-n SEEDS] [-s SCENARIO|all] MODULE\n"
	"  -v  print the log, and each fault\n"
	"  -k  keep going after a failure\n";

static const struct scenario random_run = { NULL, explore };
static const struct scenario *const scenario_lists[] = {
	data_scenarios, crowd_scenarios, adapter_scenarios, failover_scenarios, connect_scenarios,
	stripe_scenarios, application_scenarios,
};

struct totals *totals;
static unsigned int failures;
static bool keep_going;

/* The copies of the module define the same symbols. Leaks are counted for each host instead. */
const char *__asan_default_options(void)
{
	return "detect_odr_violation=0 detect_leaks=0 detect_stack_use_after_return=0\n"
	       "quarantine_size_mb=4 malloc_context_size=8 handle_abort=1\n"
	       "external_symbolizer_path=/usr/bin/addr2line";
}

const char *__ubsan_default_options(void)
{
	return "print_stacktrace=1";
}

static void direct(void *scenario)
{
	((const struct scenario *)scenario)->run();

	for (int i = 0; i < nr_hosts; i++)
		trouble_host(hosts[i], now, HARMS_FOR_GOOD);
	for (int i = 0; i < nr_hosts; i++) {
		host_halt(hosts[i]);
		for (int j = 0; j < hosts[i]->spec.adapters; j++)
			totals->direct_bytes += hosts[i]->adapters[j]->bytes_read +
						hosts[i]->adapters[j]->bytes_written;
	}

	totals->requests += requests_checked;
	totals->time += now;
	totals->slowest = max(totals->slowest, slowest_request);
	totals->digest = totals->digest * 31 + digest;
	_exit(EXIT_SUCCESS);
}

static void run_here(const struct scenario *scenario, u64 seed)
{
	alarm(REAL_LIMIT);
	random_seed(seed);
	task_spawn(NULL, "the run", direct, (void *)scenario);
	while (now < RUN_LIMIT && event_run_next())
		;
	tasks_print();
	fail("hang: the run does not end");
}

static void run(const struct scenario *scenario, u64 seed)
{
	pid_t child = fork();
	int status;

	if (!child)
		run_here(scenario, seed);
	if (child > 0 && waitpid(child, &status, 0) == child && !status)
		return;

	printf("Seed %llu failed. To repeat it: make explore%s%s SEED=%llu\n", seed,
	       scenario->name ? " SCENARIO=" : "", scenario->name ?: "", seed);
	failures++;
	if (!keep_going)
		exit(EXIT_FAILURE);
}

static void run_seeds(const struct scenario *scenario, u64 first, u64 count)
{
	for (u64 i = 0; i < count; i++)
		run(scenario, first + i);
}

static bool run_scenarios(const char *name, u64 first, u64 count)
{
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(scenario_lists); i++) {
		for (const struct scenario *it = scenario_lists[i]; it->name; it++) {
			if (strcasecmp(name, "all") && strcasecmp(name, it->name))
				continue;
			puts(it->name);
			run_seeds(it, first, count);
			found = true;
		}
	}
	return found;
}

static void report(void)
{
	struct rusage used;
	u64 faults = 0;

	for (int i = 0; totals->faults[i].name; i++) {
		printf("%8llu %s\n", totals->faults[i].count, totals->faults[i].name);
		faults += totals->faults[i].count;
	}
	if (faults)
		printf("%llu faults injected, ", faults);
	printf("%llu requests checked, %llu MiB moved directly, in %llu simulated seconds\n",
	       totals->requests, totals->direct_bytes / SZ_1M, totals->time / SEC);
	printf("Where no fault had struck, the slowest took %llu ms\n", totals->slowest / MSEC);
	printf("%u runs failed; digest %016llx\n", failures, totals->digest);

	/* Apart from the rest, which repeats exactly. */
	getrusage(RUSAGE_CHILDREN, &used);
	fprintf(stderr, "CPU time: %ld s in user space and %ld s in the kernel\n",
		used.ru_utime.tv_sec, used.ru_stime.tv_sec);
}

static _Noreturn void refuse(const char *what, const char *text)
{
	fprintf(stderr, "explore: %s%s\n%s", what, text, usage);
	exit(2);
}

static u64 number(const char *text)
{
	char *end;
	u64 value = strtoull(text, &end, 10);

	if (*end || !value || value > S32_MAX)
		refuse("not a number from 1 to 2147483647: ", text);
	return value;
}

int main(int argc, char **argv)
{
	const char *scenario = NULL;
	u64 first = 1, count = 1;
	int option;

	while ((option = getopt(argc, argv, "vkf:n:s:")) != -1) {
		if (option == 'v')
			verbose = true;
		else if (option == 'k')
			keep_going = true;
		else if (option == 'f')
			first = number(optarg);
		else if (option == 'n')
			count = number(optarg);
		else if (option == 's')
			scenario = optarg;
		else
			refuse("a bad option", "");
	}
	if (optind != argc - 1)
		refuse("one module is needed", "");

	module_path = argv[optind];
	setlinebuf(stdout);
	totals = mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (!scenario)
		run_seeds(&random_run, first, count);
	else if (!run_scenarios(scenario, first, count))
		refuse("no such scenario: ", scenario);

	report();
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
