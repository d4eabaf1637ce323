/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Allocation, scatterlists and DMA. A DMA address is the CPU's. */

#define GFP_ATOMIC		0
#define GFP_NOWAIT		0
#define GFP_KERNEL		1
#define GFP_KERNEL_ACCOUNT	1
#define GFP_NOIO		1
#define __GFP_NOWARN		0
#define __GFP_RETRY_MAYFAIL	0
#define __GFP_ZERO		2

struct rcu_head {
	struct event event;
	void *object;
};

/* May sleep, if @gfp allows. */
bool allocation_fails(int gfp);
long si_mem_available(void);
unsigned int memalloc_noreclaim_save(void);
void memalloc_noreclaim_restore(unsigned int flags);
bool task_has_reserves(void);
void *kmalloc_in(const char *caller, size_t size, int gfp);
void kfree(const void *mem);
void kfree_later(void *mem, struct rcu_head *head);

static inline void free_kfree(void *pointer)
{
	kfree(*(void **)pointer);
}

#define DEFINE_FREE(how, type, release) \
	static inline void free_##how(void *pointer) { type _T = *(type *)pointer; release; }
#define __free(how)			__cleanup(free_##how)
#define no_free_ptr(p)			({ __auto_type kept_ = (p); (p) = NULL; kept_; })
#define kmalloc(size, gfp)		kmalloc_in(__func__, size, gfp)
#define kzalloc(size, gfp)		kmalloc(size, (gfp) | __GFP_ZERO)
#define kvmalloc			kmalloc
#define kvzalloc			kzalloc
#define __vmalloc			kmalloc
#define kvmalloc_array(n, size, gfp)	kmalloc((size_t)(n) * (size), gfp)
#define kcalloc(n, size, gfp)		kzalloc((size_t)(n) * (size), gfp)
#define kvcalloc			kcalloc
#define kvfree				kfree
#define vfree				kfree
#define kfree_rcu(p, head)		kfree_later(p, (void *)(p) + offsetof(typeof(*(p)), head))
#define kvfree_rcu			kfree_rcu
#define is_vmalloc_addr(p)		((void)(p), false)
#define memalloc_noio_save()		0
#define memalloc_noio_restore(flags)	((void)(flags))

/* The checker watches consumers' memory, as a consumer could by reading it all the time. */
void *watched_memcpy(void *to, const void *from, size_t len);
void watched_store(void *to, u64 word);
s64 atomic64_fetch_add(s64 operand, s64 *word);
s64 atomic64_cmpxchg(s64 *word, s64 expected, s64 operand);

#ifdef MODULE
#define memcpy		watched_memcpy
#undef WRITE_ONCE
#define WRITE_ONCE(x, value) ({ \
	typeof(x) new_ = (value); \
	if (__builtin_types_compatible_p(typeof(x), u64)) \
		watched_store(&(x), (uintptr_t)new_); \
	(x) = new_; \
})
#endif

#define dma_addr_t	u64

struct scatterlist {
	dma_addr_t address;
	u32 offset;
	u32 length;
};

#define sg_dma_address(sg)		((sg)->address)
#define sg_dma_len(sg)			((sg)->length)
#define sg_dma_is_swiotlb(...)		false
#define sg_is_chain(...)		false
#define sg_chain_ptr(sg)		(sg)
#define sg_init_table(sg, n)		memset(sg, 0, (n) * sizeof(struct scatterlist))
#define sg_init_marker(...)
#define sg_set_buf(sg, mem, len) \
	(*(sg) = (struct scatterlist) { (uintptr_t)(mem), offset_in_page(mem), len })
#define for_each_sg(list, sg, nents, i) for (i = 0; sg = (list) + (i), (i) < (nents); (i)++)

struct device {
	char name[16];
	/* Coherent allocations and streaming mappings. */
	int mappings;
	int node;
	bool untrusted;
};

enum dma_data_direction { DMA_BIDIRECTIONAL, DMA_TO_DEVICE };

void *dma_alloc_coherent(struct device *dev, size_t size, dma_addr_t *addr, int gfp);
void dma_free_coherent(struct device *dev, size_t size, void *cpu, dma_addr_t addr);

#define DMA_ATTR_SKIP_CPU_SYNC		0
#define DMA_ATTR_NO_WARN		0
#define dma_need_sync(dev, addr)	(discard(dev, addr), false)
#define dma_need_unmap(...)		true
#define dev_name(dev)			((const char *)(dev)->name)
#define dev_to_node(dev)		((dev)->node)
#define dev_is_pci(...)			true
#define to_pci_dev(dev)			(dev)
#define iommu_get_domain_for_dev(...)	NULL
#define iommu_is_dma_domain(...)	false
#define device_iommu_capable(...)	false
