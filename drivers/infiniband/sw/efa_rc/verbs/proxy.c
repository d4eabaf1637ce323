// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A queue pair as iw_cm sees it.
 *
 * iw_cm keeps a reference to a struct ib_qp for as long as it likes, and changes
 * its state through that. The core frees the real one when destroy_qp returns, so
 * siw waits there until iw_cm has let go. That deadlocks the consumers that destroy
 * a queue pair under a lock which their CM handler takes, and the core offers no
 * other way to outlive the call. So iw_cm is given a proxy: a second struct ib_qp,
 * with just what ib_modify_qp() reads, that stands for the same channel.
 */

#include <linux/slab.h>

#include "../cm/cm.h"
#include "link.h"

struct efa_rc_proxy {
	struct efa_rc_qp qp;
	struct kref kref;
	/* Of the application that has made or last reset it, or NULL. */
	struct mm_struct *mm;
	/* The last of its threads for which iw_cm has taken this. Only to compare. */
	struct task_struct *taker;
};

static struct efa_rc_proxy *to_efa_rc_proxy(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct efa_rc_proxy, qp.ibqp);
}

/* Any user can have iw_cm ask for any number, even of a queue pair that is being destroyed. */
static struct ib_qp *efa_rc_proxy_get(struct ib_device *ibdev, int qpn)
{
	struct xarray *qps = &to_efa_rc_link(ibdev)->qps;
	struct ib_qp *ibqp;

	xa_lock(qps);
	ibqp = xa_load(qps, qpn);
	if (ibqp)
		kref_get(&to_efa_rc_proxy(ibqp)->kref);
	xa_unlock(qps);
	return ibqp;
}

static struct ib_qp *efa_rc_proxy_take(struct ib_device *ibdev, int qpn)
{
	struct ib_qp *ibqp = efa_rc_proxy_get(ibdev, qpn);

	if (ibqp && to_efa_rc_proxy(ibqp)->mm && to_efa_rc_proxy(ibqp)->mm == current->mm)
		WRITE_ONCE(to_efa_rc_proxy(ibqp)->taker, current);
	return ibqp;
}

/* iw_cm calls this only straight after efa_rc_proxy_take(), which has taken the reference. */
static void efa_rc_proxy_keep(struct ib_qp *ibqp)
{
}

static void efa_rc_proxy_release(struct kref *kref)
{
	struct efa_rc_proxy *proxy = container_of(kref, struct efa_rc_proxy, kref);

	efa_rc_channel_put(proxy->qp.channel);
	if (proxy->mm)
		mmdrop(proxy->mm);
	kfree(proxy);
}

static void efa_rc_proxy_put(struct ib_qp *ibqp)
{
	kref_put(&to_efa_rc_proxy(ibqp)->kref, efa_rc_proxy_release);
}

/* Return: its channel with a reference, or NULL. Netlink can ask while it is being destroyed. */
struct efa_rc_channel *efa_rc_qp_get_channel(struct ib_qp *ibqp)
{
	struct ib_qp *proxy = efa_rc_proxy_get(ibqp->device, ibqp->qp_num);
	struct efa_rc_channel *channel;

	if (!proxy)
		return NULL;

	channel = to_efa_rc_qp(proxy)->channel;
	kref_get(&channel->kref);
	efa_rc_proxy_put(proxy);
	return channel;
}

/* Return: a proxy for @qp as it is with @channel, or NULL. */
static struct ib_qp *efa_rc_proxy_alloc(struct efa_rc_qp *qp, struct efa_rc_channel *channel)
{
	struct efa_rc_proxy *proxy = kzalloc(sizeof(*proxy), efa_rc_gfp(qp->user));
	struct ib_qp *ibqp;

	if (!proxy)
		return NULL;

	ibqp = &proxy->qp.ibqp;
	ibqp->device = qp->ibqp.device;
	ibqp->real_qp = ibqp;
	ibqp->qp_type = IB_QPT_RC;
	ibqp->qp_num = qp->ibqp.qp_num;
	ibqp->port = 1;
	kref_init(&proxy->kref);
	kref_get(&channel->kref);
	proxy->qp.channel = channel;
	if (qp->user) {
		proxy->mm = current->mm;
		mmgrab(proxy->mm);
	}
	return ibqp;
}

/* It also gives @qp its number. */
int efa_rc_proxy_create(struct efa_rc_qp *qp)
{
	struct efa_rc_link *link = to_efa_rc_link(qp->ibqp.device);
	struct ib_qp *ibqp = efa_rc_proxy_alloc(qp, qp->channel);

	if (!ibqp)
		return -ENOMEM;

	/* Numbers 0 and 1 mean something else to the core. */
	if (xa_alloc_cyclic(&link->qps, &ibqp->qp_num, ibqp, XA_LIMIT(2, EFA_RC_MAX_QP + 1),
			    &link->next_qpn, GFP_KERNEL) < 0) {
		efa_rc_proxy_put(ibqp);
		return -ENOMEM;
	}

	qp->ibqp.qp_num = ibqp->qp_num;
	return 0;
}

/* For a reset. An id that has the old proxy can then do nothing to the new @channel. */
int efa_rc_proxy_replace(struct efa_rc_qp *qp, struct efa_rc_channel *channel)
{
	struct ib_qp *ibqp = efa_rc_proxy_alloc(qp, channel);

	if (!ibqp)
		return -ENOMEM;

	efa_rc_proxy_put(xa_store(&to_efa_rc_link(ibqp->device)->qps, ibqp->qp_num, ibqp,
				  GFP_KERNEL));
	return 0;
}

void efa_rc_proxy_destroy(struct efa_rc_qp *qp)
{
	efa_rc_proxy_put(xa_erase(&to_efa_rc_link(qp->ibqp.device)->qps, qp->ibqp.qp_num));
}

/*
 * Any user can name any number through /dev/infiniband/rdma_cm. So an id gets only the
 * queue pair that rdma_create_qp() made for it; or with none, one of the calling process.
 * That has to be the proxy that iw_cm has just taken, and not one from a reset since.
 *
 * Return: its channel with a reference, or NULL.
 */
static struct efa_rc_channel *efa_rc_own_channel(struct iw_cm_id *cm_id, u32 qpn)
{
	struct ib_qp *made = efa_rc_rdma_id(cm_id)->qp;
	struct ib_qp *ibqp = efa_rc_proxy_get(cm_id->device, qpn);
	struct efa_rc_channel *channel = NULL;

	if (!ibqp)
		return NULL;

	if (made ? made->device == cm_id->device && made->qp_num == qpn :
		   READ_ONCE(to_efa_rc_proxy(ibqp)->taker) == current &&
		   to_efa_rc_proxy(ibqp)->mm == current->mm) {
		channel = to_efa_rc_qp(ibqp)->channel;
		kref_get(&channel->kref);
	}
	efa_rc_proxy_put(ibqp);
	return channel;
}

static int efa_rc_iw_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct efa_rc_channel *channel __free(efa_rc_channel) =
		efa_rc_own_channel(cm_id, param->qpn);

	if (channel && efa_rc_conn_is_user(&channel->conn))
		return efa_rc_user_connect(cm_id, param, channel);
	return efa_rc_connect(cm_id, param, channel);
}

static int efa_rc_iw_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct efa_rc_channel *channel __free(efa_rc_channel) =
		efa_rc_own_channel(cm_id, param->qpn);

	if (channel && efa_rc_conn_is_user(&channel->conn))
		return efa_rc_user_accept(cm_id, param, channel);
	return efa_rc_accept(cm_id, param, channel);
}

const struct ib_device_ops efa_rc_iw_ops = {
	.iw_get_qp = efa_rc_proxy_take,
	.iw_add_ref = efa_rc_proxy_keep,
	.iw_rem_ref = efa_rc_proxy_put,
	.iw_create_listen = efa_rc_create_listen,
	.iw_destroy_listen = efa_rc_destroy_listen,
	.iw_connect = efa_rc_iw_connect,
	.iw_accept = efa_rc_iw_accept,
	.iw_reject = efa_rc_reject,
};
