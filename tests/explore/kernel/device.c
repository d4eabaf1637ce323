// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ib_core: devices and their one client, and making and freeing objects. */

#include "adapter/adapter.h"

static typeof(*current->nsproxy) namespaces = { &init_net };
static struct task_struct process = { (void *)&process, "application", &namespaces };
struct task_struct *const current = &process;

const char *ib_wc_status_msg(enum ib_wc_status status)
{
	static const char *const names[] = {
		"success", "a local length error", "a local QP error", "a local protection error",
		"a flush", "a bind error", "a bad response", "an invalid request",
		"a remote access error", "a remote operation error", "too many retries",
		"too many RNR retries", "an invalid RD request", "a remote abort", "a fatal error",
		"a response timeout", "a general error",
	};

	return names[status];
}

void ib_set_device_ops(struct ib_device *device, const struct ib_device_ops *ops)
{
	const unsigned long *from = (const void *)ops;
	unsigned long *to = (void *)&device->ops;

	for (size_t i = 0; i < sizeof(*ops) / sizeof(*to); i++)
		to[i] = to[i] ?: from[i];
}

int ib_register_device(struct ib_device *device, const char *name, struct device *dma_device)
{
	strscpy(device->dev.name, name, sizeof(device->dev.name));
	this_host->link = device;
	return device->ops.query_device(device, &device->attrs, NULL);
}

void ib_dealloc_device(struct ib_device *device)
{
	device->ops.dealloc_driver(device);
	kfree(device);
}

void ib_unregister_driver(enum rdma_driver_id id)
{
	struct ib_device *link = this_host->link;

	this_host->link = NULL;
	assert(!link->objects);
	while (link->users)
		fsleep(USEC_PER_MSEC);
	ib_dealloc_device(link);
}

struct ib_device *ib_device_get_by_netdev(struct net_device *netdev, enum rdma_driver_id id)
{
	if (this_host->link)
		this_host->link->users++;
	return this_host->link;
}

bool ib_device_try_get(struct ib_device *device)
{
	device->users += device == this_host->link;
	return device == this_host->link;
}

/* The interface is always up. */
int ib_query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	*attr = (struct ib_port_attr) { .state = IB_PORT_ACTIVE };
	return device->ops.query_port(device, port, attr);
}

void rdma_link_register(struct rdma_link_ops *ops)
{
	this_host->link_ops = ops;
}

int ib_register_client(struct ib_client *client)
{
	this_host->client = client;
	for (int i = 0; i < this_host->spec.adapters; i++)
		adapter_plug(this_host->adapters[i]);
	return 0;
}

void ib_unregister_client(struct ib_client *client)
{
	for (int i = 0; i < this_host->spec.adapters; i++)
		adapter_unplug(this_host->adapters[i]);
	this_host->client = NULL;
}

/* Every object starts with its device. */
static void *object_alloc(struct ib_device *device, size_t size)
{
	struct ib_device **object = kzalloc(size, GFP_KERNEL);

	if (object) {
		*object = device;
		device->objects++;
	}
	return object;
}

static void object_free(void *object, int err)
{
	assert(!err);
	(*(struct ib_device **)object)->objects--;
	kfree(object);
}

static void *object_made(void *object, int err)
{
	if (!err)
		return object;

	object_free(object, 0);
	return ERR_PTR(err);
}

struct ib_pd *ib_alloc_pd(struct ib_device *device, int flags)
{
	struct ib_pd *pd = object_alloc(device, device->ops.size_ib_pd);

	if (!pd)
		return ERR_PTR(-ENOMEM);

	pd->local_dma_lkey = device->local_dma_lkey;
	return object_made(pd, device->ops.alloc_pd(pd, NULL));
}

void ib_dealloc_pd(struct ib_pd *pd)
{
	object_free(pd, pd->device->ops.dealloc_pd(pd, NULL));
}

struct ib_ah *rdma_create_ah(struct ib_pd *pd, struct rdma_ah_attr *attr, int flags)
{
	struct ib_ah *ah = object_alloc(pd->device, pd->device->ops.size_ib_ah);

	if (!ah)
		return ERR_PTR(-ENOMEM);

	ah->pd = pd;
	return object_made(ah, pd->device->ops.create_ah(ah, attr));
}

void rdma_destroy_ah(struct ib_ah *ah, int flags)
{
	object_free(ah, ah->device->ops.destroy_ah(ah));
}

static struct ib_mr *mr_made(struct ib_mr *mr, struct ib_pd *pd, enum ib_mr_type type)
{
	if (IS_ERR(mr))
		return mr;

	mr->device = pd->device;
	mr->pd = pd;
	mr->type = type;
	pd->device->objects++;
	return mr;
}

struct ib_mr *ib_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	return mr_made(pd->device->ops.alloc_mr(pd, type, max_pages), pd, type);
}

int ib_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset,
		 unsigned int page_size)
{
	mr->page_size = page_size;
	return mr->device->ops.map_mr_sg(mr, sg, nents, offset);
}

/* The list must have no gaps. */
int ib_sg_to_pages(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset,
		   int (*add_page)(struct ib_mr *mr, u64 addr))
{
	mr->iova = sg->address;
	mr->length = 0;
	for (int i = 0; i < nents; i++) {
		u64 start = sg[i].address, end = start + sg[i].length;

		assert(!i || IS_ALIGNED(start, mr->page_size));
		assert(i == nents - 1 || IS_ALIGNED(end, mr->page_size));
		for (u64 page = ALIGN_DOWN(start, mr->page_size); page < end; page += mr->page_size)
			if (add_page(mr, page))
				return i ?: -ENOMEM;
		mr->length += sg[i].length;
	}
	return nents;
}

int ib_dereg_mr(struct ib_mr *mr)
{
	struct ib_device *device = mr->device;
	int err = device->ops.dereg_mr(mr, NULL);

	device->objects -= !err;
	return err;
}

struct ib_mr *ib_reg_user_mr(struct ib_pd *pd, void *mem, size_t length, u64 iova, int access)
{
	return mr_made(pd->device->ops.reg_user_mr(pd, (uintptr_t)mem, length, iova, access,
						   &(struct ib_udata) {}), pd, IB_MR_TYPE_USER);
}

struct ib_umem *ib_umem_get_va(struct ib_device *device, uintptr_t addr, size_t size, int access)
{
	struct ib_umem *umem = kzalloc(sizeof(*umem), GFP_KERNEL);

	if (!umem)
		return ERR_PTR(-ENOMEM);

	*umem = (struct ib_umem) { addr, { { addr & PAGE_MASK, PAGE_ALIGN(addr + size) } } };
	return umem;
}

struct ib_mw *ib_alloc_mw(struct ib_pd *pd, enum ib_mw_type type)
{
	struct ib_mw *mw = object_alloc(pd->device, pd->device->ops.size_ib_mw);

	if (!mw)
		return ERR_PTR(-ENOMEM);

	mw->pd = pd;
	mw->type = type;
	return object_made(mw, pd->device->ops.alloc_mw(mw, &(struct ib_udata) {}));
}

void ib_dealloc_mw(struct ib_mw *mw)
{
	object_free(mw, mw->device->ops.dealloc_mw(mw));
}

struct ib_cq *ib_create_cq_user(struct ib_device *device, ib_comp_handler handler, void *context,
				const struct ib_cq_init_attr *attr, struct ib_udata *cmd)
{
	struct ib_cq *cq = object_alloc(device, device->ops.size_ib_cq);

	if (!cq)
		return ERR_PTR(-ENOMEM);

	cq->comp_handler = handler;
	cq->cq_context = context;
	cq->uobject = cmd ? cq : NULL;
	return object_made(cq, device->ops.create_cq(cq, attr, cmd ? &(struct uverbs_attr_bundle) {
		*cmd
	} : NULL));
}

struct ib_cq *ib_create_cq(struct ib_device *device, ib_comp_handler handler, void *event_handler,
			   void *context, const struct ib_cq_init_attr *attr)
{
	return ib_create_cq_user(device, handler, context, attr, NULL);
}

void ib_destroy_cq(struct ib_cq *cq)
{
	object_free(cq, cq->device->ops.destroy_cq(cq, NULL));
}

struct ib_qp *ib_create_qp_user(struct ib_pd *pd, struct ib_qp_init_attr *attr,
				struct ib_udata *cmd)
{
	struct ib_qp *qp = object_alloc(pd->device, pd->device->ops.size_ib_qp);

	if (!qp)
		return ERR_PTR(-ENOMEM);

	qp->pd = pd;
	qp->send_cq = attr->send_cq;
	qp->recv_cq = attr->recv_cq;
	qp->srq = attr->srq;
	qp->real_qp = qp;
	qp->qp_context = attr->qp_context;
	qp->qp_type = attr->qp_type;
	return object_made(qp, pd->device->ops.create_qp(qp, attr, cmd));
}

void ib_destroy_qp(struct ib_qp *qp)
{
	object_free(qp, qp->device->ops.destroy_qp(qp, NULL));
}

struct ib_srq *ib_create_srq_user(struct ib_pd *pd, struct ib_srq_init_attr *attr,
				  struct ib_udata *cmd)
{
	struct ib_srq *srq = object_alloc(pd->device, pd->device->ops.size_ib_srq);

	if (!srq)
		return ERR_PTR(-ENOMEM);

	srq->pd = pd;
	return object_made(srq, pd->device->ops.create_srq(srq, attr, cmd));
}

void ib_destroy_srq(struct ib_srq *srq)
{
	object_free(srq, srq->device->ops.destroy_srq(srq, NULL));
}

int ib_post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad_wr)
{
	const struct ib_send_wr *ignored;

	return qp->device->ops.post_send(qp, wr, bad_wr ?: &ignored);
}

int ib_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad_wr)
{
	const struct ib_recv_wr *ignored;

	return qp->device->ops.post_recv(qp, wr, bad_wr ?: &ignored);
}
