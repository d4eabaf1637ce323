/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* iw_cm as a driver sees it, and as much of rdma_cm as the rig's consumers need. */

#include "../../fuzz/shim/iwcm.h"

enum rdma_ucm_port_space { RDMA_PS_TCP = 0x106, RDMA_PS_IB = 0x13f };

struct iw_cm_conn_param {
	const void *private_data;
	u16 private_data_len;
	u32 qpn, ird, ord;
};

struct rdma_dev_addr {
	struct net *net;
	int bound_dev_if;
};

#define rdma_translate_ip(...)		0
#define rdma_init_qp_attr(id, attr, mask)	discard(id, attr, mask)
#define rdma_vlan_dev_real_dev(...)	NULL
#define rdma_addr_size_kss(...)		sizeof(struct sockaddr_in)

int rdma_ip2gid(const struct sockaddr *addr, union ib_gid *gid);
void rdma_gid2ip(struct sockaddr *addr, const union ib_gid *gid);

enum rdma_cm_state { CM_IDLE, CM_LISTENING, CM_DIALING, CM_ASKED, CM_UP, CM_DOWN };

struct rdma_cm_id {
	struct ib_qp *qp;
	enum rdma_ucm_port_space ps;
	struct {
		struct {
			struct rdma_dev_addr dev_addr;
		} addr;
	} route;

	/* The rest is the rig's. In place of events, @wait is woken when @state changes. */
	enum rdma_cm_state state;
	/* As iw_cm has it, which may be ahead. */
	enum rdma_cm_state iw_state;
	bool destroyed;
	int status;
	struct wait_queue_head *wait;
	/* A listener's. It must not sleep. */
	void (*on_request)(struct rdma_cm_id *child, const void *data, u8 len);
	struct iw_cm_id iw;
	/* An application's id has no @qp, and only names this by its number. */
	struct ib_qp *own_qp, *held_qp;
	int users;
};

struct rdma_cm_id *rdma_create_id(struct wait_queue_head *wait);
int rdma_listen(struct rdma_cm_id *id, u16 port);
int rdma_connect(struct rdma_cm_id *id, struct host *to, u16 port, struct iw_cm_conn_param *param);
int rdma_accept(struct rdma_cm_id *id, struct iw_cm_conn_param *param);
void rdma_disconnect(struct rdma_cm_id *id);
void rdma_destroy_id(struct rdma_cm_id *id);
