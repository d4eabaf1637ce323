// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "cm/handshake.h"
#include "trace.h"

static const char *const efa_rc_opcodes[] = {
	[IB_WC_SEND] = "SEND",
	[IB_WC_RDMA_WRITE] = "RDMA_WRITE",
	[IB_WC_RDMA_READ] = "RDMA_READ",
	[IB_WC_COMP_SWAP] = "COMP_SWAP",
	[IB_WC_FETCH_ADD] = "FETCH_ADD",
	[IB_WC_BIND_MW] = "BIND_MW",
	[IB_WC_LOCAL_INV] = "LOCAL_INV",
	[IB_WC_REG_MR] = "REG_MR",
	[IB_WC_RECV] = "RECV",
	[IB_WC_RECV_RDMA_WITH_IMM] = "RECV_IMM",
};

static const char *const efa_rc_conn_states[] = {
	[EFA_RC_CONN_IDLE] = "IDLE",
	[EFA_RC_CONN_RUNNING] = "RUNNING",
	[EFA_RC_CONN_FAILED] = "FAILED",
	[EFA_RC_CONN_FENCING] = "FENCING",
	[EFA_RC_CONN_CLOSED] = "CLOSED",
};

static const char *const efa_rc_cm_states[] = {
	[EFA_RC_CM_DIALING] = "DIALING",
	[EFA_RC_CM_AWAIT_OFFER] = "AWAIT_OFFER",
	[EFA_RC_CM_PROBING_OUT] = "PROBING_OUT",
	[EFA_RC_CM_AWAIT_ANSWER] = "AWAIT_ANSWER",
	[EFA_RC_CM_AWAIT_HELLO] = "AWAIT_HELLO",
	[EFA_RC_CM_AWAIT_READY] = "AWAIT_READY",
	[EFA_RC_CM_PROBING_BACK] = "PROBING_BACK",
	[EFA_RC_CM_AWAIT_CONSUMER] = "AWAIT_CONSUMER",
	[EFA_RC_CM_ESTABLISHED] = "ESTABLISHED",
	[EFA_RC_CM_CLOSED] = "CLOSED",
};

static void efa_rc_name(char *field, const char *name)
{
	strscpy(field, name, EFA_RC_NAME_SIZE);
}

#define CREATE_TRACE_POINTS
#include "trace.h"
