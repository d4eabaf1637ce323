// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Trying the path to a peer before a connection depends on it. The peer's
 * adapter gives both answers, so its software takes no part.
 */

#include "internal.h"

/* The first requests after either end has remade its address handle may be aborted. */
#define EFA_RC_PROBE_MAX_ABORTS	16

static void efa_rc_probe_finish(struct efa_rc_probe *probe, int status)
{
	lockdep_assert_held(&probe->lane->lock);

	probe->status = status;
	mod_delayed_work(efa_rc_conn_wq, probe->watcher, 0);
}

static void efa_rc_probe_post(struct efa_rc_lane *lane, struct efa_rc_probe *probe)
{
	const struct efa_rc_msg_site *site = probe->site;
	struct efa_rc_slot *slot;

	slot = efa_rc_slot_take(lane, EFA_RC_JOB_PROBE,
				probe->reading ? IB_WR_RDMA_READ : IB_WR_SEND);
	efa_rc_slot_await(lane, slot);
	slot->probe = probe;
	slot->probing = true;
	probe->account->probes++;
	lane->nr_probing++;
	efa_rc_slot_address(lane, slot, probe->account, probe->peer, le32_to_cpu(site->address.qpn),
			    le32_to_cpu(site->address.qkey));
	slot->sge.lkey = lane->rail->pd->local_dma_lkey;

	if (probe->reading) {
		slot->rdma.rkey = le32_to_cpu(site->beacon_key);
		slot->rdma.remote_addr = le64_to_cpu(site->beacon_addr);
		slot->sge.addr = lane->rail->beacon.dma + EFA_RC_BEACON_SINK;
		slot->sge.length = EFA_RC_BEACON_BYTES;
	} else {
		struct efa_rc_hdr *hdr = slot->packet.buf;

		*hdr = (struct efa_rc_hdr) { .type = EFA_RC_PACKET_PROBE };
		slot->sge.addr = slot->packet_dma;
		slot->sge.length = sizeof(*hdr);
	}
}

void efa_rc_probes_start(struct efa_rc_lane *lane)
{
	struct efa_rc_probe *probe, *next;

	list_for_each_entry_safe(probe, next, &lane->probes, node) {
		if (!lane->live || READ_ONCE(probe->peer->dead)) {
			list_del_init(&probe->node);
			efa_rc_probe_finish(probe, lane->live ? -EHOSTUNREACH : -ENODEV);
		} else if (efa_rc_account_may_probe(lane, probe->account)) {
			list_del_init(&probe->node);
			efa_rc_probe_post(lane, probe);
		}
	}
}

void efa_rc_probe_done(struct efa_rc_probe *probe, enum ib_wc_status status)
{
	if (!probe->lane->live) {
		efa_rc_probe_finish(probe, -ENODEV);
	} else if (status == IB_WC_REM_ABORT_ERR && ++probe->aborts < EFA_RC_PROBE_MAX_ABORTS) {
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
 * @site: what the peer has said of itself; kept until efa_rc_probe_cancel()
 * @direct: EFA_RC_DIRECT_* that this end is willing to use
 * @watcher: is run when there is a result
 *
 * Return: 0, or -ENOMEM.
 */
int efa_rc_probe_start(struct efa_rc_probe *probe, struct efa_rc_peer *peer, u64 host,
		       const struct efa_rc_msg_site *site, u8 direct, struct delayed_work *watcher)
{
	struct efa_rc_lane *lane = efa_rc_rail_first_lane(peer->rail);
	struct efa_rc_account *account = efa_rc_account_get(lane, host);

	if (!account)
		return -ENOMEM;

	direct &= site->direct;
	*probe = (struct efa_rc_probe) {
		.lane = lane,
		.peer = peer,
		.account = account,
		.site = site,
		.watcher = watcher,
		.status = -EINPROGRESS,
		.direct = direct & EFA_RC_DIRECT_READ ? direct : 0,
	};

	spin_lock_irq(&lane->lock);
	list_add_tail(&probe->node, &lane->probes);
	efa_rc_lane_run(lane);
	spin_unlock_irq(&lane->lock);
	return 0;
}

int efa_rc_probe_status(struct efa_rc_probe *probe)
{
	int status;

	spin_lock_irq(&probe->lane->lock);
	status = probe->status;
	spin_unlock_irq(&probe->lane->lock);
	return status;
}

/* Once for every probe, even one that is zeroed or has finished. */
void efa_rc_probe_cancel(struct efa_rc_probe *probe)
{
	struct efa_rc_lane *lane = probe->lane;
	struct efa_rc_slot *slot;

	if (!lane)
		return;

	spin_lock_irq(&lane->lock);
	list_del_init(&probe->node);
	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++)
		if (slot->job == EFA_RC_JOB_PROBE && slot->probe == probe)
			slot->job = EFA_RC_JOB_ORPHAN;
	efa_rc_account_put(probe->account);
	spin_unlock_irq(&lane->lock);
}
