// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * regions [MEMORY OFFSET LENGTH IOVA]...
 *
 * Registers each region, and moves verified data through both of its keys.
 * MEMORY is "pages" or "huge", followed by "-udmabuf" for a dmabuf and by
 * "-relaxed" for relaxed ordering.
 */
#include "endpoint.h"

#define LEAF_BYTES	(512 * PAGE)
#define SAMPLE_BYTES	256
/*
 * A longer region repeats these pages, and is sampled. Their number is prime,
 * so a slip by whole leaves lands on another page.
 */
#define WINDOW_BYTES	(4093 * PAGE)

struct region {
	struct ibv_mr *mr;
	uint8_t *memory;
	uint64_t iova;
};

static void check_span(const struct endpoint *end, const struct region *region, size_t offset,
		       uint32_t bytes)
{
	struct ibv_sge by_lkey = { region->iova + offset, bytes, region->mr->lkey };
	struct ibv_sge by_rkey = { region->iova + offset, bytes, region->mr->rkey };

	fill_fresh(region->memory + offset, bytes);
	post_rdma(end, IBV_WR_RDMA_READ, local_span(end, 0, bytes), by_rkey);
	expect_successes(end, 1);
	assert_true(!memcmp(end->buffer, region->memory + offset, bytes));

	fill_fresh(end->buffer, bytes);
	post_rdma(end, IBV_WR_RDMA_READ, by_lkey, remote_span(end, 0, bytes));
	expect_successes(end, 1);
	assert_true(!memcmp(end->buffer, region->memory + offset, bytes));
}

static void check_all(const struct endpoint *end, const struct region *region, size_t length)
{
	for (size_t offset = 0; offset < length; offset += BUFFER_BYTES)
		check_span(end, region, offset, MIN(length - offset, BUFFER_BYTES));
}

/* The first and last page of every leaf. */
static void check_samples(const struct endpoint *end, const struct region *region, size_t length)
{
	check_span(end, region, 0, SAMPLE_BYTES);
	for (size_t offset = LEAF_BYTES; offset + SAMPLE_BYTES < length; offset += LEAF_BYTES)
		check_span(end, region, offset - SAMPLE_BYTES / 2, SAMPLE_BYTES);
	check_span(end, region, length - SAMPLE_BYTES, SAMPLE_BYTES);
}

static void check_bounds(const struct endpoint *end, const struct region *region, size_t length)
{
	const uint64_t outside[] = { region->iova - 1, region->iova + length };

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		post_rdma(end, IBV_WR_RDMA_READ, local_span(end, 0, 1),
			  (struct ibv_sge){ outside[i], 1, region->mr->rkey });
		assert_int_equal(next_completion(end).status, IBV_WC_REM_ACCESS_ERR);
	}
}

static void check_region(const struct endpoint *end, const char *kind, size_t offset,
			 size_t length, uint64_t iova)
{
	bool huge = strstr(kind, "huge");
	size_t bytes = roundup(offset + length, huge ? HUGE_PAGE : PAGE);
	size_t window = huge ? bytes : MIN(bytes, WINDOW_BYTES);
	int file = memory_file(window, huge);
	uint8_t *mapping = map_repeated(file, window, bytes);
	struct region region = { .memory = mapping + offset, .iova = iova };
	unsigned int access = full_access(end->context);

	if (strstr(kind, "relaxed"))
		access |= IBV_ACCESS_RELAXED_ORDERING;
	if (strstr(kind, "udmabuf")) {
		int dmabuf = udmabuf_of(file, bytes);

		region.mr = ibv_reg_dmabuf_mr(end->pd, offset, length, iova, dmabuf, access);
		close(dmabuf);
	} else {
		region.mr = ibv_reg_mr_iova(end->pd, region.memory, length, iova, access);
	}
	if (!region.mr)
		fail_msg("%s, %zu bytes: %m", kind, length);

	if (window == bytes)
		check_all(end, &region, length);
	else
		check_samples(end, &region, length);
	check_bounds(end, &region, length);

	assert_int_equal(ibv_dereg_mr(region.mr), 0);
	munmap(mapping, bytes);
	close(file);
}

int main(int argc, char **argv)
{
	struct endpoint end;

	abort_on_failure();
	assert_int_equal(argc % 4, 1);
	end = endpoint_open((struct endpoint_options){});
	for (char **word = argv + 1; *word; word += 4)
		check_region(&end, word[0], strtoull(word[1], NULL, 0), strtoull(word[2], NULL, 0),
			     strtoull(word[3], NULL, 0));
	endpoint_close(&end);
	return 0;
}
