// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Faults of the fabric, of adapters and of hosts. */

#include "faults.h"

struct outage {
	struct host *host;
	struct adapter *adapter;
	u64 time, unnoticed;
};

/* Long enough for any of the driver's time limits, or too short for all. */
static u64 any_time(void)
{
	return one_in(3) ? between(SEC, 20 * SEC) : spread(200 * USEC, 2 * SEC);
}

static void prolong(u64 *until, u64 time)
{
	*until = max(*until, now + time);
}

struct end *any_end(struct host *host)
{
	struct end *end, *chosen = NULL;
	int seen = 0;

	if (!host->consumer)
		return NULL;

	list_for_each_entry(end, &host->consumer->ends, node)
		if (end_is_up(end) && one_in(++seen))
			chosen = end;
	return chosen;
}

struct adapter *any_adapter(struct host *host)
{
	return host->adapters[below(host->spec.adapters)];
}

struct srd_qp *any_lane(struct adapter *adapter)
{
	struct srd_qp *qp, *chosen = NULL;
	unsigned long qpn;
	int seen = 0;

	xa_for_each(&adapter->qps, qpn, qp)
		if (qp->state == IB_QPS_RTS && one_in(++seen))
			chosen = qp;
	return chosen;
}

static struct host *any_partner(struct host *host)
{
	struct end *end = any_end(host);

	return end ? end->remote : NULL;
}

void cut(struct host *a, struct host *b, u64 srd_time, u64 tcp_time)
{
	prolong(srd_cut_until(a, b), srd_time);
	prolong(srd_cut_until(b, a), srd_time);
	prolong(&path(a, b)->tcp_cut_until, tcp_time);
	trouble_path(a, b, now + max(srd_time, tcp_time),
		     (srd_time ? HARMS_SRD : 0) | (tcp_time ? HARMS_TCP : 0));
}

static bool cut_from_partner(struct host *host, u64 srd_time, u64 tcp_time)
{
	struct host *partner = any_partner(host);

	if (partner)
		cut(host, partner, srd_time, tcp_time);
	return partner;
}

static bool cut_srd(struct host *host)
{
	return cut_from_partner(host, any_time(), 0);
}

static bool cut_tcp(struct host *host)
{
	return cut_from_partner(host, 0, any_time());
}

static bool cut_both(struct host *host)
{
	u64 time = any_time();

	return cut_from_partner(host, time, time + any_time());
}

static bool cut_one_way(struct host *host)
{
	struct host *partner = any_partner(host);
	u64 time = any_time();

	if (!partner)
		return false;

	prolong(one_in(2) ? srd_cut_until(host, partner) : srd_cut_until(partner, host), time);
	trouble_path(host, partner, now + time, HARMS_SRD);
	return true;
}

static bool delay_packets(struct host *host)
{
	struct host *partner = any_partner(host);
	struct path *way;

	if (!partner)
		return false;

	way = path(host, partner);
	way->late_until = now + spread(MSEC, 2 * SEC);
	way->lateness = any_time();
	way->late_odds = spread(1, 32);
	trouble_path(host, partner, way->late_until + 2 * way->lateness, HARMS_SRD);
	return true;
}

static void stop_losing(void *adapter)
{
	task_sleep(100 * MSEC);
	((struct adapter *)adapter)->to_lose = 0;
}

/* Nothing shows it, so it takes the driver two seconds to notice. */
static bool lose_arrivals(struct host *host)
{
	struct adapter *adapter = any_adapter(host);

	adapter->to_lose = spread(1, 8);
	task_spawn(NULL, "the end of the losses", stop_losing, adapter);
	trouble_host(host, now + 3 * SEC, HARMS_SRD);
	return true;
}

static bool fail_lane(struct host *host)
{
	struct srd_qp *qp = any_lane(any_adapter(host));

	if (qp) {
		srd_qp_fail(qp);
		trouble_host(host, now, HARMS_SRD);
	}
	return qp;
}

static bool make_lane_unready(struct host *host)
{
	struct srd_qp *qp = any_lane(any_adapter(host));

	if (qp) {
		prolong(&qp->unready_until, any_time());
		trouble_host(host, qp->unready_until, HARMS_SRD);
	}
	return qp;
}

static void replace_adapter(void *data)
{
	struct outage *outage = data;

	task_sleep(outage->unnoticed);
	adapter_unplug(outage->adapter);
	task_sleep(outage->time);
	adapter_plug(outage->adapter);
	trouble_host(outage->host, now, HARMS_SRD);
	outage->host->busy = false;
	free(outage);
}

static struct outage *start_outage(struct host *host, u64 time)
{
	struct outage *outage = malloc(sizeof(*outage));

	*outage = (struct outage) { host, any_adapter(host), time };
	host->busy = true;
	return outage;
}

/* It is removed after @unnoticed, and is back @time later. If it @dies, that is at once. */
void take_out(struct adapter *adapter, bool dies, u64 unnoticed, u64 time)
{
	struct outage *outage = start_outage(adapter->host, time);

	outage->adapter = adapter;
	outage->unnoticed = unnoticed;
	adapter->dead = dies;
	if (dies)
		adapter->hung_until = now + unnoticed;
	trouble_host(adapter->host, now + unnoticed + time, HARMS_SRD);
	task_spawn(adapter->host, "hot-plug", replace_adapter, outage);
}

static bool lose_adapter(struct host *host)
{
	u64 time = any_time() / 4;

	if (host->busy)
		return false;

	take_out(any_adapter(host), !one_in(3), one_in(2) ? 0 : time, time);
	return true;
}

void cut_off(struct adapter *adapter, u64 time)
{
	prolong(&adapter->cut_until, time);
	trouble_host(adapter->host, now + time, HARMS_SRD);
}

static bool cut_off_adapter(struct host *host)
{
	cut_off(any_adapter(host), any_time());
	return true;
}

/* From as fast as any to 1 GB/s, which still leaves every request within its limit. */
static bool change_speed(struct host *host)
{
	any_adapter(host)->ns_per_kib = one_in(2) ? 0 : spread(50, 1000);
	return true;
}

static void restart(void *data)
{
	struct outage *outage = data;
	u64 until = now + outage->time;

	host_halt(outage->host);
	if (now < until)
		task_sleep(until - now);
	host_boot(outage->host);
	trouble_host(outage->host, now, HARMS_FOR_GOOD);
	outage->host->busy = false;
	free(outage);
}

void power_off(struct host *host, u64 time)
{
	host->powered = false;
	trouble_host(host, now + time, HARMS_FOR_GOOD);
	task_spawn(NULL, "a restart", restart, start_outage(host, time));
}

static bool lose_host(struct host *host)
{
	if (host->busy)
		return false;

	power_off(host, any_time());
	return true;
}

/* A host that is starting must be able to finish. */
static bool freeze(struct host *host)
{
	if (host->busy)
		return false;

	prolong(&host->frozen_until, any_time());
	trouble_host(host, host->frozen_until, HARMS_BOTH);
	return true;
}

static bool run_short_of_memory(struct host *host)
{
	if (host->busy)
		return false;

	prolong(&host->short_of_memory_until, any_time());
	trouble_host(host, host->short_of_memory_until, HARMS_SRD);
	return true;
}

static bool run_short_of_queues(struct host *host)
{
	u64 *until = &any_adapter(host)->short_until[any_of(RESOURCE_QP, RESOURCE_AH)];

	prolong(until, any_time());
	trouble_host(host, *until, HARMS_SRD);
	return true;
}

static bool run_short_of_mrs(struct host *host)
{
	prolong(&any_adapter(host)->short_until[RESOURCE_MR], any_time());
	return true;
}

static bool repeat_packets(struct host *host)
{
	struct host *partner = any_partner(host);

	if (partner)
		prolong(&path(host, partner)->repeats_until, spread(MSEC, 4 * SEC));
	return partner;
}

static bool hide_senders(struct host *host)
{
	prolong(&any_adapter(host)->vague_until, any_time());
	return true;
}

static bool lag_address_handles(struct host *host)
{
	struct adapter *adapter = any_adapter(host);

	adapter->ah_lag = spread(100 * USEC, 50 * MSEC);
	adapter->lag_refuses_rdma = one_in(2);
	return true;
}

static bool refuse_keys(struct host *host)
{
	prolong(&any_adapter(host)->refuses_until, spread(MSEC, 4 * SEC));
	return true;
}

/* The rest are a consumer's own doing, and excuse only that connection. */

static void revoke_window(struct end *end)
{
	if (!list_empty(&end->lent)) {
		end->excused = true;
		window_take_back(list_first_entry(&end->lent, struct window, owner_node));
	}
}

static bool revoke(struct host *host)
{
	struct end *end = any_end(host);

	if (!end || list_empty(&end->lent))
		return false;

	end_ask(end, revoke_window);
	return true;
}

/* As RTRS does. The window goes when the connection that lent it does, so the other may fail. */
static bool use_elsewhere(struct host *host)
{
	struct end *end = any_end(host), *other;

	if (!end || end->remote->spec.application)
		return false;

	list_for_each_entry(other, &host->consumer->ends, node) {
		if (other != end && other->remote == end->remote && end_is_up(other) && end->peer) {
			other->excused = true;
			end->hands_to = other;
			end_ask(end->peer, traffic_lend);
			return true;
		}
	}
	return false;
}

static bool withhold_receives(struct host *host)
{
	struct end *end = any_end(host);

	if (!end || end->qp->srq)
		return false;

	end->excused = true;
	prolong(&end->starved_until, any_time());
	if (end->peer)
		end_ask(end->peer, traffic_flood);
	return true;
}

static void disconnect_in_full_flow(struct end *end)
{
	traffic_burst(end);
	task_sleep(spread(USEC, 300 * USEC));
	end_disconnect(end);
}

static bool disconnect(struct host *host)
{
	struct end *end = any_end(host);

	if (end)
		end_ask(end, disconnect_in_full_flow);
	return end;
}

const struct fault quirks[] = {
	{ "repeated packets", 6, repeat_packets },
	{ "unknown senders", 2, hide_senders },
	{ "lagging address handles", 2, lag_address_handles },
	{ "changes of speed", 1, change_speed },
	{ "shortages of MRs", 1, run_short_of_mrs },
	{ "refused hardware keys", 3, refuse_keys },
	{ "windows used through another QP", 2, use_elsewhere },
	{ "windows taken back early", 2, revoke },
	{ "withheld receives", 1, withhold_receives },
	{ "sudden disconnects", 2, disconnect },
	{}
};

const struct fault mishaps[] = {
	{ "cuts of SRD", 4, cut_srd },
	{ "cuts of SRD, one way", 4, cut_one_way },
	{ "cuts of TCP", 3, cut_tcp },
	{ "cuts of both", 8, cut_both },
	{ "late packets", 12, delay_packets },
	{ "lost arrivals", 3, lose_arrivals },
	{ "failed lanes", 3, fail_lane },
	{ "lanes that are not ready", 3, make_lane_unready },
	{ "lost adapters", 4, lose_adapter },
	{ "adapters cut off", 5, cut_off_adapter },
	{ "lost hosts", 1, lose_host },
	{ "frozen hosts", 3, freeze },
	{ "shortages of memory", 3, run_short_of_memory },
	{ "shortages of QPs or AHs", 2, run_short_of_queues },
	{}
};
