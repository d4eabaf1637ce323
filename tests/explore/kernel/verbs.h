/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs' objects. A value is the kernel's only where that counts. */

#include "../../fuzz/shim/requests.h"

enum ib_qp_type { IB_QPT_RC = 2, IB_QPT_RESERVED1 };
enum ib_qp_state {
	IB_QPS_RESET, IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS, IB_QPS_SQD, IB_QPS_SQE, IB_QPS_ERR,
};

const char *ib_wc_status_msg(enum ib_wc_status status);

enum ib_event_type {
	IB_EVENT_QP_FATAL, IB_EVENT_QP_REQ_ERR, IB_EVENT_QP_ACCESS_ERR,
	IB_EVENT_QP_LAST_WQE_REACHED, IB_EVENT_SRQ_LIMIT_REACHED, IB_EVENT_PORT_ACTIVE,
	IB_EVENT_PORT_ERR, IB_EVENT_GID_CHANGE,
};

enum ib_srq_attr_mask { IB_SRQ_MAX_WR = 1, IB_SRQ_LIMIT = 2 };

enum {
	IB_QP_STATE = 1, IB_QP_ACCESS_FLAGS = 2, IB_QP_PKEY_INDEX = 4, IB_QP_PORT = 8,
	IB_QP_QKEY = 16, IB_QP_SQ_PSN = 32, IB_QP_RNR_RETRY = 64, IB_QP_AV = BIT(7),
	IB_QP_DEST_QPN = BIT(8), IB_QP_PATH_MTU = BIT(9), IB_QP_RQ_PSN = BIT(10),
	IB_QP_MAX_QP_RD_ATOMIC = BIT(11), IB_QP_MAX_DEST_RD_ATOMIC = BIT(12),
	IB_QP_MIN_RNR_TIMER = BIT(13), IB_QP_TIMEOUT = BIT(14), IB_QP_RETRY_CNT = BIT(15),
	IB_QP_ALT_PATH = BIT(16), IB_QP_CAP = BIT(17), IB_QP_ATTR_STANDARD_BITS = BIT(18) - 1,

	IB_SIGNAL_ALL_WR = 0, IB_SIGNAL_REQ_WR,
	IB_POLL_SOFTIRQ = 0, IB_POLL_WORKQUEUE, IB_POLL_DIRECT,
	IB_QP_CREATE_INTEGRITY_EN = 1, IB_SRQT_BASIC = 0, IB_MTU_4096 = 5, IB_AH_GRH = 1,
	RDMA_AH_ATTR_TYPE_UNDEFINED = 0, RDMA_CREATE_AH_SLEEPABLE, RDMA_DESTROY_AH_SLEEPABLE,
};

union ib_gid {
	u8 raw[16];
	struct in6_addr address;
};

struct ib_pd {
	struct ib_device *device;
	u32 local_dma_lkey;
	struct {
		const char *kern_name;
	} res;
};

struct ib_ah {
	struct ib_device *device;
	struct ib_pd *pd;
};

struct ib_gid_attr {
	union ib_gid gid;
};

struct rdma_ah_attr {
	int type, port_num, ah_flags;
	struct ib_global_route {
		const struct ib_gid_attr *sgid_attr;
		union ib_gid dgid;
	} grh;
};

#define rdma_ah_set_grh(attr, gid, ...)	((attr)->grh.dgid = *(gid))
#define rdma_ah_read_grh(attr)		(&(attr)->grh)
#define rdma_ah_get_ah_flags(attr)	((attr)->ah_flags)

struct ib_event {
	struct ib_device *device;
	union {
		struct ib_qp *qp;
		struct ib_srq *srq;
		u32 port_num;
	} element;
	enum ib_event_type event;
};

struct ib_srq {
	struct ib_device *device;
	struct ib_pd *pd;
	void (*event_handler)(struct ib_event *event, void *context);
	void *srq_context;
};

struct ib_srq_attr {
	u32 max_wr, max_sge, srq_limit;
};

struct ib_srq_init_attr {
	struct ib_srq_attr attr;
	int srq_type;
};

struct ib_cq {
	struct ib_device *device;
	void (*comp_handler)(struct ib_cq *cq, void *context);
	void *cq_context, *wc, *uobject;
	int cqe, poll_ctx;
};

#define ib_comp_handler		typeof(((struct ib_cq *)0)->comp_handler)

struct ib_cq_init_attr {
	u32 cqe, comp_vector, flags;
};

struct ib_qp {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_cq *send_cq, *recv_cq;
	struct ib_srq *srq;
	struct ib_qp *real_qp;
	void (*event_handler)(struct ib_event *event, void *context);
	void *qp_context;
	enum ib_qp_type qp_type;
	u32 qp_num, port;
	bool integrity_en;
};

struct ib_qp_cap {
	u32 max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data;
};

struct ib_qp_init_attr {
	struct ib_cq *send_cq, *recv_cq;
	struct ib_srq *srq;
	void *qp_context;
	struct ib_qp_cap cap;
	enum ib_qp_type qp_type;
	u32 sq_sig_type, create_flags;
};

struct ib_qp_attr {
	enum ib_qp_state qp_state, cur_qp_state;
	struct ib_qp_cap cap;
	struct rdma_ah_attr ah_attr;
	u32 qkey, port_num, path_mtu, qp_access_flags, dest_qp_num, rq_psn, sq_psn;
	u8 rnr_retry, max_rd_atomic, max_dest_rd_atomic, min_rnr_timer, timeout, retry_cnt;
};
