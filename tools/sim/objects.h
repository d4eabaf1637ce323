/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The objects that admin commands create. A PD and a UAR are bare objects. */
#ifndef SIM_OBJECTS_H
#define SIM_OBJECTS_H

#include "adapter.h"

struct ah {
	struct object object;
	struct object *pd;
	u8 gid[GID_BYTES];
	struct adapter *peer;		/* NULL if nobody has the GID */
	u64 created;
	bool answered;			/* ever, by the peer */
	bool forgotten;			/* the peer destroyed its last AH for us since */
	bool out_of_step;		/* the next request meets a connection reset */
};

enum mr_type { MR_TRANSLATED, MR_UNTRANSLATED, MR_FAST };

struct qp;

struct mr {
	struct object object;
	struct object *pd;
	enum mr_type type;
	u64 serial;			/* tells it from a later MR with the same key */
	u32 capacity;			/* pages charged to the device's pool */
	bool valid;
	u32 lkey;
	u32 rkey;
	u8 access;
	u8 page_shift;
	u64 start;
	u64 length;
	u64 *pages;
	u64 list_address;		/* of a fast registration's direct list, or 0 */
	u64 used_by[MAX_QPS / 64];	/* a bit for the index of each live QP that has */
	u32 busy_deregs;
};

struct eq {
	struct object object;
	u64 address;
	u32 depth;
	u32 vector;
	u64 produced;
	bool armed;
	bool unsignalled;		/* gained an event while disarmed */
};

#define MAX_SUB_CQS 2

struct cq {
	struct object object;
	struct adapter *adapter;
	struct object *uar;
	struct eq *eq;			/* NULL without events, or once it is destroyed */
	u64 address;
	u32 depth;
	u32 entry_bytes;
	bool reports_gid;
	bool long_ids;
	bool has_doorbell;
	bool armed;
	bool dead;
	u8 sequence;
	u64 known_consumed;		/* as of the last doorbell */
	u64 produced[MAX_SUB_CQS];
};

struct completion_counter {
	struct object object;
	struct object *uar;
	u64 address;
	u64 value;
};

struct send_queue {
	struct cq *cq;
	u32 sub_cq;
	u32 offset;			/* in BAR 2 */
	u32 depth;
	u32 wqe_bytes;
	u16 taken;
	u8 phase;
	bool any_phase;			/* for the first WQE after a return to RESET */
	GQueue requests;		/* taken and not completed */
	GQueue paused;			/* those of them posted in SQD */
	u64 busy_until;			/* with an RDMA that keeps later requests waiting */
	u64 latest_started;
	u64 latest_completed;
};

struct recv_queue {
	struct cq *cq;
	u32 sub_cq;
	u64 address;
	u32 descriptors;
	u16 posted;
	u16 taken;
	GQueue waiting;			/* peers' requests that retry for ever */
};

struct qp {
	struct object object;
	struct adapter *adapter;
	struct object *pd;
	struct object *uar;
	enum transport transport;
	enum qp_state state;
	bool failed_unseen;		/* in a state that the driver has not set or read */
	u16 number;
	bool unsolicited;
	bool long_ids;
	u32 qkey;
	u32 psn;
	u8 rnr_retries;
	struct send_queue sq;
	struct recv_queue rq;
	struct completion_counter *counters[COUNTED_EVENTS];
	struct timer flush_timer;
};

/* admin_commands.c */
extern const char *const object_names[OBJECT_KINDS];
/* Reports a stale handle and returns NULL if there is no such object. */
void *admin_find(struct admin_call *call, enum object_kind kind, u32 index);
/* Returns the status for a destroy command; @object may be admin_find()'s NULL. */
int admin_may_destroy(struct admin_call *call, struct object *object);

/* bar.c */
u32 sq_doorbell_offset(const struct qp *qp);
u32 rq_doorbell_offset(const struct qp *qp);
u32 cq_doorbell_offset(const struct cq *cq);

/* pd.c */
int admin_alloc_pd(struct admin_call *call);
int admin_free_pd(struct admin_call *call);
int admin_alloc_uar(struct admin_call *call);
int admin_free_uar(struct admin_call *call);

/* ah.c */
int admin_create_ah(struct admin_call *call);
int admin_destroy_ah(struct admin_call *call);
/* A NULL @pd matches any. */
struct ah *ah_find(struct adapter *adapter, const struct object *pd, const u8 *gid);
/* Whether the data path has yet to learn of @ah. */
bool ah_is_new(const struct adapter *adapter, const struct ah *ah);
void ah_note_restart(struct adapter *restarted);

/* mr.c */
int admin_reg_mr(struct admin_call *call);
int admin_alloc_mr(struct admin_call *call);
int admin_dereg_mr(struct admin_call *call);
void mr_free(struct adapter *adapter, struct mr *mr);
bool mr_access_supported(struct adapter *adapter, u8 access);
/* The MR that grants @access to all of @segment; remote access takes an rkey. */
struct mr *mr_authorize(const struct qp *qp, const struct segment *segment, u8 access);
void mr_note_use(struct mr *mr, const struct qp *qp);
void mrs_forget_qp(const struct qp *qp);
/* Appends the DMA addresses of an authorized range. Returns false if the firmware cannot. */
bool mr_translate(struct adapter *adapter, struct mr *mr, u64 address, u64 size, GArray *extents);

/* page_list.c */
/* Returns 0 if the range is empty, wraps or has an unsupported page size. */
u64 page_count(const struct adapter *adapter, u64 start, u64 length, u32 page_shift);
bool pages_aligned(const u64 *pages, u64 total, u32 page_shift);
int page_list_read(struct admin_call *call, u64 *pages, u32 total);
void page_list_recheck(struct adapter *adapter, struct mr *mr);

static inline u64 page_sizes(const struct adapter *adapter)
{
	return GENMASK(adapter->settings.max_page_shift, 12);
}

/* eq.c */
int admin_create_eq(struct admin_call *call);
int admin_destroy_eq(struct admin_call *call);
void eq_doorbell(struct adapter *adapter, u32 value);
void eq_post(struct adapter *adapter, struct eq *eq, u16 cq_number);

/* cq.c */
int admin_create_cq(struct admin_call *call);
int admin_destroy_cq(struct admin_call *call);
void cq_doorbell(struct cq *cq, u32 value);
/* The entry's flags say which of the QP's queues it is for. */
void cq_post(struct qp *qp, struct cqe *entry);
/* It takes no more entries and raises no event, and its QPs fail. */
void cq_kill(struct cq *cq);

/* completion_counter.c */
int admin_create_counter(struct admin_call *call);
int admin_destroy_counter(struct admin_call *call);
int admin_attach_counter(struct admin_call *call);
int admin_detach_counter(struct admin_call *call);
int admin_change_counter(struct admin_call *call);
void qp_detach_counters(struct qp *qp, u32 events);
void qp_count_event(struct qp *qp, enum counted_event event);
void qp_count_completion(struct qp *qp, const struct cqe *entry);

/* qp.c */
int admin_create_qp(struct admin_call *call);
int admin_destroy_qp(struct admin_call *call);
/* Drops its work, with no entries and no DMA. */
void qp_halt(struct qp *qp);
void qp_free(struct qp *qp);
struct qp *qp_find_number(struct adapter *adapter, u16 number);
/* Like admin_find(), by handle. */
struct qp *admin_find_qp(struct admin_call *call, u32 handle);

static inline u32 max_llq_bytes(const struct adapter *adapter)
{
	return adapter->settings.max_sq_depth * WQE_BYTES;
}

/* qp_state.c */
int admin_modify_qp(struct admin_call *call);
int admin_query_qp(struct admin_call *call);
/* The device moves @qp to the error state of its own accord. */
void qp_fail(struct qp *qp);
void qp_flush(struct qp *qp);
/* Decides whether one flushed request gets an entry. */
bool qp_reports_flush(struct qp *qp);

#endif
