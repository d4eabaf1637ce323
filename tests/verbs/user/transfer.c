// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An application to kill, or to take the adapter from. It meets another one
 * through its standard input and output, and moves data to and from it. Each
 * thread waits on the adapter in its own way, and reports on standard error
 * when that fails.
 *
 * SIGUSR1 says that the adapter was removed, and has it check the aftermath.
 */
#include <pthread.h>
#include <stdio.h>

#include "endpoint.h"

#define MESSAGE_BYTES	4096
#define RDMA_BYTES	(BUFFER_BYTES / 4)
#define WARM_UP_ROUNDS	8
#define WINDOW		8
#define IDLE_POLL_US	20000
#define NO_SUCH_QP	0xfff0

/* Where each kind of request puts its data. */
enum { SOURCE = 0, RECEIVED = RDMA_BYTES, READ = 2 * RDMA_BYTES, WRITTEN = 3 * RDMA_BYTES };

struct greeting {
	union ibv_gid gid;
	struct ibv_sge buffer;
	uint32_t qpn;
	uint32_t access;
};

static struct endpoint busy, idle, failed;
static struct greeting peer;

static void swap_with_peer(void *data, size_t size)
{
	assert_int_equal(write(STDOUT_FILENO, data, size), size);
	assert_int_equal(fread(data, size, 1, stdin), 1);
}

static void meet_peer(void)
{
	char ready = 0;

	/* Both ends make the same bytes, as this is the first call at each. */
	fill_fresh(busy.buffer + SOURCE, RDMA_BYTES);
	for (int i = 0; i < QUEUE_DEPTH; i++)
		post_receive(&busy, local_span(&busy, RECEIVED, MESSAGE_BYTES));

	peer = (struct greeting){ adapter_gid(), remote_span(&busy, 0, BUFFER_BYTES),
				  busy.qp->qp_num, full_access(busy.context) };
	swap_with_peer(&peer, sizeof(peer));
	peer.access &= full_access(busy.context);
	assert_int_equal(ibv_destroy_ah(busy.ah), 0);
	busy.ah = endpoint_new_ah(&busy, peer.gid);
	assert_non_null(busy.ah);
	busy.peer_qpn = peer.qpn;
	/* An RDMA needs the peer's AH too. */
	swap_with_peer(&ready, sizeof(ready));
}

static void post_rdma_to_peer(enum ibv_wr_opcode opcode, size_t local, size_t remote)
{
	post_rdma(&busy, opcode, local_span(&busy, local, RDMA_BYTES),
		  (struct ibv_sge){ peer.buffer.addr + remote, RDMA_BYTES, peer.buffer.lkey });
}

static void post_next(unsigned int serial)
{
	if (serial % 3 == 1 && peer.access & IBV_ACCESS_REMOTE_READ)
		post_rdma_to_peer(IBV_WR_RDMA_READ, READ, SOURCE);
	else if (serial % 3 == 2 && peer.access & IBV_ACCESS_REMOTE_WRITE)
		post_rdma_to_peer(IBV_WR_RDMA_WRITE, SOURCE, WRITTEN);
	else
		post_send(&busy, local_span(&busy, SOURCE, MESSAGE_BYTES));
}

static void *move_data(void *unused)
{
	unsigned int posted = 0, finished = 0;
	struct ibv_wc wc;
	int found;

	for (;;) {
		while (posted - finished < WINDOW)
			post_next(posted++);
		while (!(found = ibv_poll_cq(ibv_cq_ex_to_cq(busy.cq), 1, &wc)))
			usleep(1000);
		if (found < 0 || wc.status)
			return report("transfer failed");

		if (wc.opcode == IBV_WC_RECV) {
			assert_true(!memcmp(busy.buffer + RECEIVED, busy.buffer, MESSAGE_BYTES));
			post_receive(&busy, local_span(&busy, RECEIVED, MESSAGE_BYTES));
			continue;
		}
		if (wc.opcode == IBV_WC_RDMA_READ)
			assert_true(!memcmp(busy.buffer + READ, busy.buffer, RDMA_BYTES));
		if (++finished == WARM_UP_ROUNDS * WINDOW)
			report("moving");
	}
}

/* In the idle context. libefa would not look at a CQ that had no QP. */
static struct endpoint another_cq_and_qp(void)
{
	struct endpoint end = idle;

	end.cq = endpoint_new_cq(&end);
	assert_non_null(end.cq);
	end.qp = endpoint_new_qp(&end);
	assert_non_null(end.qp);
	return end;
}

/* Has no request outstanding, so no flush can end it. */
static void *poll_idle_cq(void *cq)
{
	struct ibv_wc wc;
	int found;

	while (!(found = ibv_poll_cq(cq, 1, &wc)))
		usleep(IDLE_POLL_US);
	assert_true(found < 0);
	return report("poll failed");
}

static void *wait_for_completion_event(void *channel)
{
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(channel, &cq, &context))
		ibv_ack_cq_events(cq, 1);
	return report("wait failed");
}

static void *wait_for_fatal_event(void *context)
{
	struct ibv_async_event event;

	assert_int_equal(ibv_get_async_event(context, &event), 0);
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
	return report("device failed");
}

/* Keeps the driver busy with commands, pinning and mmap. */
static void *churn_objects(void *unused)
{
	struct endpoint end = idle;

	end.buffer = map_anonymous(BUFFER_BYTES);
	for (;;) {
		end.mr = ibv_reg_mr(end.pd, end.buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE);
		end.cq = end.mr ? endpoint_new_cq(&end) : NULL;
		end.qp = end.cq ? endpoint_new_qp(&end) : NULL;
		if (!end.qp || ibv_destroy_qp(end.qp) || ibv_destroy_cq(ibv_cq_ex_to_cq(end.cq)) ||
		    ibv_dereg_mr(end.mr))
			return report("command failed");
	}
}

/* Leaves two good completions for a poll after the removal. */
static void leave_completions_unread(void)
{
	time_t deadline = 0;

	memset(idle.buffer, 1, MESSAGE_BYTES);
	post_receive(&idle, local_span(&idle, PAGE, MESSAGE_BYTES));
	post_send(&idle, local_span(&idle, 0, MESSAGE_BYTES));
	while (!__atomic_load_n(&idle.buffer[PAGE], __ATOMIC_ACQUIRE))
		keep_waiting(&deadline);
}

static void read_a_failure(void)
{
	failed = another_cq_and_qp();
	start_qp(failed.qp);
	failed.peer_qpn = NO_SUCH_QP;
	post_send(&failed, local_span(&failed, 0, 1));
	assert_int_not_equal(next_completion(&failed).status, IBV_WC_SUCCESS);
}

static void check_aftermath(void)
{
	struct ibv_cq *cq = ibv_cq_ex_to_cq(idle.cq);
	struct ibv_wc batch[QUEUE_DEPTH];
	struct ibv_port_attr port;

	/* A batch of good entries must not hide the error. */
	assert_int_equal(ibv_poll_cq(cq, ARRAY_SIZE(batch), batch), 2);
	assert_int_equal(batch[0].status | batch[1].status, IBV_WC_SUCCESS);
	assert_true(ibv_poll_cq(cq, ARRAY_SIZE(batch), batch) < 0);
	/* Nor may an old failure stand in for it. */
	assert_true(ibv_poll_cq(ibv_cq_ex_to_cq(failed.cq), 1, batch) < 0);

	/* These write to the ring and the doorbells, which have new owners by now. */
	post_receive(&idle, local_span(&idle, PAGE, MESSAGE_BYTES));
	post_send(&idle, local_span(&idle, 0, MESSAGE_BYTES));

	assert_int_equal(ibv_query_port(idle.context, 1, &port), EIO);
	assert_null(ibv_alloc_pd(idle.context));
	assert_int_equal(errno, EIO);
	assert_int_equal(ibv_destroy_qp(idle.qp), 0);
	assert_int_equal(ibv_close_device(idle.context), 0);
	assert_int_equal(ibv_close_device(busy.context), 0);
}

static pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
	return thread;
}

int main(void)
{
	struct ibv_comp_channel *channel;
	struct ibv_cq *empty_cq;
	pthread_t threads[5];

	abort_on_failure();
	hold_signal();

	busy = endpoint_open((struct endpoint_options){});
	idle = endpoint_open((struct endpoint_options){ .events = adapter_has("events") });
	channel = idle.channel ?: ibv_create_comp_channel(idle.context);
	assert_non_null(channel);
	empty_cq = ibv_cq_ex_to_cq(another_cq_and_qp().cq);
	if (idle.channel)
		assert_int_equal(ibv_req_notify_cq(empty_cq, 0), 0);
	leave_completions_unread();
	read_a_failure();
	meet_peer();

	threads[0] = start_thread(poll_idle_cq, empty_cq);
	threads[1] = start_thread(wait_for_completion_event, channel);
	threads[2] = start_thread(wait_for_fatal_event, busy.context);
	threads[3] = start_thread(churn_objects, NULL);
	threads[4] = start_thread(move_data, NULL);

	wait_for_signal();
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	check_aftermath();
	return 0;
}
