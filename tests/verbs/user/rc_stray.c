// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rc_stray ADDRESS
 *
 * Connects to itself, and rejects, resets or destroys what is on its way to a connection.
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include "base.h"

static struct rdma_event_channel *listening, *dialing;
static struct sockaddr_in address = { .sin_family = AF_INET };

static struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	assert_return_code(rdma_get_cm_event(channel, &event), errno);
	assert_string_equal(rdma_event_str(event->event), rdma_event_str(type));
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

static void give_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };

	assert_return_code(rdma_create_qp(id, NULL, &attr), errno);
}

static void destroy(struct rdma_cm_id *id)
{
	rdma_destroy_qp(id);
	assert_return_code(rdma_destroy_id(id), errno);
}

static struct rdma_cm_id *resolve(void)
{
	struct rdma_cm_id *active;

	assert_return_code(rdma_create_id(dialing, &active, NULL, RDMA_PS_TCP), errno);
	assert_return_code(rdma_resolve_addr(active, NULL, (void *)&address, 5000), errno);
	expect(dialing, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_return_code(rdma_resolve_route(active, 5000), errno);
	expect(dialing, RDMA_CM_EVENT_ROUTE_RESOLVED);
	give_qp(active);
	return active;
}

static void run_round(bool gives_up)
{
	struct rdma_cm_id *active = resolve(), *passive;

	assert_return_code(rdma_connect(active, NULL), errno);
	assert_int_equal(rdma_reject(active, NULL, 0), -1);
	passive = expect(listening, RDMA_CM_EVENT_CONNECT_REQUEST);
	give_qp(passive);

	if (!gives_up) {
		assert_return_code(rdma_accept(passive, NULL), errno);
		assert_int_equal(rdma_reject(passive, NULL, 0), -1);
		expect(listening, RDMA_CM_EVENT_ESTABLISHED);
		expect(dialing, RDMA_CM_EVENT_ESTABLISHED);
	}
	destroy(active);
	destroy(passive);
}

static bool resetting;

static void *reset_again_and_again(void *qp)
{
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT };

	while (__atomic_load_n(&resetting, __ATOMIC_RELAXED)) {
		ibv_modify_qp(qp, &reset, IBV_QP_STATE);
		ibv_modify_qp(qp, &init, IBV_QP_STATE);
	}
	return NULL;
}

/* The id goes first, so the refusal finds none. */
static void reset_in_a_connect(void)
{
	struct rdma_cm_id *active = resolve();
	struct ibv_qp *qp = active->qp;
	pthread_t resetter;

	resetting = true;
	assert_int_equal(pthread_create(&resetter, NULL, reset_again_and_again, qp), 0);
	rdma_connect(active, NULL);
	__atomic_store_n(&resetting, false, __ATOMIC_RELAXED);
	pthread_join(resetter, NULL);
	assert_return_code(rdma_destroy_id(active), errno);
	usleep(10000);
	assert_int_equal(ibv_destroy_qp(qp), 0);
}

int main(int argc, char **argv)
{
	struct rdma_cm_id *listener;

	abort_on_failure();
	assert_true(argc == 2 && inet_aton(argv[1], &address.sin_addr));
	address.sin_port = htons(7175);
	listening = rdma_create_event_channel();
	dialing = rdma_create_event_channel();
	assert_true(listening && dialing);
	assert_return_code(rdma_create_id(listening, &listener, NULL, RDMA_PS_TCP), errno);
	assert_return_code(rdma_bind_addr(listener, (void *)&address), errno);
	assert_return_code(rdma_listen(listener, 8), errno);

	for (int i = 0; i < 20; i++)
		run_round(i % 2);

	assert_return_code(rdma_destroy_id(listener), errno);
	for (int i = 0; i < 20; i++)
		reset_in_a_connect();
	return 0;
}
