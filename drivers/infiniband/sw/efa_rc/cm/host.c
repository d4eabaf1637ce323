// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Other hosts, and each one's share of the handshakes and connections.
 *
 * A host is an IP address, which TCP has shown to be its own. The rest of the
 * module knows it by a keyed hash, which no host can make equal to another's.
 */

#include <linux/hashtable.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <net/ipv6.h>

#include "cm.h"
#include "endpoint.h"

/* Bounds the memory and address handles that peers can hold without a consumer's consent. */
#define EFA_RC_MAX_UNANSWERED	512
/* For each connection that is allowed. */
#define EFA_RC_MORE_PATHS	3
/* The last quarter of each limit is kept in equal parts for this many hosts. */
#define EFA_RC_KEPT_DIVISOR	4
#define EFA_RC_KEPT_PARTS	64
#define EFA_RC_HOST_HASH_BITS	8

/* Each costs an address handle, and a host could make up as many as it liked. */
struct efa_rc_host_adapter {
	struct list_head node;
	union ib_gid gid;
	u32 users;
};

/*
 * Guards the table, the totals and every host. Nests inside an endpoint's lock.
 * A failover takes it, so nothing is allocated under it.
 */
static DEFINE_MUTEX(efa_rc_hosts_lock);
static DEFINE_HASHTABLE(efa_rc_hosts, EFA_RC_HOST_HASH_BITS);
/* The kernel's and the applications', which take nothing from each other. */
static u32 efa_rc_totals[2][EFA_RC_QUOTAS];
static siphash_key_t efa_rc_host_key;

void efa_rc_hosts_init(void)
{
	get_random_bytes(&efa_rc_host_key, sizeof(efa_rc_host_key));
}

static u64 efa_rc_host_id(const struct sockaddr_storage *addr)
{
	const struct sockaddr_in6 *addr6 = (const void *)addr;
	const struct sockaddr_in *addr4 = (const void *)addr;
	u64 words[2];

	if (addr->ss_family == AF_INET)
		return siphash_1u64(ntohl(addr4->sin_addr.s_addr), &efa_rc_host_key);

	memcpy(words, &addr6->sin6_addr, sizeof(words));
	return siphash_3u64(words[0], words[1], efa_rc_addr_scope(addr6), &efa_rc_host_key);
}

/* Return: the host at @addr, with a reference, or NULL. */
struct efa_rc_host *efa_rc_host_get(const struct sockaddr_storage *addr)
{
	struct efa_rc_host *fresh __free(kfree) = kzalloc(sizeof(*fresh), GFP_KERNEL);
	u64 id = efa_rc_host_id(addr);
	struct efa_rc_host *host;

	guard(mutex)(&efa_rc_hosts_lock);

	hash_for_each_possible(efa_rc_hosts, host, node, id) {
		if (host->id == id) {
			host->users++;
			return host;
		}
	}

	host = no_free_ptr(fresh);
	if (host) {
		host->id = id;
		host->users = 1;
		INIT_LIST_HEAD(&host->adapters);
		hash_add(efa_rc_hosts, &host->node, id);
	}
	return host;
}

void efa_rc_host_put(struct efa_rc_host *host)
{
	guard(mutex)(&efa_rc_hosts_lock);

	if (!--host->users) {
		hash_del(&host->node);
		kfree(host);
	}
}

static u32 efa_rc_quota_limit(const struct efa_rc_endpoint *ep, enum efa_rc_quota quota)
{
	u32 limit = EFA_RC_MAX_UNANSWERED;

	if (quota != EFA_RC_QUOTA_UNANSWERED)
		limit = READ_ONCE(efa_rc_params.max_connections) *
			(quota == EFA_RC_QUOTA_PATHS ? EFA_RC_MORE_PATHS : 1);
	return ep->user ? efa_rc_user_share(limit) : limit;
}

static void efa_rc_quota_add(struct efa_rc_endpoint *ep, enum efa_rc_quota quota, int count)
{
	efa_rc_totals[ep->user][quota] += count;
	ep->host->held[ep->user][quota] += count;
	ep->holds[quota] += count;
}

/* Return: false if @ep's host may have no more. Our own connects are held only to the total. */
bool efa_rc_quota_take(struct efa_rc_endpoint *ep, enum efa_rc_quota quota)
{
	u32 limit = efa_rc_quota_limit(ep, quota), kept = limit / EFA_RC_KEPT_DIVISOR;

	guard(mutex)(&efa_rc_hosts_lock);

	if (ep->passive && ep->host->held[ep->user][quota] >= DIV_ROUND_UP(kept, EFA_RC_KEPT_PARTS))
		limit -= kept;
	if (efa_rc_totals[ep->user][quota] >= limit)
		return false;

	efa_rc_quota_add(ep, quota, 1);
	return true;
}

/* Give one back, if it has taken any. */
void efa_rc_quota_return(struct efa_rc_endpoint *ep, enum efa_rc_quota quota)
{
	if (!ep->holds[quota])
		return;

	guard(mutex)(&efa_rc_hosts_lock);
	efa_rc_quota_add(ep, quota, -1);
}

/* Its peer or its consumer turns out to be an application. Return: false if they have no room. */
bool efa_rc_quota_make_user(struct efa_rc_endpoint *ep)
{
	bool counted = ep->holds[EFA_RC_QUOTA_CONNECTIONS];

	if (ep->user)
		return true;

	efa_rc_quota_return(ep, EFA_RC_QUOTA_UNANSWERED);
	efa_rc_quota_return(ep, EFA_RC_QUOTA_CONNECTIONS);
	ep->user = true;
	return efa_rc_quota_take(ep, counted ? EFA_RC_QUOTA_CONNECTIONS : EFA_RC_QUOTA_UNANSWERED);
}

/* Return: whether this connection is the first of @host's to wait for a path, or the last. */
bool efa_rc_host_strand(struct efa_rc_host *host, bool stranded)
{
	guard(mutex)(&efa_rc_hosts_lock);
	return stranded ? !host->stranded++ : !--host->stranded;
}

/* Return: false if there is no memory, or @host has named more adapters than a host has. */
bool efa_rc_host_get_adapter(struct efa_rc_host *host, const u8 *gid)
{
	struct efa_rc_host_adapter *fresh __free(kfree) = kzalloc(sizeof(*fresh), GFP_KERNEL);
	struct efa_rc_host_adapter *adapter;
	u32 count = 0;

	guard(mutex)(&efa_rc_hosts_lock);

	list_for_each_entry(adapter, &host->adapters, node) {
		if (!memcmp(adapter->gid.raw, gid, sizeof(adapter->gid))) {
			adapter->users++;
			return true;
		}
		count++;
	}

	adapter = count < EFA_RC_MAX_ADAPTERS ? no_free_ptr(fresh) : NULL;
	if (adapter) {
		memcpy(adapter->gid.raw, gid, sizeof(adapter->gid));
		adapter->users = 1;
		list_add(&adapter->node, &host->adapters);
	}
	return adapter;
}

void efa_rc_host_put_adapter(struct efa_rc_host *host, const u8 *gid)
{
	struct efa_rc_host_adapter *adapter;

	guard(mutex)(&efa_rc_hosts_lock);

	list_for_each_entry(adapter, &host->adapters, node)
		if (!memcmp(adapter->gid.raw, gid, sizeof(adapter->gid)))
			break;

	if (!--adapter->users) {
		list_del(&adapter->node);
		kfree(adapter);
	}
}
