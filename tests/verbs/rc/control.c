// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The connection that keeps the two ends in step. It is on the device under test. */

#include "verbs.h"

/* An end is never more than an exchange and an outcome ahead of the other. */
#define RC_CONTROL_SLOTS	8
/* Seconds on top of a case's patience, for the other end to start, or to catch up. */
#define RC_CONTROL_GRACE	120

struct rc_note {
	__be64 value;
	u8 final;
	struct rc_outcome outcome;
};

struct rc_control {
	struct rc_id *listener;
	struct rc_conn *conn;
	struct rc_buffer *in, *out;
	unsigned int sent;
	struct rc_note heard;
};

static void rc_control_expect(struct rc_control *control, unsigned int slot)
{
	rc_receive(control->conn, slot, control->in, slot * sizeof(struct rc_note),
		   sizeof(struct rc_note));
}

void rc_control_listen(void)
{
	struct rc_end *end = rc_self();

	end->keeper = &end->lasting;
	end->control = rc_alloc(sizeof(*end->control));
	end->control->listener = rc_listen(&end->server, 1);
}

/* A case that has broken every connection calls this again. */
void rc_control_connect(void)
{
	struct rc_end *end = rc_self();
	struct ib_pd *pd_of_case = end->pd;
	struct rc_control *control;
	struct rc_id *id;

	end->pd = NULL;
	end->keeper = &end->lasting;
	end->patience += RC_CONTROL_GRACE;
	if (end->client) {
		end->control = rc_alloc(sizeof(*end->control));
		id = rc_resolve(&end->server);
	} else {
		id = rc_next_request(end->control->listener);
	}
	end->device = id->cm->device;

	control = end->control;
	control->conn = rc_create_qp(id);
	control->in = rc_buffer(RC_CONTROL_SLOTS * sizeof(struct rc_note));
	control->out = rc_buffer(RC_CONTROL_SLOTS * sizeof(struct rc_note));
	for (int slot = 0; slot < RC_CONTROL_SLOTS; slot++)
		rc_control_expect(control, slot);
	rc_establish(control->conn);

	end->patience -= RC_CONTROL_GRACE;
	end->keeper = &end->scope;
	end->pd = pd_of_case;
}

static void rc_control_say(struct rc_control *control, const struct rc_note *note)
{
	size_t offset = control->sent++ % RC_CONTROL_SLOTS * sizeof(*note);

	memcpy(control->out->bytes + offset, note, sizeof(*note));
	rc_do(control->conn, IB_WR_SEND, .local = control->out, .offset = offset,
	      .length = sizeof(*note));
}

static void rc_control_hear(struct rc_control *control)
{
	struct rc_note *note = &control->heard;
	struct ib_wc wc;

	rc_self()->patience += RC_CONTROL_GRACE;
	wc = rc_next(control->conn->recv_cq);
	rc_self()->patience -= RC_CONTROL_GRACE;
	rc_check(!wc.status, "the control connection has failed");
	memcpy(note, control->in->bytes + wc.wr_id * sizeof(*note), sizeof(*note));
	note->outcome.reason[sizeof(note->outcome.reason) - 1] = 0;
	rc_control_expect(control, wc.wr_id);
}

/* Returns the value that the other end gave to its matching call. */
u64 rc_exchange(u64 value)
{
	struct rc_control *control = rc_self()->control;

	rc_control_say(control, &(struct rc_note) { .value = cpu_to_be64(value) });
	rc_control_hear(control);
	rc_end_unless(!control->heard.final, RC_ABANDONED, "the other end stopped early");
	return be64_to_cpu(control->heard.value);
}

/* Tells the other end of @outcome, and replaces it with the other's. */
void rc_control_conclude(struct rc_outcome *outcome)
{
	struct rc_control *control = rc_self()->control;

	rc_control_say(control, &(struct rc_note) { .final = true, .outcome = *outcome });
	while (!control->heard.final)
		rc_control_hear(control);
	control->heard.final = false;
	*outcome = control->heard.outcome;
}

/* The server stays until the client has all that it was sent, and has left. */
void rc_control_close(void)
{
	struct rc_control *control = rc_self()->control;
	struct rc_conn *conn = control->conn;

	if (rc_client()) {
		rc_control_hear(control);
		rdma_disconnect(conn->id->cm);
	} else {
		/* Its completion may be lost to the client's leaving. */
		rc_post(conn, IB_WR_SEND, .local = control->out, .length = sizeof(struct rc_note));
		rc_expect_event(conn->id, RDMA_CM_EVENT_DISCONNECTED);
	}
}
