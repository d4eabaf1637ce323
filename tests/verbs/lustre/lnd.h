/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A consumer that calls efa.ko as kefalnd, Lustre's network driver for EFA,
 * does, oddities included. Whatever would trouble kefalnd is a kernel warning.
 * test_lustre.py runs it in two guests, through its module parameters.
 */
#ifndef LND_H
#define LND_H

#include <rdma/efa_verbs.h>

#define MESSAGE_SIZE	8900
#define MR_PAGES	256
#define NUM_DATA_QPS	2
#define NUM_POLLERS	3
#define POLL_BATCH	16
#define TIMEOUT		(60 * HZ)

struct queue_address {
	u32 qpn;
	u32 qkey;
};

/* A DMA-mapped message. */
struct buffer {
	void *data;
	dma_addr_t dma;
};

struct poller {
	struct work_struct work;
	struct queue *queue;
	struct ib_wc wcs[POLL_BATCH];
};

struct queue {
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 qkey;
	spinlock_t post_lock;		/* so that every post has interrupts off */
	struct poller pollers[NUM_POLLERS];
	struct buffer *receives;
	u32 num_receives;

	struct ib_ah *ah;
	struct queue_address remote;
};

struct adapter {
	struct ib_device *device;
	union ib_gid gid;
	struct ib_pd *pd;
	struct workqueue_struct *wq;
	bool stopping;			/* the pollers must keep off the CQs */
	struct queue control;
	struct queue data[NUM_DATA_QPS];
};

extern struct adapter adapter;

/* adapter.c */
struct ib_mr *take_mr(void);
void give_mr(struct ib_mr *mr);

/* queue.c */
int buffer_alloc(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
int queue_open(struct queue *queue, u32 max_receives);
int queue_connect(struct queue *queue, const union ib_gid *gid, struct queue_address remote);
int queue_run(struct queue *queue, struct ib_send_wr *wr, struct ib_wc *wc);
void queue_destroy_qp(struct queue *queue);
void queue_close(struct queue *queue);

/* traffic.c */
int traffic_init(void);
void traffic_cleanup(void);
int traffic_greet(const union ib_gid *gid, struct queue_address control);
int traffic_run(unsigned int rounds);
void traffic_receive(struct queue *queue, const void *data, u32 length);

#endif /* LND_H */
