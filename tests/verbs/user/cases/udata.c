// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The lengths, padding and addresses of the driver's part of any command. */
#include "case.h"

static const enum command_kind with_response[] = {
	CMD_CONTEXT, CMD_PD, CMD_CQ, CMD_QP, CMD_AH, CMD_QUERY_DEVICE
};

static void check_padding(struct command valid, int expected)
{
	size_t known = valid.in_size;

	EXPECT(0, valid, c.in_size = UDATA_BYTES);
	EXPECT(expected, valid, c.in_size = known + 1, c.in.bytes[known] = 1);
	EXPECT(expected, valid, c.in_size = UDATA_BYTES, c.in.bytes[UDATA_BYTES - 1] = 0x80);
}

CASE(unknown_input_must_be_zero)
{
	struct command qp = create(raw, CMD_QP);

	for (int kind = CMD_PD; kind <= CMD_QUERY_DEVICE; kind++)
		check_padding(command_for(raw, kind), EINVAL);
	check_padding(modify_command(&qp, IBV_QPS_RESET, 0), EINVAL);
	check_padding(command_for(raw, CMD_CONTEXT), 0);
}

CASE(short_input_is_extended_or_refused)
{
	struct command cq = command_for(raw, CMD_CQ), qp = command_for(raw, CMD_QP);

	EXPECT(0, command_for(raw, CMD_CONTEXT), c.in_size = 4);
	EXPECT(0, cq, c.in_size = 10, memset(c.in.bytes + 10, 0xff, 6));
	EXPECT(EINVAL, cq, c.in_size = 9);
	EXPECT(EINVAL, cq, c.in_size = 0);
	EXPECT(0, qp, c.in_size = 16, memset(c.in.bytes + 16, 0xff, 8));
	EXPECT(EINVAL, qp, c.in_size = 15);
	EXPECT(EINVAL, qp, c.in_size = 0);
}

CASE(responses_are_cut_to_the_buffer)
{
	for (size_t i = 0; i < ARRAY_SIZE(with_response); i++) {
		struct command command = command_for(raw, with_response[i]);
		const size_t sizes[] = { 0, 4, command.out_size - 1 };

		for (size_t j = 0; j < ARRAY_SIZE(sizes); j++) {
			command.out_size = sizes[j];
			expect_result(&command, 0, "a short response");
			assert_filled(command.out.bytes, MIN(sizes[j], sizeof(uint32_t)), 0);
			assert_filled(command.out.bytes + sizes[j], UDATA_BYTES - sizes[j],
				      UNWRITTEN);
		}
	}
}

CASE(longer_buffers_are_filled_with_zeros)
{
	for (size_t i = 0; i < ARRAY_SIZE(with_response); i++) {
		struct command command = command_for(raw, with_response[i]);
		size_t known = command.out_size;

		command.out_size = UDATA_BYTES - 1;
		expect_result(&command, 0, "a long response");
		assert_filled(command.out.bytes + known, command.out_size - known, 0);
		assert_int_equal(command.out.bytes[command.out_size], UNWRITTEN);
	}
}

CASE(reserved_output_is_zero)
{
	static const struct {
		enum command_kind kind;
		size_t offset, bytes;
	} fields[] = {
		{ CMD_CONTEXT, 22, 2 }, { CMD_PD, 6, 2 }, { CMD_AH, 6, 2 },
		{ CMD_CQ, 4, 4 }, { CMD_CQ, 26, 2 }, { CMD_QP, 60, 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		struct command command = command_for(raw, fields[i].kind);

		expect_result(&command, 0, "no change");
		assert_filled(command.out.bytes + fields[i].offset, fields[i].bytes, 0);
	}
}

/* By then the object is on the adapter, where the caller looks for leaks. */
CASE(an_unwritable_response_undoes_the_command)
{
	assert_return_code(mprotect(raw->page, PAGE, PROT_READ), errno);
	for (size_t i = 0; i < ARRAY_SIZE(with_response); i++)
		EXPECT(EFAULT, command_for(raw, with_response[i]), c.out_address = raw->page);
}

CASE(unreadable_input_is_a_fault)
{
	assert_return_code(mprotect(raw->page, PAGE, PROT_NONE), errno);
	EXPECT(EFAULT, command_for(raw, CMD_CONTEXT), c.in_address = raw->page, c.in_size = 16);
	EXPECT(EFAULT, command_for(raw, CMD_CQ), c.in_address = raw->page);
	EXPECT(EFAULT, command_for(raw, CMD_QP), c.in_address = raw->page);
}

static void try_extremes(struct command valid, size_t offset, size_t bytes)
{
	static const uint32_t extremes[] = {
		0, 1, 3, 0x100, 0x8000, 0x10000, 0x4000000, 0x7fffffff, 0x80000000, 0xffffffff
	};
	static const LargestIntegralType answers[] = {
		0, EINVAL, EOPNOTSUPP, EFAULT, ENOENT, EBADF
	};

	for (size_t word = offset; word < offset + bytes; word += sizeof(uint32_t)) {
		for (size_t i = 0; i < ARRAY_SIZE(extremes); i++) {
			struct command command = valid;
			int error;

			memcpy((void *)&command + word, &extremes[i], sizeof(uint32_t));
			error = execute(&command);
			assert_in_set(error, answers, ARRAY_SIZE(answers));
			if (!error)
				assert_int_equal(destroy(&command), 0);
		}
	}
}

/* The simulator is the judge: what the driver accepts must be no violation. */
CASE(extreme_values_in_any_word_do_no_harm)
{
	for (int kind = CMD_CQ; kind <= CMD_MR; kind++) {
		struct command valid = command_for(raw, kind);
		/* Leaves out the response's address, or the user's own handle. */
		size_t skipped = sizeof(uint64_t);

		try_extremes(valid, offsetof(struct command, core) + skipped,
			     valid.core_size - skipped);
		try_extremes(valid, offsetof(struct command, in), valid.in_size);
	}
}
