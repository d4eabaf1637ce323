// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rc_check client|server
 *
 * Every kind of request, with its effect checked. Each reports its name, and reads the
 * other's from a file of its role's name. The client reports each round, until SIGUSR1.
 */
#include <signal.h>
#include <stdio.h>

#include "rc.h"

#define SLOTS		4
#define SLOT_BYTES	(640UL << 10)
#define LAST		SLOTS

/* The client's hold what it sends and reads back; the server's what is written and received. */
#define FIRST(slot)	((slot) * SLOT_BYTES)
#define SECOND(slot)	FIRST(SLOTS + (slot))
#define COUNTER(slot)	(SECOND(SLOTS) + (slot) * sizeof(uint64_t))

static const uint32_t sizes[] = { 1, 64, 257, 4096, 9000, 32767, 70001, 300000, SLOT_BYTES };

static struct rc_name trade_names(const struct rc_end *end, const char *role)
{
	const uint8_t *own = (const uint8_t *)&end->name;
	struct rc_name peer;
	FILE *file;

	for (size_t i = 0; i < sizeof(end->name); i++)
		fprintf(stderr, "\\x%02x", own[i]);
	report("\nnamed");

	wait_for_signal();
	file = fopen(role, "r");
	assert_true(file && fread(&peer, sizeof(peer), 1, file));
	fclose(file);
	return peer;
}

static void run_round(const struct rc_end *end, uint64_t round)
{
	struct ibv_sge sent[SLOTS], read[SLOTS];

	for (uint32_t slot = 0; slot < SLOTS; slot++) {
		sent[slot] = rc_span(end, FIRST(slot), sizes[rand() % ARRAY_SIZE(sizes)]);
		read[slot] = rc_span(end, SECOND(slot), sent[slot].length);
		fill_fresh(end->buffer + FIRST(slot), sent[slot].length);
		rc_receive(end, rc_span(end, 0, 0), 0);
		rc_post(end, IBV_WR_RDMA_WRITE, sent[slot], FIRST(slot), 0);
		rc_post(end, IBV_WR_RDMA_READ, read[slot], FIRST(slot), 0);
		rc_post(end, IBV_WR_ATOMIC_FETCH_AND_ADD,
			rc_span(end, COUNTER(slot), sizeof(uint64_t)), COUNTER(0), 1);
		rc_post(end, IBV_WR_SEND_WITH_IMM, sent[slot], 0, slot);
	}
	for (int i = 0; i < 5 * SLOTS; i++)
		rc_success(end);

	for (uint32_t slot = 0; slot < SLOTS; slot++) {
		assert_false(memcmp((void *)sent[slot].addr, (void *)read[slot].addr,
				    sent[slot].length));
		assert_int_equal(*(uint64_t *)(end->buffer + COUNTER(slot)), round * SLOTS + slot);
	}
}

static void ask(const struct rc_end *end)
{
	sigset_t pending;

	for (uint64_t round = 0; sigpending(&pending) || !sigismember(&pending, SIGUSR1); round++) {
		run_round(end, round);
		fprintf(stderr, "round %lu\n", round);
	}
	rc_post(end, IBV_WR_SEND_WITH_IMM, rc_span(end, 0, 0), 0, LAST);
	rc_success(end);
}

/* A message is the same as the WRITE before it, which has therefore landed. */
static void answer(const struct rc_end *end)
{
	uint32_t slot;

	for (slot = 0; slot < SLOTS; slot++)
		rc_receive(end, rc_span(end, SECOND(slot), SLOT_BYTES), slot);

	for (slot = 0;; slot = (slot + 1) % SLOTS) {
		struct ibv_wc wc;

		do
			wc = rc_success(end);
		while (wc.opcode != IBV_WC_RECV);
		if (wc.imm_data == LAST)
			return;

		assert_true(wc.wr_id == slot && wc.imm_data == slot && wc.byte_len);
		assert_false(memcmp(end->buffer + FIRST(slot), end->buffer + SECOND(slot),
				    wc.byte_len));
		rc_receive(end, rc_span(end, SECOND(slot), SLOT_BYTES), slot);
		rc_post(end, IBV_WR_SEND, rc_span(end, 0, 0), 0, 0);
	}
}

int main(int argc, char **argv)
{
	struct rc_end end;

	abort_on_failure();
	hold_signal();
	assert_int_equal(argc, 2);
	end = rc_open(COUNTER(SLOTS));
	rc_connect(&end, trade_names(&end, argv[1]));
	if (!strcmp(argv[1], "client"))
		ask(&end);
	else
		answer(&end);
	rc_close(&end);
	return 0;
}
