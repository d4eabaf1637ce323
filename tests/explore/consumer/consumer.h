/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A host's consumer: one PD, a listener, and the ends of connections.
 *
 * Each end lends windows of memory to its peer, which reads and writes them and
 * then gives them back. The checker knows both ends, so messages carry only a
 * pattern, and what they mean is in their requests. No record is ever freed.
 */
#ifndef CONSUMER_H
#define CONSUMER_H

#include "world/world.h"

#define RDMA_PORT	4420
#define MAX_MESSAGE	(20 * SZ_1K)
#define MAX_WINDOW	(SZ_1M + SZ_256K)
#define MAX_WINDOWS	6
#define MAX_INLINE	64
#define MAX_SGE		3
#define RECEIVES	8

/* How an application lends memory. But for the first, each end has a PD of its own. */
enum lending { LENDS_WINDOW_2, LENDS_WINDOW_1, LENDS_MR };

/* How both ends of a connection behave. A time of 0 is never. */
struct habits {
	/* The mean time between bursts of requests. */
	u64 pause;
	u32 depth;
	/* Of a window. */
	u32 max_length;
	u64 lifetime;
	/* It disconnects when a request has taken so long. */
	u64 patience;
	u32 vector;
	/* Its ORD, or 0 for any. */
	u32 read_depth;
	bool two_cqs, polls;
	enum lending lending;
	/* Between applications: they name each other, and this one does so after @delay. */
	bool by_number;
	u64 delay;
};

enum buffer_use { BUFFER_FREE, BUFFER_SOURCE, BUFFER_SINK, BUFFER_RECEIVE, BUFFER_WINDOW };

struct buffer {
	struct list_head node;
	void *pages;
	int order;
	enum buffer_use use;
	struct host *host;
	void *mem;
	u32 length;
	struct request *request;
	struct window *window;
	u64 stored_at;
	/* An application's, for its requests. */
	struct ib_mr *mr;
};

/* An MR of an end's. An application's is that of one buffer, and may have a window. */
struct region {
	struct list_head node;
	struct ib_mr *mr;
	struct ib_mw *mw;
	bool valid;
};

/* What a peer needs in order to reach memory. */
struct handle {
	u32 key, length;
	u64 addr;
};

struct window {
	struct end *owner;
	struct list_head owner_node, borrower_node;
	struct handle handle;
	/* These are NULL once it is no longer lent. */
	struct region *region;
	struct buffer *buffer;
	/* What it will hold after all that has been posted. */
	u64 *expected;
	/* For each word, the last request to have written it. */
	u32 *writers;
	bool ending;
};

struct request {
	u32 id;
	enum ib_wr_opcode opcode;
	struct end *end;
	/* On its end's lists. */
	struct list_head node, effect_node;
	bool signaled, completed;
	u32 length;
	struct buffer *buffer;
	struct region *sink;

	/* What it reads, writes, lends, gives back or invalidates. */
	struct window *window;
	u32 offset;
	bool lends, returns;
	/* It uses a key that was not meant for its host. */
	bool trespasses;

	u64 posted_at, flushed_at;
	enum ib_wc_status status;
	/* The hash of what a READ should bring, or the word that an atomic should. */
	u64 expected;
	bool applied, delivered;
	/* The peer's adapter got some of it only after the flush. */
	bool late;
	/* These of its bytes were given to the adapter as a direct WRITE. */
	u32 direct_from, direct_to;
};

struct end {
	u32 id;
	struct list_head node;
	struct host *host, *remote;
	/* NULL if the other end is not a consumer's. */
	struct end *peer;
	struct habits habits;
	struct wait_queue_head wait;
	bool woken;
	struct rdma_cm_id *cm;
	struct ib_cq *send_cq, *recv_cq;
	struct ib_qp *qp;
	/* For a peer that is to name it. */
	u32 qpn;
	struct ib_pd *pd;

	u64 born;
	bool established, failed, drained, gone;
	/* A request has completed with an error. */
	bool flushes;
	/* It has chosen to disconnect. */
	bool closing;
	/* It has done something to itself or its peer that may end or stall the connection. */
	bool excused;
	/* It posts no receive until then. */
	u64 starved_until;
	/* The next window that it is lent is for this other end of its host to use. */
	struct end *hands_to;
	/* To be called once, in its task. */
	void (*errand)(struct end *end);

	/* Requests that have not completed, and those that its peer has not seen take effect. */
	struct list_head requests, effects;
	u32 outstanding;
	struct ib_send_wr *chain, **chain_end;
	struct list_head receives;
	u32 nr_receives;
	struct list_head lent, borrowed, regions, pins;
	struct handle last_sink;

	/* The worst latency while no fault had touched it, and at all. */
	u64 completions, worst_latency, longest_pause;
};

struct consumer {
	struct ib_pd *pd;
	struct ib_srq *srq;
	struct list_head shared_receives;
	u32 nr_shared, shared_wanted;
	struct rdma_cm_id *listener;
	struct list_head ends;
	unsigned int tasks;
	bool stopping;
	struct wait_queue_head wait;
};

static inline bool end_is_up(const struct end *end)
{
	return end->established && !end->failed && !end->closing;
}

static inline bool end_is_hostile(const struct end *end)
{
	return end->host->spec.hostile || end->remote->spec.hostile;
}

/* Whether its windows end only by its own hand, and serve no other queue pair. */
static inline bool end_lends_for_good(const struct end *end)
{
	return end->host->spec.application && end->habits.lending != LENDS_WINDOW_2;
}

/* consumer.c */
extern void (*on_consumer_start)(struct host *host);
void consumer_start(struct host *host);
void consumer_stop(struct host *host);
void consumer_spawn(struct host *host, const char *name, void (*fn)(void *data), void *data);
struct end *consumer_connect(struct host *host, struct host *to, struct habits habits);
void consumer_keep_connected(struct host *host, struct host *to, struct habits (*habits)(void));

/* end.c */
struct end *end_create(struct host *host, struct host *remote, struct habits habits);
void end_run(struct end *end);
void end_wake(struct end *end);
void end_ask(struct end *end, void (*errand)(struct end *end));
void end_disconnect(struct end *end);

/* meeting.c */
int end_name_peer(struct end *end, u32 qpn);
void end_meet(struct end *end);

/* rings.c */
/* The second counts those that were asked for with several requests unfinished. */
extern u64 doorbells, busy_doorbells;
struct ib_cq *queue_create_cq(ib_comp_handler handler, void *context, struct ib_cq_init_attr *attr);
struct ib_qp *queue_create_qp(struct ib_pd *pd, struct ib_qp_init_attr *attr);
struct ib_srq *queue_create_srq(struct ib_pd *pd, struct ib_srq_init_attr *attr);
void queue_destroy_cq(struct ib_cq *cq);
void queue_destroy_qp(struct ib_qp *qp);
void queue_destroy_srq(struct ib_srq *srq);
int queue_post_send(struct ib_qp *qp, const struct ib_send_wr *wr);
int queue_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr);
int queue_poll(struct ib_cq *cq, struct ib_qp *qp, int most, struct ib_wc *wc);
bool queue_arm(struct ib_cq *cq);

/* pins.c */
struct ib_mr *pin_buffer(struct ib_pd *pd, struct buffer *buffer, u64 iova, int access);
u32 pin_for_requests(struct ib_pd *pd, struct buffer *buffer);
void pin_spend(struct ib_mr *mr, struct list_head *spent);
void pins_release(struct list_head *spent, bool all);

/* receives.c */
void receives_post(struct end *end);
void receive_complete(struct end *end, const struct ib_wc *wc);
void receives_free(struct list_head *list);

/* requests.c */
struct request *request_with(u32 id);
struct request *post_message(struct end *end, enum ib_wr_opcode opcode, u32 length);
struct request *post_access(struct end *end, enum ib_wr_opcode opcode, struct window *window,
			    u32 offset, u32 length);
struct request *post_sink_read(struct end *end, struct window *window, u32 offset, u32 length);
struct request *post_trespass(struct end *end, enum ib_wr_opcode opcode, struct handle handle);
struct request *post_return(struct end *end, struct window *window, bool invalidate);
struct request *post_register(struct end *end, struct region *region, struct buffer *buffer,
			      int access);
struct request *post_bind(struct end *end, struct region *region, int access);
struct request *post_invalidate(struct end *end, struct region *region);
void signal_last(struct end *end);
void post_chain(struct end *end);
void request_complete(struct end *end, const struct ib_wc *wc);

/* windows.c */
struct region *region_get(struct end *end);
void region_free(struct region *region);
struct window *window_lend(struct end *end, u32 length);
void window_take_back(struct window *window);
void window_release(struct window *window);

/* buffers.c */
struct buffer *buffer_get(struct host *host, enum buffer_use use, u32 length);
void buffer_put(struct buffer *buffer);
struct buffer *buffer_at(const void *mem);

/* traffic.c */
/* Ends post only what they are asked to. */
extern bool traffic_paused;
void traffic_burst(struct end *end);
void traffic_lend(struct end *end);
void traffic_flood(struct end *end);

#endif /* CONSUMER_H */
