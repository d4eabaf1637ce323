// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Making paths for a connection that is established.
 *
 * The connecting end chooses a pair of adapters (pairing.c), opens a path on its own
 * and sends JOIN. The listening end opens one too, and answers with JOIN. Each then
 * probes the other, and starts to use the path if that works.
 *
 * To refuse a path, or to end one, an end only leaves it out of its roster. Packets
 * carry that, and so does PATHS, as there may be no path left for a packet. A number
 * is used again only when the listening end has said that it is free.
 */

#include <linux/slab.h>

#include "../fabric/errand.h"
#include "endpoint.h"

#define EFA_RC_JOIN_TIMEOUT	(6 * HZ)
/* After a message has found no memory. */
#define EFA_RC_SEND_RETRY	(HZ / 10)

/* For the listening end. */
static void efa_rc_list_adapters(struct efa_rc_joins *joins)
{
	struct efa_rc_rail *rails[EFA_RC_MAX_PATHS];
	u32 i, count = efa_rc_rails_get(rails, ARRAY_SIZE(rails));

	joins->news |= count != joins->nr_gids;
	joins->nr_gids = count;
	for (i = 0; i < count; i++) {
		joins->news |= !!memcmp(&joins->gids[i], &rails[i]->gid, sizeof(*joins->gids));
		joins->gids[i] = rails[i]->gid;
	}
	efa_rc_rails_put(rails, count);
}

/* The channel has started. If its first path is gone, the next look finds that. */
void efa_rc_joins_start(struct efa_rc_endpoint *ep)
{
	struct efa_rc_joins *joins = ep->joins;

	joins->first.state = EFA_RC_JOIN_UP;
	joins->first.ours = ep->rail->gid;
	joins->first.theirs = ep->remote.adapter;
	joins->at[0] = &joins->first;
	joins->epochs[0] = EFA_RC_FIRST_EPOCH;
	joins->told = (struct efa_rc_roster) { EFA_RC_FIRST_EPOCH, BIT(0) };
	joins->heard = joins->told;
	memcpy(joins->gids, (ep->passive ? &ep->local : &ep->remote)->adapter.gid,
	       sizeof(*joins->gids));
	joins->nr_gids = 1;

	/* A path that is made without the whole list might prove to be spare. */
	if (ep->passive)
		efa_rc_list_adapters(joins);
	else if (ep->in.accept.paths_follow)
		joins->nr_gids = 0;
}

static void efa_rc_join_let_go(struct efa_rc_join *join)
{
	efa_rc_probe_cancel(&join->probe);
	if (join->peer)
		efa_rc_peer_put(join->peer);
	if (join->rail)
		efa_rc_rail_put(join->rail);
	join->peer = NULL;
	join->rail = NULL;
}

static u32 efa_rc_joins_count(const struct efa_rc_joins *joins)
{
	u32 number, count = 0;

	for (number = 0; number < EFA_RC_MAX_PATHS; number++)
		count += !!joins->at[number];
	return count;
}

static void efa_rc_join_forget(struct efa_rc_endpoint *ep, u8 number)
{
	struct efa_rc_join *join = ep->joins->at[number];

	ep->joins->at[number] = NULL;
	efa_rc_join_let_go(join);
	if (join->charged)
		efa_rc_host_put_adapter(ep->host, join->theirs.gid);
	if (join != &ep->joins->first)
		kfree(join);
	efa_rc_quota_return(ep, EFA_RC_QUOTA_PATHS);
}

static void efa_rc_join_drop(struct efa_rc_endpoint *ep, u8 number)
{
	efa_rc_channel_drop_path(ep->channel, number);
	efa_rc_join_forget(ep, number);
}

/* Forget the paths that the connection has dropped. */
static void efa_rc_joins_look(struct efa_rc_endpoint *ep)
{
	u32 number;

	ep->joins->view = efa_rc_channel_view(ep->channel);
	for (number = 0; number < EFA_RC_MAX_PATHS; number++)
		if (ep->joins->at[number] && !(ep->joins->view.roster.open & BIT(number)))
			efa_rc_join_forget(ep, number);
}

void efa_rc_joins_end(struct efa_rc_endpoint *ep)
{
	u32 number;

	if (!ep->joins)
		return;

	efa_rc_outage_end(ep, false);
	for (number = 0; number < EFA_RC_MAX_PATHS; number++)
		if (ep->joins->at[number])
			efa_rc_join_forget(ep, number);
	kfree(ep->joins);
}

/* Return: whether it has gone. A socket that has failed is read first, as it may hold a CLOSE. */
static bool efa_rc_joins_send(struct efa_rc_endpoint *ep)
{
	int err = ep->joins->send_error ?:
		  efa_rc_socket_send(&ep->socket, &ep->out, le16_to_cpu(ep->out.hdr.length));

	if (err == -EAGAIN || err == -ENOMEM) {
		efa_rc_endpoint_run_by(ep, jiffies + EFA_RC_SEND_RETRY);
	} else if (err) {
		ep->joins->send_error = err;
		efa_rc_endpoint_run_by(ep, jiffies);
	}
	return !err;
}

bool efa_rc_rail_suits(struct efa_rc_endpoint *ep, struct efa_rc_rail *rail)
{
	return rail->mtu >= ep->channel->conn.tx.mtu && efa_rc_rail_responds(rail);
}

/* Open a path to @gid, and tell the peer. Return: it, or NULL. */
static struct efa_rc_join *efa_rc_join_open(struct efa_rc_endpoint *ep, u8 number, u32 epoch,
					    struct efa_rc_rail *rail, const u8 *gid)
{
	struct efa_rc_join *join = kzalloc(sizeof(*join), GFP_KERNEL);
	struct efa_rc_msg_join *msg = &ep->out.join;
	struct efa_rc_path_name name;
	struct efa_rc_peer *peer;

	if (!join ||
	    (efa_rc_joins_count(ep->joins) && !efa_rc_quota_take(ep, EFA_RC_QUOTA_PATHS))) {
		kfree(join);
		return NULL;
	}

	ep->joins->at[number] = join;
	kref_get(&rail->kref);
	join->rail = rail;
	join->ours = rail->gid;
	join->deadline = jiffies + EFA_RC_JOIN_TIMEOUT;
	memcpy(join->theirs.gid, gid, sizeof(join->theirs.gid));

	join->charged = efa_rc_host_get_adapter(ep->host, gid);
	if (!join->charged)
		goto drop;

	peer = efa_rc_rail_prepare(rail, gid, ep->channel->vector, ep->channel->use, true);
	if (IS_ERR(peer))
		goto drop;
	join->peer = peer;

	/* Another path is finding out already, and a probe would only wait for a slot. */
	if (!ep->passive && !ep->joins->stranded && efa_rc_peer_is_suspect(peer))
		goto drop;

	efa_rc_msg_init(&ep->out, EFA_RC_MSG_JOIN, ep->version);
	if (efa_rc_rail_describe(rail, &msg->adapter) ||
	    efa_rc_channel_open_path(ep->channel, number, epoch, rail, ep->host->id, &name))
		goto drop;

	ep->joins->epochs[number] = epoch;
	join->direct = msg->adapter.direct;
	msg->epoch = cpu_to_le32(epoch);
	msg->number = number;
	msg->handle = cpu_to_le16(name.handle);
	msg->adapter.address = name.address;
	memcpy(msg->gid, gid, sizeof(msg->gid));
	if (!efa_rc_joins_send(ep))
		goto drop;

	/* The peer takes a JOIN as news of that path alone. */
	ep->joins->told.epoch = epoch;
	ep->joins->told.open |= BIT(number);
	efa_rc_endpoint_run_by(ep, join->deadline);
	return join;

drop:
	efa_rc_join_drop(ep, number);
	return NULL;
}

/* For the connecting end. A failure shows only in that there is no such path. */
void efa_rc_join_ask(struct efa_rc_endpoint *ep, struct efa_rc_rail *rail, const union ib_gid *gid)
{
	struct efa_rc_joins *joins = ep->joins;
	u32 number, epoch = efa_rc_channel_roster(ep->channel).epoch + 1;

	if (!efa_rc_rail_responds(rail))
		return;

	for (number = 0; number < EFA_RC_MAX_PATHS; number++) {
		if (!joins->at[number] &&
		    efa_rc_roster_lacks(joins->heard, number, joins->epochs[number])) {
			efa_rc_join_open(ep, number, epoch, rail, gid->raw);
			return;
		}
	}
}

static void efa_rc_join_probe(struct efa_rc_endpoint *ep, const struct efa_rc_msg_join *msg)
{
	struct efa_rc_join *join = ep->joins->at[msg->number];

	join->state = EFA_RC_JOIN_PROBING;
	join->theirs = msg->adapter;
	join->their_handle = le16_to_cpu(msg->handle);
	if (efa_rc_probe_start(&join->probe, join->peer, ep->host->id, ep->user, &join->theirs,
			       join->direct, &ep->work))
		efa_rc_join_drop(ep, msg->number);
}

static void efa_rc_join_agree(struct efa_rc_endpoint *ep, const struct efa_rc_msg_join *msg)
{
	struct efa_rc_rail *rails[EFA_RC_MAX_PATHS];
	u32 i, count = efa_rc_rails_get(rails, ARRAY_SIZE(rails));

	for (i = 0; i < count; i++)
		if (!memcmp(rails[i]->gid.raw, msg->gid, sizeof(msg->gid)))
			break;

	if (i < count && efa_rc_rail_suits(ep, rails[i]) &&
	    efa_rc_join_open(ep, msg->number, le32_to_cpu(msg->epoch), rails[i], msg->adapter.gid))
		efa_rc_join_probe(ep, msg);
	else
		ep->joins->news = true;
	efa_rc_channel_note_epoch(ep->channel, le32_to_cpu(msg->epoch));
	efa_rc_rails_put(rails, count);
}

enum efa_rc_reason efa_rc_take_join(struct efa_rc_endpoint *ep)
{
	const struct efa_rc_msg_join *msg = &ep->in.join;
	struct efa_rc_joins *joins = ep->joins;
	u32 epoch = le32_to_cpu(msg->epoch);
	struct efa_rc_join *join;

	efa_rc_joins_look(ep);
	join = joins->at[msg->number];
	if (ep->passive) {
		if (join || !efa_rc_seq_before(joins->view.roster.epoch, epoch))
			return EFA_RC_REASON_PROTOCOL;
		efa_rc_join_agree(ep, msg);
		return 0;
	}

	/* We may have dropped it since. */
	if (join && join->state == EFA_RC_JOIN_ASKED && joins->epochs[msg->number] == epoch) {
		if (memcmp(join->theirs.gid, msg->adapter.gid, sizeof(join->theirs.gid)))
			return EFA_RC_REASON_PROTOCOL;
		efa_rc_join_probe(ep, msg);
	}
	return 0;
}

enum efa_rc_reason efa_rc_take_paths(struct efa_rc_endpoint *ep)
{
	const struct efa_rc_msg_paths *msg = &ep->in.paths;
	size_t size = msg->nr_adapters * sizeof(*msg->gids);
	struct efa_rc_joins *joins = ep->joins;

	joins->heard = efa_rc_roster_unpack(msg->roster);
	efa_rc_channel_take_roster(ep->channel, joins->heard);
	if (ep->passive) {
		/* The JOIN of an epoch that we have not seen was never sent. */
		efa_rc_channel_note_epoch(ep->channel, joins->heard.epoch);
		return 0;
	}

	/* Only this end can make a path, and it may have sent nothing that would show the need. */
	if (msg->stranded)
		efa_rc_channel_doubt(ep->channel);
	if (msg->nr_adapters != joins->nr_gids || memcmp(joins->gids, msg->gids, size)) {
		memcpy(joins->gids, msg->gids, size);
		joins->nr_gids = msg->nr_adapters;
		efa_rc_pairing_hasten(ep);
	}
	return 0;
}

static void efa_rc_join_finish(struct efa_rc_endpoint *ep, u8 number)
{
	struct efa_rc_join *join = ep->joins->at[number];
	struct efa_rc_far_end far = {
		.peer = join->peer,
		.name = { join->theirs.address, join->their_handle },
		.ours = join->probe.direct,
		/* If its own probe finds otherwise, it leaves our grants unused. */
		.theirs = join->probe.direct,
	};

	efa_rc_channel_use_path(ep->channel, number, &far);
	efa_rc_join_let_go(join);
	join->state = EFA_RC_JOIN_UP;
}

static void efa_rc_join_tend(struct efa_rc_endpoint *ep, u8 number)
{
	struct efa_rc_join *join = ep->joins->at[number];
	int status = -EINPROGRESS;

	if (join->state == EFA_RC_JOIN_PROBING)
		status = efa_rc_probe_status(&join->probe);

	if (!status)
		efa_rc_join_finish(ep, number);
	else if (status != -EINPROGRESS || time_is_before_eq_jiffies(join->deadline))
		efa_rc_join_drop(ep, number);
	else
		efa_rc_endpoint_run_by(ep, join->deadline);
}

static void efa_rc_tell_paths(struct efa_rc_endpoint *ep)
{
	struct efa_rc_msg_paths *msg = &ep->out.paths;
	struct efa_rc_joins *joins = ep->joins;
	struct efa_rc_roster roster = efa_rc_channel_roster(ep->channel);

	if (!joins->news && !memcmp(&roster, &joins->told, sizeof(roster)))
		return;

	efa_rc_msg_init(&ep->out, EFA_RC_MSG_PATHS, ep->version);
	msg->roster = efa_rc_roster_pack(roster);
	msg->stranded = joins->stranded;
	msg->nr_adapters = ep->passive ? joins->nr_gids : 0;
	memcpy(msg->gids, joins->gids, msg->nr_adapters * sizeof(*msg->gids));
	if (efa_rc_joins_send(ep)) {
		joins->told = roster;
		joins->news = false;
	}
}

/* Each time that the work has found no event. */
void efa_rc_joins_tend(struct efa_rc_endpoint *ep)
{
	struct efa_rc_joins *joins = ep->joins;
	u32 number;

	if (xchg(&ep->rails_changed, 0)) {
		if (ep->passive)
			efa_rc_list_adapters(joins);
		else
			efa_rc_pairing_hasten(ep);
	}

	efa_rc_joins_look(ep);
	for (number = 0; number < EFA_RC_MAX_PATHS; number++)
		if (joins->at[number] && joins->at[number]->state != EFA_RC_JOIN_UP)
			efa_rc_join_tend(ep, number);

	efa_rc_outage_tend(ep);

	/* TCP gives up at once on data that follows many lost keep-alives. */
	if (READ_ONCE(ep->keepalive.alarmed))
		return;

	if (!ep->passive)
		efa_rc_pairing_tend(ep);
	efa_rc_tell_paths(ep);
}
