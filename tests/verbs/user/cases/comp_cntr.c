// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion counters, on a kernel and an adapter that both have them. */
#include "case.h"
#include "comp_cntr.h"

#define OPS		6
#define MAX_VALUE	0x7fffffff

static struct cntr new_cntr(const struct endpoint *end)
{
	struct cntr cntr = cntr_for(end);

	assert_int_equal(cntr_create(&cntr), 0);
	return cntr;
}

static void run_rdma(const struct endpoint *end, enum ibv_wr_opcode opcode, int good, int bad)
{
	for (int i = 0; i < good + bad; i++) {
		struct ibv_sge remote = remote_span(end, i < good ? PAGE : BUFFER_BYTES, 8);

		post_rdma(end, opcode, local_span(end, 0, 8), remote);
		assert_int_equal(next_completion(end).status,
				 i < good ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
	}
}

/* No two operations have the same counts, so none can stand in for another. */
CASE(each_operation_is_counted)
{
	static const uint64_t counts[OPS][ENTRIES] = {
		{ 1, 2 }, { 1, 1 }, { 3, 4 }, { 3, 0 }, { 5, 6 }, { 5, 0 },
	};
	struct endpoint end = endpoint_for_counting();
	struct cntr cntrs[OPS];

	for (int op = 0; op < OPS; op++) {
		cntrs[op] = new_cntr(&end);
		assert_int_equal(cntr_attach(&cntrs[op], end.qp, 1 << op), 0);
	}
	start_qp(end.qp);

	exchange(&end, &end);
	run_rdma(&end, IBV_WR_RDMA_READ, 3, 4);
	run_rdma(&end, IBV_WR_RDMA_WRITE, 5, 6);
	/* One send finds its buffer short, and one no QP. */
	post_receive(&end, local_span(&end, PAGE, 1));
	post_send(&end, local_span(&end, 0, 8));
	end.peer_qpn++;
	post_send(&end, local_span(&end, 0, 8));
	for (int op = 0; op < OPS; op++)
		expect_counts(&cntrs[op], counts[op][SUCCESSES], counts[op][ERRORS]);

	assert_int_equal(cntr_destroy(&cntrs[0]), EBUSY);
	endpoint_close(&end);
}

CASE(a_counter_in_a_dmabuf_is_set_and_added_to)
{
	struct endpoint end = endpoint_for_counting();
	int file = memory_file(2 * PAGE, false), dmabuf = udmabuf_of(file, 2 * PAGE);
	void *memory = map_repeated(file, 2 * PAGE, 2 * PAGE);
	struct cntr cntr = cntr_for(&end);

	cntr.buffers[ERRORS] = (struct cntr_buffer){ IN_DMABUF, dmabuf, {}, PAGE + 24, 8 };
	cntr.values[ERRORS] = memory + PAGE + 24;
	assert_int_equal(cntr_create(&cntr), 0);

	assert_int_equal(cntr_modify(&cntr, SUCCESSES, CNTR_SET, MAX_VALUE), 0);
	assert_int_equal(cntr_modify(&cntr, ERRORS, CNTR_ADD, 7), 0);
	assert_int_equal(cntr_modify(&cntr, ERRORS, CNTR_ADD, 2), 0);
	expect_counts(&cntr, MAX_VALUE, 9);
	assert_int_equal(cntr_modify(&cntr, ERRORS, CNTR_SET, 4), 0);
	expect_counts(&cntr, MAX_VALUE, 4);

	assert_int_equal(cntr_modify(&cntr, ERRORS, CNTR_SET, MAX_VALUE + 1ULL), EINVAL);
	assert_int_equal(cntr_modify(&cntr, ENTRIES, CNTR_SET, 0), EINVAL);
	assert_int_equal(cntr_modify(&cntr, ERRORS, CNTR_ADD + 1, 0), EINVAL);
	assert_int_equal(cntr_destroy(&cntr), 0);
	munmap(memory, 2 * PAGE);
	close(dmabuf);
	close(file);
	endpoint_close(&end);
}

CASE(each_buffer_must_be_whole_and_aligned)
{
	struct endpoint end = endpoint_for_counting();

	for (int entry = 0; entry < ENTRIES; entry++) {
		struct cntr misaligned = cntr_for(&end), cut = cntr_for(&end);

		misaligned.buffers[entry].start -= 4;
		assert_int_equal(cntr_create(&misaligned), EINVAL);
		cut.buffers[entry].length--;
		assert_int_equal(cntr_create(&cut), EINVAL);
	}
	endpoint_close(&end);
}

CASE(as_many_counters_exist_as_are_reported)
{
	struct endpoint end = endpoint_for_counting();
	struct cntr_caps caps = cntr_caps(&end);
	struct cntr extra = cntr_for(&end);

	assert_int_equal(caps.max_value, MAX_VALUE);
	assert_int_equal(caps.ops, COUNT_ALL);
	for (uint32_t i = 0; i < caps.max_counters; i++)
		new_cntr(&end);
	assert_int_equal(cntr_create(&extra), ENOMEM);
	endpoint_close(&end);
}
