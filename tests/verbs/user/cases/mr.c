// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registering memory, and what a key can reach. */
#include <sys/resource.h>

#include "case.h"
#include "endpoint.h"

#define NOBODY 65534

CASE(rights_must_be_the_adapters)
{
	struct command valid = command_for(raw, CMD_MR);

	EXPECT(0, valid, c.core.mr.access_flags = 0);
	EXPECT(if_supported("read"), valid, c.core.mr.access_flags = IBV_ACCESS_REMOTE_READ);
	EXPECT(if_supported("write"), valid, c.core.mr.access_flags |= IBV_ACCESS_REMOTE_WRITE);
	EXPECT(0, valid, c.core.mr.access_flags |= IBV_ACCESS_RELAXED_ORDERING);
	EXPECT(0, valid, c.core.mr.access_flags |= IB_UVERBS_ACCESS_OPTIONAL_LAST);
	for (uint32_t bit = IBV_ACCESS_REMOTE_ATOMIC; bit <= IBV_ACCESS_FLUSH_PERSISTENT; bit <<= 1)
		EXPECT(EOPNOTSUPP, valid, c.core.mr.access_flags |= bit);
}

CASE(a_range_must_not_be_empty_or_wrap)
{
	struct command valid = command_for(raw, CMD_MR);

	EXPECT(EINVAL, valid, c.core.mr.length = 0);
	EXPECT(EINVAL, valid, c.core.mr.length = 0, c.core.mr.start++, c.core.mr.hca_va++);
	EXPECT(EINVAL, valid, c.core.mr.length = UINT64_MAX);
	EXPECT(EINVAL, valid, c.core.mr.start = -PAGE, c.core.mr.length = 2 * PAGE);
	EXPECT(EINVAL, valid, c.core.mr.hca_va++);

	valid.core.mr.start = (uintptr_t)map_anonymous(2 * PAGE);
	EXPECT(EINVAL, valid, c.core.mr.hca_va = -PAGE, c.core.mr.length = 2 * PAGE);
	EXPECT(0, valid, c.core.mr.hca_va = -(1ULL << 32), c.core.mr.length = 2 * PAGE);
	munmap((void *)valid.core.mr.start, 2 * PAGE);
}

CASE(a_key_has_no_more_rights_than_the_process)
{
	struct command valid = command_for(raw, CMD_MR);
	uint8_t *memory = map_anonymous(3 * PAGE);

	valid.core.mr.start = (uintptr_t)memory;
	assert_return_code(mprotect(memory + PAGE, PAGE, PROT_READ), errno);
	assert_return_code(mprotect(memory + 2 * PAGE, PAGE, PROT_NONE), errno);
	EXPECT(EFAULT, valid, c.core.mr.length = PAGE + 1);
	EXPECT(0, valid, c.core.mr.length = 2 * PAGE, c.core.mr.access_flags = 0);
	EXPECT(EFAULT, valid, c.core.mr.length = 2 * PAGE + 1, c.core.mr.access_flags = 0);
	munmap(memory, 3 * PAGE);
	EXPECT(EFAULT, valid, 0);
}

CASE(pinned_pages_count_against_the_users_limit)
{
	struct command mrs[] = { command_for(raw, CMD_MR), command_for(raw, CMD_MR) };
	struct rlimit before, one_page;
	int errors[3];

	assert_return_code(getrlimit(RLIMIT_MEMLOCK, &before), errno);
	one_page = (struct rlimit){ PAGE, before.rlim_max };
	assert_return_code(setrlimit(RLIMIT_MEMLOCK, &one_page), errno);
	assert_return_code(seteuid(NOBODY), errno);
	errors[0] = execute(&mrs[0]);
	errors[1] = execute(&mrs[1]);
	errors[2] = destroy(&mrs[0]) ?: execute(&mrs[1]);
	assert_return_code(seteuid(0), errno);
	assert_return_code(setrlimit(RLIMIT_MEMLOCK, &before), errno);

	assert_int_equal(errors[0], 0);
	assert_int_equal(errors[1], ENOMEM);
	assert_int_equal(errors[2], 0);
}

static int try_dmabuf(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
		      int access)
{
	struct ibv_mr *mr = ibv_reg_dmabuf_mr(pd, offset, length, iova, fd, access);

	return mr ? ibv_dereg_mr(mr) : errno;
}

CASE(a_dmabuf_follows_the_same_rules)
{
	struct endpoint end = endpoint_open((struct endpoint_options){});
	int file = memory_file(2 * PAGE, false), dmabuf = udmabuf_of(file, 2 * PAGE);

	assert_int_equal(try_dmabuf(end.pd, 0, 2 * PAGE, 0, dmabuf, 0), 0);
	assert_int_equal(try_dmabuf(end.pd, 0, PAGE, 0, dmabuf, IBV_ACCESS_REMOTE_READ),
			 if_supported("read"));
	assert_int_equal(try_dmabuf(end.pd, 0, PAGE, 0, dmabuf,
				    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC), EOPNOTSUPP);
	assert_int_equal(try_dmabuf(end.pd, 0, 0, 0, dmabuf, 0), EINVAL);
	assert_int_equal(try_dmabuf(end.pd, 1, 0, 1, dmabuf, 0), EINVAL);
	assert_int_equal(try_dmabuf(end.pd, 1, 2 * PAGE, 1, dmabuf, 0), EINVAL);
	assert_int_equal(try_dmabuf(end.pd, -PAGE, 2 * PAGE, 0, dmabuf, 0), EINVAL);
	assert_int_equal(try_dmabuf(end.pd, 0, 2 * PAGE, -PAGE, dmabuf, 0), EINVAL);
	assert_int_equal(try_dmabuf(end.pd, 0, PAGE, 0, file, 0), EINVAL);
	close(dmabuf);
	assert_int_equal(try_dmabuf(end.pd, 0, PAGE, 0, dmabuf, 0), EBADF);
	close(file);
	endpoint_close(&end);
}

static int query_mr(const struct command *mr, size_t outputs, size_t output_bytes)
{
	uint16_t values[4];
	struct ib_uverbs_attr attrs[1 + ARRAY_SIZE(values)] = {
		attr_object(EFA_IB_ATTR_QUERY_MR_HANDLE, mr->core_out.handle),
	};

	for (size_t i = 0; i < outputs; i++)
		attrs[1 + i] = attr_out(EFA_IB_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY + i, &values[i],
					output_bytes);
	return call_method(mr->fd, UVERBS_OBJECT_MR, EFA_IB_METHOD_MR_QUERY, attrs, 1 + outputs);
}

CASE(a_query_needs_an_mr_and_all_its_outputs)
{
	struct command mr = create(raw, CMD_MR);

	assert_int_equal(query_mr(&mr, 4, sizeof(uint16_t)), 0);
	assert_int_equal(query_mr(&mr, 3, sizeof(uint16_t)), EINVAL);
	assert_int_equal(query_mr(&mr, 4, sizeof(uint8_t)), EINVAL);
	assert_int_equal(query_mr(&raw->pd, 4, sizeof(uint16_t)), EINVAL);
	assert_int_equal(destroy(&mr), 0);
	assert_int_equal(query_mr(&mr, 4, sizeof(uint16_t)), ENOENT);
}

static enum ibv_wc_status try_rdma(const struct endpoint *end, enum ibv_wr_opcode opcode,
				   struct ibv_sge remote)
{
	post_rdma(end, opcode, local_span(end, 0, remote.length), remote);
	return next_completion(end).status;
}

CASE(a_remote_key_works_only_in_its_pd_and_with_its_rights)
{
	struct endpoint end = endpoint_open((struct endpoint_options){});
	struct command foreign = command_for(raw, CMD_MR);
	uint8_t *pages[] = { raw->page, map_anonymous(PAGE) };
	struct ibv_mr *local = ibv_reg_mr(end.pd, pages[1], PAGE, IBV_ACCESS_LOCAL_WRITE);
	uint32_t keys[ARRAY_SIZE(pages)];

	foreign.core.mr.access_flags = full_access(end.context);
	assert_int_equal(execute(&foreign), 0);
	assert_non_null(local);
	keys[0] = foreign.core_out.mr.rkey;
	keys[1] = local->rkey;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		struct ibv_sge page = { (uintptr_t)pages[i], PAGE, keys[i] };

		memset(pages[i], 1, PAGE);
		if (adapter_has("read"))
			assert_int_equal(try_rdma(&end, IBV_WR_RDMA_READ, page),
					 IBV_WC_REM_ACCESS_ERR);
		if (adapter_has("write"))
			assert_int_equal(try_rdma(&end, IBV_WR_RDMA_WRITE, page),
					 IBV_WC_REM_ACCESS_ERR);
		assert_filled(pages[i], PAGE, 1);
	}
	assert_filled(end.buffer, PAGE, 0);
	exchange(&end, &end);
	assert_int_equal(ibv_dereg_mr(local), 0);
	munmap(pages[1], PAGE);
	endpoint_close(&end);
}
