// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A host's life, its clock and its address. */

#include "adapter/adapter.h"
#include "consumer/consumer.h"

#define MILLION		1000000
#define MAX_DRIFT_PPM	500
/* 198.18.0.1 and up. */
#define FIRST_ADDRESS	0xc6120001

struct host *hosts[MAX_HOSTS];
int nr_hosts;

static struct path paths[MAX_HOSTS][MAX_HOSTS];

struct host *host_create(struct host_spec spec)
{
	struct host *host = calloc(1, sizeof(*host));

	spec.cpus = spec.cpus ?: 1;
	spec.adapters = spec.adapters ?: 1;
	spec.nodes = spec.nodes ?: 1;
	spec.queue_depth = spec.queue_depth ?: 4096;
	spec.mtu = spec.mtu ?: 8928;
	spec.timeout = spec.timeout ?: 60 * SEC;
	host->spec = spec;
	host->index = nr_hosts;
	hosts[nr_hosts++] = host;
	snprintf(host->name, sizeof(host->name), "h%d", host->index);

	/* Any two clocks then differ by the largest drift at most. */
	host->drift_ppm = any_of(0, MAX_DRIFT_PPM, below(MAX_DRIFT_PPM));
	host->netdev = (struct net_device) { "eth0", { 2, [5] = host->index }, ARPHRD_ETHER };
	host->netdev.ifa.ifa_local = htonl(FIRST_ADDRESS + host->index);
	host->netdev.ip.ifa_list = &host->netdev.ifa;
	INIT_LIST_HEAD(&host->allocations);
	INIT_LIST_HEAD(&host->workers);
	for (int i = 0; i < spec.adapters; i++)
		host->adapters[i] = adapter_create(host, i);
	return host;
}

/* This and the next are for a task, which they leave on no host. */
void host_boot(struct host *host)
{
	task_move(host);
	note("boots");
	/* Some clocks are about to pass 31 or 32 bits of milliseconds. */
	host->clock_origin = any_of(below(BIT(33)), BIT(between(31, 32)) - below(60000)) * MSEC;
	host->short_of_memory_until = 0;
	host->boots++;
	host->powered = true;
	module_load();
	WARN_ON(host->link_ops->newlink("efa_rc0", &host->netdev));
	consumer_start(host);
	task_move(NULL);
}

void host_halt(struct host *host)
{
	task_move(host);
	consumer_stop(host);
	module_unload();
	note("has halted");
	task_move(NULL);
}

u64 host_clock(const struct host *host)
{
	return host->clock_origin + now + now * host->drift_ppm / MILLION;
}

/* Return: a time at which @host's clock has just reached @clock. */
u64 host_time_of(const struct host *host, u64 clock)
{
	return (__uint128_t)(clock - host->clock_origin) * MILLION /
	       (MILLION + host->drift_ppm) + 2;
}

int host_address(const struct host *host, u16 port, void *addr)
{
	*(struct sockaddr_in *)addr = (struct sockaddr_in) {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(FIRST_ADDRESS + host->index),
	};
	return sizeof(struct sockaddr_in);
}

struct host *host_at(const void *addr)
{
	return hosts[ntohl(((const struct sockaddr_in *)addr)->sin_addr.s_addr) - FIRST_ADDRESS];
}

struct path *path(const struct host *a, const struct host *b)
{
	return &paths[min(a->index, b->index)][max(a->index, b->index)];
}

u64 *srd_cut_until(const struct host *from, const struct host *to)
{
	return &path(from, to)->srd_cut_until[from->index > to->index];
}
