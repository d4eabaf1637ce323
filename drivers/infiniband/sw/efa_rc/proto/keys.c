// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A link has one table of keys. A consumer makes a key valid by a REG_MR, which
 * gives it a new tag and ties its remote rights to the peer of that connection.
 * Every copy then finds the key anew, and checks it under its region's lock.
 *
 * An application's MR is valid from the start, and for the peers of all its PD's queue
 * pairs. window.c has the rules for windows.
 *
 * A key belongs to its consumer, who may free it at any time. Look-ups take no
 * reference: the key and its region last until the end of an RCU grace period,
 * and a retired key allows nothing.
 *
 * An access that is not allowed touches nothing and gives -EACCES. It is for the
 * caller to fail the request, or the connection. When a connection fails, the
 * keys that it registered lose their remote rights.
 */

#include <linux/slab.h>
#include <rdma/efa_rc-abi.h>

#include "integrity.h"

#define EFA_RC_UNBINDS_AT_ONCE	256

/* It is to be destroyed even if this fails. */
int efa_rc_keys_init(struct efa_rc_keys *keys)
{
	xa_init_flags(&keys->table, XA_FLAGS_ALLOC1);
	spin_lock_init(&keys->owners_lock);
	keys->shortcuts = kvcalloc(EFA_RC_SHORTCUTS, sizeof(*keys->shortcuts), GFP_KERNEL);
	return keys->shortcuts ? 0 : -ENOMEM;
}

void efa_rc_keys_destroy(struct efa_rc_keys *keys)
{
	WARN_ON(!xa_empty(&keys->table));
	xa_destroy(&keys->table);
	kvfree(keys->shortcuts);
}

static struct efa_rc_key **efa_rc_shortcut_to(const struct efa_rc_key *key)
{
	return &key->domain.keys->shortcuts[key->index % EFA_RC_SHORTCUTS];
}

/* @key is zeroed, but for its region and its kind. */
int efa_rc_key_add(struct efa_rc_key *key, const struct efa_rc_domain *domain)
{
	bool user = key->kind != EFA_RC_KEY_KERNEL_MR;
	struct efa_rc_keys *keys = domain->keys;

	key->domain = *domain;
	INIT_LIST_HEAD(&key->owner_node);
	if (user && atomic_inc_return(&keys->of_users) > EFA_RC_MAX_USER_KEYS)
		goto refuse;

	/* Cyclic, so that a freed key stays dead for as long as can be. */
	if (xa_alloc_cyclic(&keys->table, &key->index, key,
			    XA_LIMIT(1, FIELD_MAX(EFA_RC_KEY_INDEX)), &keys->next_index,
			    GFP_KERNEL) < 0)
		goto refuse;

	/* Pairs with the load in efa_rc_key_find(). */
	smp_store_release(efa_rc_shortcut_to(key), key);
	return 0;

refuse:
	if (user)
		atomic_dec(&keys->of_users);
	return -ENOMEM;
}

static void efa_rc_key_set_owner(struct efa_rc_key *key, struct list_head *owner)
{
	lockdep_assert_held(&key->region->lock);
	guard(spinlock)(&key->domain.keys->owners_lock);

	key->owner = owner;
	list_del_init(&key->owner_node);
	if (owner)
		list_add(&key->owner_node, owner);
}

/* End the CPU's access for good. The adapter's ends when the region has no maps. */
void efa_rc_key_retire(struct efa_rc_key *key)
{
	cmpxchg(efa_rc_shortcut_to(key), key, NULL);
	xa_erase(&key->domain.keys->table, key->index);
	if (key->kind != EFA_RC_KEY_KERNEL_MR)
		atomic_dec(&key->domain.keys->of_users);

	guard(spinlock_bh)(&key->region->lock);
	key->valid = false;
	key->retired = true;
	efa_rc_key_set_owner(key, NULL);
}

/* @owner is the registering connection's list. Consumers seldom move an MR to another. */
void efa_rc_key_register(struct efa_rc_key *key, u32 value, u64 iova, int access, u64 host,
			 struct list_head *owner)
{
	struct efa_rc_region *region = key->region;

	lockdep_assert_held(&region->lock);

	scoped_guard(spinlock_irqsave, &region->staging_lock) {
		if (region->restaged)
			swap(region->live, region->staged);
		if (region->pi)
			efa_rc_pi_take_staged(region, value);
		region->restaged = false;
	}

	if (unlikely(key->owner != owner))
		efa_rc_key_set_owner(key, owner);
	key->length = region->pi ? efa_rc_pi_begin(region) : region->live.length;
	key->value = value;
	key->iova = iova;
	key->access = access;
	key->domain.host = host;
	key->valid = true;
}

/* Its region has no map. */
void efa_rc_window_unbind(struct efa_rc_key *window)
{
	window->valid = false;
	if (window->owner)
		efa_rc_key_set_owner(window, NULL);
	if (window->parent)
		atomic_dec_return_release(&window->parent->windows);
	window->parent = NULL;
}

static struct efa_rc_key *efa_rc_first_owned(struct efa_rc_keys *keys, struct list_head *owner)
{
	guard(spinlock)(&keys->owners_lock);
	return list_first_entry_or_null(owner, struct efa_rc_key, owner_node);
}

/*
 * Close a failed connection's registrations to the peers of every other. Free its windows.
 *
 * Return: false if there are more windows than one call frees.
 */
bool efa_rc_keys_disown(struct efa_rc_keys *keys, struct list_head *owner)
{
	int budget = EFA_RC_UNBINDS_AT_ONCE;
	struct efa_rc_key *key;

	while (budget && (key = efa_rc_first_owned(keys, owner))) {
		guard(spinlock)(&key->region->lock);

		if (key->owner == owner && key->parent) {
			efa_rc_window_unbind(key);
			budget--;
		} else if (key->owner == owner) {
			key->access &= ~EFA_RC_REMOTE_ACCESS;
			efa_rc_key_set_owner(key, NULL);
		}
	}
	return budget;
}

bool efa_rc_key_allows(const struct efa_rc_domain *domain, u32 value, u64 addr, u32 len, int access)
{
	struct efa_rc_key *key = efa_rc_key_find(domain, value);

	if (!key)
		return false;

	guard(spinlock)(&key->region->lock);
	return efa_rc_key_covers(key, domain, value, addr, len, access);
}

/* Only an application's MR has the right, and none has that to make data persistent. */
bool efa_rc_key_allows_flush(const struct efa_rc_domain *domain, u32 value, u64 addr, u64 len,
			     u8 flags)
{
	struct efa_rc_key *key = efa_rc_key_find(domain, value);

	if (!key || (flags & ~EFA_RC_FLUSH_WHOLE_MR) != EFA_RC_FLUSH_GLOBAL)
		return false;

	guard(spinlock)(&key->region->lock);
	return efa_rc_key_covers(key, domain, value, key->iova, 0, IB_ACCESS_FLUSH_GLOBAL) &&
	       ((flags & EFA_RC_FLUSH_WHOLE_MR) || efa_rc_key_spans(key, addr, len));
}

/* If the key allows it, copy out of its region to @to or, if that is NULL, in from @from. */
static __always_inline int efa_rc_key_copy(const struct efa_rc_domain *domain, u32 value, u64 addr,
					   void *to, const void *from, u32 len, int access)
{
	struct efa_rc_region *region;
	struct efa_rc_key *key;

	/* The verbs check no key for an empty access. */
	if (!len)
		return 0;

	key = efa_rc_key_find(domain, value);
	if (!key)
		return -EACCES;

	region = key->region;
	guard(spinlock)(&region->lock);

	if (!efa_rc_key_covers(key, domain, value, addr, len, access))
		return -EACCES;

	if (!to && key->kind != EFA_RC_KEY_KERNEL_MR)
		efa_rc_region_place(region, addr - key->iova, from, len);
	else if (likely(!region->pi))
		efa_rc_region_copy(region, addr - key->iova, to, from, len);
	else if (to)
		efa_rc_pi_read(region, addr - key->iova, to, len);
	else
		efa_rc_pi_write(region, addr - key->iova, from, len);
	return 0;
}

int efa_rc_key_read(const struct efa_rc_domain *domain, u32 value, u64 addr, void *to, u32 len,
		    int access)
{
	return efa_rc_key_copy(domain, value, addr, to, NULL, len, access);
}

int efa_rc_key_write(const struct efa_rc_domain *domain, u32 value, u64 addr, const void *from,
		     u32 len, int access)
{
	return efa_rc_key_copy(domain, value, addr, NULL, from, len, access);
}

/**
 * efa_rc_key_atomic() - change a word, atomically even for this host's CPUs
 * @domain: the keys
 * @value: the key
 * @addr: the word
 * @compare: swap if the word has this value; or NULL to add
 * @operand: what to store or add; gets the word's old value
 *
 * Return: 0, -EACCES, or -EINVAL if @addr, or the memory behind it, is not aligned.
 */
int efa_rc_key_atomic(const struct efa_rc_domain *domain, u32 value, u64 addr, const u64 *compare,
		      u64 *operand)
{
	struct efa_rc_key *key = efa_rc_key_find(domain, value);
	u32 len = sizeof(*operand);
	atomic64_t *word;

	if (!IS_ALIGNED(addr, len))
		return -EINVAL;
	if (!key)
		return -EACCES;

	guard(spinlock)(&key->region->lock);

	if (!efa_rc_key_covers(key, domain, value, addr, len, IB_ACCESS_REMOTE_ATOMIC) ||
	    key->region->pi)
		return -EACCES;

	word = efa_rc_region_extent(key->region, addr - key->iova, &len);
	if (!IS_ALIGNED((uintptr_t)word, sizeof(*word)))
		return -EINVAL;

	*operand = compare ? atomic64_cmpxchg(word, *compare, *operand) :
			     atomic64_fetch_add(*operand, word);
	return 0;
}

/* As efa_rc_key_copy(), over a list that the caller knows to be long enough. */
int efa_rc_sge_copy(const struct efa_rc_domain *domain, const struct ib_sge *sge, u32 offset,
		    void *to, const void *from, u32 len)
{
	u32 done, part;
	int err = 0;

	for (done = 0; !err && done < len; done += part, offset += part) {
		u64 addr;

		for (; offset >= sge->length; sge++)
			offset -= sge->length;

		addr = sge->addr + offset;
		part = min(len - done, sge->length - offset);
		if (sge->lkey == EFA_RC_DMA_LKEY && to)
			efa_rc_copy(to + done, ib_virt_dma_to_ptr(addr), part);
		else if (sge->lkey == EFA_RC_DMA_LKEY)
			efa_rc_copy(ib_virt_dma_to_ptr(addr), from + done, part);
		else if (to)
			err = efa_rc_key_read(domain, sge->lkey, addr, to + done, part, 0);
		else
			err = efa_rc_key_write(domain, sge->lkey, addr, from + done, part,
					       IB_ACCESS_LOCAL_WRITE);
	}
	return err;
}
