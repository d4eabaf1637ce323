// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Connects and accepts of applications, which iw_cm trusts too far.
 *
 * While it waits for the event that ends one, a stray rdma_reject() leads it to a BUG(). Calls
 * on an id exclude each other, so we return only when it has had that event. An accept's comes
 * at once. A connect's cannot, as the program may be the one to accept it. So iw_cm alone is
 * told that it has succeeded, and the real outcome goes straight to rdma_cm.
 */

#include "cm.h"
#include "endpoint.h"

/* Comes between iw_cm and rdma_cm, for one event. */
struct efa_rc_tap {
	iw_cm_handler handler;
	void *context;
	struct completion passed;
};

/* Gets the endpoint's events in place of @cm_id. Its last reference is the close. */
struct efa_rc_stand_in {
	struct iw_cm_id id;
	struct iw_cm_id *cm_id;
	struct efa_rc_channel *channel;
	struct kref kref;
	struct work_struct work;
	struct iw_cm_event reply;
	u8 private[U8_MAX];
	bool owes_close;
};

static void efa_rc_tap_remove(struct iw_cm_id *cm_id)
{
	struct efa_rc_tap *tap = cm_id->context;

	cm_id->cm_handler = tap->handler;
	cm_id->context = tap->context;
	complete_all(&tap->passed);
}

static int efa_rc_tap_event(struct iw_cm_id *cm_id, struct iw_cm_event *event)
{
	/* ORDER: rdma_cm's handler waits for the call that waits for this. */
	efa_rc_tap_remove(cm_id);
	return event->event == IW_CM_EVENT_CONNECT_REPLY ? 0 : cm_id->cm_handler(cm_id, event);
}

static void efa_rc_tap_insert(struct efa_rc_tap *tap, struct iw_cm_id *cm_id)
{
	tap->handler = cm_id->cm_handler;
	tap->context = cm_id->context;
	init_completion(&tap->passed);
	cm_id->cm_handler = efa_rc_tap_event;
	cm_id->context = tap;
}

/* After an error, no event follows. */
static int efa_rc_tap_wait(struct efa_rc_tap *tap, struct iw_cm_id *cm_id, int err)
{
	if (err)
		efa_rc_tap_remove(cm_id);
	wait_for_completion(&tap->passed);
	return err;
}

static int efa_rc_raise_bare(struct iw_cm_id *cm_id, enum iw_cm_event_type type)
{
	struct iw_cm_event event = {
		.event = type,
		.local_addr = cm_id->local_addr,
		.remote_addr = cm_id->remote_addr,
	};

	return cm_id->event_handler(cm_id, &event);
}

static struct efa_rc_stand_in *to_efa_rc_stand_in(struct iw_cm_id *id)
{
	return container_of(id, struct efa_rc_stand_in, id);
}

static void efa_rc_stand_in_release(struct kref *kref)
{
	struct efa_rc_stand_in *own = container_of(kref, struct efa_rc_stand_in, kref);

	if (own->owes_close)
		efa_rc_raise_bare(own->cm_id, IW_CM_EVENT_CLOSE);
	own->cm_id->rem_ref(own->cm_id);
	efa_rc_channel_put(own->channel);
	kfree(own);
}

static void efa_rc_stand_in_get(struct iw_cm_id *id)
{
	kref_get(&to_efa_rc_stand_in(id)->kref);
}

static void efa_rc_stand_in_put(struct iw_cm_id *id)
{
	kref_put(&to_efa_rc_stand_in(id)->kref, efa_rc_stand_in_release);
}

static void efa_rc_stand_in_reply(struct work_struct *work)
{
	struct efa_rc_stand_in *own = container_of(work, struct efa_rc_stand_in, work);
	struct efa_rc_channel *channel = own->channel;

	scoped_guard(mutex, &channel->id_lock) {
		own->owes_close = channel->id_left || !own->reply.status;
		if (!channel->id_left)
			WARN_ON_ONCE(own->id.cm_handler(&own->id, &own->reply));
	}
	efa_rc_stand_in_put(&own->id);
}

/* rdma_cm's locks come before the endpoint's, which is held. */
static int efa_rc_stand_in_event(struct iw_cm_id *id, struct iw_cm_event *event)
{
	struct efa_rc_stand_in *own = to_efa_rc_stand_in(id);

	if (event->event != IW_CM_EVENT_CONNECT_REPLY)
		return 0;

	own->reply = *event;
	own->reply.local_addr = id->local_addr;
	own->reply.remote_addr = id->remote_addr;
	if (event->private_data)
		own->reply.private_data = memcpy(own->private, event->private_data,
						 event->private_data_len);
	kref_get(&own->kref);
	queue_work(efa_rc_user_wq, &own->work);
	return 0;
}

/* rdma_cm gives it to no RNIC. But for a state that iw_cm ignores, it goes by our mask. */
static void efa_rc_note_timeout(struct iw_cm_id *cm_id, struct efa_rc_channel *channel)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	int mask = IB_QP_TIMEOUT;

	rdma_init_qp_attr(efa_rc_rdma_id(cm_id), &attr, &mask);
	WRITE_ONCE(channel->id_timeout, attr.timeout);
}

int efa_rc_user_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param,
			struct efa_rc_channel *channel)
{
	struct efa_rc_stand_in *own = kzalloc(sizeof(*own), efa_rc_gfp(true));
	struct efa_rc_tap tap;
	int err;

	if (!own)
		return -ENOMEM;

	own->id = *cm_id;
	own->id.event_handler = efa_rc_stand_in_event;
	own->id.add_ref = efa_rc_stand_in_get;
	own->id.rem_ref = efa_rc_stand_in_put;
	kref_init(&own->kref);
	INIT_WORK(&own->work, efa_rc_stand_in_reply);
	cm_id->add_ref(cm_id);
	own->cm_id = cm_id;
	kref_get(&channel->kref);
	own->channel = channel;

	efa_rc_note_timeout(cm_id, channel);
	/* ORDER: after an error, rdma_cm would flush iw_cm's work under a lock that it takes. */
	err = efa_rc_connect(&own->id, param, channel);
	if (!err) {
		efa_rc_tap_insert(&tap, cm_id);
		WARN_ON_ONCE(efa_rc_tap_wait(&tap, cm_id,
					     efa_rc_raise_bare(cm_id, IW_CM_EVENT_CONNECT_REPLY)));
	}
	efa_rc_stand_in_put(&own->id);
	return err;
}

int efa_rc_user_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param,
		       struct efa_rc_channel *channel)
{
	struct efa_rc_tap tap;

	efa_rc_note_timeout(cm_id, channel);
	efa_rc_tap_insert(&tap, cm_id);
	return efa_rc_tap_wait(&tap, cm_id, efa_rc_accept(cm_id, param, channel));
}

/* iw_cm is ending the connection of @channel, as it does before rdma_cm frees the id. */
void efa_rc_user_id_leaves(struct efa_rc_channel *channel)
{
	guard(mutex)(&channel->id_lock);
	channel->id_left = true;
}
