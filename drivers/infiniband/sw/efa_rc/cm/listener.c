// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Consumers that listen. Their ports are rdma_cm's, and take nothing from TCP's. */

#include <rdma/ib_addr.h>

#include "cm.h"
#include "endpoint.h"

/* Held while a request is raised, so that none follows efa_rc_destroy_listen(). */
static DEFINE_MUTEX(efa_rc_listeners_lock);
/* Each listening id, by its address in memory. */
static DEFINE_XARRAY(efa_rc_listeners);

int efa_rc_create_listen(struct iw_cm_id *cm_id, int backlog)
{
	return xa_insert(&efa_rc_listeners, (uintptr_t)cm_id, cm_id, GFP_KERNEL);
}

int efa_rc_destroy_listen(struct iw_cm_id *cm_id)
{
	guard(mutex)(&efa_rc_listeners_lock);
	xa_erase(&efa_rc_listeners, (uintptr_t)cm_id);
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
	struct iw_cm_id *cm_id;
	unsigned long index;
	int err = -ENOENT;

	if (!ibdev)
		return err;

	guard(mutex)(&efa_rc_listeners_lock);

	xa_for_each(&efa_rc_listeners, index, cm_id) {
		if (cm_id->device == ibdev && efa_rc_listens_at(cm_id, addr, port_space)) {
			err = event ? cm_id->event_handler(cm_id, event) : 0;
			break;
		}
	}
	ib_device_put(ibdev);
	return err;
}
