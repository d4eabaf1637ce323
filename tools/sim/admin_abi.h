/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Registers, and the layouts of the admin, async event and event queues. */
#ifndef SIM_ADMIN_ABI_H
#define SIM_ADMIN_ABI_H

#include "base.h"

enum {
	REG_API_VERSION		= 0x00,
	REG_CONTROLLER_VERSION	= 0x04,
	REG_CAPS		= 0x08,
	REG_ASQ_BASE_LOW	= 0x10,
	REG_ASQ_BASE_HIGH	= 0x14,
	REG_ASQ_CONFIG		= 0x18,
	REG_ACQ_BASE_LOW	= 0x20,
	REG_ACQ_BASE_HIGH	= 0x24,
	REG_ACQ_CONFIG		= 0x28,
	REG_ASQ_DOORBELL	= 0x2c,
	REG_AENQ_CONFIG		= 0x34,
	REG_AENQ_BASE_LOW	= 0x38,
	REG_AENQ_BASE_HIGH	= 0x3c,
	REG_AENQ_DOORBELL	= 0x40,
	REG_IRQ_MASK		= 0x4c,
	REG_CONTROL		= 0x54,
	REG_STATUS		= 0x58,
	REG_READ_REQUEST	= 0x5c,
	REG_READ_REPLY_LOW	= 0x60,
	REG_READ_REPLY_HIGH	= 0x64,
	REG_EQ_DOORBELL		= 0x68,
	REG_END,
};

#define CAPS_CONTIGUOUS_RINGS	BIT(0)
#define CAPS_RESET_TIMEOUT	GENMASK(5, 1)
#define CAPS_DMA_WIDTH		GENMASK(15, 8)
#define RING_CONFIG_DEPTH	GENMASK(15, 0)
#define RING_CONFIG_ENTRY_BYTES	GENMASK(23, 16)
#define RING_CONFIG_VECTOR	GENMASK(31, 24)
#define CONTROL_RESET		BIT(0)
#define CONTROL_REASON		GENMASK(31, 28)
#define RESET_REASON_MAX	8
#define STATUS_READY		BIT(0)
#define STATUS_RESETTING	BIT(3)
#define STATUS_FATAL		BIT(5)
#define READ_REQUEST_ID		GENMASK(15, 0)
#define READ_REQUEST_OFFSET	GENMASK(31, 16)
#define EQ_DOORBELL_NUMBER	GENMASK(15, 0)
#define DOORBELL_ARM		BIT(31)
#define DOORBELL_COUNT		GENMASK(15, 0)
#define CQ_DOORBELL_SEQUENCE	GENMASK(30, 29)

#define API_CHECKSUMS		0x0002
#define API_LONG_COMMANDS	0x0003

#define DMA_WIDTH		48
#define ADMIN_DEPTH		32
#define AENQ_DEPTH		16
#define ADMIN_ENTRY_BYTES	64
#define LONG_COMMAND_BYTES	128
#define PHASE			BIT(0)

enum admin_opcode {
	ADMIN_CREATE_QP = 1,
	ADMIN_MODIFY_QP,
	ADMIN_QUERY_QP,
	ADMIN_DESTROY_QP,
	ADMIN_CREATE_AH,
	ADMIN_DESTROY_AH,
	ADMIN_REG_MR,
	ADMIN_DEREG_MR,
	ADMIN_CREATE_CQ,
	ADMIN_DESTROY_CQ,
	ADMIN_GET_FEATURE,
	ADMIN_SET_FEATURE,
	ADMIN_GET_STATS,
	ADMIN_ALLOC_PD,
	ADMIN_FREE_PD,
	ADMIN_ALLOC_UAR,
	ADMIN_FREE_UAR,
	ADMIN_CREATE_EQ,
	ADMIN_DESTROY_EQ,
	ADMIN_ALLOC_MR,
	ADMIN_CREATE_COUNTER = 25,
	ADMIN_DESTROY_COUNTER,
	ADMIN_ATTACH_COUNTER,
	ADMIN_CHANGE_COUNTER,
	ADMIN_DETACH_COUNTER,
};

enum admin_status {
	ADMIN_OK,
	ADMIN_NO_RESOURCES,
	ADMIN_BAD_OPCODE,
	ADMIN_UNSUPPORTED,
	ADMIN_MALFORMED,
	ADMIN_BAD_PARAMETER,
	ADMIN_UNKNOWN_ERROR,
	ADMIN_BUSY,
};

#define ADMIN_ID		GENMASK(11, 0)
#define ADMIN_HAS_BUFFER	BIT(1)
#define ADMIN_INDIRECT		BIT(2)

enum feature {
	FEATURE_DEVICE = 1,
	FEATURE_ASYNC,
	FEATURE_NETWORK,
	FEATURE_QUEUES,
	FEATURE_HINTS,
	FEATURE_HOST_INFO,
	FEATURE_EVENTS,
	FEATURE_QUEUES_2 = 9,
};

#define CAP_READ		BIT(0)
#define CAP_RNR_RETRY		BIT(1)
#define CAP_ORDERED_128		BIT(2)
#define CAP_WRITE		BIT(3)
#define CAP_UNSOLICITED		BIT(4)
#define CAP_COUNTERS		BIT(5)
#define CAP_RELAXED_ORDERING	BIT(9)
#define CAP_LONG_IDS		BIT(10)

#define ASYNC_GROUPS		GENMASK(4, 1)
#define ASYNC_FATAL		1
#define ASYNC_KEEP_ALIVE	4
#define HOST_INFO_FLAGS		GENMASK(1, 0)

enum stats_kind { STATS_BASIC, STATS_MESSAGES, STATS_READS, STATS_WRITES, STATS_NETWORK };
enum transport { TRANSPORT_UD = 1, TRANSPORT_SRD };
enum qp_state { QP_RESET, QP_INIT, QP_RTR, QP_RTS, QP_SQD, QP_SQE, QP_ERR, QP_STATES };

#define QP_RINGS_IN_MR		GENMASK(1, 0)
#define QP_UNSOLICITED		BIT(2)
#define QP_LONG_IDS		BIT(3)
#define SERVICE_LOW_LATENCY	8

#define MODIFY_STATE		BIT(0)
#define MODIFY_ASSUMED_STATE	BIT(1)
#define MODIFY_QKEY		BIT(2)
#define MODIFY_PSN		BIT(3)
#define MODIFY_DRAIN_NOTICE	BIT(4)
#define MODIFY_RNR_RETRIES	BIT(5)
#define RNR_FOR_EVER		7

#define MR_PAGE_SHIFT		GENMASK(5, 0)
#define MR_HUGE_PAGE_SHIFT	BIT(5)		/* the part of it that only some devices have */
#define MR_RELAXED_ORDERING	BIT(6)
#define MR_PHYSICAL		BIT(7)
#define MR_INLINE_PAGES		4
#define ACCESS_LOCAL_WRITE	BIT(0)
#define ACCESS_REMOTE_WRITE	BIT(1)
#define ACCESS_REMOTE_READ	BIT(2)
#define ACCESS_ALL		GENMASK(2, 0)
#define KEY_INDEX		GENMASK(19, 0)
#define KEY_LOCAL		GENMASK(23, 0)

#define CQ_RAISES_EVENTS	BIT(5)
#define CQ_RING_IN_MR		BIT(6)
#define CQ_REPORTS_GID		BIT(5)
#define CQ_LONG_IDS		BIT(6)
#define CQ_HAS_DOORBELL		BIT(0)
#define FORMAT_ENTRY_WORDS	GENMASK(4, 0)

enum counted_event {
	COUNT_SEND, COUNT_SEND_ERROR, COUNT_RECV, COUNT_RECV_ERROR, COUNT_READ, COUNT_READ_ERROR,
	COUNT_WRITE, COUNT_WRITE_ERROR, COUNT_INCOMING_READ, COUNT_INCOMING_WRITE, COUNTED_EVENTS
};

#define COUNTER_ADD		BIT(0)
#define COUNTER_MAX_VALUE	GENMASK(30, 0)

#define GID_BYTES		16

#pragma pack(push, 1)

struct read_reply {
	u16 id;
	u16 offset;
	u32 value;
};

struct buffer_descriptor {
	u32 length;
	u64 address;
};

struct create_qp_command {
	u16 pd;
	u8 transport;
	u8 options;
	u64 sq_address;
	u64 rq_address;
	u32 send_cq;
	u32 recv_cq;
	u32 sq_key;
	u32 rq_key;
	u32 sq_bytes;
	u32 sq_depth;
	u32 rq_bytes;
	u32 rq_depth;
	u16 uar;
	u8 service_level;
};

struct modify_qp_command {
	u32 select;
	u32 handle;
	u32 state;
	u32 assumed_state;
	u32 qkey;
	u32 psn;
	u8 drain_notice;
	u8 rnr_retries;
};

struct reg_mr_command {
	u16 pd;
	u16 reserved_6;
	union {
		u64 pages[MR_INLINE_PAGES];
		struct buffer_descriptor list;
	};
	u64 length;
	u8 mode;
	u8 access;
	u16 reserved_50;
	u32 page_count;
	u64 start;
};

struct create_cq_command {
	u8 mode;
	u8 format;
	u16 depth;
	u16 eq;
	u16 reserved_10;
	u64 address;
	u32 key;
	u16 sub_cqs;
	u16 uar;
};

struct create_eq_command {
	u16 depth;
	u8 vector;
	u8 format;
	u64 address;
	u32 event_types;
};

struct feature_command {
	struct buffer_descriptor buffer;
	u8 reserved_16;
	u8 id;
	u8 reserved_18[6];
	u32 async_groups;
};

struct host_info {
	char os_text[128];
	u32 os_kind;
	char kernel_text[32];
	u32 kernel_number;
	u32 driver_version;
	u16 pci_address;
	u16 interface_revision;
	u32 flags;
};

struct admin_command {
	u16 id;
	u8 opcode;
	u8 flags;
	union {
		u8 body[60];
		u16 number;	/* of the PD, UAR, CQ or EQ to destroy */
		u32 handle;	/* of a QP or counter, or an MR's local key */
		struct create_qp_command create_qp;
		struct modify_qp_command modify_qp;
		struct reg_mr_command reg_mr;
		struct create_cq_command create_cq;
		struct create_eq_command create_eq;
		struct feature_command feature;
		struct {
			u8 gid[GID_BYTES];
			u16 pd;
		} create_ah;
		struct {
			u16 number;
			u16 pd;
		} destroy_ah;
		struct {
			u16 pd;
			u16 reserved_6;
			u32 capacity;
		} alloc_mr;
		struct {
			struct buffer_descriptor buffer;
			u8 kind;
			u8 scope;
			u16 queue;
		} stats;
		struct {
			u16 uar;
			u16 reserved_6;
			u64 address;
		} create_counter;
		struct {
			u32 handle;
			u32 kind;	/* one byte, and only 0 is known */
			u32 qp;
			u32 events;
		} attach_counter;
		struct {
			u32 handle;
			u8 operation;
			u8 reserved_9[7];
			u64 value;
		} change_counter;
	};
};

struct long_command {
	u16 id;
	u8 opcode;
	u8 flags;
	u16 checksum;
	u8 body_version;
	u8 reserved_7[5];
	u8 body[60];
	u8 reserved_72[56];
};

struct device_feature {
	u64 features;
	u64 page_sizes;
	u32 firmware_version;
	u32 admin_api_level;
	u32 device_version;
	u16 doorbell_bar;
	u8 physical_address_bits;
	u8 virtual_address_bits;
	u32 capabilities;
	u32 max_rdma_bytes;
	u64 guid;
	u16 link_gbps;
};

struct queues_feature {
	u32 max_qps;
	u32 max_sq_depth;
	u32 max_inline;
	u32 max_rq_descriptors;
	u32 max_cqs;
	u32 max_cq_depth;
	u16 sub_cqs;
	u16 min_sq_depth;
	u16 max_send_sges;
	u16 max_recv_sges;
	u32 max_mrs;
	u32 max_mr_pages;
	u32 max_pds;
	u32 max_ahs;
	u32 max_llq_bytes;
	u16 max_rdma_sges;
	u16 max_batch;
};

struct admin_completion {
	u16 id;
	u8 status;
	u8 flags;
	u16 detail;	/* a checksum from API 0.2 on */
	u16 consumed;
	union {
		u8 body[56];
		u16 number;	/* of the new PD, UAR, AH or EQ */
		u32 handle;	/* of the new counter */
		u64 stats[7];
		struct device_feature device;
		struct queues_feature queues;
		struct {
			u32 handle;
			u16 number;
			u16 reserved_14;
			u16 send_sub_cq;
			u16 recv_sub_cq;
			u32 sq_doorbell;
			u32 rq_doorbell;
			u32 sq_offset;
		} create_qp;
		struct {
			u32 state;
			u32 qkey;
			u32 psn;
			u8 draining;
			u8 rnr_retries;
		} query_qp;
		struct {
			u32 lkey;
			u32 rkey;
			u8 valid_paths;
			u8 interconnect[3];
		} mr;
		struct {
			u16 number;
			u16 depth;
			u32 doorbell;
			u32 flags;
		} create_cq;
		struct {
			u32 supported;
			u32 enabled;
		} async;
		struct {
			u8 gid[GID_BYTES];
			u32 mtu;
		} network;
		struct {
			u32 max_eqs;
			u32 max_eq_depth;
			u32 event_types;
		} events;
		struct {
			u16 read_timeout_ms;
			u16 watchdog_ms;
			u16 admin_timeout_ms;
			u16 poll_interval_ms;
		} hints;
		struct {
			u16 max_wide_inline;
			u8 reserved_10[6];
			u32 counted_events;
			u32 max_counters;
			u64 max_counter_value;
		} queues_2;
	};
};

struct async_event {
	u16 group;
	u16 detail;
	u8 flags;
	u8 reserved_5[3];
	u64 timestamp;
	u8 data[48];
};

struct eq_entry {
	u32 header;
	u32 reserved_4;
	u16 cq;
	u8 reserved_10[6];
};

#pragma pack(pop)

G_STATIC_ASSERT(sizeof(struct admin_command) == ADMIN_ENTRY_BYTES);
G_STATIC_ASSERT(sizeof(struct long_command) == LONG_COMMAND_BYTES);
G_STATIC_ASSERT(sizeof(struct admin_completion) == ADMIN_ENTRY_BYTES);
G_STATIC_ASSERT(sizeof(struct async_event) == ADMIN_ENTRY_BYTES);
G_STATIC_ASSERT(sizeof(struct eq_entry) == 16);
G_STATIC_ASSERT(sizeof(struct host_info) == 180);

#endif
