// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Starting and stopping a host's consumer, and the tasks that connect and accept. */

#include "consumer.h"

#define SHARED_RECEIVES		SZ_16K
#define STOP_LIMIT		(120 * SEC)

struct job {
	void (*fn)(void *data);
	void *data;
};

struct dialer {
	struct host *to;
	struct habits (*habits)(void);
};

void (*on_consumer_start)(struct host *host);

static void run_job(void *data)
{
	struct job *job = data;

	job->fn(job->data);
	free(job);
	if (!--this_host->consumer->tasks)
		wake_up_all(&this_host->consumer->wait);
}

/* A task that consumer_stop() waits for. */
void consumer_spawn(struct host *host, const char *name, void (*fn)(void *data), void *data)
{
	struct job *job = malloc(sizeof(*job));

	*job = (struct job) { fn, data };
	host->consumer->tasks++;
	task_spawn(host, name, run_job, job);
}

static void run_end(void *end)
{
	end_run(end);
}

static struct end *start_end(struct end *end)
{
	consumer_spawn(end->host, "an end", run_end, end);
	return end;
}

/* The private data names the end that connects. */
static struct end *caller(struct host *remote, const void *data, u8 len)
{
	struct end *end;

	if (len != sizeof(end->id) || !remote->consumer)
		return NULL;

	list_for_each_entry(end, &remote->consumer->ends, node)
		if (!memcmp(data, &end->id, len) && end->remote == this_host && !end->peer)
			return end;
	return NULL;
}

static void take_request(struct rdma_cm_id *cm, const void *data, u8 len)
{
	static const struct habits with_strangers = {
		.pause = 2 * SEC, .depth = 64, .max_length = SZ_64K, .lifetime = 30 * SEC,
	};
	struct host *remote = host_at(&cm->iw.remote_addr);
	struct end *peer = caller(remote, data, len);
	struct end *end = end_create(this_host, remote, peer ? peer->habits : with_strangers);

	end->cm = cm;
	end->peer = peer;
	cm->wait = &end->wait;
	if (peer) {
		peer->peer = end;
		end->born = peer->born;
	} else {
		end->excused = true;
	}
	start_end(end);
}

/* If the two are to name each other, this starts the other end too. On one host, there is none. */
static struct end *new_caller(struct host *host, struct host *to, struct habits habits)
{
	struct end *end;

	habits.by_number &= host->spec.application && to->spec.application && to->consumer &&
			    !to->consumer->stopping;
	end = end_create(host, to, habits);
	if (habits.by_number) {
		end->peer = to == host ? end : start_end(end_create(to, host, habits));
		end->peer->peer = end;
	}
	return end;
}

struct end *consumer_connect(struct host *host, struct host *to, struct habits habits)
{
	return start_end(new_caller(host, to, habits));
}

static void dial(void *data)
{
	struct consumer *consumer = this_host->consumer;
	struct dialer *dialer = data;
	u64 next = now + spread(MSEC, SEC);

	while (!consumer->stopping) {
		struct end *end;

		if (now < next) {
			wait_on(&consumer->wait, next, "the time to connect");
			continue;
		}

		end = new_caller(this_host, dialer->to, dialer->habits());
		end_run(end);
		next = now + (end->established ? spread(100 * USEC, SEC) : between(SEC, 3 * SEC));
	}
	free(dialer);
}

void consumer_keep_connected(struct host *host, struct host *to, struct habits (*habits)(void))
{
	struct dialer *dialer = malloc(sizeof(*dialer));

	*dialer = (struct dialer) { to, habits };
	consumer_spawn(host, "a dialer", dial, dialer);
}

void consumer_start(struct host *host)
{
	struct ib_srq_init_attr attr = { .attr = { .max_wr = SHARED_RECEIVES, .max_sge = 2 } };
	struct consumer *consumer = calloc(1, sizeof(*consumer));

	INIT_LIST_HEAD(&consumer->ends);
	INIT_LIST_HEAD(&consumer->shared_receives);
	consumer->pd = ib_alloc_pd(host->link, 0);
	if (host->spec.srq)
		consumer->srq = queue_create_srq(consumer->pd, &attr);
	consumer->listener = rdma_create_id(NULL);
	consumer->listener->on_request = take_request;
	host->consumer = consumer;
	WARN_ON(rdma_listen(consumer->listener, RDMA_PORT));
	if (on_consumer_start)
		on_consumer_start(host);
}

void consumer_stop(struct host *host)
{
	struct consumer *consumer = host->consumer;
	u64 deadline = now + STOP_LIMIT;
	struct end *end;

	rdma_destroy_id(consumer->listener);
	consumer->stopping = true;
	wake_up_all(&consumer->wait);
	list_for_each_entry(end, &consumer->ends, node)
		end_wake(end);

	while (consumer->tasks) {
		if (now >= deadline) {
			tasks_print();
			fail("the consumer cannot stop");
		}
		wait_on(&consumer->wait, deadline, "its ends");
	}

	host->consumer = NULL;
	if (consumer->srq)
		queue_destroy_srq(consumer->srq);
	receives_free(&consumer->shared_receives);
	ib_dealloc_pd(consumer->pd);
	free(consumer);
}
