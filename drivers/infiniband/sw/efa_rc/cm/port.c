// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The one TCP port that all handshakes arrive at. It is open while any link exists. */

#include <rdma/ib_addr.h>

#include "cm.h"
#include "endpoint.h"

#define EFA_RC_ACCEPT_RETRY	(HZ / 10)

static void efa_rc_port_work_fn(struct work_struct *work);

static DEFINE_MUTEX(efa_rc_port_lock);
static unsigned int efa_rc_port_users;
static const struct efa_rc_cm_ops *efa_rc_port_ops;
/* The work takes this one, so it is never held while waiting for other work. */
static DEFINE_MUTEX(efa_rc_port_sockets_lock);
static struct efa_rc_socket efa_rc_port4, efa_rc_port6;
static DECLARE_DELAYED_WORK(efa_rc_port_work, efa_rc_port_work_fn);

/* The link on the interface that has @addr, or on the one below its VLAN, with a reference. */
struct ib_device *efa_rc_link_at(struct sockaddr_storage *addr)
{
	struct rdma_dev_addr dev_addr = { .net = &init_net };
	struct net_device *netdev;

	if (addr->ss_family == AF_INET6)
		dev_addr.bound_dev_if = ((struct sockaddr_in6 *)addr)->sin6_scope_id;
	if (rdma_translate_ip((struct sockaddr *)addr, &dev_addr))
		return NULL;

	guard(rcu)();
	netdev = dev_get_by_index_rcu(&init_net, dev_addr.bound_dev_if);
	if (!netdev)
		return NULL;
	return ib_device_get_by_netdev(rdma_vlan_dev_real_dev(netdev) ?: netdev, EFA_RC_DRIVER_ID);
}

/* Whoever reaches the port through another interface must not use up the endpoints. */
static bool efa_rc_port_serves(struct socket *sock, struct sockaddr_storage *local)
{
	struct ib_device *ibdev;

	if (kernel_getsockname(sock, (struct sockaddr *)local) < 0)
		return false;

	ibdev = efa_rc_link_at(local);
	if (ibdev)
		ib_device_put(ibdev);
	return ibdev;
}

/* Any user can connect from these, and would count as millions of hosts. A link never does. */
static bool efa_rc_is_loopback(const struct sockaddr_storage *addr)
{
	return addr->ss_family == AF_INET &&
	       ipv4_is_loopback(((const struct sockaddr_in *)addr)->sin_addr.s_addr);
}

static void efa_rc_port_admit(struct socket *sock)
{
	struct sockaddr_storage local = {}, remote = {};
	struct efa_rc_endpoint *ep = NULL;

	if (efa_rc_port_serves(sock, &local) &&
	    kernel_getpeername(sock, (struct sockaddr *)&remote) >= 0 &&
	    !efa_rc_is_loopback(&remote))
		ep = efa_rc_endpoint_create(efa_rc_port_ops, EFA_RC_CM_AWAIT_HELLO, &remote);
	if (!ep) {
		efa_rc_count(&efa_rc_host_stats, EFA_RC_STAT_REFUSALS, 1);
		sock_release(sock);
		return;
	}

	efa_rc_socket_adopt(&ep->socket, sock, &ep->work);
	ep->local.addr = local;
	efa_rc_endpoint_release(ep);
}

/* One at a time, so that a flood can neither hold the worker nor delay the closing. */
static void efa_rc_port_accept(struct efa_rc_socket *port)
{
	struct socket *sock;
	int err;

	if (!port->sock)
		return;

	err = kernel_accept(port->sock, &sock, O_NONBLOCK);
	if (!err)
		efa_rc_port_admit(sock);
	if (err != -EAGAIN)
		queue_delayed_work(efa_rc_cm_wq, &efa_rc_port_work,
				   err ? EFA_RC_ACCEPT_RETRY : 0);
}

static void efa_rc_port_work_fn(struct work_struct *work)
{
	guard(efa_rc_noio)();
	guard(mutex)(&efa_rc_port_sockets_lock);

	efa_rc_port_accept(&efa_rc_port4);
	efa_rc_port_accept(&efa_rc_port6);
}

static void efa_rc_port_close(void)
{
	lockdep_assert_held(&efa_rc_port_sockets_lock);

	efa_rc_socket_close(&efa_rc_port4);
	efa_rc_socket_close(&efa_rc_port6);
}

static int efa_rc_port_open(const struct efa_rc_cm_ops *ops)
{
	int err;

	guard(mutex)(&efa_rc_port_sockets_lock);

	efa_rc_port_ops = ops;
	err = efa_rc_socket_listen(&efa_rc_port4, AF_INET, &efa_rc_port_work) ?:
	      efa_rc_socket_listen(&efa_rc_port6, AF_INET6, &efa_rc_port_work);
	/* A host need not have IPv6. */
	if (!err || (err == -EAFNOSUPPORT && efa_rc_port4.sock))
		return 0;

	pr_err("cannot listen on TCP port %u (%pe); free it, or set \"port\" on every host\n",
	       efa_rc_params.port, ERR_PTR(err));
	efa_rc_port_close();
	return err;
}

int efa_rc_port_use(const struct efa_rc_cm_ops *ops)
{
	int err;

	guard(mutex)(&efa_rc_port_lock);

	err = efa_rc_port_users ? 0 : efa_rc_port_open(ops);
	if (err) {
		cancel_delayed_work_sync(&efa_rc_port_work);
		return err;
	}

	efa_rc_port_users++;
	mod_delayed_work(efa_rc_cm_wq, &efa_rc_port_work, 0);
	return 0;
}

void efa_rc_port_unuse(void)
{
	guard(mutex)(&efa_rc_port_lock);

	if (--efa_rc_port_users)
		return;

	scoped_guard(mutex, &efa_rc_port_sockets_lock)
		efa_rc_port_close();
	cancel_delayed_work_sync(&efa_rc_port_work);
	efa_rc_endpoints_cancel();
}
