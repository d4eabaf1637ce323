// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fabric, as an endpoint sees it. What it hands out is allocated, so a lost put is a leak. */

#include "handshake.h"

static struct efa_rc_channel *channel;
static struct efa_rc_probe *running_probe;

/* Return: the consumer's channel. */
struct efa_rc_channel *fabric_start(void)
{
	channel = calloc(1, sizeof(*channel));
	kref_init(&channel->kref);
	return channel;
}

void fabric_stop(void)
{
	assert(channel->kref.users == 1 && !channel->watcher && !running_probe);
	assert(channel->conn.state == EFA_RC_CONN_IDLE || efa_rc_conn_failed(&channel->conn));
	free(channel);
}

struct efa_rc_rail *efa_rc_rail_pick(int node, u64 host)
{
	return one_in(32) ? NULL : malloc(sizeof(struct efa_rc_rail));
}

void efa_rc_rail_avoid(struct efa_rc_rail *rail, u64 host)
{
	assert(rail);
}

int efa_rc_channel_node(struct efa_rc_channel *channel)
{
	return NUMA_NO_NODE;
}

void efa_rc_rail_put(struct efa_rc_rail *rail)
{
	free(rail);
}

int efa_rc_rail_describe(struct efa_rc_rail *rail, struct efa_rc_msg_adapter *adapter)
{
	adapter->direct = take(1) & EFA_RC_DIRECT_ALL;
	return one_in(32) ? -ENODEV : 0;
}

struct efa_rc_peer *efa_rc_peer_get(struct efa_rc_rail *rail, const u8 *gid)
{
	tcp_check_accepted();
	if (one_in(32))
		return ERR_PTR(take_from(-ENODEV, -ENOMEM, -EINVAL));
	return malloc(sizeof(struct efa_rc_peer));
}

void efa_rc_peer_put(struct efa_rc_peer *peer)
{
	free(peer);
}

int efa_rc_probe_start(struct efa_rc_probe *probe, struct efa_rc_peer *peer, u64 host,
		       const struct efa_rc_msg_adapter *adapter, u8 direct,
		       struct delayed_work *watcher)
{
	assert(peer && !probe->peer);
	if (one_in(32))
		return -ENOMEM;

	*probe = (struct efa_rc_probe) { .peer = peer, .status = -EINPROGRESS, .direct = direct };
	running_probe = probe;
	return 0;
}

void fabric_end_probe(void)
{
	if (running_probe) {
		running_probe->status = one_in(8) ? take_from(-EHOSTUNREACH, -ENODEV) : 0;
		running_probe = NULL;
		wake_endpoint();
	}
}

int efa_rc_probe_status(struct efa_rc_probe *probe)
{
	return probe->status;
}

void efa_rc_probe_cancel(struct efa_rc_probe *probe)
{
	running_probe = NULL;
}

int efa_rc_channel_attach(struct efa_rc_channel *channel, struct efa_rc_rail *rail, u64 host,
			  struct delayed_work *watcher, struct efa_rc_terms *terms,
			  struct efa_rc_msg_address *address)
{
	*terms = (struct efa_rc_terms) {
		.window = EFA_RC_WINDOW, .mtu = EFA_RC_MAX_PACKET, .read_depth = EFA_RC_READ_DEPTH,
	};

	if (one_in(32))
		return take_from(-ENODEV, -ENOMEM);

	channel->watcher = watcher;
	return 0;
}

void efa_rc_channel_start(struct efa_rc_channel *channel, struct efa_rc_peer *peer,
			  const struct efa_rc_terms *terms,
			  const struct efa_rc_msg_address *address, struct efa_rc_policy policy)
{
	struct efa_rc_conn *conn = &channel->conn;

	conn->peer = *terms;
	assert(conn->peer.window >= EFA_RC_MIN_WINDOW && conn->peer.mtu >= EFA_RC_MIN_PACKET);
	assert(peer && !ep->probe.status && !(policy.theirs & ~ep->local.adapter.direct));
	assert(policy.read_depth && policy.read_depth <= EFA_RC_READ_DEPTH);

	conn->policy = policy;
	if (conn->state == EFA_RC_CONN_IDLE)
		conn->state = EFA_RC_CONN_RUNNING;
}

void efa_rc_channel_close(struct efa_rc_channel *channel, const struct efa_rc_closing *closing)
{
	tcp_check_accepted();
	assert(channel->conn.state != EFA_RC_CONN_IDLE);
	channel->conn.state = EFA_RC_CONN_FAILED;
}

void efa_rc_channel_fail(struct efa_rc_channel *channel, enum ib_wc_status status)
{
	channel->conn.state = EFA_RC_CONN_FAILED;
	channel->conn.end.status = status;
}

void fabric_fail_channel(void)
{
	if (channel->watcher && one_in(4)) {
		efa_rc_channel_fail(channel, IB_WC_WR_FLUSH_ERR);
		channel->conn.end.ours.fault = take_below(EFA_RC_FAULT_OPERATION + 1);
		wake_endpoint();
	}
}

void efa_rc_channel_unwatch(struct efa_rc_channel *channel)
{
	channel->watcher = NULL;
}

void efa_rc_channel_put(struct efa_rc_channel *channel)
{
	channel->kref.users--;
}
