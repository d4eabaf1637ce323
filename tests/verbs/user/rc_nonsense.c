// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rc_nonsense SEED
 *
 * Connects two queue pairs of its own again and again, and writes over their rings while it
 * posts to them. It reports each lap, until it is killed.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "rc.h"

#define BYTES		(256 << 10)
#define POSTS		200
/* The CQ, the send queue and the receive queue of each end; and its buffer. */
#define MAX_MAPPINGS	8

static struct mapping {
	uint32_t *words;
	size_t count;
} mappings[MAX_MAPPINGS];
static size_t mapping_count;
static struct rc_end ends[2];

/* The provider calls this too, which is how its rings are found. */
void *mmap(void *addr, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	void *memory = (void *)syscall(SYS_mmap, addr, bytes, protection, flags, fd, offset);

	if (fd < 0 && mapping_count < MAX_MAPPINGS)
		mappings[mapping_count++] = (struct mapping){ memory, bytes / sizeof(uint32_t) };
	return memory;
}

static uint32_t any_word(uint32_t old)
{
	const uint32_t words[] = {
		old + 1, old - 1, old ^ 1U << rand() % 32, 0, 0xff, UINT32_MAX, rand(), rand() % 16,
		ends[rand() % 2].mr->lkey,
	};

	return words[rand() % ARRAY_SIZE(words)];
}

/* Half of the time in a header's counts. */
static void scribble(void)
{
	const struct mapping *mapping = &mappings[rand() % mapping_count];
	uint32_t *word = mapping->words + (rand() % 2 ? rand() % mapping->count :
							rand() % 2 * 32UL + rand() % 4);

	*word = any_word(*word);
}

/* So that the kernel also meets entries that change as it reads them. */
static void *keep_scribbling(void *unused)
{
	for (;;) {
		for (int i = rand() % 2 ? 1 : 1000; i; i--)
			scribble();
		usleep(20000);
	}
	return NULL;
}

static void post_anything(const struct rc_end *end)
{
	struct ibv_sge span = rc_span(end, rand() % 2 * 8, rand() % 4 ? rand() % 9000 : BYTES - 8);
	struct ibv_recv_wr receive = { .sg_list = &span, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr *bad, wr = {
		.sg_list = &span,
		.num_sge = 1,
		.opcode = rand() % (IBV_WR_RDMA_READ + 1),
		.send_flags = rand() % 8,
		.wr.rdma = { end->peer.addr, end->peer.rkey },
	};
	struct ibv_wc wc[16];

	ibv_post_send(end->qp, &wr, &bad);
	span.length = BYTES - 8;
	ibv_post_recv(end->qp, &receive, &bad_receive);
	if (rand() % 2)
		ibv_req_notify_cq(end->cq, rand() % 2);
	else
		ibv_poll_cq(end->cq, ARRAY_SIZE(wc), wc);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	abort_on_failure();
	assert_int_equal(argc, 2);
	srand(atoi(argv[1]));
	ends[0] = rc_open(BYTES);
	ends[1] = rc_open(BYTES);
	assert_int_equal(mapping_count, MAX_MAPPINGS);
	assert_int_equal(pthread_create(&thread, NULL, keep_scribbling, NULL), 0);

	for (unsigned long lap = 0;; lap++) {
		rc_join(&ends[0], &ends[1]);
		for (int i = 0; i < POSTS; i++) {
			post_anything(&ends[i % 2]);
			if (lap % 2)
				usleep(1000);
			else
				scribble();
		}
		rc_reset(&ends[0]);
		rc_reset(&ends[1]);
		fprintf(stderr, "round %lu\n", lap);
	}
}
