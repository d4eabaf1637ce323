// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One end of a connection, from its queue pair's creation to its destruction. */

#include "check/check.h"

/* Beyond its depth: a burst's last step, invalidations and the drain. */
#define SPARE_REQUESTS		(8 + MAX_WINDOWS)
#define POLL_BATCH		16
/* How often it looks at the age of its requests. */
#define WATCH_INTERVAL		(100 * MSEC)

struct end *end_create(struct host *host, struct host *remote, struct habits habits)
{
	struct end *end = calloc(1, sizeof(*end));
	static u32 ends;

	end->id = ++ends;
	end->host = host;
	end->remote = remote;
	end->habits = habits;
	end->habits.polls &= !host->spec.application;
	end->born = now;
	end->chain_end = &end->chain;
	INIT_LIST_HEAD(&end->requests);
	INIT_LIST_HEAD(&end->effects);
	INIT_LIST_HEAD(&end->receives);
	INIT_LIST_HEAD(&end->lent);
	INIT_LIST_HEAD(&end->borrowed);
	INIT_LIST_HEAD(&end->regions);
	INIT_LIST_HEAD(&end->pins);
	list_add_tail(&end->node, &host->consumer->ends);
	return end;
}

void end_wake(struct end *end)
{
	end->woken = true;
	wake_up_all(&end->wait);
}

static void wake(struct ib_cq *cq, void *end)
{
	end_wake(end);
}

void end_ask(struct end *end, void (*errand)(struct end *end))
{
	end->errand = errand;
	end_wake(end);
}

static struct ib_cq *create_cq(struct end *end)
{
	struct ib_cq_init_attr attr = { .cqe = SZ_1K, .comp_vector = end->habits.vector };
	struct ib_cq *cq;

	attr.comp_vector %= end->host->link->num_comp_vectors;
	cq = queue_create_cq(wake, end, &attr);
	if (IS_ERR(cq))
		return NULL;

	if (cq->uobject)
		return cq;

	/* As if by ib_alloc_cq(). */
	cq->poll_ctx = end->habits.polls ? IB_POLL_DIRECT : IB_POLL_WORKQUEUE;
	cq->wc = end;
	return cq;
}

static bool create_qp(struct end *end, bool accepts)
{
	struct consumer *consumer = end->host->consumer;
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.srq = accepts ? consumer->srq : NULL,
		.cap = { end->habits.depth + SPARE_REQUESTS, RECEIVES, MAX_SGE, 2, MAX_INLINE },
	};
	struct ib_qp *qp;

	end->pd = end_lends_for_good(end) ? ib_alloc_pd(end->host->link, 0) : consumer->pd;
	end->recv_cq = create_cq(end);
	end->send_cq = end->habits.two_cqs ? create_cq(end) : end->recv_cq;
	if (IS_ERR(end->pd) || !end->recv_cq || !end->send_cq)
		return false;

	attr.send_cq = end->send_cq;
	attr.recv_cq = end->recv_cq;
	qp = queue_create_qp(end->pd, &attr);
	if (IS_ERR(qp))
		return false;

	end->qp = qp;
	end->cm->own_qp = qp;
	end->cm->qp = end->host->spec.application ? NULL : qp;
	consumer->shared_wanted += qp->srq ? RECEIVES : 0;
	receives_post(end);
	return true;
}

/* After a flush no peer has a way into what this end has lent. */
static void notice_flush(struct end *end, enum ib_wc_status status)
{
	struct window *window, *next;

	if (!end->failed)
		check_failure(end, ib_wc_status_msg(status));
	end->failed = true;
	list_for_each_entry_safe(window, next, &end->lent, owner_node)
		window_release(window);
}

static int poll(struct end *end, struct ib_cq *cq)
{
	struct ib_wc wcs[POLL_BATCH];
	int polled = queue_poll(cq, end->qp, POLL_BATCH, wcs);

	for (struct ib_wc *wc = wcs; wc < wcs + polled; wc++) {
		WARN_ON(wc->qp != end->qp);
		/* A request's id is a small number, and a receive's is its buffer. */
		if (wc->wr_id > U32_MAX)
			receive_complete(end, wc);
		else
			request_complete(end, wc);
		if (wc->status)
			notice_flush(end, wc->status);
	}
	return polled;
}

static int poll_all(struct end *end)
{
	return poll(end, end->recv_cq) + (end->habits.two_cqs ? poll(end, end->send_cq) : 0);
}

/* A task can lose the CPU in any verb, so a wake-up from before the wait has to count. */
static void rest(struct end *end, u64 until)
{
	enum rdma_cm_state state = end->cm->state;

	if (!queue_arm(end->recv_cq) && !queue_arm(end->send_cq) && !end->woken &&
	    end->cm->state == state)
		wait_on(&end->wait, until, "a completion");
	end->woken = false;
}

void end_disconnect(struct end *end)
{
	note("end %u disconnects", end->id);
	end->closing = true;
	rdma_disconnect(end->cm);
}

static u64 after(u64 mean)
{
	return mean ? now + below(2 * mean) : NEVER;
}

static bool is_impatient(struct end *end)
{
	struct request *oldest = list_first_entry_or_null(&end->requests, struct request, node);

	return oldest && end->habits.patience && now > oldest->posted_at + end->habits.patience &&
	       !end_is_sound(end);
}

static void converse(struct end *end)
{
	u64 last = after(end->habits.lifetime), burst = end->habits.pause ? now : NEVER;

	while (end_is_up(end)) {
		void (*errand)(struct end *end) = NULL;
		u64 until = min(last, burst);

		pins_release(&end->pins, false);
		receives_post(end);
		if (poll_all(end)) {
			post_chain(end);
			continue;
		}

		check_progress(end);
		if (end->cm->state != CM_UP) {
			check_failure(end, "a close");
			end->failed = true;
		} else if (now >= last || end->host->consumer->stopping || is_impatient(end)) {
			end_disconnect(end);
		} else if (end->errand) {
			swap(errand, end->errand);
			errand(end);
			post_chain(end);
		} else if (now >= burst) {
			if (!traffic_paused)
				traffic_burst(end);
			burst = after(end->habits.pause);
		} else {
			if (end->outstanding || !list_empty(&end->effects) || end->starved_until)
				until = min(until, now + WATCH_INTERVAL);
			rest(end, until);
		}
	}
}

/* As ib_drain_qp(). */
static void drain(struct end *end)
{
	u64 since = now;

	rdma_disconnect(end->cm);
	post_message(end, IB_WR_SEND, 0);
	post_chain(end);
	while (end->outstanding || end->nr_receives) {
		check_flush_time(end, since);
		if (!poll_all(end))
			rest(end, now + SEC);
	}
	while (poll_all(end))
		;
	check_drained(end);
}

static void destroy(struct end *end)
{
	struct consumer *consumer = end->host->consumer;
	struct region *region, *next;

	list_for_each_entry_safe(region, next, &end->regions, node)
		region_free(region);
	pins_release(&end->pins, true);
	if (end->qp) {
		consumer->shared_wanted -= end->qp->srq ? RECEIVES : 0;
		queue_destroy_qp(end->qp);
	}
	if (end->cm) {
		end->cm->qp = NULL;
		end->cm->own_qp = NULL;
		rdma_destroy_id(end->cm);
	}
	if (end->send_cq && end->send_cq != end->recv_cq)
		queue_destroy_cq(end->send_cq);
	if (end->recv_cq)
		queue_destroy_cq(end->recv_cq);
	if (!IS_ERR_OR_NULL(end->pd) && end->pd != consumer->pd)
		ib_dealloc_pd(end->pd);
	list_del(&end->node);
	end->gone = true;
}

static void handshake(struct end *end, bool accepts)
{
	struct iw_cm_conn_param param = {
		.private_data = &end->id,
		.private_data_len = sizeof(end->id),
		.ird = any_of(1, 4, 128),
		.ord = end->habits.read_depth ?: any_of(1, 16, 128),
	};

	if (accepts)
		rdma_accept(end->cm, &param);
	else
		rdma_connect(end->cm, end->remote, RDMA_PORT, &param);

	while (end->cm->state == CM_DIALING && !end->host->consumer->stopping) {
		check_connect_time(end);
		wait_on(&end->wait, now + SEC, "the peer's answer");
	}

	end->closing = end->host->consumer->stopping;
	end->established = end->cm->state != CM_DIALING && !end->cm->status;
	note("end %u %s %s: %d", end->id, accepts ? "accepts" : "connects to", end->remote->name,
	     end->cm->status);
	if (end->cm->status)
		check_failure(end, strerrorname_np(-end->cm->status));
	else if (end->established)
		check_connect_time(end);
}

/* It accepts if it has been given a request's id, and otherwise connects. */
void end_run(struct end *end)
{
	bool accepts = end->cm;

	if (!accepts)
		end->cm = rdma_create_id(&end->wait);
	if (end->cm && create_qp(end, accepts || (end->habits.by_number && one_in(2)))) {
		if (end->habits.by_number)
			end_meet(end);
		else
			handshake(end, accepts);
		converse(end);
		drain(end);
	}
	destroy(end);
}
