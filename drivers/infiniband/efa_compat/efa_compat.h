/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The drivers are written for the newest kernel. This gives the older ones what
 * they lack, as found by compiling the file "features" against them.
 */
#ifndef EFA_COMPAT_H
#define EFA_COMPAT_H

#include <linux/dma-buf.h>
#include <linux/dma-map-ops.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <net/devlink.h>
#include <net/sock.h>
#include <rdma/ib_umem.h>
#include <rdma/uverbs_ioctl.h>

#include "efa_probed.h"

#ifndef __counted_by
#define __counted_by(...)
#endif

#ifndef struct_size_t
#define struct_size_t(type, member, count)	struct_size((type *)NULL, member, count)
#endif

#ifndef HAVE_BH_GUARDS
DEFINE_LOCK_GUARD_1(spinlock_bh, spinlock_t, spin_lock_bh(_T->lock), spin_unlock_bh(_T->lock))
#endif

#ifndef HAVE_VIRT_DMA_TO_PTR
#define ib_virt_dma_to_ptr(addr)	((void *)(uintptr_t)(addr))
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *timer),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

/* The older call does not prevent a later mod_timer(), so the caller must. */
#ifndef HAVE_TIMER_SHUTDOWN
#define timer_shutdown_sync	del_timer_sync
#define timer_delete		del_timer
#endif

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq	system_unbound_wq
#endif

#ifndef HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set, vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}

#define vm_flags_set(vma, flags)	vm_flags_mod(vma, flags, 0)
#define vm_flags_clear(vma, flags)	vm_flags_mod(vma, 0, flags)
#endif

/* Only x86 had it, until the kernel learned to split such mappings. */
#ifndef VM_PAT
#define VM_PAT	0
#endif

#ifndef HAVE_ZAP_SPECIAL_VMA_RANGE
#define zap_special_vma_range	zap_vma_ptes
#endif

/* Behind an IOMMU, such a kernel bounces only for an untrusted device. */
#ifndef HAVE_SG_DMA_IS_SWIOTLB
#define sg_dma_is_swiotlb(...)	false
#endif

#ifndef HAVE_DMA_NEED_UNMAP
static inline bool dma_need_unmap(struct device *dev)
{
#ifdef HAVE_DMA_DEV_NEED_SYNC
	return dma_dev_need_sync(dev) || device_iommu_mapped(dev) || get_dma_ops(dev);
#else
	return true;
#endif
}
#endif

#ifndef HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized	sockaddr
#endif

#ifndef HAVE_SK_NET_REFCNT_UPGRADE
static inline void sk_net_refcnt_upgrade(struct sock *sk)
{
	sk->sk_net_refcnt = 1;
	get_net_track(sock_net(sk), &sk->ns_tracker, GFP_KERNEL);
	sock_inuse_add(sock_net(sk), 1);
}
#endif

/* Without the field, a socket's GFP_NOIO has this effect. */
static inline void efa_avoid_task_frag(struct sock *sk)
{
#ifdef HAVE_SK_USE_TASK_FRAG
	sk->sk_use_task_frag = false;
#endif
}

#ifndef HAVE_HEALTH_PERIOD_IN_OPS
#define devlink_health_reporter_create(devlink, ops, priv) \
	devlink_health_reporter_create(devlink, ops, 0, priv)
#endif

#ifndef HAVE_UMEM_GET_VA
#define ib_umem_get_va	ib_umem_get
#endif

/* The fastest lane that such a core can name. */
#ifndef HAVE_IB_SPEED_XDR
#define IB_SPEED_XDR	IB_SPEED_NDR
#endif

#ifndef HAVE_DMA_BUF_VMAP_UNLOCKED
#define dma_buf_vmap_unlocked	dma_buf_vmap
#define dma_buf_vunmap_unlocked	dma_buf_vunmap
#endif

/* Such a core lets no MR have the right, and has no flag for either operation. */
#ifndef HAVE_ACCESS_FLUSH
#define IB_ACCESS_FLUSH_GLOBAL	BIT(8)
#define IB_DEVICE_FLUSH_GLOBAL	0
#define IB_DEVICE_ATOMIC_WRITE	0
#endif

#define EFA_CORE_HAS_COMP_CNTR	__is_defined(HAVE_COMP_CNTR)

#define EFA_CORE_HAS_CQ_BUFFERS	__is_defined(HAVE_CQ_BUFFER_ATTRS)
#ifndef HAVE_CQ_BUFFER_ATTRS
enum {
	UVERBS_ATTR_CREATE_CQ_BUFFER_VA = 8,
	UVERBS_ATTR_CREATE_CQ_BUFFER_LENGTH,
	UVERBS_ATTR_CREATE_CQ_BUFFER_FD,
	UVERBS_ATTR_CREATE_CQ_BUFFER_OFFSET,
};
#endif

#ifndef HAVE_CQ_UMEM_ATTR
#define UVERBS_ATTR_CREATE_CQ_BUF_UMEM	12
#endif

/* The last parameter of create_cq, and the bundle of an application's. */
#ifdef HAVE_CREATE_CQ_BUNDLE
#define efa_cq_args		uverbs_attr_bundle
#define efa_cq_bundle(args)	(args)
#else
#define efa_cq_args		ib_udata
#define efa_cq_bundle		rdma_udata_to_uverbs_attr_bundle
#endif

/* The last parameter of reg_user_mr_dmabuf. */
#ifdef HAVE_DMABUF_UDATA
#define efa_dmabuf_args		ib_udata
#else
#define efa_dmabuf_args		uverbs_attr_bundle
#endif

/* The handle is always NULL, as we offer no verb that makes one. */
#ifdef HAVE_DMA_HANDLES
#define EFA_AFTER_DMAH(...)	struct ib_dmah *dmah, __VA_ARGS__
#else
#define EFA_AFTER_DMAH(...)	__VA_ARGS__
#endif

#endif /* EFA_COMPAT_H */
