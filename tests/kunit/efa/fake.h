/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A scripted adapter. It records what the driver writes and answers from tables
 * that a test may edit. The fake and the tests spell out every offset and byte,
 * so that a mistake in the driver's definitions cannot agree with itself.
 */
#ifndef EFA_FAKE_H
#define EFA_FAKE_H

#include <kunit/test.h>
#include <linux/unaligned.h>

#include "efa_setup.h"

#define FAKE_BAR_SIZE		0x4000
#define FAKE_LOG_SIZE		256

/* What the default responses hand out. */
#define FAKE_QPN		0x4321
#define FAKE_CQN		0x0a0b
#define FAKE_LKEY		0x00112233
#define FAKE_CQ_DOORBELL	0x1008
#define FAKE_SQ_DOORBELL	0x2000
#define FAKE_RQ_DOORBELL	0x2004
#define FAKE_SEND_RING		0x0148

struct fake_write {
	int bar;
	u32 offset;
	u32 value;			/* for BAR 2, the bytes written */
};

struct fake {
	struct efa_dev dev;
	struct efa_ibdev verbs;
	struct pci_dev pdev;

	/* The script */
	u32 regs[0x20];			/* by offset / 4 */
	u8 responses[21][64];		/* by opcode */
	u8 features[10][64];
	int busy_responses;
	int dropped_reads;
	bool misdirect_reads;
	bool hold_commands;
	bool lose_interrupts;
	bool corrupt_responses;		/* after their checksums */
	bool unplugged;
	void (*on_fence)(void);		/* called within DESTROY_QP and reset */

	/* The record */
	struct fake_write writes[FAKE_LOG_SIZE];
	unsigned int num_writes;
	u8 commands[FAKE_LOG_SIZE][64];	/* in the short form */
	unsigned int num_commands;
	wait_queue_head_t command_wait;
	int successes[21];		/* by opcode */
	int mappings;
	int resets;
	u32 reset_control;
	bool dma_disabled;

	u8 *bars[PCI_STD_NUM_BARS];
	u32 ring_words;
	u32 asq_head;
	u32 acq_tail;
	struct irq_work interrupt;
};

extern struct fake *fake;

/* fake.c: what the driver calls in place of the bus */
void fake_writel(u32 value, void __iomem *addr);
void fake_write_word(u64 value, void __iomem *to);
void __iomem *fake_map(struct pci_dev *pdev, int bar, unsigned long offset, unsigned long size);
void fake_unmap(struct pci_dev *pdev, void __iomem *addr);
void fake_clear_master(struct pci_dev *pdev);
bool fake_is_present(struct pci_dev *pdev);

/* fake.c: suite initializers, each going further than the one before */
int fake_init(struct kunit *test);
int fake_init_admin(struct kunit *test);
int fake_init_device(struct kunit *test);

u8 *fake_command_entry(u32 index);
void fake_respond(u16 id, const u8 response[64]);
void fake_forget(void);
const u8 *fake_last_command(void);
void fake_expect_command(struct kunit *test, const u8 expected[64]);
void fake_expect_writes(struct kunit *test, const struct fake_write *expected, size_t count);

#define EXPECT_WRITES(test, ...) do {					\
	const struct fake_write writes[] = { __VA_ARGS__ };		\
	fake_expect_writes(test, writes, ARRAY_SIZE(writes));		\
} while (0)

/* objects.c: verbs objects that are destroyed with the test, or by drop() */
struct rig {
	struct ib_pd *pd;
	struct ib_ah *ah;
	struct ib_cq *cq;
	struct ib_cq *recv_cq;		/* NULL to use @cq */
	struct ib_qp *qp;
	u32 cq_tail[2];			/* entries written to each sub-CQ */
	int events;			/* calls to the CQ's handler */
};

extern struct rig rig;

struct ib_pd *make_pd(struct kunit *test);
struct ib_ah *make_ah(struct kunit *test, struct ib_pd *pd, u8 gid_tail);
struct ib_cq *make_cq(struct kunit *test, int depth);
struct ib_qp *make_qp(struct kunit *test, enum ib_qp_type type, struct ib_qp_cap cap);
struct ib_mr *make_mr(struct kunit *test, u32 max_pages);
void drop(struct kunit *test, void *object);
void start_qp(struct kunit *test, struct ib_qp *qp);
void rig_up(struct kunit *test, enum ib_qp_type type, u32 depth);
int rig_init(struct kunit *test);
int map_pages(struct ib_mr *mr, u64 addr, u32 length);
int post_empty_send(u64 wr_id);
int post_recv(u64 wr_id, u32 length);
const u8 *sq_entry(u32 slot);
u16 sq_id(u32 slot);
u16 rq_id(u32 slot);
void write_cqe(int sub_cq, const u8 entry[32]);
void complete_request(int queue, u16 id, u8 status);
void write_eqe(u32 index, u16 cqn);
void expect_wc(struct kunit *test, u64 wr_id, enum ib_wc_status status, enum ib_wc_opcode opcode);
void expect_no_wc(struct kunit *test);

#endif /* EFA_FAKE_H */
