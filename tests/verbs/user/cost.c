// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * cost ROUNDS qp DEPTH
 * cost ROUNDS mr FILE
 *
 * Creates a QP, or registers the whole file, and undoes it, so many times.
 * Prints the least CPU time that one took, in nanoseconds: the other rounds had
 * more of the timer's interrupts, or found the allocators empty.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "endpoint.h"

static uint64_t least_ns = UINT64_MAX;

static uint64_t thread_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void note_time_since(uint64_t start)
{
	uint64_t spent = thread_ns() - start;

	least_ns = MIN(least_ns, spent);
}

static void create_qps(const struct endpoint *end, int rounds, int depth)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = ibv_cq_ex_to_cq(end->cq),
		.recv_cq = ibv_cq_ex_to_cq(end->cq),
		.cap = { depth, depth, 1, 1, 0 },
		.qp_type = IBV_QPT_DRIVER,
	};

	while (rounds--) {
		uint64_t start = thread_ns();
		struct ibv_qp *qp;

		qp = efadv_create_driver_qp(end->pd, &attr, EFADV_QP_DRIVER_TYPE_SRD);
		note_time_since(start);
		assert_non_null(qp);
		assert_int_equal(ibv_destroy_qp(qp), 0);
	}
}

static void register_file(const struct endpoint *end, int rounds, int file)
{
	unsigned int access = full_access(end->context);
	off_t bytes = lseek(file, 0, SEEK_END);
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);

	/* The first round also pays for the page faults. */
	while (rounds--) {
		uint64_t start = thread_ns();
		struct ibv_mr *mr = ibv_reg_mr(end->pd, memory, bytes, access);

		note_time_since(start);
		assert_non_null(mr);
		assert_int_equal(ibv_dereg_mr(mr), 0);
	}
}

int main(int argc, char **argv)
{
	struct endpoint end;

	abort_on_failure();
	assert_int_equal(argc, 4);
	end = endpoint_open((struct endpoint_options){ .buffer_bytes = PAGE });

	if (!strcmp(argv[2], "qp"))
		create_qps(&end, atoi(argv[1]), atoi(argv[3]));
	else
		register_file(&end, atoi(argv[1]), open(argv[3], O_RDWR));
	printf("%" PRIu64 "\n", least_ns);
	return 0;
}
