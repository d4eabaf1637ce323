/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Keys, and every access that the CPU makes through one. */
#ifndef EFA_RC_KEYS_H
#define EFA_RC_KEYS_H

#include <linux/bitfield.h>
#include <linux/sizes.h>
#include <linux/xarray.h>

#include "region.h"

/* The low byte of a key is the consumer's tag. */
#define EFA_RC_KEY_INDEX	GENMASK(31, 8)
/* Index 0 is never in the table, so a peer cannot name all of memory. */
#define EFA_RC_DMA_LKEY		0xff

#define EFA_RC_REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
				 IB_ACCESS_REMOTE_ATOMIC)

#define EFA_RC_SHORTCUTS	SZ_16K

struct efa_rc_keys {
	struct xarray table;
	/* The newest key for each remainder of an index. A look-up in @table costs ten of these. */
	struct efa_rc_key **shortcuts;
	u32 next_index;
	atomic_t of_users;
	/* Guards every connection's list of the keys that it registered. Inside a region's. */
	spinlock_t owners_lock;
};

/* The keys that a queue pair may use. */
struct efa_rc_domain {
	struct efa_rc_keys *keys;
	const struct ib_pd *pd;
	/* Stands for its peer's IP address. Targets have all their clients in one PD. */
	u64 host;
};

/* Half of the table. */
#define EFA_RC_MAX_USER_KEYS	(FIELD_MAX(EFA_RC_KEY_INDEX) / 2)

enum efa_rc_key_kind {
	EFA_RC_KEY_KERNEL_MR,
	EFA_RC_KEY_USER_MR,
	EFA_RC_KEY_WINDOW_1,
	EFA_RC_KEY_WINDOW_2,
};

/**
 * struct efa_rc_key - rights to a region
 * @region: its pages, whose lock guards the fields from @value on
 * @index: its place in the table
 * @kind: an enum efa_rc_key_kind
 * @domain: its table and PD, and the only host that has the remote rights of a kernel's
 * @value: @index, with the tag of the current registration
 * @valid: registered and not invalidated since
 * @retired: freed by its consumer
 * @shared: it has been invalidated on another connection than its owner
 * @closing: a window whose binding is to end, and which gets no more maps
 * @access: IB_ACCESS_* rights
 * @iova: the address of the region's first byte
 * @length: its addresses, which with PI can be more than the bytes of memory
 * @owner: the list of the connection that last registered it, or NULL
 * @owner_node: on that list
 * @parent: the MR that a window is bound to, or NULL
 * @bound_to: the keys of the queue pair that has bound it
 * @windows: those that are bound to an MR. It goes down under their lock, and not the MR's.
 */
struct efa_rc_key {
	struct efa_rc_region *region;
	u32 index;
	u8 kind;
	struct efa_rc_domain domain;

	u32 value;
	bool valid;
	bool retired;
	bool shared;
	bool closing;
	u16 access;
	u64 iova;
	u64 length;
	struct list_head *owner;
	struct list_head owner_node;
	struct efa_rc_key *parent;
	const struct efa_rc_domain *bound_to;
	atomic_t windows;
};

static inline u32 efa_rc_key_index(u32 value)
{
	return FIELD_GET(EFA_RC_KEY_INDEX, value);
}

static inline bool efa_rc_key_spans(const struct efa_rc_key *key, u64 addr, u64 len)
{
	/* An address below the region wraps to an offset beyond it. */
	u64 offset = addr - key->iova;

	return offset <= key->length && len <= key->length - offset;
}

/* Whether the queue pair of @domain may use it, for its peer or for itself. */
static inline bool efa_rc_key_serves(const struct efa_rc_key *key,
				     const struct efa_rc_domain *domain, bool remote)
{
	if (key->kind == EFA_RC_KEY_KERNEL_MR)
		return !remote || key->domain.host == domain->host;
	if (key->kind == EFA_RC_KEY_USER_MR)
		return true;
	return remote && (key->kind == EFA_RC_KEY_WINDOW_1 || key->bound_to == domain);
}

static inline bool efa_rc_key_covers(const struct efa_rc_key *key,
				     const struct efa_rc_domain *domain, u32 value, u64 addr,
				     u32 len, int access)
{
	lockdep_assert_held(&key->region->lock);

	return key->valid && key->value == value && (key->access & access) == access &&
	       efa_rc_key_spans(key, addr, len) &&
	       efa_rc_key_serves(key, domain, access & EFA_RC_REMOTE_ACCESS);
}

/* Under a connection's lock. The result lasts while bottom halves are off, as RCU waits. */
static __always_inline struct efa_rc_key *efa_rc_key_find(const struct efa_rc_domain *domain,
							  u32 value)
{
	u32 index = efa_rc_key_index(value);
	struct efa_rc_key *key = READ_ONCE(domain->keys->shortcuts[index % EFA_RC_SHORTCUTS]);

	if (unlikely(!key || key->index != index))
		key = xa_load(&domain->keys->table, index);
	return key && READ_ONCE(key->domain.pd) == domain->pd ? key : NULL;
}

int efa_rc_keys_init(struct efa_rc_keys *keys);
void efa_rc_keys_destroy(struct efa_rc_keys *keys);
int efa_rc_key_add(struct efa_rc_key *key, const struct efa_rc_domain *domain);
void efa_rc_key_retire(struct efa_rc_key *key);

/* Under the region's lock. */
void efa_rc_key_register(struct efa_rc_key *key, u32 value, u64 iova, int access, u64 host,
			 struct list_head *owner);
void efa_rc_window_unbind(struct efa_rc_key *window);

/* Under a connection's lock. */
bool efa_rc_keys_disown(struct efa_rc_keys *keys, struct list_head *owner);
bool efa_rc_key_allows(const struct efa_rc_domain *domain, u32 value, u64 addr, u32 len,
		       int access);
bool efa_rc_key_allows_flush(const struct efa_rc_domain *domain, u32 value, u64 addr, u64 len,
			     u8 flags);
int efa_rc_key_read(const struct efa_rc_domain *domain, u32 value, u64 addr, void *to, u32 len,
		    int access);
int efa_rc_key_write(const struct efa_rc_domain *domain, u32 value, u64 addr, const void *from,
		     u32 len, int access);
int efa_rc_key_atomic(const struct efa_rc_domain *domain, u32 value, u64 addr, const u64 *compare,
		      u64 *operand);
int efa_rc_sge_copy(const struct efa_rc_domain *domain, const struct ib_sge *sge, u32 offset,
		    void *to, const void *from, u32 len);

/* As for nearly every command and reply of a kernel's consumer. */
static inline bool efa_rc_sge_is_plain(const struct ib_sge *sge, u32 offset, u32 len)
{
	return len && sge->lkey == EFA_RC_DMA_LKEY && offset + len <= sge->length;
}

static __always_inline int efa_rc_sge_read(const struct efa_rc_domain *domain,
					   const struct ib_sge *sge, u32 offset, void *to, u32 len)
{
	if (!efa_rc_sge_is_plain(sge, offset, len))
		return efa_rc_sge_copy(domain, sge, offset, to, NULL, len);

	efa_rc_copy(to, ib_virt_dma_to_ptr(sge->addr + offset), len);
	return 0;
}

static __always_inline int efa_rc_sge_write(const struct efa_rc_domain *domain,
					    const struct ib_sge *sge, u32 offset, const void *from,
					    u32 len)
{
	if (!efa_rc_sge_is_plain(sge, offset, len))
		return efa_rc_sge_copy(domain, sge, offset, NULL, from, len);

	efa_rc_copy(ib_virt_dma_to_ptr(sge->addr + offset), from, len);
	return 0;
}

#endif /* EFA_RC_KEYS_H */
