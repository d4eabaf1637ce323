/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs, iw_cm and T10 PI. A value is the kernel's only where the drivers rely on that. */

#include "requests.h"

struct ib_udata;
struct uverbs_attr_bundle;
struct rdma_ah_init_attr;
struct socket;

enum ib_qp_type { IB_QPT_UD = 1, IB_QPT_RESERVED1 };
enum ib_qp_state {
	IB_QPS_RESET, IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS, IB_QPS_SQD, IB_QPS_SQE, IB_QPS_ERR,
};

enum {
	IB_QP_STATE = 1, IB_QP_CUR_STATE = 2, IB_QP_EN_SQD_ASYNC_NOTIFY = 4, IB_QP_PKEY_INDEX = 8,
	IB_QP_PORT = 16, IB_QP_QKEY = 32, IB_QP_SQ_PSN = 64, IB_QP_RNR_RETRY = 128, IB_QP_CAP = 256,

	IB_SIGNAL_ALL_WR = 0, IB_SIGNAL_REQ_WR,
	IB_POLL_SOFTIRQ = 0, IB_POLL_WORKQUEUE, IB_POLL_DIRECT,
	IB_EVENT_SRQ_LIMIT_REACHED,
};

#define ib_modify_qp_is_ok(...)		true
#define ib_wc_status_msg(status)	(status)

union ib_gid {
	u8 raw[16];
};

struct ib_device {};

#define ib_comp_handler		typeof(((struct ib_cq *)0)->comp_handler)

struct ib_pd {
	void *uobject;
	struct ib_device *device;
	struct {
		const char *kern_name;
	} res;
};

struct ib_ah {
	struct ib_pd *pd;
};

struct ib_event {
	struct ib_device *device;
	struct {
		struct ib_srq *srq;
	} element;
	int event;
};

struct ib_srq {
	struct ib_device *device;
	void (*event_handler)(struct ib_event *event, void *context);
	void *srq_context;
};

struct ib_srq_attr {
	u32 max_wr, max_sge;
};

struct ib_cq {
	struct ib_device *device;
	void (*comp_handler)(struct ib_cq *cq, void *context);
	void *cq_context, *uobject, *wc;
	int cqe, poll_ctx;
};

struct ib_cq_init_attr {
	u32 cqe, comp_vector, flags;
};

struct ib_qp {
	void *uobject;
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_cq *send_cq, *recv_cq;
	void *qp_context;
	enum ib_qp_type qp_type;
	u32 qp_num;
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
	u32 qkey, sq_psn, port_num, pkey_index;
	u8 en_sqd_async_notify, sq_draining, rnr_retry;
};

/* Each entry must lie within a page, and the list must have no gaps. */
int ib_sg_to_pages(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset,
		   int (*add_page)(struct ib_mr *mr, u64 addr));

/* The checksums are a plain sum here: what counts is which bytes they read. */
u32 csum_partial(const void *mem, int len, u32 sum);
#define crc_t10dif_update(crc, mem, len)	csum_partial(mem, len, crc)
#define crc16(crc, mem, len)			csum_partial(mem, len, crc)
#define csum_block_add(sum, more, ...)		((sum) + (more))
#define csum_fold(sum)				((u16)(sum))

#include "iwcm.h"

struct net {};
extern struct net init_net;
#define net_eq(a, b)	((a) == (b))

struct rdma_cm_id {
	struct ib_qp *qp;
	u16 ps;
	struct {
		struct {
			struct {
				struct net *net;
			} dev_addr;
		} addr;
	} route;
};

struct iw_cm_conn_param {
	const void *private_data;
	u16 private_data_len;
	u32 qpn, ird, ord;
};
