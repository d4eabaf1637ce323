/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An ib_device, and the core's calls. They serve links and adapters alike. */

#define EFA_AFTER_DMAH(...)	__VA_ARGS__

struct iw_cm_id;
struct iw_cm_conn_param;

enum rdma_driver_id { RDMA_DRIVER_UNKNOWN, RDMA_DRIVER_EFA, RDMA_DRIVER_LAST = U16_MAX };

enum {
	IBK_LOCAL_DMA_LKEY = 1, IBK_ALLOW_USER_UNREG = 2, IBK_INTEGRITY_HANDOVER = 4,

	/* Reported, and never read. */
	IB_DEVICE_MEM_MGT_EXTENSIONS, IB_ATOMIC_GLOB, IB_PROT_T10DIF_TYPE_1, IB_PROT_T10DIF_TYPE_2,
	IB_PROT_T10DIF_TYPE_3, IB_GUARD_T10DIF_CRC, IB_GUARD_T10DIF_CSUM, IB_WIDTH_4X, IB_SPEED_EDR,
	RDMA_CORE_PORT_IWARP, RDMA_NODE_RNIC, IW_F_NO_PORT_MAP,
};

struct ib_device_attr {
	u64 sys_image_guid, device_cap_flags, kernel_cap_flags, max_mr_size, page_size_cap;
	int max_pd, max_cq, max_cqe, max_qp, max_qp_wr, max_send_sge, max_recv_sge, max_sge_rd;
	int max_srq, max_srq_wr, max_srq_sge, max_mr, max_ah, max_mw, max_pkeys, vendor_id;
	int atomic_cap, max_qp_rd_atom, max_qp_init_rd_atom, max_res_rd_atom;
	u32 max_fast_reg_page_list_len, max_pi_fast_reg_page_list_len, sig_prot_cap, sig_guard_cap;
	struct {
		u16 max_cq_moderation_count, max_cq_moderation_period;
	} cq_caps;
};

enum { IB_PORT_ACTIVE, IB_PORT_DOWN, IB_PORT_PHYS_STATE_POLLING, IB_PORT_PHYS_STATE_LINK_UP };

struct ib_port_attr {
	u32 state, phys_state, gid_tbl_len, pkey_tbl_len, max_msg_sz, active_width, active_speed;
};

struct ib_port_immutable {
	u32 core_cap_flags, gid_tbl_len, pkey_tbl_len;
};

struct rdma_stat_desc {
	const char *name;
};

struct rdma_hw_stats {
	u64 value[64];
};

#define rdma_alloc_hw_stats_struct(descs, ...) \
	((void)(descs), kzalloc(sizeof(struct rdma_hw_stats), GFP_KERNEL))

/* Every member is one word, which ib_set_device_ops() counts on. */
struct device_ops {
	void *owner;
	unsigned long driver_id, uverbs_abi_ver;
	size_t size_ib_pd, size_ib_cq, size_ib_qp, size_ib_srq, size_ib_ah, size_ib_mw;
	size_t size_ib_ucontext;
	void (*dealloc_driver)(struct ib_device *device);

	int (*query_device)(struct ib_device *device, struct ib_device_attr *attr,
			    struct ib_udata *udata);
	int (*query_port)(struct ib_device *device, u32 port, struct ib_port_attr *attr);
	int (*query_gid)(struct ib_device *device, u32 port, int index, union ib_gid *gid);

	int (*alloc_pd)(struct ib_pd *pd, struct ib_udata *udata);
	int (*dealloc_pd)(struct ib_pd *pd, struct ib_udata *udata);
	int (*create_ah)(struct ib_ah *ah, struct rdma_ah_attr *attr);
	int (*destroy_ah)(struct ib_ah *ah);
	struct ib_mr *(*alloc_mr)(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
	int (*map_mr_sg)(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset);
	int (*dereg_mr)(struct ib_mr *mr, struct ib_udata *udata);
	struct ib_mr *(*reg_user_mr)(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				     struct ib_udata *udata);
	int (*alloc_mw)(struct ib_mw *mw, struct ib_udata *udata);
	int (*dealloc_mw)(struct ib_mw *mw);

	int (*create_cq)(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
			 struct uverbs_attr_bundle *attrs);
	int (*destroy_cq)(struct ib_cq *cq, struct ib_udata *udata);
	int (*poll_cq)(struct ib_cq *cq, int budget, struct ib_wc *wc);
	int (*req_notify_cq)(struct ib_cq *cq, enum ib_cq_notify_flags flags);

	int (*create_qp)(struct ib_qp *qp, struct ib_qp_init_attr *attr, struct ib_udata *udata);
	int (*destroy_qp)(struct ib_qp *qp, struct ib_udata *udata);
	int (*modify_qp)(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
			 struct ib_udata *udata);
	int (*query_qp)(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
			struct ib_qp_init_attr *init_attr);
	int (*post_send)(struct ib_qp *qp, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr);
	int (*post_recv)(struct ib_qp *qp, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr);

	int (*create_srq)(struct ib_srq *srq, struct ib_srq_init_attr *attr,
			  struct ib_udata *udata);
	int (*destroy_srq)(struct ib_srq *srq, struct ib_udata *udata);
	int (*post_srq_recv)(struct ib_srq *srq, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad_wr);

	struct ib_qp *(*iw_get_qp)(struct ib_device *device, int qpn);
	void (*iw_add_ref)(struct ib_qp *qp);
	void (*iw_rem_ref)(struct ib_qp *qp);
	int (*iw_create_listen)(struct iw_cm_id *id, int backlog);
	int (*iw_destroy_listen)(struct iw_cm_id *id);
	int (*iw_connect)(struct iw_cm_id *id, struct iw_cm_conn_param *param);
	int (*iw_accept)(struct iw_cm_id *id, struct iw_cm_conn_param *param);
	int (*iw_reject)(struct iw_cm_id *id, const void *data, u8 len);

	struct ib_mr *(*rereg_user_mr)(struct ib_mr *mr, int flags, u64 start, u64 length,
				       u64 iova, int access, struct ib_pd *pd,
				       struct ib_udata *udata);
	/* The rig calls none of these. */
	void *get_port_immutable, *alloc_hw_port_stats, *get_hw_stats, *fill_res_qp_entry;
	void *get_dma_mr, *alloc_mr_integrity, *map_mr_sg_pi, *check_mr_status;
	void *modify_cq, *modify_srq, *query_srq, *query_pkey, *reg_user_mr_dmabuf;
	void *alloc_ucontext, *dealloc_ucontext, *disassociate_ucontext, *mmap;
};

#define ib_device_ops				device_ops
#define INIT_RDMA_OBJ_SIZE(kind, type, ...)	.size_##kind = sizeof(struct type)

struct ib_device {
	struct device dev, *dma_device;
	struct device_ops ops;
	struct ib_device_attr attrs;
	u64 node_guid, uverbs_cmd_mask;
	char name[64], node_desc[64], iw_ifname[IFNAMSIZ];
	u32 node_type, phys_port_cnt, num_comp_vectors, local_dma_lkey, iw_driver_flags;
	/* Who has found it by its interface, and how many objects it has. */
	int users, objects;
	bool kverbs_provider;
	void *client_data;
};

struct ib_client {
	const char *name;
	int (*add)(struct ib_device *device);
	void (*remove)(struct ib_device *device, void *data);
	void (*rename)(struct ib_device *device, void *data);
	bool no_kverbs_req;
};

struct rdma_link_ops {
	const char *type;
	int (*newlink)(const char *name, struct net_device *netdev);
};

void ib_set_device_ops(struct ib_device *device, const struct ib_device_ops *ops);
int ib_register_device(struct ib_device *device, const char *name, struct device *dma_device);
void ib_dealloc_device(struct ib_device *device);
void ib_unregister_driver(enum rdma_driver_id id);
struct ib_device *ib_device_get_by_netdev(struct net_device *netdev, enum rdma_driver_id id);
bool ib_device_try_get(struct ib_device *device);
int ib_query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr);
int ib_register_client(struct ib_client *client);
void ib_unregister_client(struct ib_client *client);
void rdma_link_register(struct rdma_link_ops *ops);

#define ib_alloc_device(type, ...)		kzalloc(sizeof(struct type), GFP_KERNEL)
#define ib_device_set_netdev(...)		0
#define ib_device_put(device)			((device)->users--)
#define ib_set_client_data(device, client, p)	((void)(client), (device)->client_data = (p))
#define ib_dispatch_event(event)		((void)(event))
#define ib_unregister_device_queued(...)	abort()
#define rdma_link_unregister(...)		rdma_link_register(NULL)

struct ib_pd *ib_alloc_pd(struct ib_device *device, int flags);
void ib_dealloc_pd(struct ib_pd *pd);
struct ib_ah *rdma_create_ah(struct ib_pd *pd, struct rdma_ah_attr *attr, int flags);
void rdma_destroy_ah(struct ib_ah *ah, int flags);
struct ib_mr *ib_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int ib_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset,
		 unsigned int page_size);
int ib_sg_to_pages(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset,
		   int (*add_page)(struct ib_mr *mr, u64 addr));
int ib_dereg_mr(struct ib_mr *mr);
struct ib_cq *ib_create_cq(struct ib_device *device, ib_comp_handler handler, void *event_handler,
			   void *context, const struct ib_cq_init_attr *attr);
void ib_destroy_cq(struct ib_cq *cq);
void ib_destroy_qp(struct ib_qp *qp);
void ib_destroy_srq(struct ib_srq *srq);
int ib_post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad_wr);
int ib_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad_wr);

#define ib_create_qp(pd, attr)		ib_create_qp_user(pd, attr, NULL)
#define ib_create_srq(pd, attr)		ib_create_srq_user(pd, attr, NULL)
#define rdma_query_gid(device, ...)	((device)->ops.query_gid(device, __VA_ARGS__))
#define ib_modify_qp(qp, ...)		((qp)->device->ops.modify_qp(qp, __VA_ARGS__, NULL))
#define ib_query_qp(qp, ...)		((qp)->device->ops.query_qp(qp, __VA_ARGS__))
#define ib_poll_cq(cq, ...)		((cq)->device->ops.poll_cq(cq, __VA_ARGS__))
#define ib_req_notify_cq(cq, flags)	((cq)->device->ops.req_notify_cq(cq, flags))
#define ib_post_srq_recv(srq, ...)	((srq)->device->ops.post_srq_recv(srq, __VA_ARGS__))
#define ib_dma_map_sg_attrs(device, sg, n, ...) \
	(discard(sg, __VA_ARGS__), (device)->dma_device->mappings++, (n))
#define ib_dma_unmap_sg_attrs(device, ...) \
	(discard(__VA_ARGS__), (device)->dma_device->mappings--)
