// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Trying the way to a peer before a connection depends on it. The peer's
 * adapter gives both answers, so its software takes no part.
 */

#include "account.h"
#include "peer.h"
#include "probe.h"
#include "rail.h"
#include "request.h"

/* The first requests after either end has remade its address handle may be aborted. */
#define EFA_RC_PROBE_MAX_ABORTS	16

static void efa_rc_probe_finish(struct efa_rc_probe *probe, int status)
{
	lockdep_assert_held(&probe->lane->lock);

	probe->status = status;
	mod_delayed_work(efa_rc_conn_wq, probe->watcher, 0);
}

static u8 efa_rc_probe_bucket(const struct efa_rc_probe *probe)
{
	return probe->peer->serial % EFA_RC_PROBE_BUCKETS;
}

static void efa_rc_probe_post(struct efa_rc_lane *lane, struct efa_rc_probe *probe)
{
	const struct efa_rc_msg_adapter *adapter = probe->adapter;
	struct efa_rc_slot *slot;

	slot = efa_rc_slot_take(lane, EFA_RC_JOB_PROBE,
				probe->reading ? IB_WR_RDMA_READ : IB_WR_SEND);
	efa_rc_slot_await(lane, slot);
	slot->probe = probe;
	slot->probing = true;
	slot->bucket = efa_rc_probe_bucket(probe);
	probe->account->probes++;
	probe->account->probes_to[slot->bucket]++;
	lane->nr_probing++;
	efa_rc_slot_address(slot, probe->account, probe->peer,
			    le32_to_cpu(adapter->address.qpn), le32_to_cpu(adapter->address.qkey));
	slot->sge.lkey = lane->rail->pd->local_dma_lkey;

	if (probe->reading) {
		slot->rdma.rkey = le32_to_cpu(adapter->probe_key);
		slot->rdma.remote_addr = le64_to_cpu(adapter->probe_addr);
		slot->sge.addr = lane->rail->probe_page.dma + EFA_RC_PROBE_SINK;
		slot->sge.length = EFA_RC_PROBE_BYTES;
	} else {
		struct efa_rc_route *route = memset(slot->packet.buf, 0, EFA_RC_HDR_SIZE);

		route->type = EFA_RC_PACKET_PROBE;
		slot->sge.addr = slot->packet_dma;
		slot->sge.length = EFA_RC_HDR_SIZE;
	}
}

static bool efa_rc_probe_may_post(const struct efa_rc_probe *probe)
{
	return probe->account->probes_to[efa_rc_probe_bucket(probe)] < EFA_RC_PROBES_TO_ONE &&
	       efa_rc_account_may_probe(probe->lane, probe->account);
}

/* Return: whether @slot, a probe's, holds up a probe of another adapter that is not suspect. */
bool efa_rc_probe_waits_for(const struct efa_rc_lane *lane, const struct efa_rc_slot *slot)
{
	bool all_wait = !efa_rc_account_may_probe(lane, slot->account);
	struct efa_rc_probe *probe;

	list_for_each_entry(probe, &lane->probes, node)
		if (probe->account == slot->account && probe->peer != slot->peer &&
		    !efa_rc_peer_is_suspect(probe->peer) && !efa_rc_probe_may_post(probe) &&
		    (all_wait || efa_rc_probe_bucket(probe) == slot->bucket))
			return true;
	return false;
}

void efa_rc_probes_post(struct efa_rc_lane *lane)
{
	struct efa_rc_probe *probe, *next;

	list_for_each_entry_safe(probe, next, &lane->probes, node) {
		if (!lane->live || READ_ONCE(probe->peer->dead)) {
			list_del_init(&probe->node);
			efa_rc_probe_finish(probe, lane->live ? -ESTALE : -ENODEV);
		} else if (efa_rc_probe_may_post(probe)) {
			list_del_init(&probe->node);
			efa_rc_probe_post(lane, probe);
		}
	}
}

/* The adapter may give up sooner than the caller would, or lose its address handle. */
static bool efa_rc_probe_goes_again(struct efa_rc_probe *probe, enum ib_wc_status status)
{
	if (status == IB_WC_REM_ABORT_ERR)
		return ++probe->aborts < EFA_RC_PROBE_MAX_ABORTS;
	return status == IB_WC_RESP_TIMEOUT_ERR ||
	       (status == IB_WC_WR_FLUSH_ERR && READ_ONCE(probe->peer->dead));
}

void efa_rc_probe_done(struct efa_rc_probe *probe, enum ib_wc_status status)
{
	if (!probe->lane->live) {
		efa_rc_probe_finish(probe, -ENODEV);
	} else if (efa_rc_probe_goes_again(probe, status)) {
		list_add_tail(&probe->node, &probe->lane->probes);
	} else if (probe->reading) {
		if (status != IB_WC_SUCCESS)
			probe->direct = 0;
		efa_rc_probe_finish(probe, 0);
	} else if (status == IB_WC_SUCCESS && probe->direct) {
		probe->reading = true;
		list_add_tail(&probe->node, &probe->lane->probes);
	} else {
		efa_rc_probe_finish(probe, status == IB_WC_SUCCESS ? 0 : -EHOSTUNREACH);
	}
}

/**
 * efa_rc_probe_start() - start a probe, which has no time limit of its own
 * @probe: the probe
 * @peer: where to
 * @host: on whose word
 * @user: it is for an application
 * @adapter: what the peer has said of itself; kept until efa_rc_probe_cancel()
 * @direct: EFA_RC_DIRECT_* that this end is willing to use
 * @watcher: is run when there is a result
 *
 * Return: 0, or -ENOMEM.
 */
int efa_rc_probe_start(struct efa_rc_probe *probe, struct efa_rc_peer *peer, u64 host, bool user,
		       const struct efa_rc_msg_adapter *adapter, u8 direct,
		       struct delayed_work *watcher)
{
	struct efa_rc_lane *lane = efa_rc_rail_first_lane(peer->rail);
	struct efa_rc_account *account = efa_rc_account_get(lane, host, user);

	if (!account)
		return -ENOMEM;

	direct &= adapter->direct;
	*probe = (struct efa_rc_probe) {
		.lane = lane,
		.peer = peer,
		.account = account,
		.adapter = adapter,
		.watcher = watcher,
		.status = -EINPROGRESS,
		.direct = direct & EFA_RC_DIRECT_READ ? direct : 0,
	};

	guard(spinlock_bh)(&lane->lock);
	list_add_tail(&probe->node, &lane->probes);
	efa_rc_lane_run(lane);
	return 0;
}

int efa_rc_probe_status(struct efa_rc_probe *probe)
{
	guard(spinlock_bh)(&probe->lane->lock);
	return probe->status;
}

/* For every probe, even one that has finished. It may also be zeroed, or cancelled. */
void efa_rc_probe_cancel(struct efa_rc_probe *probe)
{
	struct efa_rc_lane *lane = probe->lane;
	struct efa_rc_slot *slot;

	if (!lane)
		return;

	guard(spinlock_bh)(&lane->lock);
	list_del_init(&probe->node);
	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++)
		if (slot->job == EFA_RC_JOB_PROBE && slot->probe == probe)
			slot->job = EFA_RC_JOB_ORPHAN;
	efa_rc_account_put(probe->account);
	probe->lane = NULL;
}
