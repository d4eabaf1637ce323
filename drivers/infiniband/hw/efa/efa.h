/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The state of one adapter, which every layer shares. Documentation/efa.rst
 * lists the layers with their headers, and gives the order of the locks.
 */
#ifndef EFA_H
#define EFA_H

#include <linux/bitfield.h>
#include <linux/completion.h>
#include <linux/io.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/semaphore.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <efa_compat.h>

#include "efa_admin_defs.h"
#include "efa_io_defs.h"
#include "efa_regs_defs.h"
#include "efa_ring.h"

/* The release of Amazon's driver that this one is compatible with, then our own. */
#define EFA_COMPAT_MAJOR	3
#define EFA_COMPAT_MINOR	1
#define EFA_COMPAT_PATCH	0
#define EFA_COMPAT_KIND		"g"
#define EFA_RELEASE		"0.1"

/* Admin responses and async events share a vector. Each EQ has one after it. */
#define EFA_MGMT_VECTOR		0
#define EFA_FIRST_EQ_VECTOR	1
#define EFA_MAX_VECTORS		256

#define EFA_PORT		1

#define EFA_FAULT_SIZE		64

/* Admin commands that applications may have in flight. The kernel's wait behind no more. */
#define EFA_ADMIN_USER_DEPTH	8

/* The kernel and applications, as indexed by a bool "user". */
#define EFA_NUM_OWNERS		2

struct efa_regs {
	void __iomem *base;
	struct mutex read_lock;		/* one read at a time: @reply, @read_id */
	struct efa_read_reply *reply;
	dma_addr_t reply_dma;
	u16 read_id;
	unsigned int read_timeout_ms;
	unsigned int reset_timeout_ms;
};

struct efa_admin_call;

struct efa_admin {
	struct semaphore room;		/* counts free entries of @calls */
	struct semaphore user_room;	/* taken first, for an application's command */
	spinlock_t lock;		/* the rings, @calls and @open */
	bool open;
	bool checksums;			/* responses have them */
	size_t command_size;		/* of struct efa_cmd or struct efa_long_cmd */
	void *commands;
	u32 submitted;
	struct efa_ring responses;
	struct efa_admin_call *calls[EFA_ADMIN_DEPTH];
	unsigned int timeout_ms;
	unsigned int poll_interval_ms;
};

struct efa_aenq {
	spinlock_t lock;		/* the ring and @live */
	bool live;			/* the doorbell may be written */
	struct efa_ring ring;
};

struct efa_eq {
	spinlock_t lock;		/* the ring, @live, @irqs; held over handlers */
	bool live;			/* the doorbell may be written */
	bool has_users;			/* applications' CQs may be on it */
	u16 eqn;
	u32 irqs;			/* handled so far */
	struct efa_ring ring;
	struct xarray cqs;		/* struct ib_cq, by CQ number */
	struct ib_cq *recent;		/* under @lock: the last that was found there */
	u16 recent_cqn;
	atomic_t num_cqs;
	struct efa_dev *dev;

	/* The watchdog's own */
	u32 irqs_seen;			/* @irqs, at its last look */
	bool irq_due;			/* an event was waiting then */
	u8 missed_irqs;			/* in a row */
} ____cacheline_aligned;

struct efa_watchdog {
	struct delayed_work work;
	unsigned int keep_alive_ms;	/* the longest silence, or 0 for no limit */
	unsigned long last_keep_alive;
	unsigned int silent_reads;
	bool awaits_irqs;
};

/* What the device reports, cut down to what its descriptors can express. */
struct efa_limits {
	u64 features;			/* a bit for each enum efa_feature */
	u64 page_sizes;
	u32 caps;			/* EFA_CAP_* */
	__be64 guid;
	union ib_gid gid;
	u32 mtu;
	u32 max_rdma_size;
	u32 max_qp;
	u32 max_cq;
	u32 max_mr;
	u32 max_pd;
	u32 max_ah;
	u32 max_eq;
	u32 max_mr_pages;
	u32 min_sq_depth;
	u32 max_sq_depth;
	u32 max_sq_bytes;
	u32 max_rq_descs;
	u32 max_cq_depth;
	u32 max_eq_depth;
	u32 max_cntr;			/* 0 without completion counters */
	u32 cntr_events;		/* EFA_CNTR_* */
	u64 max_cntr_value;
	u16 max_inline;
	u16 max_wide_inline;		/* 0 without wide send entries */
	u16 max_send_sge;
	u16 max_recv_sge;
	u16 max_rdma_sge;
	u16 max_batch;
	u16 num_sub_cqs;
	u16 link_gbps;
	u16 doorbell_bar;
};

/* The device's hw_counters, in their order. */
enum efa_counter {
	EFA_COUNT_SUBMITTED_CMDS,
	EFA_COUNT_COMPLETED_CMDS,
	EFA_COUNT_CMDS_ERR,
	EFA_COUNT_NO_COMPLETION_CMDS,
	EFA_COUNT_KEEP_ALIVE,
	EFA_COUNT_ALLOC_PD_ERR,
	EFA_COUNT_CREATE_QP_ERR,
	EFA_COUNT_CREATE_CQ_ERR,
	EFA_COUNT_REG_MR_ERR,
	EFA_COUNT_ALLOC_UCONTEXT_ERR,
	EFA_COUNT_CREATE_AH_ERR,
	EFA_COUNT_MMAP_ERR,
	EFA_COUNT_ALLOC_MR_ERR,
	EFA_COUNT_GET_DMA_MR_ERR,
	EFA_NUM_COUNTERS
};

enum efa_share_kind {
	EFA_SHARE_QP,
	EFA_SHARE_CQ,
	EFA_SHARE_MR,
	EFA_SHARE_AH,
	EFA_SHARE_PD,
	EFA_NUM_SHARES
};

/* Who holds the objects of one kind. */
struct efa_share {
	u32 user;
	u32 kernel;
	u32 reserved;			/* kept from applications; includes @kernel */
};

/* One owner's objects that the device has yet to destroy: see efa_destroy.c. */
struct efa_linger_list {
	struct mutex lock;		/* @list; held over their admin commands */
	struct list_head list;
	struct delayed_work work;
	unsigned long pause;		/* before the next round, in jiffies */
	struct efa_dev *dev;
};

struct efa_dev {
	struct pci_dev *pdev;
	struct efa_regs regs;
	struct efa_admin admin;
	struct efa_aenq aenq;
	struct efa_limits limits;
	u16 api_version;
	bool basic_admin;		/* use nothing that later versions add to the queue */
	u8 dma_width;
	u16 uarn;			/* doorbell area of the kernel's queues */
	unsigned int mr_wait_ms;	/* see efa_mr_wait_for_requests() */
	unsigned int busy_wait_ms;	/* for which a destroy command's caller repeats it */
	unsigned int num_vectors;
	unsigned int num_eqs;
	unsigned int num_kernel_eqs;	/* the first of @eqs; any others are applications' */
	struct efa_eq *eqs;
	atomic64_t counters[EFA_NUM_COUNTERS];

	spinlock_t shares_lock;		/* @shares */
	struct efa_share shares[EFA_NUM_SHARES];
	struct efa_linger_list lingering[EFA_NUM_OWNERS];

	struct mutex stop_lock;		/* held throughout a stop; the fields below */
	bool stopped;
	bool unconfirmed_reset;		/* the device may still have its queues */
	struct ib_device *ibdev;	/* while it is registered */
	struct list_head cqs;
	struct list_head qps;

	spinlock_t fault_lock;		/* the two below; nests inside any other */
	char fault[EFA_FAULT_SIZE];	/* the first, or empty */
	enum efa_reset_reason fault_reason;

	struct workqueue_struct *wq;
	struct work_struct stop_work;
	struct efa_watchdog watchdog;
	struct delayed_work *recovery;	/* if set, is run after the stop */
};

/* Apart from struct efa_dev, because the core decides when this is freed. */
struct efa_ibdev {
	struct ib_device ibdev;
	struct efa_dev *dev;

	struct mutex contexts_lock;	/* @contexts */
	struct list_head contexts;
	bool removing;
	struct work_struct revocation;	/* of every mapping of the BARs, at a stop */
};

static inline struct efa_ibdev *to_efa_ibdev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct efa_ibdev, ibdev);
}

static inline struct efa_dev *to_efa_dev(struct ib_device *ibdev)
{
	return to_efa_ibdev(ibdev)->dev;
}

/* For what the device can provoke at will, so always rate limited. */
#define efa_warn(efa, fmt, ...) \
	dev_warn_ratelimited(&(efa)->pdev->dev, fmt, ##__VA_ARGS__)

static inline void efa_count(struct efa_dev *dev, enum efa_counter counter)
{
	atomic64_inc(&dev->counters[counter]);
}

#endif /* EFA_H */
