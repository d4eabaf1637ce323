// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fabric, as an endpoint sees it. What it hands out is allocated, so a lost put is a leak. */

#include "fabric/errand.h"
#include "handshake.h"

static struct efa_rc_channel *channel;
static struct efa_rc_probe *running_probes[EFA_RC_MAX_PATHS];
static u32 nr_running;

/* Return: the consumer's channel. */
struct efa_rc_channel *fabric_start(void)
{
	channel = calloc(1, sizeof(*channel));
	kref_init(&channel->kref);
	return channel;
}

void fabric_stop(void)
{
	assert(channel->kref.users == 1 && !channel->watcher && !nr_running);
	assert(channel->conn.state == EFA_RC_CONN_IDLE || efa_rc_conn_failed(&channel->conn));
	free(channel);
}

static struct efa_rc_rail *new_rail(u8 gid)
{
	struct efa_rc_rail *rail = malloc(sizeof(*rail));

	kref_init(&rail->kref);
	rail->gid = (union ib_gid) { { gid } };
	rail->mtu = EFA_RC_MAX_PACKET;
	return rail;
}

struct efa_rc_rail *efa_rc_rail_pick(int node, u64 host, u32 wanted)
{
	return one_in(32) ? NULL : new_rail(0);
}

void efa_rc_rail_unpick(struct efa_rc_rail *rail)
{
	efa_rc_rail_put(rail);
}

u32 efa_rc_rails_count(void)
{
	return take_from(2, 1, 0);
}

u32 efa_rc_rails_get(struct efa_rc_rail **rails, u32 max)
{
	u32 count = efa_rc_rails_count();

	for (u32 i = 0; i < count; i++)
		rails[i] = new_rail(i);
	return count;
}

void efa_rc_rails_put(struct efa_rc_rail **rails, u32 count)
{
	while (count--)
		efa_rc_rail_put(rails[count]);
}

bool efa_rc_rail_responds(struct efa_rc_rail *rail)
{
	return !one_in(32);
}

bool efa_rc_adapters_expected(void)
{
	return !one_in(2);
}

void efa_rc_rail_avoid(struct efa_rc_rail *rail, u64 host)
{
	assert(rail);
}

void efa_rc_rail_trust(struct efa_rc_rail *rail, u64 host)
{
	assert(rail);
}

int efa_rc_channel_node(struct efa_rc_channel *channel)
{
	return NUMA_NO_NODE;
}

void efa_rc_rail_put(struct efa_rc_rail *rail)
{
	if (!--rail->kref.users)
		free(rail);
}

int efa_rc_rail_describe(struct efa_rc_rail *rail, struct efa_rc_msg_adapter *adapter)
{
	adapter->direct = take(1) & EFA_RC_DIRECT_ALL;
	return one_in(32) ? -ENODEV : 0;
}

struct efa_rc_peer *efa_rc_peer_get(struct efa_rc_rail *rail, const u8 *gid)
{
	struct efa_rc_peer *peer;

	if (!ep->received)
		tcp_check_accepted();
	if (one_in(32))
		return ERR_PTR(take_from(-ENODEV, -ENOMEM, -EINVAL));

	peer = calloc(1, sizeof(*peer));
	peer->health = one_in(16) ? EFA_RC_PEER_SUSPECT : EFA_RC_PEER_SOUND;
	return peer;
}

struct efa_rc_peer *efa_rc_rail_prepare(struct efa_rc_rail *rail, const u8 *gid, u32 vector,
					enum efa_rc_lane_use use, bool urgent)
{
	if (!gid)
		return one_in(32) ? ERR_PTR(take_from(-ETIMEDOUT, -ENOMEM)) : NULL;
	return efa_rc_peer_get(rail, gid);
}

void efa_rc_peer_put(struct efa_rc_peer *peer)
{
	free(peer);
}

int efa_rc_probe_start(struct efa_rc_probe *probe, struct efa_rc_peer *peer, u64 host, bool user,
		       const struct efa_rc_msg_adapter *adapter, u8 direct,
		       struct delayed_work *watcher)
{
	assert(peer && !probe->peer);
	if (one_in(32))
		return -ENOMEM;

	*probe = (struct efa_rc_probe) { .peer = peer, .status = -EINPROGRESS, .direct = direct };
	running_probes[nr_running++] = probe;
	return 0;
}

void fabric_end_probe(void)
{
	struct efa_rc_probe *probe = nr_running ? running_probes[--nr_running] : NULL;

	if (probe) {
		probe->status = one_in(8) ? take_from(-EHOSTUNREACH, -ENODEV) : 0;
		wake_endpoint();
	}
}

int efa_rc_probe_status(struct efa_rc_probe *probe)
{
	return probe->status;
}

void efa_rc_probe_cancel(struct efa_rc_probe *probe)
{
	for (u32 i = 0; i < nr_running; i++)
		if (running_probes[i] == probe)
			running_probes[i] = running_probes[--nr_running];
	probe->peer = NULL;
}

int efa_rc_channel_attach(struct efa_rc_channel *channel, struct delayed_work *watcher)
{
	if (one_in(32))
		return -EINVAL;

	channel->watcher = watcher;
	channel->conn.paths.epoch = EFA_RC_FIRST_EPOCH;
	return 0;
}

struct efa_rc_terms efa_rc_channel_terms(struct efa_rc_channel *channel, struct efa_rc_rail *rail)
{
	assert(rail && !channel->conn.paths.open);
	return (struct efa_rc_terms) {
		.window = EFA_RC_WINDOW, .mtu = EFA_RC_MAX_PACKET, .read_depth = EFA_RC_READ_DEPTH,
	};
}

void efa_rc_channel_start(struct efa_rc_channel *channel, const struct efa_rc_terms *terms,
			  struct efa_rc_policy policy, const struct efa_rc_far_end *far)
{
	struct efa_rc_conn *conn = &channel->conn;

	conn->peer = *terms;
	assert(conn->peer.window >= EFA_RC_MIN_WINDOW && conn->peer.mtu >= EFA_RC_MIN_PACKET);
	assert(far->peer && !ep->probe.status && !(far->theirs & ~ep->local.adapter.direct));
	assert(policy.read_depth && policy.read_depth <= EFA_RC_READ_DEPTH);

	conn->policy = policy;
	conn->paths.proven = conn->paths.open;
	conn->paths.at[0].epoch = EFA_RC_FIRST_EPOCH;
	if (conn->state == EFA_RC_CONN_IDLE)
		conn->state = EFA_RC_CONN_RUNNING;
}

int efa_rc_channel_open_path(struct efa_rc_channel *channel, u8 number, u32 epoch,
			     struct efa_rc_rail *rail, u64 host, struct efa_rc_path_name *name)
{
	struct efa_rc_paths *paths = &channel->conn.paths;

	assert(!(paths->open & BIT(number)));
	assert(ep->state != EFA_RC_CM_ESTABLISHED || efa_rc_seq_before(paths->epoch, epoch));
	if (one_in(32))
		return take_from(-ENODEV, -ENOMEM);

	*name = (struct efa_rc_path_name) {};
	paths->open |= BIT(number);
	paths->at[number].epoch = epoch;
	paths->epoch = epoch;
	return 0;
}

void efa_rc_channel_use_path(struct efa_rc_channel *channel, u8 number,
			     const struct efa_rc_far_end *far)
{
	assert(far->peer && le32_to_cpu(far->name.address.qpn) <= U16_MAX);
	channel->conn.paths.proven |= channel->conn.paths.open & BIT(number);
}

void efa_rc_channel_drop_path(struct efa_rc_channel *channel, u8 number)
{
	channel->conn.paths.open &= ~BIT(number);
	channel->conn.paths.proven &= ~BIT(number);
}

void fabric_lose_path(void)
{
	if (channel->watcher && !efa_rc_conn_failed(&channel->conn)) {
		efa_rc_channel_drop_path(channel, take_below(3));
		wake_endpoint();
	}
}

void efa_rc_channel_take_roster(struct efa_rc_channel *channel, struct efa_rc_roster roster)
{
	for (u8 number = 0; number < EFA_RC_MAX_PATHS; number++)
		if (efa_rc_roster_lacks(roster, number, channel->conn.paths.at[number].epoch))
			efa_rc_channel_drop_path(channel, number);
}

void efa_rc_channel_note_epoch(struct efa_rc_channel *channel, u32 epoch)
{
	if (efa_rc_seq_before(channel->conn.paths.epoch, epoch))
		channel->conn.paths.epoch = epoch;
}

void efa_rc_channel_doubt(struct efa_rc_channel *channel)
{
	channel->conn.paths.proven = 0;
}

struct efa_rc_roster efa_rc_channel_roster(struct efa_rc_channel *channel)
{
	return efa_rc_roster_of(&channel->conn.paths);
}

struct efa_rc_channel_view efa_rc_channel_view(struct efa_rc_channel *channel)
{
	return (struct efa_rc_channel_view) {
		efa_rc_roster_of(&channel->conn.paths), channel->conn.paths.proven,
	};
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

void efa_rc_channel_set_access(struct efa_rc_channel *channel, int access)
{
	channel->conn.access = access;
}

/* No queue pair here has named another. */
static bool listens_by_number(struct efa_rc_endpoint *ep)
{
	return false;
}

const struct efa_rc_cm_ops efa_rc_meeting_cm_ops = { .listens = listens_by_number };

void efa_rc_channel_unwatch(struct efa_rc_channel *channel)
{
	channel->watcher = NULL;
}

void efa_rc_channel_put(struct efa_rc_channel *channel)
{
	channel->kref.users--;
}
