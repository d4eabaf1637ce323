/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A host's one interface, with one IPv4 address, and its TCP sockets. */

#include <netinet/tcp.h>

#define ETH_ALEN		6
#define ARPHRD_ETHER		1
#define IFNAMSIZ		16
#define sockaddr_unsized	sockaddr

struct net {
	int unused;
};

struct net_device {
	char name[IFNAMSIZ];
	u8 dev_addr[ETH_ALEN];
	int type, ifindex;
	struct in_device {
		struct in_ifaddr *ifa_list;
		struct net_device *dev;
	} ip;
	struct in_ifaddr {
		u32 ifa_local;
		struct in_device *ifa_dev;
	} ifa;
};

struct inet6_dev {
	struct net_device *dev;
	struct list_head addr_list;
	int lock;
};

enum { INET6_IFADDR_STATE_DEAD = 4 };

struct inet6_ifaddr {
	int state;
	struct in6_addr addr;
	struct inet6_dev *idev;
	struct list_head if_list;
};

struct notifier_block {
	int (*notifier_call)(struct notifier_block *block, unsigned long event, void *info);
};

enum { NOTIFY_DONE, NOTIFY_OK };
enum { NETDEV_UP, NETDEV_DOWN, NETDEV_CHANGE, NETDEV_CHANGENAME, NETDEV_UNREGISTER };

extern struct net init_net;
struct net_device *dev_get_by_index_rcu(struct net *net, int index);

#define dev_net(...)				(&init_net)
#define net_eq(a, b)				((a) == (b))
#define is_vlan_dev(...)			false
#define netif_running(...)			true
#define netif_carrier_ok(...)			true
#define ether_addr_to_u64(addr)			((u64)(addr)[ETH_ALEN - 1])
#define netdev_notifier_info_to_dev(info)	(info)
#define register_netdevice_notifier(block)	((void)(block), 0)
#define unregister_netdevice_notifier(block)	((void)(block))
#define register_inetaddr_notifier		register_netdevice_notifier
#define unregister_inetaddr_notifier		unregister_netdevice_notifier
#define register_inet6addr_notifier		register_netdevice_notifier
#define unregister_inet6addr_notifier		unregister_netdevice_notifier
#define __in_dev_get_rcu(netdev)		(&(netdev)->ip)
#define __in6_dev_get(netdev)			((void)(netdev), (struct inet6_dev *)NULL)
#define rcu_dereference(p)			(p)
#define read_lock_bh				discard
#define read_unlock_bh				discard
#define ipv6_addr_set_v4mapped(addr, to) \
	(*(to) = (struct in6_addr) { .s6_addr32 = { 0, 0, htonl(U16_MAX), addr } })
#define ipv4_is_loopback(addr)			(ntohl(addr) >> 24 == IN_LOOPBACKNET)
#define ipv6_addr_any				IN6_IS_ADDR_UNSPECIFIED
#define ipv6_addr_equal				IN6_ARE_ADDR_EQUAL
#define ipv6_addr_type				IN6_IS_ADDR_LINKLOCAL
#define IPV6_ADDR_LINKLOCAL			1

/* The part that the driver sees. Times are in seconds, but for the user timeout's ms. */
struct sock {
	int sk_allocation;
	int state;
	int error;
	u32 user_timeout;
	u32 keepidle, keepintvl, keepcnt;
	u32 packets_out;
	u32 icsk_probes_out;
};

struct socket {
	struct sock *sk;
	struct {
		struct wait_queue_head wait;
	} wq;
};

struct kvec {
	void *iov_base;
	size_t iov_len;
};

int sock_create_kern(struct net *net, int family, int type, int protocol, struct socket **socket);
void sock_release(struct socket *socket);
int kernel_bind(struct socket *socket, struct sockaddr *addr, int len);
int kernel_listen(struct socket *socket, int backlog);
int kernel_accept(struct socket *socket, struct socket **child, int flags);
int kernel_connect(struct socket *socket, struct sockaddr *addr, int len, int flags);
int kernel_getsockname(struct socket *socket, struct sockaddr *addr);
int kernel_getpeername(struct socket *socket, struct sockaddr *addr);
int kernel_sendmsg(struct socket *socket, struct msghdr *msg, struct kvec *vec, size_t count,
		   size_t len);
int kernel_recvmsg(struct socket *socket, struct msghdr *msg, struct kvec *vec, size_t count,
		   size_t len, int flags);
int sock_error(struct sock *sk);
void tcp_abort(struct sock *sk, int error);
void tcp_sock_set_keepidle(struct sock *sk, int seconds);
u32 keepalive_time_elapsed(struct sock *sk);

#define tcp_sk(sk)				(sk)
#define inet_csk(sk)				(sk)
#define inet_sk_state_load(sk)			((sk)->state)
#define tcp_sock_set_user_timeout(sk, ms)	((sk)->user_timeout = (ms))
#define tcp_sock_set_keepintvl(sk, n)		((sk)->keepintvl = (n))
#define tcp_sock_set_keepcnt(sk, n)		((sk)->keepcnt = (n))
#define sock_set_keepalive(sk)			((void)(sk))
#define sock_set_reuseaddr(sk)			((void)(sk))
#define sock_no_linger(sk)			((void)(sk))
#define tcp_sock_set_nodelay(sk)		((void)(sk))
#define ip6_sock_set_v6only(sk)			((void)(sk))
#define efa_avoid_task_frag(sk)			((void)(sk))
#define sk_net_refcnt_upgrade(sk)		((void)(sk))

/* Netlink asks nothing here. */
struct sk_buff;
struct nlattr;

#define nla_nest_start(...)			NULL
#define nla_nest_cancel(...)			abort()
#define nla_nest_end(...)			abort()
#define rdma_nl_put_driver_string(...)		(discard(__VA_ARGS__), -EMSGSIZE)
#define rdma_nl_put_driver_u32			rdma_nl_put_driver_string
