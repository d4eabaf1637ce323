// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The handshake's front end for queue pairs that name each other by GID and number.
 *
 * The GID of a link for applications is its IP address. The queue pair with the lower
 * address and number dials, for as long as the other is not ready. That one waits in a table,
 * and accepts only the peer that it has named itself. Neither hears of the outcome: a
 * connection that fails shows that when it is used.
 */

#include <linux/hashtable.h>
#include <rdma/ib_addr.h>

#include "cm.h"
#include "endpoint.h"

#define EFA_RC_MEETING_HASH_BITS	8

/* Nests inside an endpoint's lock. */
static DEFINE_MUTEX(efa_rc_meetings_lock);
static DEFINE_HASHTABLE(efa_rc_meetings, EFA_RC_MEETING_HASH_BITS);

static bool efa_rc_is_gid(const struct sockaddr_storage *addr, const union ib_gid *gid)
{
	union ib_gid own;

	return !rdma_ip2gid((struct sockaddr *)addr, &own) && !memcmp(&own, gid, sizeof(own));
}

static bool efa_rc_meeting_awaits(const struct efa_rc_meeting *meeting, struct efa_rc_endpoint *ep,
				  const struct efa_rc_msg_numbers *numbers)
{
	return meeting->ours.qpn == le32_to_cpu(numbers->receiver) &&
	       meeting->theirs.qpn == le32_to_cpu(numbers->sender) &&
	       efa_rc_is_gid(&ep->local.addr, &meeting->ours.gid) &&
	       efa_rc_is_gid(&ep->remote.addr, &meeting->theirs.gid) &&
	       efa_rc_channel_is_new(meeting->channel);
}

/* Return: the channel that waits for the peer of @ep, with a reference, or NULL. */
static struct efa_rc_channel *efa_rc_meeting_find(struct efa_rc_endpoint *ep)
{
	struct ib_device *ibdev = efa_rc_link_at(&ep->local.addr);
	struct efa_rc_channel *channel = NULL;
	struct efa_rc_msg_numbers numbers;
	struct efa_rc_meeting *meeting;

	if (!ibdev)
		return NULL;

	memcpy(&numbers, ep->remote.private.data, sizeof(numbers));
	guard(mutex)(&efa_rc_meetings_lock);

	hash_for_each_possible(efa_rc_meetings, meeting, node, le32_to_cpu(numbers.receiver)) {
		if (meeting->ibdev == ibdev && efa_rc_meeting_awaits(meeting, ep, &numbers)) {
			channel = meeting->channel;
			kref_get(&channel->kref);
			break;
		}
	}
	ib_device_put(ibdev);
	return channel;
}

static bool efa_rc_meeting_listens(struct efa_rc_endpoint *ep)
{
	struct efa_rc_channel *channel = efa_rc_meeting_find(ep);

	efa_rc_channel_put(channel);
	return channel;
}

/* The depths are set only with RTS, and more READs than were asked for do no harm. */
static int efa_rc_meeting_attach(struct efa_rc_endpoint *ep, struct efa_rc_channel *channel)
{
	return efa_rc_endpoint_attach(ep, channel, EFA_RC_READ_DEPTH, EFA_RC_READ_DEPTH);
}

static int efa_rc_meeting_request(struct efa_rc_endpoint *ep)
{
	struct efa_rc_channel *channel = efa_rc_meeting_find(ep);
	int err = channel ? efa_rc_meeting_attach(ep, channel) : -ENOENT;

	efa_rc_channel_put(channel);
	return err;
}

const struct efa_rc_cm_ops efa_rc_meeting_cm_ops = {
	.listens = efa_rc_meeting_listens,
	.request = efa_rc_meeting_request,
};

static struct sockaddr_storage efa_rc_meeting_addr(const struct efa_rc_meeting *meeting,
						   const union ib_gid *gid)
{
	struct sockaddr_storage addr = {};

	rdma_gid2ip((struct sockaddr *)&addr, gid);
	if (addr.ss_family == AF_INET6)
		((struct sockaddr_in6 *)&addr)->sin6_scope_id = meeting->ifindex;
	return addr;
}

static int efa_rc_meeting_dial(struct efa_rc_meeting *meeting, bool loopback)
{
	struct sockaddr_storage remote = efa_rc_meeting_addr(meeting, &meeting->theirs.gid);
	struct efa_rc_msg_numbers numbers = {
		.sender = cpu_to_le32(meeting->ours.qpn),
		.receiver = cpu_to_le32(meeting->theirs.qpn),
	};
	struct efa_rc_endpoint *ep;
	int err = -ENOSPC;

	ep = efa_rc_endpoint_create(&efa_rc_meeting_cm_ops, EFA_RC_CM_DIALING, &remote);
	if (!ep)
		return -ENOMEM;

	ep->local.addr = efa_rc_meeting_addr(meeting, &meeting->ours.gid);
	ep->local.private.length = sizeof(numbers);
	memcpy(ep->local.private.data, &numbers, sizeof(numbers));
	ep->by_number = true;
	ep->loopback = loopback;
	ep->user = true;
	if (efa_rc_quota_take(ep, EFA_RC_QUOTA_CONNECTIONS))
		err = efa_rc_meeting_attach(ep, meeting->channel);

	if (err)
		ep->state = EFA_RC_CM_CLOSED;
	efa_rc_endpoint_release(ep);
	return err;
}

static void efa_rc_meeting_expire(struct work_struct *work)
{
	struct efa_rc_meeting *meeting = container_of(work, struct efa_rc_meeting, timeout.work);

	efa_rc_channel_give_up(meeting->channel);
}

/* The fields above @meeting->node are set. After a success, efa_rc_meeting_end() is due. */
int efa_rc_meeting_begin(struct efa_rc_meeting *meeting)
{
	int order = memcmp(&meeting->ours.gid, &meeting->theirs.gid, sizeof(union ib_gid)) ?:
		    (int)(meeting->ours.qpn - meeting->theirs.qpn);

	INIT_HLIST_NODE(&meeting->node);
	INIT_DELAYED_WORK(&meeting->timeout, efa_rc_meeting_expire);
	if (order <= 0)
		return efa_rc_meeting_dial(meeting, !order);

	guard(mutex)(&efa_rc_meetings_lock);
	hash_add(efa_rc_meetings, &meeting->node, meeting->ours.qpn);
	return 0;
}

/* A send waits for it, and is to wait no longer than for a path. */
void efa_rc_meeting_hurry(struct efa_rc_meeting *meeting)
{
	queue_delayed_work(efa_rc_conn_wq, &meeting->timeout, efa_rc_outage_limit() * HZ);
}

/* Its endpoint ends when the channel fails. */
void efa_rc_meeting_end(struct efa_rc_meeting *meeting)
{
	scoped_guard(mutex, &efa_rc_meetings_lock)
		hash_del(&meeting->node);
	cancel_delayed_work_sync(&meeting->timeout);
}
