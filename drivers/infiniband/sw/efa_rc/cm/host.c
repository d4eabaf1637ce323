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
/* The last quarter of either limit is kept in equal parts for this many hosts. */
#define EFA_RC_KEPT_DIVISOR	4
#define EFA_RC_KEPT_PARTS	64
#define EFA_RC_HOST_HASH_BITS	8

/* Guards the table, the totals and every host. Nests inside an endpoint's lock. */
static DEFINE_MUTEX(efa_rc_hosts_lock);
static DEFINE_HASHTABLE(efa_rc_hosts, EFA_RC_HOST_HASH_BITS);
static u32 efa_rc_totals[EFA_RC_QUOTAS];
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
	u64 id = efa_rc_host_id(addr);
	struct efa_rc_host *host;

	guard(mutex)(&efa_rc_hosts_lock);

	hash_for_each_possible(efa_rc_hosts, host, node, id) {
		if (host->id == id) {
			host->users++;
			return host;
		}
	}

	host = kzalloc(sizeof(*host), GFP_KERNEL);
	if (host) {
		host->id = id;
		host->users = 1;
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

/* Return: false if @ep's host may have no more. Our own connects are held only to the total. */
bool efa_rc_quota_take(struct efa_rc_endpoint *ep, enum efa_rc_quota quota)
{
	u32 limit = quota == EFA_RC_QUOTA_UNANSWERED ? EFA_RC_MAX_UNANSWERED :
						       READ_ONCE(efa_rc_params.max_connections);
	u32 kept = limit / EFA_RC_KEPT_DIVISOR;

	guard(mutex)(&efa_rc_hosts_lock);

	if (ep->passive && ep->host->held[quota] >= DIV_ROUND_UP(kept, EFA_RC_KEPT_PARTS))
		limit -= kept;
	if (efa_rc_totals[quota] >= limit)
		return false;

	efa_rc_totals[quota]++;
	ep->host->held[quota]++;
	ep->holds[quota] = true;
	return true;
}

/* Whether it has taken that or not. */
void efa_rc_quota_return(struct efa_rc_endpoint *ep, enum efa_rc_quota quota)
{
	if (!ep->holds[quota])
		return;

	guard(mutex)(&efa_rc_hosts_lock);
	efa_rc_totals[quota]--;
	ep->host->held[quota]--;
	ep->holds[quota] = false;
}
