/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connection management, as a link sees it. */
#ifndef EFA_RC_CM_H
#define EFA_RC_CM_H

#include <rdma/iw_cm.h>

/* host.c */
void efa_rc_hosts_init(void);

/* port.c */
int efa_rc_port_use(void);
void efa_rc_port_unuse(void);

/* listener.c */
int efa_rc_create_listen(struct iw_cm_id *cm_id, int backlog);
int efa_rc_destroy_listen(struct iw_cm_id *cm_id);

/* iw.c */
int efa_rc_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param);
int efa_rc_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param);
int efa_rc_reject(struct iw_cm_id *cm_id, const void *data, u8 len);

#endif /* EFA_RC_CM_H */
