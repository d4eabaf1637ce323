// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CQs in the application's own memory. */
#include "case.h"
#include "raw_queue.h"

enum { BUFFER_VA = 8, BUFFER_LENGTH, BUFFER_FD, BUFFER_OFFSET };

#define BY_ADDRESS	(1 << BUFFER_VA | 1 << BUFFER_LENGTH)
#define BY_DMABUF	(1 << BUFFER_FD | 1 << BUFFER_OFFSET | 1 << BUFFER_LENGTH)
#define DEPTH		256

struct buffer {
	unsigned int attributes;
	uint8_t *address;
	uint64_t length;
	int dmabuf;
	uint64_t offset;
};

static size_t ring_bytes(const struct raw *raw)
{
	return DEPTH * CQE_BYTES * raw->cq.in.cq.num_sub_cqs;
}

/* On success, the CQ takes the place of @raw's. */
static int create_cq_in(struct raw *raw, uint32_t depth, struct buffer buffer)
{
	const struct ib_uverbs_attr optional[] = {
		attr_in(BUFFER_VA, &buffer.address, sizeof(uint64_t)),
		attr_in(BUFFER_LENGTH, &buffer.length, sizeof(uint64_t)),
		attr_object(BUFFER_FD, buffer.dmabuf),
		attr_in(BUFFER_OFFSET, &buffer.offset, sizeof(uint64_t)),
	};
	struct command cq = command_for(raw, CMD_CQ);
	struct ib_uverbs_attr attrs[7 + ARRAY_SIZE(optional)] = {
		attr_object(UVERBS_ATTR_CREATE_CQ_HANDLE, 0),
		attr_in(UVERBS_ATTR_CREATE_CQ_CQE, &depth, sizeof(depth)),
		attr_in(UVERBS_ATTR_CREATE_CQ_USER_HANDLE, &(uint64_t){ 0 }, sizeof(uint64_t)),
		attr_in(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, &(uint32_t){ 0 }, sizeof(uint32_t)),
		attr_out(UVERBS_ATTR_CREATE_CQ_RESP_CQE, &cq.core_out.cq.base.cqe,
			 sizeof(uint32_t)),
		attr_in(UVERBS_ATTR_UHW_IN, &cq.in, cq.in_size),
		attr_out(UVERBS_ATTR_UHW_OUT, &cq.out, cq.out_size),
	};
	size_t count = ARRAY_SIZE(attrs) - ARRAY_SIZE(optional);
	int error;

	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (buffer.attributes & 1 << optional[i].attr_id)
			attrs[count++] = optional[i];
	memset(&cq.out, UNWRITTEN, sizeof(cq.out));
	error = call_method(cq.fd, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, attrs, count);
	if (!error) {
		cq.core_out.handle = attrs[0].data;
		raw->cq = cq;
	}
	return error;
}

/* Part of a huge page, so it is contiguous. */
static struct buffer open_buffer(const struct raw *raw, unsigned int attributes)
{
	int file = memory_file(HUGE_PAGE, true);
	struct buffer buffer = {
		.attributes = attributes,
		.length = ring_bytes(raw),
		.dmabuf = udmabuf_of(file, HUGE_PAGE),
		.offset = 3 * PAGE,
	};

	buffer.address = map_repeated(file, HUGE_PAGE, HUGE_PAGE) + buffer.offset;
	close(file);
	return buffer;
}

static void close_buffer(struct buffer buffer)
{
	munmap(buffer.address - buffer.offset, HUGE_PAGE);
	close(buffer.dmabuf);
}

static void check_completions_arrive(struct raw *raw, unsigned int attributes)
{
	struct buffer buffer = open_buffer(raw, attributes);
	const struct efa_ibv_create_cq_resp *out = &raw->cq.out.cq;
	struct raw_queue queue;

	assert_int_equal(create_cq_in(raw, DEPTH, buffer), 0);
	assert_int_equal(out->comp_mask | out->q_mmap_key | out->db_mmap_key, 0);

	/* Far enough to reach the ring's second page. */
	queue = raw_queue_open(raw, command_for(raw, CMD_QP), buffer.address);
	raw_queue_echo(&queue, INLINE_BYTES, PAGE / CQE_BYTES + 1);
	raw_queue_close(&queue);
	assert_filled(buffer.address - PAGE, PAGE, 0);
	assert_filled(buffer.address + buffer.length, PAGE, 0);
	close_buffer(buffer);
}

CASE(completions_arrive_at_an_address)
{
	check_completions_arrive(raw, BY_ADDRESS);
}

CASE(completions_arrive_in_a_dmabuf)
{
	check_completions_arrive(raw, BY_DMABUF);
}

CASE(only_two_mixes_of_attributes_are_valid)
{
	struct buffer buffer = open_buffer(raw, 0);

	for (unsigned int mix = 0; mix < 16; mix++) {
		bool valid;

		buffer.attributes = mix << BUFFER_VA;
		valid = !mix || buffer.attributes == BY_ADDRESS || buffer.attributes == BY_DMABUF;
		assert_int_equal(create_cq_in(raw, DEPTH, buffer), valid ? 0 : EINVAL);
	}
	close_buffer(buffer);
}

CASE(the_memory_must_hold_the_ring)
{
	static const unsigned int forms[] = { BY_ADDRESS, BY_DMABUF };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct buffer buffer = open_buffer(raw, forms[i]);

		assert_int_equal(create_cq_in(raw, DEPTH + 1, buffer), EINVAL);
		buffer.length--;
		assert_int_equal(create_cq_in(raw, DEPTH, buffer), EINVAL);
		buffer.length = PAGE - 1;
		assert_int_equal(create_cq_in(raw, 1, buffer), EINVAL);
		buffer.length = 0;
		assert_int_equal(create_cq_in(raw, 1, buffer), EINVAL);
		buffer.length = UINT64_MAX;
		assert_int_equal(create_cq_in(raw, 1, buffer), EINVAL);
		buffer.length = PAGE;
		assert_int_equal(create_cq_in(raw, 1, buffer), 0);
		close_buffer(buffer);
	}
}

CASE(the_memory_must_exist_and_be_writable)
{
	struct buffer buffer = { BY_ADDRESS, raw->page, PAGE, -1, 0 };
	int file = memory_file(PAGE, false);

	assert_return_code(mprotect(raw->page, PAGE, PROT_READ), errno);
	assert_int_equal(create_cq_in(raw, 1, buffer), EFAULT);
	buffer.address = NULL;
	assert_int_equal(create_cq_in(raw, 1, buffer), EFAULT);

	buffer.attributes = BY_DMABUF;
	assert_int_equal(create_cq_in(raw, 1, buffer), EBADF);
	buffer.dmabuf = file;
	assert_int_equal(create_cq_in(raw, 1, buffer), EINVAL);
	buffer.dmabuf = udmabuf_of(file, PAGE);
	buffer.offset = PAGE;
	assert_int_equal(create_cq_in(raw, 1, buffer), EINVAL);
	close(buffer.dmabuf);
	close(file);
}

/* The end of a huge page, and then its start. Only an IOMMU can join those. */
CASE(the_memory_must_be_contiguous)
{
	struct buffer buffer = { .attributes = BY_ADDRESS, .length = ring_bytes(raw) };
	int file = memory_file(HUGE_PAGE, true);
	uint8_t *twice = map_repeated(file, HUGE_PAGE, 2 * HUGE_PAGE);

	buffer.address = twice + HUGE_PAGE - PAGE;
	assert_int_equal(create_cq_in(raw, DEPTH, buffer), adapter_has("iommu") ? 0 : EINVAL);
	munmap(twice, 2 * HUGE_PAGE);
	close(file);
}
