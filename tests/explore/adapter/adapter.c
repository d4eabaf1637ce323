// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An adapter's life, its GID and its address handles. */

#include "adapter.h"

/* Bytes of a GID. */
enum { GID_KIND = 8, GID_HOST = 14, GID_ADAPTER };
enum { GID_REAL, GID_SILENT, GID_INVALID };

static union ib_gid gid_of_kind(int kind)
{
	union ib_gid gid = { { 0xfe, 0x80, [GID_KIND] = kind } };

	if (kind != GID_REAL)
		get_random_bytes(&gid.raw[GID_KIND + 1], sizeof(gid) - GID_KIND - 1);
	return gid;
}

/* That of a host that is off. */
union ib_gid silent_gid(void)
{
	return gid_of_kind(GID_SILENT);
}

/* One for which no address handle can be made. */
union ib_gid invalid_gid(void)
{
	return gid_of_kind(GID_INVALID);
}

struct adapter *adapter_with(const union ib_gid *gid)
{
	struct host *host = hosts[gid->raw[GID_HOST]];
	int index = gid->raw[GID_ADAPTER] % MAX_ADAPTERS;
	struct adapter *adapter = host ? host->adapters[index] : NULL;

	return adapter && !memcmp(gid, &adapter->gid, sizeof(*gid)) ? adapter : NULL;
}

struct srd_ah *adapter_ah_for(struct adapter *adapter, const union ib_gid *gid)
{
	unsigned long number;
	struct srd_ah *ah;

	xa_for_each(&adapter->ahs, number, ah)
		if (!memcmp(&ah->gid, gid, sizeof(*gid)))
			return ah;
	return NULL;
}

void adapter_command(struct adapter *adapter, unsigned long usecs)
{
	fsleep(usecs + (max(adapter->hung_until, now) - now) / USEC);
}

static int create_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	struct adapter *adapter = to_adapter(ibah->device);
	struct srd_ah *ah;
	u32 lowest = 0;

	adapter_command(adapter, between(20, 200));
	if (attr->grh.dgid.raw[GID_KIND] == GID_INVALID)
		return -EINVAL;
	if (adapter->dead || now < adapter->short_until[RESOURCE_AH])
		return adapter->dead ? -ENODEV : -ENOMEM;

	ah = adapter_ah_for(adapter, &attr->grh.dgid);
	if (!ah) {
		ah = malloc(sizeof(*ah));
		*ah = (struct srd_ah) { .gid = attr->grh.dgid, .created = now };
		/* Numbers are used again at once. */
		if (xa_alloc_cyclic(&adapter->ahs, &ah->number, ah, XA_LIMIT(0, UNKNOWN_AH - 1),
				    &lowest, GFP_ATOMIC)) {
			free(ah);
			return -ENOMEM;
		}
	}
	ah->users++;
	to_srd_ah(ibah) = ah;
	return 0;
}

static int destroy_ah(struct ib_ah *ibah)
{
	struct adapter *adapter = to_adapter(ibah->device);
	struct srd_ah *ah = to_srd_ah(ibah);
	unsigned long qpn;
	struct srd_qp *qp;

	adapter_command(adapter, between(20, 200));
	if (--ah->users)
		return 0;

	xa_for_each(&adapter->qps, qpn, qp)
		srd_cancel(qp, ah);
	free(xa_erase(&adapter->ahs, ah->number));
	adapter->cancellations++;
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	attr->max_msg_sz = to_adapter(device)->host->spec.mtu;
	return 0;
}

static int query_gid(struct ib_device *device, u32 port, int index, union ib_gid *gid)
{
	*gid = to_adapter(device)->gid;
	return 0;
}

static int change_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	fsleep(between(20, 200));
	return 0;
}

static const struct ib_device_ops adapter_ops = {
	.driver_id = RDMA_DRIVER_EFA,
	.query_port = query_port,
	.query_gid = query_gid,
	.alloc_pd = change_pd,
	.dealloc_pd = change_pd,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_pd, ib_pd),
	INIT_RDMA_OBJ_SIZE(ib_ah, srd_ah_user),
};

struct adapter *adapter_create(struct host *host, int index)
{
	struct adapter *adapter = calloc(1, sizeof(*adapter));
	struct ib_device *device = &adapter->ibdev;

	adapter->host = host;
	adapter->index = index;
	adapter->gid = gid_of_kind(GID_REAL);
	adapter->gid.raw[GID_HOST] = host->index;
	adapter->gid.raw[GID_ADAPTER] = index;
	adapter->hides_bad_qkey = one_in(2);

	snprintf(device->dev.name, sizeof(device->dev.name), "efa_%d", index);
	device->dev.node = index * host->spec.nodes / host->spec.adapters;
	device->dma_device = &device->dev;
	device->kverbs_provider = true;
	device->num_comp_vectors = host->spec.cpus;
	device->local_dma_lkey = DMA_LKEY;
	device->attrs = (struct ib_device_attr) {
		.max_qp = 256,
		.max_qp_wr = host->spec.queue_depth,
		.max_cqe = SZ_32K,
		.max_mr = SZ_256K,
		.max_ah = UNKNOWN_AH,
	};
	ib_set_device_ops(device, &adapter_ops);
	ib_set_device_ops(device, &srd_queue_ops);
	ib_set_device_ops(device, &srd_region_ops);
	return adapter;
}

void adapter_plug(struct adapter *adapter)
{
	adapter->dead = false;
	while (!adapter->plugged) {
		adapter->plugged = !adapter->host->client->add(&adapter->ibdev);
		task_sleep(adapter->plugged ? 0 : 100 * MSEC);
	}
}

void adapter_unplug(struct adapter *adapter)
{
	struct ib_device *device = &adapter->ibdev;

	adapter->host->client->remove(device, device->client_data);
	adapter->plugged = false;
	if (device->objects || device->dev.mappings)
		fail("leak: %s is removed with %d objects and %d DMA mappings", device->dev.name,
		     device->objects, device->dev.mappings);
}
