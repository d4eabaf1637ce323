/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Hosts, the paths between them, tasks and chance. One seed decides everything. */
#ifndef WORLD_H
#define WORLD_H

#define MAX_HOSTS	256
#define MAX_ADAPTERS	8

struct host_spec {
	/* Its adapters are dealt out to its NUMA nodes in runs. */
	int cpus, adapters, nodes;
	/* The module's parameters, or 0 for their defaults. */
	unsigned int direct_threshold, pool_mrs, force_relayed;
	/* Of its adapters. */
	u32 queue_depth, mtu;
	u64 timeout;
	/* Hardware addresses have 48 bits. */
	bool narrow;
	/* Its consumer has one receive queue for all that it accepts. */
	bool srq;
	/* Its consumer is an application, and not the kernel's. */
	bool application;
	/* Nothing is promised to it, and nothing that it says is believed. */
	bool hostile;
};

struct host {
	int index;
	char name[8];
	struct host_spec spec;
	struct adapter *adapters[MAX_ADAPTERS];
	struct consumer *consumer;
	/* Without power it runs on unheard, so that its module can be unloaded and checked. */
	bool powered;
	unsigned int boots;
	/* It is being restarted, or one of its adapters is being replaced. */
	bool busy;

	u64 clock_origin;
	int drift_ppm;

	u64 frozen_until;
	u64 short_of_memory_until;
	/* Until then only the reserves give any, and a workqueue has only its rescuer. */
	u64 out_of_memory_until;
	/* Its connections are promised no progress if they began before this. */
	u64 troubled_until;

	/* Its kernel. */
	void *module;
	int module_fd;
	struct list_head allocations, workers;
	struct net_device netdev;
	struct tcp *listener;
	struct ib_client *client;
	struct rdma_link_ops *link_ops;
	struct ib_device *link;
};

/* What lies between two hosts. */
struct path {
	u64 tcp_cut_until;
	/* From the host with the lower index, and back. */
	u64 srd_cut_until[2];
	/* Until then, one packet in @late_odds takes up to @lateness. */
	u64 late_until, lateness, late_odds;
	u64 repeats_until;
	u64 troubled_until;
};

/* event.c */
extern u64 now;
extern struct host *this_host;
/* Of the times of all events so far. Two runs of a seed have the same. */
extern u64 digest;
bool event_run_next(void);

/* task.c */
extern struct task *this_task;
void task_spawn(struct host *host, const char *name, void (*fn)(void *data), void *data);
void task_run(const char *name, void (*fn)(void *data), void *data);
void task_block(u64 until, const char *what);
void task_wake(struct task *task);
void task_sleep(u64 time);
void task_move(struct host *host);
void tasks_print(void);

/* random.c */
void random_seed(u64 seed);
u64 below(u64 limit);
u64 between(u64 low, u64 high);
/* Each order of magnitude is as likely as any other. */
u64 spread(u64 low, u64 high);

#define one_in(n)	(!below(n))
#define any_of(...)	({ const u64 all_[] = { __VA_ARGS__ }; all_[below(ARRAY_SIZE(all_))]; })

/* host.c */
extern struct host *hosts[MAX_HOSTS];
extern int nr_hosts;
struct host *host_create(struct host_spec spec);
void host_boot(struct host *host);
void host_halt(struct host *host);
u64 host_clock(const struct host *host);
u64 host_time_of(const struct host *host, u64 clock);
int host_address(const struct host *host, u16 port, void *addr);
struct host *host_at(const void *addr);
struct path *path(const struct host *a, const struct host *b);
u64 *srd_cut_until(const struct host *from, const struct host *to);

/* kernel/ */
extern const char *module_path;
extern bool verbose;
extern void (*log_tap)(const char *line);
/* Sees, and may change, what this_host sends. */
extern void (*tcp_tap)(void *bytes, size_t len);
void note(const char *fmt, ...);
void module_load(void);
void module_unload(void);
void check_no_allocations(struct host *host);

#endif /* WORLD_H */
