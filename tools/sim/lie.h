/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* False things that an adapter tells its driver, once each, on command. */
#ifndef SIM_LIE_H
#define SIM_LIE_H

#include "objects.h"

enum lie {
	LIE_REQUEST_ID,
	LIE_RECEIVE_ID,
	LIE_LENGTH,
	LIE_QP_NUMBER,
	LIE_OTHER_QP,
	LIE_SOURCE_AH,
	LIE_DUPLICATE_COMPLETION,
	LIE_MISSING_COMPLETION,
	LIE_CQ_NUMBER,
	LIE_MISSING_EVENT,
	LIE_ADMIN_ID,
	LIE_ADMIN_BODY,
	LIE_NEW_QP_NUMBER,
	LIE_NEW_CQ_NUMBER,
	LIE_NEW_AH_NUMBER,
	LIE_DOORBELL_OFFSET,
	LIE_SQ_DOORBELL_OFFSET,
	LIE_RQ_DOORBELL_OFFSET,
	LIE_RING_OFFSET,
	LIE_NONE,		/* the word that withdraws them all */
	LIES,
};

extern const char *const lie_names[LIES + 1];

void lie_order(struct adapter *adapter, enum lie lie);

/* Returns whether @lie was pending. If so, the caller must tell it. */
bool lie_take(struct adapter *adapter, enum lie lie);

/* May alter an entry of @qp. Returns how many times to write it. */
u32 lie_about_completion(struct qp *qp, struct cqe *entry);

/* Alters the answer to a create command that has succeeded. */
void lie_about_new_qp(struct admin_call *call, const struct qp *qp);
void lie_about_new_cq(struct admin_call *call);

/* A live object for a create command to return in place of a new one, or NULL. */
void *lie_with_live_object(struct adapter *adapter, enum lie lie, enum object_kind kind);

/* absurd_limits.c: alters the answer to a GET_FEATURE that has succeeded. */
void lie_about_limits(struct admin_call *call);

#endif
