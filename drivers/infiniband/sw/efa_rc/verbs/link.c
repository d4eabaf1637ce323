// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adding a link to an interface, and removing it. */

#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "user.h"

/* In place of the ff:fe of an EUI-64, which siw and rxe would make from the same address. */
#define EFA_RC_GUID_FILLER	0xefac

/* Makes the check for a link on the interface, and the adding of one, a single step. */
static DEFINE_MUTEX(efa_rc_newlink_lock);

static void efa_rc_link_dealloc(struct ib_device *ibdev)
{
	struct efa_rc_link *link = to_efa_rc_link(ibdev);

	efa_rc_port_unuse();
	efa_rc_adapters_unuse(&link->user);

	WARN_ON(!xa_empty(&link->qps));
	xa_destroy(&link->qps);
	efa_rc_keys_destroy(&link->keys);
	free_percpu(link->stats);
}

static const struct ib_device_ops efa_rc_link_ops = {
	.owner = THIS_MODULE,
	.driver_id = EFA_RC_DRIVER_ID,
	.dealloc_driver = efa_rc_link_dealloc,
};

static void efa_rc_link_init(struct efa_rc_link *link, struct net_device *netdev)
{
	struct ib_device *ibdev = &link->ibdev;
	u64 mac = ether_addr_to_u64(netdev->dev_addr);

	/* rdma_cm finds an RNIC by this GID. */
	memcpy(link->gid.raw, netdev->dev_addr, ETH_ALEN);
	link->ifindex = netdev->ifindex;
	xa_init_flags(&link->qps, XA_FLAGS_ALLOC1);

	ibdev->node_type = RDMA_NODE_RNIC;
	ibdev->node_guid = cpu_to_be64((mac >> 24) << 40 | (u64)EFA_RC_GUID_FILLER << 24 |
				       (mac & GENMASK(23, 0)));
	strscpy(ibdev->node_desc, "RC over EFA", sizeof(ibdev->node_desc));
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = min(num_online_cpus(), EFA_RC_MAX_LANES);
	ibdev->local_dma_lkey = EFA_RC_DMA_LKEY;
	strscpy(ibdev->iw_ifname, netdev->name, sizeof(ibdev->iw_ifname));
	ibdev->iw_driver_flags = IW_F_NO_PORT_MAP;

	if (READ_ONCE(efa_rc_params.user_verbs))
		efa_rc_user_link_init(link);
	ib_set_device_ops(ibdev, &efa_rc_link_ops);
	ib_set_device_ops(ibdev, &efa_rc_query_ops);
	ib_set_device_ops(ibdev, &efa_rc_memory_ops);
	ib_set_device_ops(ibdev, &efa_rc_cq_ops);
	ib_set_device_ops(ibdev, &efa_rc_qp_ops);
	ib_set_device_ops(ibdev, &efa_rc_iw_ops);
	ib_set_device_ops(ibdev, &efa_rc_srq_ops);
	ib_set_device_ops(ibdev, &efa_rc_inspect_ops);
}

static int efa_rc_check_netdev(struct net_device *netdev)
{
	struct ib_device *other;

	if (netdev->type != ARPHRD_ETHER || is_vlan_dev(netdev) ||
	    !net_eq(dev_net(netdev), &init_net)) {
		pr_err("%s: a link needs an Ethernet interface, not a VLAN, in the first network namespace\n",
		       netdev->name);
		return -EINVAL;
	}

	/* rdma_cm would only ever choose the first. */
	other = ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN);
	if (!other)
		return 0;

	pr_err("%s already has the RDMA link %s\n", netdev->name, dev_name(&other->dev));
	ib_device_put(other);
	return -EEXIST;
}

static void efa_rc_raise_port_event(struct ib_device *ibdev, bool active)
{
	struct ib_event event = {
		.device = ibdev,
		.element.port_num = 1,
		.event = active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR,
	};

	ib_dispatch_event(&event);
}

static void efa_rc_link_adapters_changed(struct efa_rc_user *user, bool port_changed)
{
	struct ib_device *ibdev = &container_of(user, struct efa_rc_link, user)->ibdev;
	struct ib_port_attr port;

	efa_rc_endpoints_wake();
	if (!port_changed || !ib_device_try_get(ibdev))
		return;

	if (!ib_query_port(ibdev, 1, &port))
		efa_rc_raise_port_event(ibdev, port.state == IB_PORT_ACTIVE);
	ib_device_put(ibdev);
}

static int efa_rc_newlink(const char *name, struct net_device *netdev)
{
	struct efa_rc_link *link;
	int err;

	guard(mutex)(&efa_rc_newlink_lock);

	err = efa_rc_check_netdev(netdev) ?: efa_rc_port_use(&efa_rc_iw_cm_ops);
	if (err)
		return err;

	link = ib_alloc_device(efa_rc_link, ibdev);
	if (!link) {
		efa_rc_port_unuse();
		return -ENOMEM;
	}

	/* From here, freeing the device undoes everything. */
	link->user.changed = efa_rc_link_adapters_changed;
	efa_rc_adapters_use(&link->user);
	efa_rc_link_init(link, netdev);
	link->stats = alloc_percpu(struct efa_rc_stats);
	err = efa_rc_keys_init(&link->keys) ?: link->stats ? 0 : -ENOMEM;
	err = err ?: ib_device_set_netdev(&link->ibdev, netdev, 1);
	err = err ?: ib_register_device(&link->ibdev, name, NULL);
	if (err)
		ib_dealloc_device(&link->ibdev);
	else if (!efa_rc_adapters_usable())
		pr_warn("the link on %s is down until there is an EFA adapter that it can use\n",
			netdev->name);
	return err;
}

static struct rdma_link_ops efa_rc_rdma_link = {
	.type = "efa_rc",
	.newlink = efa_rc_newlink,
};

/* Connections outlive an outage of the interface, for as long as SRD works. */
static int efa_rc_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct ib_device *ibdev = ib_device_get_by_netdev(netdev, EFA_RC_DRIVER_ID);

	if (!ibdev)
		return NOTIFY_DONE;

	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
		efa_rc_raise_port_event(ibdev, netif_running(netdev) && netif_carrier_ok(netdev) &&
					efa_rc_adapters_usable());
		break;
	case NETDEV_CHANGENAME:
		strscpy(ibdev->iw_ifname, netdev->name, sizeof(ibdev->iw_ifname));
		break;
	case NETDEV_UNREGISTER:
		ib_unregister_device_queued(ibdev);
		break;
	}
	ib_device_put(ibdev);
	return NOTIFY_OK;
}

static struct notifier_block efa_rc_netdev_notifier = {
	.notifier_call = efa_rc_netdev_event,
};

int efa_rc_links_init(void)
{
	int err;

	efa_rc_hosts_init();
	err = efa_rc_gids_init();
	if (err)
		return err;

	err = register_netdevice_notifier(&efa_rc_netdev_notifier);
	if (err)
		efa_rc_gids_exit();
	else
		rdma_link_register(&efa_rc_rdma_link);
	return err;
}

void efa_rc_links_exit(void)
{
	rdma_link_unregister(&efa_rc_rdma_link);
	efa_rc_outages_give_up();
	ib_unregister_driver(EFA_RC_DRIVER_ID);
	unregister_netdevice_notifier(&efa_rc_netdev_notifier);
	efa_rc_gids_exit();
}
