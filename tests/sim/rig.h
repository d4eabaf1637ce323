/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A small driver for the device model. It writes commands and descriptors as
 * offsets and numbers, so that a slip in the simulator's structures cannot
 * agree with itself.
 */
#ifndef SIM_RIG_H
#define SIM_RIG_H

#include "control.h"

#define RAM_BASE	0x100000000ULL
#define RAM_BYTES	(16 << 20)
#define BUFFER_BYTES	0x20000
#define QKEY		0x1234
#define SQ_DEPTH	64
#define RQ_DESCRIPTORS	256
#define CQ_DEPTH	256
#define NEW_AH_US	100000

/* Lists of fields end at the first of size 0. */
struct field {
	u32 offset;
	u32 size;
	u64 value;
};

#define FIELDS(...) ((const struct field[]){ __VA_ARGS__, {} })
#define NO_FIELDS ((const struct field[]){ {} })

struct test_cq {
	u16 number;
	u64 ring;
	u32 depth;
	u32 entry_bytes;
	u32 doorbell;
	u32 consumed[2];
};

struct test_qp {
	struct host *host;
	u32 handle;
	u16 number;
	u32 sq_doorbell;
	u32 rq_doorbell;
	u32 sq_offset;
	u32 wqe_bytes;
	u32 sq_posted;
	u64 rq_ring;
	u32 rq_posted;
};

struct host {
	struct adapter *adapter;
	struct host *peer;
	int ram_fd;
	u8 *ram;
	u64 next_free;
	u64 reply, asq, acq, aenq;
	bool long_commands;	/* for start_admin() to ask for */
	u32 submitted, completed;
	u8 out[64];		/* the last admin completion */
	u8 cqe[32];		/* the last entry polled */
	u32 sub_cqs, doorbell_bar;

	/* From start(): an SRD QP in RTS, an AH for the peer and a registered buffer. */
	u16 pd, uar, ah;
	struct test_cq cq;
	struct test_qp qp;
	u64 buffer;
	u32 lkey, rkey;
};

extern struct fabric *fabric;
extern struct host a, b;

/* A test fails on any violation that it has not taken with expect_violation(). */
void add_test(const char *group, const char *name, void (*test)(void));

#define TEST(name)								\
	static void name(void);							\
	static void __attribute__((constructor)) add_##name(void)		\
	{									\
		add_test(__FILE_NAME__, #name, name);				\
	}									\
	static void name(void)

#define assert_eq(actual, expected) g_assert_cmpuint(actual, ==, expected)

/* rig.c */
void put(u8 *bytes, const struct field *fields);
u64 get(const u8 *bytes, u32 offset, u32 size);
void power_on(const char *profile_a, const char *profile_b, u32 seed);
void power_off(void);
void run_for(u64 microseconds);
/* Long enough for all that can finish without a time-out. */
void settle(void);
G_GNUC_PRINTF(1, 2)
void control(const char *format, ...);
/* Compares the part of a reply that a JSON pointer names. */
void assert_reply(const char *line, const char *pointer, const char *expected);
u64 counter(struct host *host, enum counter which);
void expect_violation(enum violation_kind kind);
u64 alloc(struct host *host, u64 size);
u8 *mem(struct host *host, u64 address);
void write_register(struct host *host, u32 offset, u32 value);
void set_reply_buffer(struct host *host);
/* Returns -1 if there is no reply. */
gint64 read_register(struct host *host, u32 offset);
void reset(struct host *host);
void start_admin(struct host *host);
u16 crc(const u8 *bytes, size_t size);
/* Offsets are those of a 64-byte command. Returns the entry. */
u8 *admin_write(struct host *host, u8 opcode, const struct field *fields);
/* Gives a 128-byte command its checksum. */
void admin_seal(u8 *command);
bool admin_poll(struct host *host);
int admin(struct host *host, u8 opcode, const struct field *fields);
void admin_ok(struct host *host, u8 opcode, const struct field *fields);
void get_feature(struct host *host, u8 id);
/* Submits a command, and returns whether it was answered within a minute. */
bool admin_answers(struct host *host);

/* verbs.c. @extra fields override the usual ones. */
void start_seeded(const char *profile_a, const char *profile_b, u32 seed);
void start(const char *profile);
void set_up_host(struct host *host);
int create_cq(struct host *host, struct test_cq *cq, u32 depth, const struct field *extra);
int create_eq(struct host *host, u64 ring, u32 depth);
int create_qp(struct host *host, struct test_qp *qp, const struct field *extra);
int modify_qp(struct test_qp *qp, u32 state, u32 select, const struct field *extra);
void make_ready(struct test_qp *qp, int rnr_retries);
/* Swaps the host's QP for a new one in RTS. */
void replace_qp(struct host *host, int rnr_retries, const struct field *extra);
u32 qp_state(struct test_qp *qp);
int create_ah(struct host *host, u16 pd, const u8 *gid);
void destroy_ah(struct host *host);
int reg_mr(struct host *host, u64 address, u64 length, u8 access, const struct field *extra);
u32 alloc_mr(struct host *host, u32 capacity);
void doorbell(struct host *host, u32 offset, u32 value);
void ring_sq(struct test_qp *qp);
void write_send(struct host *from, u16 id, u32 length, const struct field *extra);
void post_send(struct host *from, u16 id, u32 length, const struct field *extra);
void post_rdma(struct host *from, u8 opcode, u32 length, const struct field *extra);
void post_reg(struct host *host, u32 key, u64 page, const struct field *extra);
void post_inv(struct host *host, u32 key);
void write_recv(struct test_qp *qp, u64 address, u16 id, u16 length, u32 key);
void post_recv(struct host *host, u16 id, u16 length);
bool poll_cq(struct host *host);
/* Settles, and returns the status of the next entry, which must exist. */
u8 next_status(struct host *host);
void fill(struct host *host, u64 address, u32 size, u32 seed);

/* events.c */
extern u64 eq_ring;
u64 take_interrupts(int vector);
/* Like start(), with a's CQ on an EQ of four entries. */
void start_with_events(void);
void arm_cq(u32 sequence);
void arm_eq(void);
void complete_one(void);
void enable_async_events(void);

#define READ	1
#define WRITE	2
#define WHOLE_REQUEST 0xc0000000
#define GENERATION(n) ((n) << 20)

#endif
