// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Answering the peer's relayed READs and atomics.
 *
 * A READ's data is copied when there is room to send it. An atomic is carried out
 * in its turn, and only its result waits for room. Either is kept until the peer
 * uses its index again, which shows that it has had the answer. Until then it may ask
 * for that again, and an atomic is then answered with the result that it had.
 */

#include "internal.h"

static struct efa_rc_response *efa_rc_response_for(struct efa_rc_conn *conn, __le32 id)
{
	return &conn->tables->responses[le32_to_cpu(id) % EFA_RC_READ_DEPTH];
}

/* Return: the entry for a new request, or NULL with the connection failed. */
static struct efa_rc_response *efa_rc_response_admit(struct efa_rc_conn *conn, __le32 id,
						     int access)
{
	struct efa_rc_response *response = efa_rc_response_for(conn, id);

	if (response->due || response - conn->tables->responses >= conn->local.read_depth) {
		efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
		return NULL;
	}
	if (efa_rc_conn_permit(conn, access))
		return NULL;

	response->id = le32_to_cpu(id);
	/* A RETRY may have overtaken the request. */
	if (!efa_rc_seq_before(response->id, response->answer_id))
		response->answer_id = response->id;
	return response;
}

static void efa_rc_response_queue(struct efa_rc_conn *conn, struct efa_rc_response *response,
				  u32 offset, u32 end)
{
	response->sent = offset;
	response->end = end;
	response->lend = false;
	if (!response->due)
		list_add_tail(&response->node, &conn->reads.responses);
	response->due = true;
}

int efa_rc_read_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_read *rec)
{
	struct efa_rc_response *response;

	response = efa_rc_response_admit(conn, rec->id, IB_ACCESS_REMOTE_READ);
	if (!response)
		return -EPROTO;

	response->atomic = false;
	response->addr = le64_to_cpu(rec->addr);
	response->key = le32_to_cpu(rec->key);
	response->length = le32_to_cpu(rec->length);

	/* Checked now as well, so that no request behind a bad one takes effect. */
	if (response->length && !efa_rc_key_allows(&conn->domain, response->key, response->addr,
						   response->length, IB_ACCESS_REMOTE_READ))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);

	efa_rc_response_queue(conn, response, 0, response->length);
	response->lend = conn->policy.lends && response->answer_id == response->id &&
			 efa_rc_loans_suit(conn, response->length);
	return 0;
}

int efa_rc_atomic_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_atomic *rec)
{
	u64 compare = le64_to_cpu(rec->compare);
	u64 value = le64_to_cpu(rec->operand);
	struct efa_rc_response *response;
	int err;

	response = efa_rc_response_admit(conn, rec->id, IB_ACCESS_REMOTE_ATOMIC);
	if (!response)
		return -EPROTO;

	err = efa_rc_key_atomic(&conn->domain, le32_to_cpu(rec->key), le64_to_cpu(rec->addr),
				rec->rec.flags & EFA_RC_ATOMIC_SWAP ? &compare : NULL, &value);
	if (err)
		return efa_rc_conn_refuse(conn, err == -EINVAL ? EFA_RC_FAULT_REQUEST :
								 EFA_RC_FAULT_ACCESS);

	response->atomic = true;
	response->result = cpu_to_le64(value);
	response->length = sizeof(value);
	efa_rc_response_queue(conn, response, 0, response->length);
	return 0;
}

int efa_rc_retry_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_retry *rec)
{
	struct efa_rc_response *response = efa_rc_response_for(conn, rec->id);
	u32 offset = le32_to_cpu(rec->offset), end = le32_to_cpu(rec->end);

	/* It has come twice, or a later one has come first. */
	if (!efa_rc_seq_before(response->answer_id, le32_to_cpu(rec->new_id)))
		return 0;

	response->answer_id = le32_to_cpu(rec->new_id);
	if (response->id != le32_to_cpu(rec->id))
		return 0;

	if (offset > end || end > response->length ||
	    (response->atomic && end - offset != response->length))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
	if (!response->atomic && efa_rc_conn_permit(conn, IB_ACCESS_REMOTE_READ))
		return efa_rc_conn_blame(conn, EFA_RC_CULPRIT_READ, response->answer_id, 0);

	efa_rc_loans_cancel(conn, response->id);
	efa_rc_response_queue(conn, response, offset, end);
	return 0;
}

/* It is in no sequence, as the direct READ was not. Its key is checked with its first piece. */
int efa_rc_reread_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_reread *rec)
{
	struct efa_rc_response *response = efa_rc_response_for(conn, rec->id);
	u32 offset = le32_to_cpu(rec->offset), end = le32_to_cpu(rec->end);

	if (!efa_rc_seq_before(response->answer_id, le32_to_cpu(rec->id)))
		return 0;

	if (offset > end || response - conn->tables->responses >= conn->local.read_depth)
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
	if (efa_rc_conn_permit(conn, IB_ACCESS_REMOTE_READ))
		return efa_rc_conn_blame(conn, EFA_RC_CULPRIT_READ, le32_to_cpu(rec->id), 0);

	response->id = le32_to_cpu(rec->id);
	response->answer_id = response->id;
	response->atomic = false;
	response->addr = le64_to_cpu(rec->addr);
	response->key = le32_to_cpu(rec->key);
	response->length = end;
	efa_rc_response_queue(conn, response, offset, end);
	return 0;
}

/* The key is checked for each piece, so an invalidation ends the response. */
static int efa_rc_response_fill(struct efa_rc_conn *conn, const struct efa_rc_response *response,
				void *to, u32 len)
{
	if (response->atomic) {
		*(__le64 *)to = response->result;
		return 0;
	}
	return efa_rc_key_read(&conn->domain, response->key, response->addr + response->sent, to,
			       len, IB_ACCESS_REMOTE_READ);
}

/* Return: false if the packet is full, or the connection has failed. */
static bool efa_rc_response_relay(struct efa_rc_conn *conn, struct efa_rc_builder *b,
				  struct efa_rc_response *response)
{
	u32 len = response->end - response->sent;
	struct efa_rc_rec_read_data *rec = efa_rc_builder_reserve(b, sizeof(*rec), &len);

	if (!rec)
		return false;

	if (efa_rc_response_fill(conn, response, rec + 1, len)) {
		efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);
		efa_rc_conn_blame(conn, EFA_RC_CULPRIT_READ, response->answer_id, 0);
		return false;
	}

	efa_rc_builder_commit_piece(b, EFA_RC_OP_READ_DATA, response->answer_id, response->sent,
				    len);
	efa_rc_count(conn->stats, EFA_RC_STAT_TX_BYTES, len);
	response->sent += len;
	return true;
}

void efa_rc_respond(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_response *response;

	while ((response = efa_rc_first_response(conn))) {
		if (response->lend ? !efa_rc_loans_answer(conn, response) :
				     !efa_rc_response_relay(conn, b, response))
			return;

		if (response->sent == response->end) {
			list_del(&response->node);
			response->due = false;
		}
	}
}
