/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the verbs have for applications. All memory is one address space, and is always there. */

struct ib_udata {
	const void *inbuf;
	size_t inlen;
};

#define efa_cq_args			uverbs_attr_bundle
#define efa_dmabuf_args			uverbs_attr_bundle
#define efa_cq_bundle(args)		(args)
#define ib_is_udata_cleared(...)	false
#define ib_copy_from_udata(to, udata, len)	((memcpy)(to, (udata)->inbuf, len), 0)

struct uverbs_attr_bundle {
	struct ib_udata driver_udata;
};

struct ib_ucontext {
	struct ib_device *device;
};

enum ib_mw_type { IB_MW_TYPE_1 = 1, IB_MW_TYPE_2 };

struct ib_mw {
	struct ib_device *device;
	struct ib_pd *pd;
	enum ib_mw_type type;
	u32 rkey;
};

enum {
	IB_MR_REREG_TRANS = 1, IB_MR_REREG_PD = 2, IB_MR_REREG_ACCESS = 4,

	/* Reported, and never read. */
	IB_DEVICE_MEM_WINDOW, IB_DEVICE_MEM_WINDOW_TYPE_2B, IB_DEVICE_SRQ_RESIZE,
	IB_DEVICE_SYS_IMAGE_GUID, IB_DEVICE_FLUSH_GLOBAL, IB_DEVICE_ATOMIC_WRITE,
	IB_USER_VERBS_CMD_POST_SEND, IB_USER_VERBS_CMD_POST_SRQ_RECV,
	IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, IB_DEFAULT_PKEY_FULL,
};

#define ib_access_writable(access)	((access) & ~(IB_ACCESS_REMOTE_READ | IB_ZERO_BASED))

struct page {
	u8 bytes[PAGE_SIZE];
};

struct vm_area_struct;

struct sg_page_iter {
	uintptr_t page;
};

struct ib_umem {
	uintptr_t address;
	struct {
		struct page_range {
			uintptr_t start, end;
		} sgt;
	} sgt_append;
};

struct ib_umem *ib_umem_get_va(struct ib_device *device, uintptr_t addr, size_t size, int access);

#define ib_umem_release			kfree
#define ib_umem_num_pages(umem) \
	(((umem)->sgt_append.sgt.end - (umem)->sgt_append.sgt.start) / PAGE_SIZE)
#define for_each_sgtable_page(sgt, iter, ...) \
	for ((iter)->page = (sgt)->start; (iter)->page < (sgt)->end; (iter)->page += PAGE_SIZE)
#define sg_page_iter_page(iter)		((struct page *)(iter)->page)
#define vmalloc_to_page(addr)		((struct page *)(addr))
#define PageHead(page)			((void)(page), false)
#define page_address(page)		((void *)(page))
#define vmap(pages, ...)		(allocation_fails(GFP_KERNEL) ? NULL : (void *)*(pages))
#define vunmap(mem)			((void)(mem))

/* Each host has one process. */
struct mm_struct;

struct task_struct {
	struct mm_struct *mm;
	const char *comm;
	struct {
		struct net *net_ns;
	} *nsproxy;
};

extern struct task_struct *const current;

#define mmgrab(mm)			((void)(mm))
#define mmdrop(mm)			((void)(mm))

/* There is no dmabuf to be had. */
struct iosys_map {
	void *vaddr;
	bool is_iomem;
};

struct dma_buf {
	const char *exp_name;
	size_t size;
	struct {
		int f_mode;
	} *file;
};

#define FMODE_WRITE			1
#define dma_buf_get(fd)			((void)(fd), ERR_PTR(-EBADF))
#define dma_buf_put			discard
#define dma_buf_vmap_unlocked(...)	(discard(__VA_ARGS__), -EINVAL)
#define dma_buf_vunmap_unlocked		discard
#define dma_buf_begin_cpu_access	dma_buf_vmap_unlocked
#define dma_buf_end_cpu_access		discard

/* As the core's commands. @cmd is the driver's part. */
struct ib_cq *ib_create_cq_user(struct ib_device *device, ib_comp_handler handler, void *context,
				const struct ib_cq_init_attr *attr, struct ib_udata *cmd);
struct ib_qp *ib_create_qp_user(struct ib_pd *pd, struct ib_qp_init_attr *attr,
				struct ib_udata *cmd);
struct ib_srq *ib_create_srq_user(struct ib_pd *pd, struct ib_srq_init_attr *attr,
				  struct ib_udata *cmd);
struct ib_mr *ib_reg_user_mr(struct ib_pd *pd, void *mem, size_t length, u64 iova, int access);
struct ib_mw *ib_alloc_mw(struct ib_pd *pd, enum ib_mw_type type);
void ib_dealloc_mw(struct ib_mw *mw);
