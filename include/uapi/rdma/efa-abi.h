/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause) */
/*
 * What libefa and efa.ko add to the generic verbs commands.
 *
 * A structure only ever grows at its end. The kernel reads a short command as
 * if zeros followed, and cuts a response to the caller's length.
 */
#ifndef EFA_ABI_USER_H
#define EFA_ABI_USER_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>

#define EFA_UVERBS_ABI_VERSION 1

/* Contexts */

/* Device limits that the library promises to obey. */
enum {
	EFA_ALLOC_UCONTEXT_CMD_COMP_TX_BATCH = 1 << 0,
	EFA_ALLOC_UCONTEXT_CMD_COMP_MIN_SQ_WR = 1 << 1,
};

struct efa_ibv_alloc_ucontext_cmd {
	__u32 comp_mask;
	__u8 reserved_20[4];
};

/* Verbs that give a driver-specific response. */
enum efa_ibv_user_cmds_supp_udata {
	EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE = 1 << 0,
	EFA_USER_CMDS_SUPP_UDATA_CREATE_AH = 1 << 1,
};

struct efa_ibv_alloc_ucontext_resp {
	__u32 comp_mask;
	__u32 cmds_supp_udata_mask;
	__u16 sub_cqs_per_cq;
	__u16 inline_buf_size;		/* in a 64-byte send entry */
	__u32 max_llq_size;		/* bytes in one send ring */
	__u16 max_tx_batch;		/* 64-byte units for each doorbell; 0 for any */
	__u16 min_sq_wr;
	__u16 inline_buf_size_ex;	/* in the widest send entry */
	__u8 reserved_b0[2];
};

/* The device */

enum {
	EFA_QUERY_DEVICE_CAPS_RDMA_READ = 1 << 0,
	EFA_QUERY_DEVICE_CAPS_RNR_RETRY = 1 << 1,
	EFA_QUERY_DEVICE_CAPS_CQ_NOTIFICATIONS = 1 << 2,
	EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID = 1 << 3,
	EFA_QUERY_DEVICE_CAPS_DATA_POLLING_128 = 1 << 4,
	EFA_QUERY_DEVICE_CAPS_RDMA_WRITE = 1 << 5,
	EFA_QUERY_DEVICE_CAPS_UNSOLICITED_WRITE_RECV = 1 << 6,
	EFA_QUERY_DEVICE_CAPS_CQ_WITH_EXT_MEM = 1 << 7,
	EFA_QUERY_DEVICE_CAPS_COMP_CNTR = 1 << 8,
	EFA_QUERY_DEVICE_CAPS_SQ_64_BIT_REQ_ID = 1 << 9,
};

struct efa_ibv_ex_query_device_resp {
	__u32 comp_mask;
	__u32 max_sq_wr;
	__u32 max_rq_wr;		/* descriptors: requests times SGEs */
	__u16 max_sq_sge;
	__u16 max_rq_sge;
	__u32 max_rdma_size;
	__u32 device_caps;
};

/* Protection domains and address handles */

struct efa_ibv_alloc_pd_resp {
	__u32 comp_mask;
	__u16 pdn;
	__u8 reserved_30[2];
};

struct efa_ibv_create_ah_resp {
	__u32 comp_mask;
	__u16 efa_address_handle;
	__u8 reserved_30[2];
};

/*
 * Queues. A key is the file offset for a shared mmap() of exactly the whole
 * area, and an offset counts from the start of that mapping.
 */

enum {
	EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL = 1 << 0,
	EFA_CREATE_CQ_WITH_SGID = 1 << 1,
	EFA_CREATE_CQ_WITH_SQ_COMP_64_BIT_REQ_ID = 1 << 2,
};

struct efa_ibv_create_cq {
	__u32 comp_mask;
	__u32 cq_entry_size;		/* 16 or 32; 32 for source GIDs */
	__u16 num_sub_cqs;		/* sub_cqs_per_cq */
	__u8 flags;
	__u8 reserved_58[5];
};

/* In comp_mask: db_off and db_mmap_key are set. */
enum {
	EFA_CREATE_CQ_RESP_DB_OFF = 1 << 0,
};

struct efa_ibv_create_cq_resp {
	__u32 comp_mask;
	__u8 reserved_20[4];
	__aligned_u64 q_mmap_key;
	__aligned_u64 q_mmap_size;
	__u16 cq_idx;
	__u8 reserved_d0[2];
	__u32 db_off;
	__aligned_u64 db_mmap_key;	/* one page */
};

enum {
	EFA_QP_DRIVER_TYPE_SRD = 0,
};

enum {
	EFA_CREATE_QP_WITH_UNSOLICITED_WRITE_RECV = 1 << 0,
	EFA_CREATE_QP_WITH_SQ_64_BIT_REQ_ID = 1 << 1,	/* the send CQ must have them too */
};

struct efa_ibv_create_qp {
	__u32 comp_mask;
	__u32 rq_ring_size;		/* bytes */
	__u32 sq_ring_size;		/* bytes */
	__u32 driver_qp_type;		/* for IB_UVERBS_QPT_DRIVER */
	__u16 flags;
	__u8 sl;
	__u8 reserved_98[5];
};

struct efa_ibv_create_qp_resp {
	__u32 comp_mask;
	__u32 rq_db_offset;
	__u32 sq_db_offset;
	__u32 llq_desc_offset;
	__aligned_u64 rq_mmap_key;
	__aligned_u64 rq_mmap_size;
	__aligned_u64 rq_db_mmap_key;	/* one page */
	__aligned_u64 sq_db_mmap_key;	/* one page */
	__aligned_u64 llq_desc_mmap_key; /* llq_desc_offset + sq_ring_size, in pages */
	__u16 send_sub_cq_idx;
	__u16 recv_sub_cq_idx;
	__u8 reserved_1e0[4];
};

/* Completion counters */

/* Each describes 8 aligned bytes, where the device writes the count. */
enum efa_comp_cntr_create_attrs {
	EFA_IB_ATTR_CREATE_COMP_CNTR_COMP_BUFFER = (1U << UVERBS_ID_NS_SHIFT),
	EFA_IB_ATTR_CREATE_COMP_CNTR_ERR_BUFFER,
};

/* Memory regions */

enum efa_mr_methods {
	EFA_IB_METHOD_MR_QUERY = (1U << UVERBS_ID_NS_SHIFT),
};

/* The responses have 16 bits each. */
enum efa_query_mr_attrs {
	EFA_IB_ATTR_QUERY_MR_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	EFA_IB_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY,
	EFA_IB_ATTR_QUERY_MR_RESP_RECV_IC_ID,
	EFA_IB_ATTR_QUERY_MR_RESP_RDMA_READ_IC_ID,
	EFA_IB_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID,
};

enum {
	EFA_QUERY_MR_VALIDITY_RECV_IC_ID = 1 << 0,
	EFA_QUERY_MR_VALIDITY_RDMA_READ_IC_ID = 1 << 1,
	EFA_QUERY_MR_VALIDITY_RDMA_RECV_IC_ID = 1 << 2,
};

#endif /* EFA_ABI_USER_H */
