// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What rdma-core's tests leave out, between two queue pairs of one process. It runs as root. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "rc.h"

#define BYTES	(1UL << 20)
#define NOBODY	65534
#define OUTAGE	"/sys/module/efa_rc/parameters/outage_secs"

static struct rc_end near, far;

static int set_up(void **state)
{
	near = rc_open(BYTES);
	far = rc_open(BYTES);
	rc_join(&near, &far);
	return 0;
}

static int tear_down(void **state)
{
	rc_close(&near);
	rc_close(&far);
	return 0;
}

static void write_fresh(uint64_t offset, uint32_t bytes)
{
	fill_fresh(near.buffer, bytes);
	rc_post(&near, IBV_WR_RDMA_WRITE, rc_span(&near, 0, bytes), offset, 0);
}

/* Through the key of @mr, short and long, and back again. */
static void check_access(struct ibv_mr *mr, uint64_t iova, const uint8_t *memory)
{
	assert_non_null(mr);
	near.peer.rkey = mr->rkey;
	near.peer.addr = iova;
	for (uint32_t bytes = 100; bytes < BYTES / 2; bytes *= 50) {
		write_fresh(0, bytes);
		rc_post(&near, IBV_WR_RDMA_READ, rc_span(&near, BYTES / 2, bytes), 0, 0);
		rc_success(&near);
		rc_success(&near);
		assert_false(memcmp(memory, near.buffer, bytes));
		assert_false(memcmp(memory, near.buffer + BYTES / 2, bytes));
	}
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void expect_event(const struct rc_end *end, enum ibv_event_type type)
{
	struct pollfd events = { end->context->async_fd, POLLIN, 0 };
	struct ibv_async_event event;

	assert_int_equal(poll(&events, 1, 30000), 1);
	assert_int_equal(ibv_get_async_event(end->context, &event), 0);
	ibv_ack_async_event(&event);
	assert_string_equal(ibv_event_type_str(event.event_type), ibv_event_type_str(type));
}

static void the_last_byte_of_a_write_lands_last(void **state)
{
	for (uint32_t bytes = 5000; bytes <= BYTES; bytes += bytes / 3) {
		uint8_t *last = far.buffer + bytes - 1;

		fill_fresh(near.buffer, bytes);
		*last = ~near.buffer[bytes - 1];
		rc_post(&near, IBV_WR_RDMA_WRITE, rc_span(&near, 0, bytes), 0, 0);
		while (__atomic_load_n(last, __ATOMIC_ACQUIRE) != near.buffer[bytes - 1])
			;
		assert_false(memcmp(far.buffer, near.buffer, bytes));
		rc_success(&near);
	}
}

static void a_region_may_have_a_chosen_address(void **state)
{
	const uint64_t iova = 0xfedc000000000008;

	check_access(ibv_reg_mr_iova(far.pd, far.buffer + 8, BYTES - 8, iova, RC_ACCESS), iova,
		     far.buffer + 8);
}

/* The window's size does not divide 4 GiB, so an offset that was cut to 32 bits would show. */
static void a_region_may_have_more_than_4_gib(void **state)
{
	const size_t window = 24 * BYTES, bytes = 171 * window;
	int file = memory_file(window, false);
	uint8_t *memory = map_repeated(file, window, bytes);
	uint8_t *end = memory + bytes - BYTES;

	check_access(ibv_reg_mr(far.pd, memory, bytes, RC_ACCESS), (uintptr_t)end, end);
	munmap(memory, bytes);
	close(file);
}

static void a_dmabuf_carries_traffic(void **state)
{
	int file = memory_file(BYTES, false), dmabuf = udmabuf_of(file, BYTES);
	uint8_t *memory = map_repeated(file, BYTES, BYTES);

	check_access(ibv_reg_dmabuf_mr(far.pd, PAGE, BYTES - PAGE, 0, dmabuf, RC_ACCESS), 0,
		     memory + PAGE);
	munmap(memory, BYTES);
	close(dmabuf);
	close(file);
}

static void a_dmabuf_of_huge_pages_works_or_is_refused(void **state)
{
	int file = memory_file(HUGE_PAGE, true), dmabuf = udmabuf_of(file, HUGE_PAGE);
	struct ibv_mr *mr = ibv_reg_dmabuf_mr(far.pd, 0, HUGE_PAGE, 0, dmabuf, RC_ACCESS);
	int error = errno;
	uint8_t *memory = map_repeated(file, HUGE_PAGE, HUGE_PAGE);

	if (mr)
		check_access(mr, 0, memory);
	else
		assert_int_equal(error, EOPNOTSUPP);
	munmap(memory, HUGE_PAGE);
	close(dmabuf);
	close(file);
}

static void a_window_opens_only_its_own_bytes(void **state)
{
	struct ibv_mw *window = ibv_alloc_mw(far.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { far.mr, far.name.addr, BYTES / 2, IBV_ACCESS_REMOTE_WRITE },
	};

	assert_non_null(window);
	assert_int_equal(ibv_bind_mw(far.qp, window, &bind), 0);
	assert_int_equal(rc_success(&far).opcode, IBV_WC_BIND_MW);
	assert_int_equal(ibv_dereg_mr(far.mr), EBUSY);

	near.peer.rkey = window->rkey;
	write_fresh(0, BYTES / 2);
	rc_success(&near);
	assert_false(memcmp(far.buffer, near.buffer, BYTES / 2));

	write_fresh(1, BYTES / 2);
	assert_int_equal(rc_next(&near).status, IBV_WC_REM_ACCESS_ERR);
	expect_event(&far, IBV_EVENT_QP_ACCESS_ERR);
	assert_filled(far.buffer + BYTES / 2, BYTES / 2, 0);
	assert_int_equal(ibv_dealloc_mw(window), 0);
}

/* That key would make the address a pointer of the kernel's. */
static void the_key_to_all_memory_is_refused(void **state)
{
	rc_post(&near, IBV_WR_RDMA_WRITE, (struct ibv_sge){ 0xffffffff81000000, 64, 0xff }, 0, 0);
	assert_int_equal(rc_next(&near).status, IBV_WC_LOC_PROT_ERR);
	assert_filled(far.buffer, 64, 0);
}

static void a_reset_queue_pair_connects_again(void **state)
{
	for (int i = 0; i < 3; i++) {
		rc_receive(&far, rc_span(&far, 0, 8), i);
		rc_receive(&far, rc_span(&far, 0, 8), -1);
		rc_post(&near, IBV_WR_SEND, rc_span(&near, 0, 8), 0, 0);
		rc_success(&near);
		assert_int_equal(rc_success(&far).wr_id, i);
		rc_reset(&near);
		rc_reset(&far);
		rc_join(&near, &far);
	}
}

static void a_queue_pair_may_name_itself(void **state)
{
	rc_reset(&near);
	rc_connect(&near, near.name);
	rc_receive(&near, rc_span(&near, BYTES / 2, BYTES / 2), 0);
	fill_fresh(near.buffer, BYTES / 2);
	rc_post(&near, IBV_WR_SEND, rc_span(&near, 0, BYTES / 2), 0, 0);
	rc_success(&near);
	rc_success(&near);
	assert_false(memcmp(near.buffer, near.buffer + BYTES / 2, BYTES / 2));

	write_fresh(BYTES, 8);
	assert_int_equal(rc_next(&near).status, IBV_WC_REM_ACCESS_ERR);
}

/* rdma-core tries these only on datagrams. */
static void a_post_that_is_wrong_in_itself_is_refused(void **state)
{
	struct ibv_sge spans[RC_SGES + 1] = { rc_span(&far, 0, 8) };
	struct ibv_recv_wr receive = { .sg_list = spans, .num_sge = RC_SGES + 1 }, *bad_receive;
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad;
	struct ibv_qp *fresh = rc_new_qp(&far);

	assert_int_equal(ibv_post_recv(far.qp, &receive, &bad_receive), EINVAL);
	assert_ptr_equal(bad_receive, &receive);
	receive.num_sge = 1;
	assert_int_equal(ibv_post_recv(fresh, &receive, &bad_receive), EINVAL);
	assert_int_equal(ibv_post_send(fresh, &send, &bad), EINVAL);
	assert_int_equal(ibv_destroy_qp(fresh), 0);

	for (int i = 0; i < RC_DEPTH; i++)
		rc_receive(&far, spans[0], i);
	assert_int_equal(ibv_post_recv(far.qp, &receive, &bad_receive), ENOMEM);
}

static void a_cq_holds_more_than_its_size(void **state)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct rc_end others[4];

	assert_int_equal(ibv_resize_cq(far.cq, 1), 0);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		others[i] = far;
		others[i].qp = rc_new_qp(&far);
		rc_reset(&others[i]);
		for (int j = 0; j < RC_DEPTH; j++)
			rc_receive(&others[i], rc_span(&far, 0, 8), j);
		assert_int_equal(ibv_modify_qp(others[i].qp, &attr, IBV_QP_STATE), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(others) * RC_DEPTH; i++)
		assert_int_equal(rc_next(&far).status, IBV_WC_WR_FLUSH_ERR);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_int_equal(ibv_destroy_qp(others[i].qp), 0);
}

/* As when its link goes, the kernel destroys it unasked. */
static void a_queue_pair_that_is_taken_away_flushes_all(void **state)
{
	struct rc_end end = rc_open(PAGE);

	for (int i = 0; i < RC_DEPTH; i++)
		rc_receive(&end, rc_span(&end, 0, 8), i);
	assert_int_equal(close(end.context->cmd_fd), 0);
	for (int i = 0; i < RC_DEPTH; i++) {
		struct ibv_wc wc;

		assert_int_equal(ibv_poll_cq(end.cq, 1, &wc), 1);
		assert_true(wc.wr_id == (uint64_t)i && wc.status == IBV_WC_WR_FLUSH_ERR);
	}
}

/* It is posted before the peer is named, so no doorbell follows that. */
static void an_early_send_to_an_absent_peer_fails(void **state)
{
	assert_false(system("cp " OUTAGE " /tmp && echo 1 > " OUTAGE));
	rc_reset(&near);
	rc_reset(&far);
	rc_post(&far, IBV_WR_SEND, rc_span(&far, 0, 8), 0, 0);
	rc_connect(&far, near.name);
	assert_int_equal(rc_next(&far).status, IBV_WC_RETRY_EXC_ERR);
	assert_false(system("cat /tmp/outage_secs > " OUTAGE));
}

static void expect_exit(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void a_queue_pair_may_go_while_its_error_is_read(void **state)
{
	struct ibv_cq_ex *cq = ibv_create_cq_ex(near.context,
						&(struct ibv_cq_init_attr_ex) { .cqe = 2 });
	struct ibv_qp_attr error = { .qp_state = IBV_QPS_ERR };
	struct rc_end end = near;

	end.cq = ibv_cq_ex_to_cq(cq);
	end.qp = rc_new_qp(&end);
	rc_reset(&end);
	rc_receive(&end, rc_span(&end, 0, 1), 1);
	rc_receive(&end, rc_span(&end, 0, 1), 2);
	assert_int_equal(ibv_modify_qp(end.qp, &error, IBV_QP_STATE), 0);
	while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr) {}))
		;
	assert_int_equal(cq->status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(ibv_destroy_qp(end.qp), 0);
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	assert_int_equal(ibv_destroy_cq(end.cq), 0);
}

static void a_child_does_not_disturb_its_parent(void **state)
{
	pid_t child = fork();

	if (!child) {
		memset(far.buffer, 1, BYTES);
		write_fresh(0, 1000);
		_exit(0);
	}
	expect_exit(child);

	write_fresh(BYTES / 2, BYTES / 2);
	rc_success(&near);
	assert_filled(far.buffer, BYTES / 2, 0);
	assert_false(memcmp(far.buffer + BYTES / 2, near.buffer, BYTES / 2));
	assert_int_equal(ibv_poll_cq(near.cq, 1, &(struct ibv_wc){}), 0);
}

static void rings_and_regions_count_against_the_users_limit(void **state)
{
	pid_t child = fork();

	if (!child) {
		struct rlimit limit = { BYTES, BYTES };
		struct rc_end end;
		int count = 0;

		abort_on_failure();
		assert_false(setrlimit(RLIMIT_MEMLOCK, &limit) || setuid(NOBODY));
		end = rc_open(PAGE);
		assert_null(ibv_reg_mr(end.pd, map_anonymous(BYTES), BYTES, 0));
		assert_int_equal(errno, ENOMEM);
		while (rc_new_qp(&end))
			assert_true(++count < 50);
		assert_true(count && errno == ENOMEM);
		_exit(0);
	}
	expect_exit(child);
}

int main(void)
{
	struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_byte_of_a_write_lands_last),
		cmocka_unit_test(a_region_may_have_a_chosen_address),
		cmocka_unit_test(a_region_may_have_more_than_4_gib),
		cmocka_unit_test(a_dmabuf_carries_traffic),
		cmocka_unit_test(a_dmabuf_of_huge_pages_works_or_is_refused),
		cmocka_unit_test(a_window_opens_only_its_own_bytes),
		cmocka_unit_test(the_key_to_all_memory_is_refused),
		cmocka_unit_test(a_reset_queue_pair_connects_again),
		cmocka_unit_test(a_queue_pair_may_name_itself),
		cmocka_unit_test(a_post_that_is_wrong_in_itself_is_refused),
		cmocka_unit_test(a_cq_holds_more_than_its_size),
		cmocka_unit_test(a_queue_pair_that_is_taken_away_flushes_all),
		cmocka_unit_test(an_early_send_to_an_absent_peer_fails),
		cmocka_unit_test(a_queue_pair_may_go_while_its_error_is_read),
		cmocka_unit_test(a_child_does_not_disturb_its_parent),
		cmocka_unit_test(rings_and_regions_count_against_the_users_limit),
	};

	for (size_t i = 0; i < ARRAY_SIZE(tests); i++) {
		tests[i].setup_func = set_up;
		tests[i].teardown_func = tear_down;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
