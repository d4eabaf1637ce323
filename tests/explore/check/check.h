/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The checker. It knows nothing of the driver or its wire format: it sees what
 * consumers post and poll, what happens to their memory, and what adapters carry.
 */
#ifndef CHECK_H
#define CHECK_H

#include "consumer/consumer.h"

/* A request that its peer's adapter did not have at its flush takes no effect after this. */
#define LATE_LIMIT	SEC

/* pattern.c. Each word of a request's data names the request, and its own place. */
#define PATTERN_IDS		SZ_4M
#define PATTERN_UNWRITTEN	0

u64 pattern_word(u32 id, u32 index);
/* Return: the request that @word names, or NULL. */
struct request *pattern_owner(u64 word, u32 *index);
void pattern_fill(void *mem, u32 id, u32 len);
bool pattern_matches(const void *mem, u64 first, u32 len);
/* Return: the first of @count words that is as pattern_fill() left it, or @count. */
u32 pattern_find_unwritten(const u64 *words, u32 count);
/* Return: the first place from @from on that has a word of a pattern, and where that one ends. */
u32 pattern_find_run(const u64 *words, u32 from, u32 count);
u32 pattern_run_end(const u64 *words, u32 from, u32 count);
u64 pattern_hash(const u64 *words, u32 count);
/* Return: false if any of them was higher than @id. */
bool ids_raise(u32 *ids, u32 count, u32 id);
u32 ids_lowest(const u32 *ids, u32 count);

static inline bool is_read(const struct request *request)
{
	return request->opcode == IB_WR_RDMA_READ || request->opcode == IB_WR_RDMA_READ_WITH_INV;
}

static inline bool is_write(const struct request *request)
{
	return request->opcode == IB_WR_RDMA_WRITE || request->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
}

static inline bool is_atomic(const struct request *request)
{
	return request->opcode == IB_WR_ATOMIC_CMP_AND_SWP ||
	       request->opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
}

static inline bool is_local(const struct request *request)
{
	return request->opcode == IB_WR_REG_MR || request->opcode == IB_WR_LOCAL_INV;
}

/* It takes one of the peer's receives. */
static inline bool is_message(const struct request *request)
{
	return request->opcode <= IB_WR_SEND_WITH_INV ||
	       request->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
}

/* memory.c. @peer is the host whose adapter asks, or NULL if @host itself does. */
void check_load(struct host *host, const void *mem, u32 len, struct host *peer);
void check_store(struct host *host, void *mem, const void *from, u32 len, struct host *peer);
void check_direct_write(const void *mem, u32 len);
void check_packet(struct host *from, struct host *to, const void *packet, u32 len, bool repeated);
void check_lent(struct window *window, const struct request *filler);
void check_released(struct window *window);

/* order.c */
extern u64 requests_checked;
void check_posted(struct request *request);
void check_completion(struct request *request, enum ib_wc_status status);
struct request *check_message(struct end *end, const struct ib_wc *wc, const struct buffer *buffer);
void check_in_time(const struct request *request, u64 when);
void check_drained(struct end *end);

/* outages.c. What a fault may keep from working, for as long as it lasts. */
#define HARMS_SRD	BIT(0)
#define HARMS_TCP	BIT(1)
#define HARMS_BOTH	(HARMS_SRD | HARMS_TCP)
/* No connection can outlive it. */
#define HARMS_FOR_GOOD	BIT(2)

/* With @b NULL, it touches all that @a has. */
void outage_note(struct host *a, struct host *b, u64 until, unsigned int harm);
bool outage_excuses(const struct end *end);

/* progress.c */
/* How long a request, and a connect, may take between hosts that no fault has touched. */
extern u64 request_limit, connect_limit;
extern u64 slowest_request;
void trouble_host(struct host *host, u64 until, unsigned int harm);
void trouble_path(struct host *a, struct host *b, u64 until, unsigned int harm);
u64 troubles_end(void);
bool end_is_sound(const struct end *end);
void check_failure(struct end *end, const char *how);
void check_progress(struct end *end);
void check_latency(struct request *request);
void check_connect_time(struct end *end);
void check_flush_time(struct end *end, u64 since);

#endif /* CHECK_H */
