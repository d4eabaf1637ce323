// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The port of a link for applications.
 *
 * Programs trade GID 0 and connect to it, so that is the interface's IP address: its first
 * of IPv4, or else its widest of IPv6. The GID that an RNIC usually has, which rdma_cm looks
 * for in Linux 6.1, comes second, and also first while there is no address.
 */

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "user.h"

/* The last is empty, as on any adapter some are. */
#define EFA_RC_USER_GIDS	3

/* Guards each link's first_gid. */
static DEFINE_SPINLOCK(efa_rc_gids_lock);

static bool efa_rc_gid_of_ipv4(struct net_device *netdev, union ib_gid *gid)
{
	struct in_device *in_dev = __in_dev_get_rcu(netdev);
	const struct in_ifaddr *ifa = in_dev ? rcu_dereference(in_dev->ifa_list) : NULL;

	if (ifa)
		ipv6_addr_set_v4mapped(ifa->ifa_local, (struct in6_addr *)gid);
	return ifa;
}

/* The list is in the order of scope. */
static void efa_rc_gid_of_ipv6(struct net_device *netdev, union ib_gid *gid)
{
	struct inet6_dev *in_dev = IS_ENABLED(CONFIG_IPV6) ? __in6_dev_get(netdev) : NULL;
	const struct inet6_ifaddr *ifa;

	if (!in_dev)
		return;

	read_lock_bh(&in_dev->lock);
	list_for_each_entry(ifa, &in_dev->addr_list, if_list) {
		if (READ_ONCE(ifa->state) != INET6_IFADDR_STATE_DEAD) {
			memcpy(gid, &ifa->addr, sizeof(*gid));
			break;
		}
	}
	read_unlock_bh(&in_dev->lock);
}

/* Return: whether it differs from the last time. */
static bool efa_rc_read_first_gid(struct efa_rc_link *link, union ib_gid *gid)
{
	struct net_device *netdev;
	bool changed;

	guard(rcu)();
	guard(spinlock_bh)(&efa_rc_gids_lock);

	*gid = link->gid;
	netdev = dev_get_by_index_rcu(&init_net, link->ifindex);
	if (netdev && !efa_rc_gid_of_ipv4(netdev, gid))
		efa_rc_gid_of_ipv6(netdev, gid);

	changed = memcmp(gid, &link->first_gid, sizeof(*gid));
	link->first_gid = *gid;
	return changed;
}

static int efa_rc_user_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	if (!index)
		efa_rc_read_first_gid(to_efa_rc_link(ibdev), gid);
	else
		*gid = index == 1 ? to_efa_rc_link(ibdev)->gid : (union ib_gid) {};
	return 0;
}

static int efa_rc_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	*pkey = IB_DEFAULT_PKEY_FULL;
	return index ? -EINVAL : 0;
}

static int efa_rc_user_port_immutable(struct ib_device *ibdev, u32 port,
				      struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable) {
		.core_cap_flags = RDMA_CORE_PORT_IWARP,
		.gid_tbl_len = EFA_RC_USER_GIDS,
		.pkey_tbl_len = 1,
	};
	return 0;
}

static int efa_rc_user_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	int err = efa_rc_query_ops.query_port(ibdev, port, attr);

	attr->gid_tbl_len = EFA_RC_USER_GIDS;
	attr->pkey_tbl_len = 1;
	return err;
}

const struct ib_device_ops efa_rc_user_gid_ops = {
	.query_port = efa_rc_user_query_port,
	.query_gid = efa_rc_user_query_gid,
	.query_pkey = efa_rc_query_pkey,
	.get_port_immutable = efa_rc_user_port_immutable,
};

/* The core then reads the table again, from its own worker. A connect fails meanwhile. */
static int efa_rc_address_changed(struct net_device *netdev)
{
	struct ib_device *ibdev = ib_device_get_by_netdev(netdev, EFA_RC_DRIVER_ID);
	struct ib_event event = {
		.device = ibdev,
		.element.port_num = 1,
		.event = IB_EVENT_GID_CHANGE,
	};
	union ib_gid gid;

	if (!ibdev)
		return NOTIFY_DONE;

	if (to_efa_rc_link(ibdev)->for_users && efa_rc_read_first_gid(to_efa_rc_link(ibdev), &gid))
		ib_dispatch_event(&event);
	ib_device_put(ibdev);
	return NOTIFY_OK;
}

static int efa_rc_ipv4_event(struct notifier_block *block, unsigned long event, void *ifa)
{
	return efa_rc_address_changed(((struct in_ifaddr *)ifa)->ifa_dev->dev);
}

static int efa_rc_ipv6_event(struct notifier_block *block, unsigned long event, void *ifa)
{
	return efa_rc_address_changed(((struct inet6_ifaddr *)ifa)->idev->dev);
}

static struct notifier_block efa_rc_ipv4_notifier = { .notifier_call = efa_rc_ipv4_event };
static struct notifier_block efa_rc_ipv6_notifier = { .notifier_call = efa_rc_ipv6_event };

int efa_rc_gids_init(void)
{
	int err = register_inetaddr_notifier(&efa_rc_ipv4_notifier);

	if (err)
		return err;

	err = register_inet6addr_notifier(&efa_rc_ipv6_notifier);
	if (err)
		unregister_inetaddr_notifier(&efa_rc_ipv4_notifier);
	return err;
}

void efa_rc_gids_exit(void)
{
	unregister_inet6addr_notifier(&efa_rc_ipv6_notifier);
	unregister_inetaddr_notifier(&efa_rc_ipv4_notifier);
}
