/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Software memory regions, and every access that the CPU makes through a key. */
#ifndef EFA_RC_KEYS_H
#define EFA_RC_KEYS_H

#include <linux/bitfield.h>
#include <linux/kref.h>
#include <linux/sizes.h>
#include <linux/wait.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

/* The low byte of a key is the consumer's tag. */
#define EFA_RC_KEY_INDEX	GENMASK(31, 8)
/* Index 0 is never in the table, so a peer cannot name all of memory. */
#define EFA_RC_DMA_LKEY		0xff

/* The longest message, at any alignment. */
#define EFA_RC_MAX_MR_PAGES	(SZ_1G / PAGE_SIZE + 1)
#define EFA_RC_REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
				 IB_ACCESS_REMOTE_ATOMIC)

struct efa_rc_keys {
	struct xarray mrs;
	u32 next_index;
	/* Woken when a map leaves an MR that is being recalled. */
	wait_queue_head_t unmapped;
	/* Guards every connection's list of the MRs that it registered. Nests inside an MR's. */
	spinlock_t owners_lock;
};

/* The keys that a queue pair may use. */
struct efa_rc_domain {
	struct efa_rc_keys *keys;
	const struct ib_pd *pd;
	/* Stands for its peer's IP address. Targets have all their clients in one PD. */
	u64 host;
};

struct efa_rc_layout {
	unsigned long *pages;
	u32 count;
	u32 length;
	u32 first_offset;
	u8 page_shift;
};

/**
 * struct efa_rc_mr - a fast-registration MR
 * @ibmr: the consumer's view
 * @domain: the table and PD that it belongs to
 * @index: its place in that table
 * @max_pages: the capacity of each layout
 * @pi: the rest of an integrity MR, or NULL
 * @lock: guards the fields below, and is held across each copy, so that an
 *	invalidation waits for copies through any queue pair. Nests inside the
 *	connection's lock.
 * @key: the key of the current registration
 * @valid: registered and not invalidated since
 * @retired: freed by its consumer
 * @restaged: @staged is newer than @live
 * @wanders: it has been invalidated on another connection than its owner
 * @recalls: while there are any, the adapter gets no new access to it
 * @access: IB_ACCESS_* rights
 * @host: the only host that has its remote rights
 * @iova: the address of its first byte
 * @length: its addresses, which with @pi can be more than its bytes of memory
 * @live: the pages of the current registration
 * @staged: the pages for the next; iSER maps them while the last is valid
 * @maps: the adapter's current ways into it
 * @owner: the list of the connection that last registered it, or NULL
 * @owner_node: on that list
 * @kref: held by the table, and while a connection waits for a recall
 * @rcu: look-ups take no reference
 * @pages: storage for both layouts
 */
struct efa_rc_mr {
	struct ib_mr ibmr;
	struct efa_rc_domain domain;
	u32 index;
	u32 max_pages;
	struct efa_rc_pi *pi;

	spinlock_t lock;	/* see above */
	u32 key;
	bool valid;
	bool retired;
	bool restaged;
	bool wanders;
	u8 access;
	u32 recalls;
	u64 host;
	u64 iova;
	u32 length;
	struct efa_rc_layout live;
	struct efa_rc_layout staged;
	struct list_head maps;
	struct list_head *owner;
	struct list_head owner_node;

	struct kref kref;
	struct rcu_head rcu;
	unsigned long pages[];
};

static inline struct efa_rc_mr *to_efa_rc_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct efa_rc_mr, ibmr);
}

static inline u32 efa_rc_key_index(u32 key)
{
	return FIELD_GET(EFA_RC_KEY_INDEX, key);
}

/* Under the DMA lkey, a virtual device's addresses are the CPU's. */
static inline void *efa_rc_dma_to_cpu(u64 addr)
{
	return (void *)(uintptr_t)addr;
}

void efa_rc_keys_init(struct efa_rc_keys *keys);
void efa_rc_keys_destroy(struct efa_rc_keys *keys);

struct efa_rc_mr *efa_rc_mr_create(const struct efa_rc_domain *domain, u32 max_pages);
void efa_rc_mr_retire(struct efa_rc_mr *mr);
void efa_rc_mr_put(struct efa_rc_mr *mr);
int efa_rc_mr_stage(struct efa_rc_mr *mr, struct scatterlist *sg, int nents,
		    unsigned int *sg_offset);

/* The rest runs under a connection's lock, with interrupts off. */
struct efa_rc_mr *efa_rc_mr_find(const struct efa_rc_domain *domain, u32 key);
void efa_rc_mr_register(struct efa_rc_mr *mr, u32 key, u64 iova, int access, u64 host,
			struct list_head *owner);
void efa_rc_keys_disown(struct efa_rc_keys *keys, struct list_head *owner);
bool efa_rc_mr_allows(const struct efa_rc_mr *mr, const struct efa_rc_domain *domain, u32 key,
		      u64 addr, u32 len, int access);
void *efa_rc_mr_extent(const struct efa_rc_mr *mr, u64 addr, u32 *len);
void efa_rc_mr_read(const struct efa_rc_mr *mr, u64 addr, void *to, u32 len);
void efa_rc_mr_write(const struct efa_rc_mr *mr, u64 addr, const void *from, u32 len);

bool efa_rc_key_allows(const struct efa_rc_domain *domain, u32 key, u64 addr, u32 len,
		       int access);
int efa_rc_key_read(const struct efa_rc_domain *domain, u32 key, u64 addr, void *to, u32 len,
		    int access);
int efa_rc_key_write(const struct efa_rc_domain *domain, u32 key, u64 addr, const void *from,
		     u32 len, int access);
int efa_rc_key_atomic(const struct efa_rc_domain *domain, u32 key, u64 addr, const u64 *compare,
		      u64 *value);
int efa_rc_sge_read(const struct efa_rc_domain *domain, const struct ib_sge *sge, u32 offset,
		    void *to, u32 len);
int efa_rc_sge_write(const struct efa_rc_domain *domain, const struct ib_sge *sge, u32 offset,
		     const void *from, u32 len);

#endif /* EFA_RC_KEYS_H */
