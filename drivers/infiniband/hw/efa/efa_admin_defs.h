/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Admin commands, their responses, and events. Addresses may sit on 4-byte
 * boundaries, so the bodies are packed.
 */
#ifndef EFA_ADMIN_DEFS_H
#define EFA_ADMIN_DEFS_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/types.h>

/* Devices are known to accept these depths and no others. */
#define EFA_ADMIN_DEPTH			32
#define EFA_AENQ_DEPTH			16

#define EFA_GID_SIZE			16

/* In every ring entry, bit 0 of the byte called "flags". */
#define EFA_PHASE			BIT(0)

enum efa_opcode {
	EFA_CMD_CREATE_QP		= 1,
	EFA_CMD_MODIFY_QP		= 2,
	EFA_CMD_QUERY_QP		= 3,
	EFA_CMD_DESTROY_QP		= 4,
	EFA_CMD_CREATE_AH		= 5,
	EFA_CMD_DESTROY_AH		= 6,
	EFA_CMD_REG_MR			= 7,
	EFA_CMD_DEREG_MR		= 8,
	EFA_CMD_CREATE_CQ		= 9,
	EFA_CMD_DESTROY_CQ		= 10,
	EFA_CMD_GET_FEATURE		= 11,
	EFA_CMD_SET_FEATURE		= 12,
	EFA_CMD_GET_STATS		= 13,
	EFA_CMD_ALLOC_PD		= 14,
	EFA_CMD_FREE_PD			= 15,
	EFA_CMD_ALLOC_UAR		= 16,
	EFA_CMD_FREE_UAR		= 17,
	EFA_CMD_CREATE_EQ		= 18,
	EFA_CMD_DESTROY_EQ		= 19,
	EFA_CMD_ALLOC_MR		= 20,
	EFA_CMD_CREATE_CNTR		= 25,
	EFA_CMD_DESTROY_CNTR		= 26,
	EFA_CMD_ATTACH_CNTR		= 27,
	EFA_CMD_MODIFY_CNTR		= 28,
	EFA_CMD_DETACH_CNTR		= 29,
};

enum efa_admin_status {
	EFA_ADMIN_OK			= 0,
	EFA_ADMIN_NO_RESOURCES		= 1,
	EFA_ADMIN_BAD_OPCODE		= 2,
	EFA_ADMIN_UNSUPPORTED		= 3,
	EFA_ADMIN_MALFORMED		= 4,
	EFA_ADMIN_BAD_PARAMETER		= 5,
	EFA_ADMIN_BUSY			= 7,
};

/* In a command's flags: it names a buffer, and that is the first of a chain. */
#define EFA_CMD_BUFFER			BIT(1)
#define EFA_CMD_BUFFER_INDIRECT		BIT(2)

struct efa_buffer_desc {
	__le32 length;
	__le64 addr;
} __packed;

/* Queue pairs */

enum efa_transport {
	EFA_TRANSPORT_UD		= 1,
	EFA_TRANSPORT_SRD		= 2,
};

#define EFA_QP_UNSOLICITED_WRITES	BIT(2)
#define EFA_QP_LONG_IDS			BIT(3)

struct efa_cmd_create_qp {
	__le16 pdn;
	u8 transport;
	u8 options;
	__le64 sq_addr;
	__le64 rq_addr;
	__le32 send_cqn;
	__le32 recv_cqn;
	__le32 sq_key;
	__le32 rq_key;
	__le32 sq_bytes;
	__le32 sq_depth;
	__le32 rq_bytes;
	__le32 rq_depth;
	__le16 uarn;
	u8 service_level;
} __packed;

struct efa_resp_create_qp {
	__le32 handle;
	__le16 qpn;
	u8 reserved[2];
	__le16 send_sub_cq;
	__le16 recv_sub_cq;
	__le32 sq_doorbell;
	__le32 rq_doorbell;
	__le32 send_ring;
} __packed;

#define EFA_MODIFY_STATE		BIT(0)
#define EFA_MODIFY_ASSUMED_STATE	BIT(1)
#define EFA_MODIFY_QKEY			BIT(2)
#define EFA_MODIFY_SQ_PSN		BIT(3)
#define EFA_MODIFY_DRAIN_NOTICE		BIT(4)
#define EFA_MODIFY_RNR_RETRY		BIT(5)

#define EFA_RNR_RETRY_FOREVER		7

/* States are numbered as in enum ib_qp_state. */
struct efa_cmd_modify_qp {
	__le32 select;
	__le32 handle;
	__le32 state;
	__le32 assumed_state;
	__le32 qkey;
	__le32 sq_psn;
	u8 drain_notice;
	u8 rnr_retry;
} __packed;

struct efa_resp_query_qp {
	__le32 state;
	__le32 qkey;
	__le32 sq_psn;
	u8 draining;
	u8 rnr_retry;
} __packed;

/* Address handles */

#define EFA_AHN_UNKNOWN			0xffff

struct efa_cmd_create_ah {
	u8 gid[EFA_GID_SIZE];
	__le16 pdn;
} __packed;

struct efa_cmd_destroy_ah {
	__le16 ahn;
	__le16 pdn;
} __packed;

/* Memory regions */

#define EFA_MR_MODE_PAGE_SHIFT		GENMASK(4, 0)
#define EFA_MR_MODE_RELAXED_ORDERING	BIT(6)
#define EFA_MR_MODE_PHYSICAL		BIT(7)

#define EFA_ACCESS_LOCAL_WRITE		BIT(0)

/* A page list is in the command, in one leaf, or in leaves that chunks list. */
#define EFA_INLINE_PAGES		4
#define EFA_LEAF_PAGES			512
#define EFA_CHUNK_LEAVES		510

struct efa_cmd_reg_mr {
	__le16 pdn;
	u8 reserved0[2];
	union {
		__le64 pages[EFA_INLINE_PAGES];
		struct efa_buffer_desc list;
	} __packed;
	__le64 length;
	u8 mode;
	u8 access;
	u8 reserved1[2];
	__le32 page_count;
	__le64 iova;
} __packed;

struct efa_cmd_alloc_mr {
	__le16 pdn;
	u8 reserved[2];
	__le32 max_pages;
} __packed;

/* What the device reaches a region for. Each may use its own interconnect. */
enum efa_mr_path {
	EFA_PATH_RECV,
	EFA_PATH_RDMA_READ,
	EFA_PATH_RDMA_RECV,
	EFA_NUM_PATHS
};

/* ALLOC_MR returns only the keys. */
struct efa_resp_mr {
	__le32 lkey;
	__le32 rkey;
	u8 valid_paths;			/* a bit for each enum efa_mr_path */
	u8 interconnect[EFA_NUM_PATHS];
} __packed;

/* Completion and event queues */

#define EFA_CQ_MODE_EVENTS		BIT(5)
#define EFA_FORMAT_ENTRY_WORDS		GENMASK(4, 0)
#define EFA_CQ_FORMAT_SOURCE_GID	BIT(5)
#define EFA_CQ_FORMAT_LONG_IDS		BIT(6)

struct efa_cmd_create_cq {
	u8 mode;
	u8 format;
	__le16 depth;
	__le16 eqn;
	u8 reserved[2];
	__le64 addr;
	__le32 key;
	__le16 num_sub_cqs;
	__le16 uarn;
} __packed;

#define EFA_CQ_HAS_DOORBELL		BIT(0)

struct efa_resp_create_cq {
	__le16 cqn;
	__le16 depth;
	__le32 doorbell;
	__le32 flags;
} __packed;

#define EFA_EQ_COMPLETION_EVENTS	BIT(0)

struct efa_cmd_create_eq {
	__le16 depth;
	u8 vector;
	u8 format;
	__le64 addr;
	__le32 event_types;
} __packed;

/* Completion counters */

struct efa_cmd_create_cntr {
	__le16 uarn;
	u8 reserved[2];
	__le64 addr;
} __packed;

#define EFA_CNTR_SEND			BIT(0)
#define EFA_CNTR_SEND_ERR		BIT(1)
#define EFA_CNTR_RECV			BIT(2)
#define EFA_CNTR_RECV_ERR		BIT(3)
#define EFA_CNTR_READ			BIT(4)
#define EFA_CNTR_READ_ERR		BIT(5)
#define EFA_CNTR_WRITE			BIT(6)
#define EFA_CNTR_WRITE_ERR		BIT(7)
#define EFA_CNTR_REMOTE_READ		BIT(8)
#define EFA_CNTR_REMOTE_WRITE		BIT(9)

/* Also for DETACH_CNTR. */
struct efa_cmd_attach_cntr {
	__le32 handle;
	u8 kind;			/* only 0 is known */
	u8 reserved[3];
	__le32 qp_handle;
	__le32 events;
} __packed;

enum efa_cntr_operation {
	EFA_CNTR_SET			= 0,
	EFA_CNTR_ADD			= 1,
};

struct efa_cmd_modify_cntr {
	__le32 handle;
	u8 operation;
	u8 reserved[7];
	__le64 value;
} __packed;

/* Features */

enum efa_feature {
	EFA_FEATURE_DEVICE		= 1,
	EFA_FEATURE_ASYNC		= 2,
	EFA_FEATURE_NETWORK		= 3,
	EFA_FEATURE_QUEUES		= 4,
	EFA_FEATURE_HINTS		= 5,
	EFA_FEATURE_HOST		= 6,
	EFA_FEATURE_EVENTS		= 7,
	EFA_FEATURE_QUEUES_2		= 9,
};

struct efa_feature_async {
	__le32 supported;		/* a bit for each enum efa_async_group */
	__le32 enabled;
} __packed;

struct efa_cmd_feature {
	struct efa_buffer_desc buffer;
	u8 reserved0;
	u8 id;
	u8 reserved1[2];
	struct efa_feature_async async;
} __packed;

#define EFA_CAP_RDMA_READ		BIT(0)
#define EFA_CAP_RNR_RETRY		BIT(1)
#define EFA_CAP_ORDERED_128		BIT(2)
#define EFA_CAP_RDMA_WRITE		BIT(3)
#define EFA_CAP_UNSOLICITED_WRITES	BIT(4)
#define EFA_CAP_CNTRS			BIT(5)
#define EFA_CAP_RELAXED_ORDERING	BIT(9)
#define EFA_CAP_LONG_IDS		BIT(10)	/* 64 bits, for send requests */

struct efa_feature_device {
	__le64 features;
	__le64 page_sizes;
	__le32 firmware_version;
	__le32 admin_level;
	__le32 device_version;
	__le16 doorbell_bar;
	u8 phys_addr_bits;
	u8 virt_addr_bits;
	__le32 caps;
	__le32 max_rdma_size;
	__be64 guid;
	__le16 link_gbps;
} __packed;

struct efa_feature_network {
	u8 gid[EFA_GID_SIZE];
	__le32 mtu;
} __packed;

struct efa_feature_queues {
	__le32 max_qp;
	__le32 max_sq_depth;
	__le32 max_inline;
	__le32 max_rq_descs;
	__le32 max_cq;
	__le32 max_cq_depth;
	__le16 num_sub_cqs;
	__le16 min_sq_depth;
	__le16 max_send_sge;
	__le16 max_recv_sge;
	__le32 max_mr;
	__le32 max_mr_pages;
	__le32 max_pd;
	__le32 max_ah;
	__le32 max_sq_bytes;
	__le16 max_rdma_sge;
	__le16 max_batch;		/* in units of 64 bytes; 0 for no limit */
} __packed;

/* 0 means no hint. */
struct efa_feature_hints {
	__le16 read_timeout_ms;
	__le16 watchdog_timeout_ms;
	__le16 admin_timeout_ms;
	__le16 poll_interval_ms;
} __packed;

struct efa_feature_events {
	__le32 max_eq;
	__le32 max_eq_depth;
	__le32 event_types;
} __packed;

struct efa_feature_queues_2 {
	__le16 max_wide_inline;
	u8 reserved[6];
	/* With EFA_CAP_CNTRS only */
	__le32 cntr_events;
	__le32 max_cntr;
	__le64 max_cntr_value;
} __packed;

#define EFA_OS_LINUX			0
#define EFA_INTERFACE_MAJOR		2

/* The buffer of EFA_FEATURE_HOST. */
struct efa_host_info {
	char os_release[128];
	__le32 os;
	char kernel_build[32];
	__le32 kernel_version;
	u8 driver_kind;
	u8 driver_patch;
	u8 driver_minor;
	u8 driver_major;
	__le16 pci_address;
	u8 interface_minor;
	u8 interface_major;
	__le32 flags;
};

/* Statistics */

enum efa_stats_kind {
	EFA_STATS_PACKETS		= 0,
	EFA_STATS_MESSAGES		= 1,
	EFA_STATS_RDMA_READ		= 2,
	EFA_STATS_RDMA_WRITE		= 3,
	EFA_STATS_NETWORK		= 4,
};

struct efa_cmd_get_stats {
	struct efa_buffer_desc buffer;
	u8 kind;
} __packed;

/* Ring entries */

#define EFA_CMD_ID			GENMASK(11, 0)

struct efa_cmd {
	__le16 id;
	u8 opcode;
	u8 flags;
	union {
		u8 body[60];		/* first, so an initializer clears it all */
		__le16 number;		/* of the PD, UAR, CQ or EQ to free */
		__le32 qp_handle;	/* QUERY_QP, DESTROY_QP */
		__le32 lkey;		/* DEREG_MR */
		__le32 cntr_handle;	/* DESTROY_CNTR */
		struct efa_cmd_create_qp create_qp;
		struct efa_cmd_modify_qp modify_qp;
		struct efa_cmd_create_ah create_ah;
		struct efa_cmd_destroy_ah destroy_ah;
		struct efa_cmd_reg_mr reg_mr;
		struct efa_cmd_alloc_mr alloc_mr;
		struct efa_cmd_create_cq create_cq;
		struct efa_cmd_create_eq create_eq;
		struct efa_cmd_create_cntr create_cntr;
		struct efa_cmd_attach_cntr attach_cntr;
		struct efa_cmd_modify_cntr modify_cntr;
		struct efa_cmd_feature feature;
		struct efa_cmd_get_stats get_stats;
	};
};

/* The same command in a ring of 128-byte entries. */
struct efa_long_cmd {
	__le16 id;
	u8 opcode;
	u8 flags;
	__le16 checksum;
	u8 body_version;
	u8 reserved[5];
	u8 body[116];
};

struct efa_resp {
	__le16 id;
	u8 status;
	u8 flags;
	__le16 checksum;		/* anything, before EFA_API_CHECKSUMS */
	u8 reserved[2];
	union {
		u8 body[56];
		__le16 number;		/* of the new PD, UAR, AH or EQ */
		__le32 cntr_handle;
		struct efa_resp_create_qp create_qp;
		struct efa_resp_query_qp query_qp;
		struct efa_resp_mr mr;
		struct efa_resp_create_cq create_cq;
		struct efa_feature_device device;
		struct efa_feature_async async;
		struct efa_feature_network network;
		struct efa_feature_queues queues;
		struct efa_feature_hints hints;
		struct efa_feature_events events;
		struct efa_feature_queues_2 queues_2;
		__le64 stats[7];
	};
};

enum efa_async_group {
	EFA_ASYNC_FATAL			= 1,
	EFA_ASYNC_WARNING		= 2,
	EFA_ASYNC_NOTIFICATION		= 3,
	EFA_ASYNC_KEEP_ALIVE		= 4,
};

struct efa_async_event {
	__le16 group;
	__le16 detail;
	u8 flags;
	u8 reserved[3];
	__le64 timestamp;
	u8 data[48];
};

#define EFA_EQE_TYPE			GENMASK(8, 1)
#define   EFA_EQE_COMPLETION		0

struct efa_eqe {
	union {
		u8 flags;
		__le32 header;
	};
	u8 reserved0[4];
	__le16 cqn;
	u8 reserved1[6];
};

static_assert(sizeof(struct efa_host_info) == 180);
static_assert(sizeof(struct efa_cmd) == 64);
static_assert(sizeof(struct efa_long_cmd) == 128);
static_assert(sizeof(struct efa_resp) == 64);
static_assert(sizeof(struct efa_async_event) == 64);
static_assert(sizeof(struct efa_eqe) == 16);

#endif /* EFA_ADMIN_DEFS_H */
