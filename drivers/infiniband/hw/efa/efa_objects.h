/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The kernel's verbs. Applications use the same PDs and AHs, and the same struct for MRs. */
#ifndef EFA_OBJECTS_H
#define EFA_OBJECTS_H

#include "efa_destroy.h"

#define EFA_MODIFY_QP_ATTRS	(IB_QP_STATE | IB_QP_CUR_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY | \
				 IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY | IB_QP_SQ_PSN | \
				 IB_QP_RNR_RETRY)

struct efa_pd {
	struct ib_pd ibpd;
	u16 pdn;
	struct mutex peers_lock;	/* @peers; held over their admin commands */
	struct list_head peers;
	struct mutex qps_lock;		/* @qps */
	struct list_head qps;
};

struct efa_ah {
	struct ib_ah ibah;
	u16 ahn;
	struct efa_peer *peer;
};

/* The bus by which the device reaches a region, for each enum efa_mr_path. */
struct efa_interconnects {
	u8 valid;
	u8 id[EFA_NUM_PATHS];
};

struct efa_mr {
	struct ib_mr ibmr;
	u16 pdn;
	bool user;			/* its PD is an application's */
	u32 device_lkey;		/* with the last generation given to the device */
	struct efa_interconnects interconnects;
	struct ib_umem *umem;		/* an application's memory */

	/* Fast registration */
	__le64 *pages;
	dma_addr_t pages_dma;
	u32 max_pages;
	u32 num_pages;
	const struct efa_qp *reg_qp;	/* of the last registration; only to compare */
};

static inline struct efa_pd *to_efa_pd(struct ib_pd *ibpd)
{
	return container_of(ibpd, struct efa_pd, ibpd);
}

static inline struct efa_ah *to_efa_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct efa_ah, ibah);
}

static inline struct efa_mr *to_efa_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct efa_mr, ibmr);
}

/* The device numbers these rights as the verbs do. */
static inline u32 efa_supported_access(const struct efa_limits *limits)
{
	return IB_ACCESS_LOCAL_WRITE |
	       (limits->caps & EFA_CAP_RDMA_READ ? IB_ACCESS_REMOTE_READ : 0) |
	       (limits->caps & EFA_CAP_RDMA_WRITE ? IB_ACCESS_REMOTE_WRITE : 0);
}

/* efa_pd.c */
int efa_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int efa_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);

/* efa_ah.c */
int efa_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *attr, struct ib_udata *udata);
int efa_destroy_ah(struct ib_ah *ibah, u32 flags);

/* efa_mr.c */
int efa_mr_create(struct ib_pd *ibpd, struct efa_mr *mr, const struct efa_cmd *cmd);
struct efa_destroy_req efa_mr_destroy_req(const struct efa_mr *mr);
struct ib_mr *efa_get_dma_mr(struct ib_pd *ibpd, int access);
struct ib_mr *efa_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages);
int efa_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset);
int efa_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);

/* efa_cq.c */
int efa_cq_check_attr(struct efa_dev *dev, const struct ib_cq_init_attr *attr, bool events);
int efa_cq_create_on_device(struct ib_cq *ibcq, const struct efa_eq *eq, u8 format,
			    dma_addr_t addr, u16 uarn, struct efa_resp *resp);
int efa_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr);
int efa_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);

/* efa_qp_state.c: for both kinds of QP. */
int efa_qp_change_state(struct ib_qp *ibqp, u32 handle, enum ib_qp_state *state,
			const struct ib_qp_attr *attr, int mask);
int efa_qp_describe(struct ib_qp *ibqp, const struct ib_qp_cap *cap, struct ib_qp_attr *attr,
		    int mask, struct ib_qp_init_attr *init_attr);
int efa_qp_read_state(struct ib_qp *ibqp, u32 handle, struct ib_qp_attr *attr);

/* efa_qp.c */
int efa_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata);
int efa_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int efa_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init_attr);
int efa_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
void efa_qp_fail(struct efa_qp *qp);

/* efa_post.c */
int efa_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **bad_wr);
int efa_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr);

#endif /* EFA_OBJECTS_H */
