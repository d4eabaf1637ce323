// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The areas that an application may map: rings in host memory, and pages of
 * the BARs. libefa unmaps an area only after destroying its queue, and another
 * program might never.
 *
 * A host ring's pages are counted, so they just stay with the application. BAR
 * pages go to the device's next queue, which may be anyone's, so their mappings
 * are revoked when the queue is destroyed or the device stops. To find them, a
 * BAR area is tied to the address space that first maps it and is not inherited.
 * A dummy page takes the place of a revoked one, so that a thread which is still
 * posting comes to no harm.
 *
 * This file edits the application's VMAs itself, because the core has no way to
 * revoke one mapping, and leaving it would let a process write to the send ring
 * of another. What rdma_user_mmap_io() has mapped is revoked only for a whole
 * context, which would take the application's other queues too. The core also
 * takes its locks against lockdep's order to do that, and maps its dummy uncached.
 * A fault handler of our own would not do either, as the mappings outlive this
 * module when it is unloaded under an application. So the dummy goes in at once.
 */
#include <linux/dma-mapping.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "efa_user.h"

enum efa_area_kind {
	EFA_AREA_HOST,
	EFA_AREA_DOORBELL,
	EFA_AREA_SEND_RING,
};

struct efa_area {
	struct rdma_user_mmap_entry entry;
	enum efa_area_kind kind;
	unsigned long pfn;

	spinlock_t lock;		/* the fields below, which are for the BARs */
	bool revoked;
	struct mm_struct *mm;		/* set once */
	const struct file *file;	/* only to compare */

	bool owns_cache_mode;		/* under the mmap lock of @mm */
};

static struct efa_area *to_efa_area(struct rdma_user_mmap_entry *entry)
{
	return container_of(entry, struct efa_area, entry);
}

static size_t efa_area_size(const struct efa_area *area)
{
	return area->entry.npages << PAGE_SHIFT;
}

u64 efa_area_key(const struct efa_area *area)
{
	return rdma_user_mmap_get_offset(&area->entry);
}

static int efa_area_add(struct efa_context *context, enum efa_area_kind kind, phys_addr_t addr,
			size_t size, struct efa_area **result)
{
	struct efa_area *area = kzalloc(sizeof(*area), GFP_KERNEL);
	int err;

	if (!area)
		return -ENOMEM;
	area->kind = kind;
	area->pfn = PHYS_PFN(addr);
	spin_lock_init(&area->lock);

	err = rdma_user_mmap_entry_insert(&context->ibcontext, &area->entry, size);
	if (err)
		kfree(area);
	else
		*result = area;
	return err;
}

/* The core calls this when the area is removed and no mmap() is using it. */
void efa_area_free(struct rdma_user_mmap_entry *entry)
{
	struct efa_area *area = to_efa_area(entry);

	if (area->kind == EFA_AREA_HOST)
		free_pages_exact(phys_to_virt(PFN_PHYS(area->pfn)), efa_area_size(area));
	if (area->owns_cache_mode)
		arch_io_free_memtype_wc(PFN_PHYS(area->pfn), efa_area_size(area));
	if (area->mm)
		mmdrop(area->mm);
	kfree(area);
}

/* Not coherent memory, which has no pages that could outlive the device. */
int efa_user_ring_alloc(struct efa_context *context, struct efa_user_ring *ring, size_t size,
			enum dma_data_direction direction)
{
	struct device *dma_dev = &to_efa_dev(context->ibcontext.device)->pdev->dev;
	int err = -ENOMEM;

	ring->size = PAGE_ALIGN(size);
	ring->direction = direction;
	ring->entries = alloc_pages_exact(ring->size,
					  GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!ring->entries)
		return -ENOMEM;

	ring->dma = dma_map_single_attrs(dma_dev, ring->entries, ring->size, direction,
					 DMA_ATTR_NO_WARN);
	if (dma_mapping_error(dma_dev, ring->dma))
		goto err_free;

	err = efa_area_add(context, EFA_AREA_HOST, virt_to_phys(ring->entries), ring->size,
			   &ring->area);
	if (err)
		goto err_unmap;
	return 0;

err_unmap:
	dma_unmap_single(dma_dev, ring->dma, ring->size, direction);
err_free:
	free_pages_exact(ring->entries, ring->size);
	return err;
}

/* The device must have let go of the ring. */
void efa_user_ring_free(struct efa_dev *dev, struct efa_user_ring *ring)
{
	if (!ring->area)
		return;

	dma_unmap_single(&dev->pdev->dev, ring->dma, ring->size, ring->direction);
	rdma_user_mmap_entry_remove(&ring->area->entry);
}

static void efa_user_memory_release(struct efa_dev *dev, const struct efa_destroy_req *req)
{
	ib_umem_release(req->umem);
	if (!req->buffer)
		return;

	dma_unmap_single(&dev->pdev->dev, req->dma, req->size, req->direction);
	free_pages_exact(req->buffer, req->size);
}

/* Give @req an application's memory, which then outlives its context. Both may be NULL. */
void efa_user_memory_hand_over(struct efa_destroy_req *req, struct efa_user_ring *ring,
			       struct ib_umem *umem)
{
	size_t offset;

	req->release = efa_user_memory_release;
	req->umem = umem;
	if (!ring || !ring->area)
		return;

	req->buffer = ring->entries;
	req->size = ring->size;
	req->dma = ring->dma;
	req->direction = ring->direction;
	for (offset = 0; offset < ring->size; offset += PAGE_SIZE)
		get_page(virt_to_page(ring->entries + offset));
	rdma_user_mmap_entry_remove(&ring->area->entry);
}

/* Add the whole pages around @size bytes at @offset, if nothing else is in them. */
static int efa_area_add_bar(struct efa_context *context, enum efa_area_kind kind, int bar,
			    u32 offset, u32 size, struct efa_area **area)
{
	struct efa_dev *dev = to_efa_dev(context->ibcontext.device);
	phys_addr_t base = pci_resource_start(dev->pdev, bar);
	u32 length = PAGE_ALIGN(offset_in_page(offset) + size);

	if (!PAGE_ALIGNED(base) || !efa_fits_bar(dev, bar, offset & PAGE_MASK, length, PAGE_SIZE))
		return -EIO;

	return efa_area_add(context, kind, base + offset, length, area);
}

int efa_area_add_doorbell(struct efa_context *context, u32 offset, struct efa_area **area)
{
	int bar = to_efa_dev(context->ibcontext.device)->limits.doorbell_bar;

	return efa_area_add_bar(context, EFA_AREA_DOORBELL, bar, offset, 1, area);
}

int efa_area_add_sq(struct efa_context *context, u32 offset, u32 size, struct efa_area **area)
{
	return efa_area_add_bar(context, EFA_AREA_SEND_RING, EFA_SEND_RING_BAR, offset, size, area);
}

/* Another thread's fault waits for the mmap lock, and then finds the dummy. */
static void efa_vma_replace(struct vm_area_struct *vma, struct page *dummy)
{
	unsigned long addr;

	zap_special_vma_range(vma, vma->vm_start, vma->vm_end - vma->vm_start);
	vm_flags_mod(vma, VM_MIXEDMAP, VM_PFNMAP);
	vma->vm_page_prot = vm_get_page_prot(vma->vm_flags);

	/* Without memory for a page table, the rest is left to raise SIGBUS. */
	for (addr = vma->vm_start; addr < vma->vm_end; addr += PAGE_SIZE)
		if (vm_insert_page(vma, addr, dummy))
			break;
}

/* On return the BAR area is mapped nowhere, and cannot be mapped again. */
static void efa_area_revoke(struct efa_area *area)
{
	struct vm_area_struct *vma;
	struct vma_iterator vmi;
	struct mm_struct *mm;

	spin_lock(&area->lock);
	area->revoked = true;
	mm = area->mm;
	spin_unlock(&area->lock);

	if (!mm || !mmget_not_zero(mm))
		return;

	/*
	 * The lock waits for an mmap() that has claimed the area. Keys are reused,
	 * and VM_PFNMAP tells this area's mappings from a host ring's or a dummy's.
	 */
	mmap_write_lock(mm);
	vma_iter_init(&vmi, mm, 0);
	for_each_vma(vmi, vma)
		if (vma->vm_file == area->file && (vma->vm_flags & VM_PFNMAP) &&
		    vma->vm_pgoff - area->entry.start_pgoff < area->entry.npages)
			efa_vma_replace(vma, to_efa_context(area->entry.ucontext)->dummy);
	mmap_write_unlock(mm);
	mmput(mm);
}

/* Take back a BAR area, or NULL, before the device can give its pages away. */
void efa_area_remove(struct efa_area **area)
{
	if (!*area)
		return;

	efa_area_revoke(*area);
	rdma_user_mmap_entry_remove(&(*area)->entry);
	*area = NULL;
}

void efa_areas_revoke(struct efa_context *context)
{
	struct rdma_user_mmap_entry *entry;
	unsigned long pgoff;

	/* Only the lookup takes a reference, and only by an area's first page. */
	xa_for_each(&context->ibcontext.mmap_xa, pgoff, entry) {
		entry = rdma_user_mmap_entry_get_pgoff(&context->ibcontext, pgoff);
		if (!entry)
			continue;
		if (to_efa_area(entry)->kind != EFA_AREA_HOST)
			efa_area_revoke(to_efa_area(entry));
		rdma_user_mmap_entry_put(entry);
	}
}

static bool efa_area_claim(struct efa_area *area, struct vm_area_struct *vma)
{
	struct ib_device *ibdev = area->entry.ucontext->device;

	/* Pairs with efa_contexts_revoke(): it finds the area, or we see a flag. */
	smp_mb();
	if (efa_is_removing(ibdev) || READ_ONCE(to_efa_dev(ibdev)->stopped))
		return false;

	guard(spinlock)(&area->lock);

	if (!area->revoked && !area->mm) {
		mmgrab(vma->vm_mm);
		area->mm = vma->vm_mm;
		area->file = vma->vm_file;
	}
	return !area->revoked && area->mm == vma->vm_mm;
}

/*
 * VM_PAT marks a cache mode reserved for the mapping. If that is then split, the
 * kernel leaks the reservation and logs, without limit. So the area takes it over.
 */
static void efa_area_adopt_cache_mode(struct efa_area *area, struct vm_area_struct *vma)
{
	if (!VM_PAT)
		return;

	vm_flags_clear(vma, VM_PAT);
	if (area->owns_cache_mode)
		arch_io_free_memtype_wc(PFN_PHYS(area->pfn), efa_area_size(area));
	area->owns_cache_mode = true;
}

static int efa_mmap_bar(struct efa_area *area, struct vm_area_struct *vma)
{
	pgprot_t prot = area->kind == EFA_AREA_SEND_RING ? pgprot_writecombine(vma->vm_page_prot) :
							   pgprot_noncached(vma->vm_page_prot);
	int err;

	if (!efa_area_claim(area, vma))
		return -EINVAL;

	vm_flags_set(vma, VM_DONTCOPY);
	vma->vm_page_prot = prot;
	err = io_remap_pfn_range(vma, vma->vm_start, area->pfn, efa_area_size(area), prot);
	if (!err && area->entry.npages > 1)
		efa_area_adopt_cache_mode(area, vma);
	return err;
}

/* The pages are contiguous, so we have no array of them for vm_insert_pages(). */
static int efa_mmap_host(struct efa_area *area, struct vm_area_struct *vma)
{
	unsigned long i;
	int err = 0;

	vm_flags_set(vma, VM_DONTEXPAND);
	for (i = 0; !err && i < area->entry.npages; i++)
		err = vm_insert_page(vma, vma->vm_start + i * PAGE_SIZE,
				     pfn_to_page(area->pfn + i));
	return err;
}

int efa_area_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry;
	struct efa_area *area;
	int err;

	/* This finds only a shared mapping of one whole area of this context. */
	entry = rdma_user_mmap_entry_get(ibcontext, vma);
	if (!entry)
		return -EINVAL;

	area = to_efa_area(entry);
	err = area->kind == EFA_AREA_HOST ? efa_mmap_host(area, vma) : efa_mmap_bar(area, vma);
	rdma_user_mmap_entry_put(entry);
	return err;
}
