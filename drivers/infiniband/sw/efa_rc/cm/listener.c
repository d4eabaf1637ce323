// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Consumers that listen. Their ports are rdma_cm's, and take nothing from TCP's. */

#include <linux/slab.h>
#include <rdma/ib_addr.h>

#include "cm.h"
#include "endpoint.h"

struct efa_rc_listener {
	struct list_head node;
	struct iw_cm_id *cm_id;
};

/* Held while a request is raised, so that none follows efa_rc_destroy_listen(). */
static DEFINE_MUTEX(efa_rc_listeners_lock);
static LIST_HEAD(efa_rc_listeners);

int efa_rc_create_listen(struct iw_cm_id *cm_id, int backlog)
{
	struct efa_rc_listener *listener = kzalloc(sizeof(*listener), GFP_KERNEL);

	if (!listener)
		return -ENOMEM;

	cm_id->add_ref(cm_id);
	cm_id->provider_data = listener;
	listener->cm_id = cm_id;

	guard(mutex)(&efa_rc_listeners_lock);
	list_add_tail(&listener->node, &efa_rc_listeners);
	return 0;
}

int efa_rc_destroy_listen(struct iw_cm_id *cm_id)
{
	struct efa_rc_listener *listener = cm_id->provider_data;

	scoped_guard(mutex, &efa_rc_listeners_lock)
		list_del(&listener->node);
	cm_id->rem_ref(cm_id);
	kfree(listener);
	return 0;
}

/* rdma_cm keeps ports apart for each namespace and port space, so all can listen at the same. */
static bool efa_rc_listens_at(struct iw_cm_id *cm_id, struct sockaddr_storage *addr, u16 port_space)
{
	struct sockaddr_storage *own = &cm_id->local_addr;
	const struct sockaddr_in6 *own6 = (void *)own, *addr6 = (void *)addr;
	const struct sockaddr_in *own4 = (void *)own, *addr4 = (void *)addr;

	if (!efa_rc_in_our_namespace(cm_id) || efa_rc_rdma_id(cm_id)->ps != port_space ||
	    (own->ss_family != AF_INET && own->ss_family != AF_INET6) ||
	    *efa_rc_addr_port(own) != *efa_rc_addr_port(addr))
		return false;

	if (own->ss_family == AF_INET)
		return addr->ss_family == AF_INET &&
		       (!own4->sin_addr.s_addr || own4->sin_addr.s_addr == addr4->sin_addr.s_addr);
	if (ipv6_addr_any(&own6->sin6_addr))
		return addr->ss_family == AF_INET6 || !cm_id->afonly;
	return addr->ss_family == AF_INET6 &&
	       ipv6_addr_equal(&own6->sin6_addr, &addr6->sin6_addr) &&
	       efa_rc_addr_scope(own6) == efa_rc_addr_scope(addr6);
}

/**
 * efa_rc_listener_raise() - offer a request to whoever listens at an address
 * @addr: the local address, with the RDMA port
 * @port_space: that of the port
 * @event: the request, or NULL just to look
 *
 * Return: 0, -ENOENT if no one listens, or -ENOMEM if the backlog is full.
 */
int efa_rc_listener_raise(struct sockaddr_storage *addr, u16 port_space, struct iw_cm_event *event)
{
	struct ib_device *ibdev = efa_rc_link_at(addr);
	struct efa_rc_listener *listener;
	int err = -ENOENT;

	if (!ibdev)
		return err;

	mutex_lock(&efa_rc_listeners_lock);
	list_for_each_entry(listener, &efa_rc_listeners, node) {
		struct iw_cm_id *cm_id = listener->cm_id;

		if (cm_id->device == ibdev && efa_rc_listens_at(cm_id, addr, port_space)) {
			err = event ? cm_id->event_handler(cm_id, event) : 0;
			break;
		}
	}
	mutex_unlock(&efa_rc_listeners_lock);

	ib_device_put(ibdev);
	return err;
}
