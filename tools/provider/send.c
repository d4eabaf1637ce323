// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting sends, by list and by the extended interface.
 *
 * The kernel checks each entry too, but can only fail the queue pair. Here a
 * request that is wrong in itself fails its post.
 */

#include "provider.h"

#define SEND_FLAGS	(IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)
#define OPERATIONS	(IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
			 IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | \
			 IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
			 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_LOCAL_INV | \
			 IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_SEND_WITH_INV | \
			 IBV_QP_EX_WITH_FLUSH | IBV_QP_EX_WITH_ATOMIC_WRITE)

static bool is_atomic(const struct efa_rc_send_entry *entry)
{
	return entry->opcode == EFA_RC_WR_COMPARE_SWAP || entry->opcode == EFA_RC_WR_FETCH_ADD;
}

static bool may_be_inline(const struct efa_rc_send_entry *entry)
{
	return entry->opcode != EFA_RC_WR_READ && !is_atomic(entry);
}

/* Start @qp->current, which is not counted yet. */
static inline int begin_entry(struct qp *qp, uint64_t wr_id, uint8_t opcode, unsigned int flags)
{
	if (qp->verbs.qp.state == IBV_QPS_RESET)
		return EINVAL;

	qp->current = ring_next(&qp->sq);
	if (!qp->current)
		return ENOMEM;

	*qp->current = (struct efa_rc_send_entry) {
		.wr_id = wr_id,
		.opcode = opcode,
		.flags = flags & SEND_FLAGS,
	};
	return 0;
}

static inline int set_sges(struct qp *qp, const struct ibv_sge *list, size_t count)
{
	struct ibv_sge *sge = (void *)(qp->current + 1);

	if (count > qp->sq.max_sge)
		return EINVAL;

	for (size_t i = 0; i < count; i++)
		sge[i] = list[i];
	qp->current->count = count;

	if (!is_atomic(qp->current))
		return 0;
	if (count != 1 || sge->length < sizeof(uint64_t))
		return EINVAL;

	/* Programs give the size of their buffer, and adapters fill the start of it. */
	sge->length = sizeof(uint64_t);
	return 0;
}

static int add_inline(struct qp *qp, const void *data, size_t len)
{
	struct efa_rc_send_entry *entry = qp->current;

	if (!may_be_inline(entry) || len > qp->max_inline - entry->count)
		return EINVAL;

	memcpy((void *)(entry + 1) + entry->count, data, len);
	entry->count += len;
	entry->flags |= EFA_RC_WR_INLINE;
	return 0;
}

static inline int set_buffer(struct qp *qp, const struct ibv_send_wr *wr)
{
	int err = 0;

	/* Adapters ignore the flag where it means nothing. */
	if (!(wr->send_flags & IBV_SEND_INLINE) || !may_be_inline(qp->current))
		return set_sges(qp, wr->sg_list, wr->num_sge);

	for (int i = 0; !err && i < wr->num_sge; i++)
		err = add_inline(qp, (void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
	return err;
}

static int set_bind(struct efa_rc_send_entry *entry, uint32_t key,
		    const struct ibv_mw_bind_info *info)
{
	unsigned int access = info->mw_access_flags & ~IBV_ACCESS_OPTIONAL_RANGE;

	if (access > UINT8_MAX || (info->length && !info->mr))
		return EINVAL;

	entry->key = key;
	entry->mr_key = info->mr ? info->mr->lkey : 0;
	entry->addr = info->addr;
	entry->operand = info->length;
	entry->access = access;
	return 0;
}

/* Only the tag is the caller's to choose. */
static int set_bind_2(struct efa_rc_send_entry *entry, const struct ibv_mw *mw, uint32_t key,
		      const struct ibv_mw_bind_info *info)
{
	if (mw->type != IBV_MW_TYPE_2)
		return EINVAL;
	return set_bind(entry, (mw->rkey & ~UINT8_MAX) | (key & UINT8_MAX), info);
}

static inline int fill_entry(struct qp *qp, const struct ibv_send_wr *wr)
{
	struct efa_rc_send_entry *entry = qp->current;

	switch (wr->opcode) {
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
	case IBV_WR_RDMA_READ:
		entry->addr = wr->wr.rdma.remote_addr;
		entry->key = wr->wr.rdma.rkey;
		entry->imm = wr->imm_data;
		return set_buffer(qp, wr);
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
		entry->imm = wr->imm_data;
		return set_buffer(qp, wr);
	case IBV_WR_SEND_WITH_INV:
		entry->key = wr->invalidate_rkey;
		return set_buffer(qp, wr);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		entry->addr = wr->wr.atomic.remote_addr;
		entry->key = wr->wr.atomic.rkey;
		entry->compare = wr->wr.atomic.compare_add;
		entry->operand = wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ?
				 wr->wr.atomic.swap : wr->wr.atomic.compare_add;
		return set_buffer(qp, wr);
	case IBV_WR_LOCAL_INV:
		entry->key = wr->invalidate_rkey;
		return 0;
	case IBV_WR_BIND_MW:
		return set_bind_2(entry, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	default:
		return EINVAL;
	}
}

static void publish_and_unlock(struct qp *qp)
{
	bool doorbell = qp->sq.count != qp->sq.header->user_count && ring_publish(&qp->sq);

	pthread_spin_unlock(&qp->sq.lock);
	/* That fails only if the link has gone, of which the program has had an event. */
	if (doorbell)
		qp_doorbell(qp);
}

static int post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct qp *qp = to_qp(ibqp);
	int err = 0;

	pthread_spin_lock(&qp->sq.lock);
	for (; wr; wr = wr->next, qp->sq.count++) {
		err = begin_entry(qp, wr->wr_id, wr->opcode, wr->send_flags) ?: fill_entry(qp, wr);
		if (err) {
			*bad = wr;
			break;
		}
	}
	publish_and_unlock(qp);
	return err;
}

static int bind_mw(struct ibv_qp *ibqp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	uint32_t key = ibv_inc_rkey(mw->rkey);
	struct qp *qp = to_qp(ibqp);
	int err;

	pthread_spin_lock(&qp->sq.lock);
	err = begin_entry(qp, bind->wr_id, EFA_RC_WR_BIND, bind->send_flags) ?:
	      set_bind(qp->current, key, &bind->bind_info);
	if (!err) {
		qp->sq.count++;
		mw->rkey = key;
	}
	publish_and_unlock(qp);
	return err;
}

const struct verbs_context_ops send_ops = {
	.post_send = post_send,
	.bind_mw = bind_mw,
};

static struct qp *qp_of(struct ibv_qp_ex *ex)
{
	return to_qp(&ex->qp_base);
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct qp *qp = qp_of(ex);

	pthread_spin_lock(&qp->sq.lock);
	qp->error = 0;
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	struct qp *qp = qp_of(ex);

	qp->sq.count = qp->sq.header->user_count;
	pthread_spin_unlock(&qp->sq.lock);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	int err = qp_of(ex)->error;

	if (err)
		wr_abort(ex);
	else
		publish_and_unlock(qp_of(ex));
	return err;
}

/* Return: a new entry; or NULL after an error, which ibv_wr_complete() reports. */
static struct efa_rc_send_entry *wr_add(struct ibv_qp_ex *ex, uint8_t opcode, uint32_t key,
					uint64_t addr, __be32 imm)
{
	struct qp *qp = qp_of(ex);

	qp->error = qp->error ?: begin_entry(qp, ex->wr_id, opcode, ex->wr_flags);
	if (qp->error)
		return NULL;

	qp->sq.count++;
	qp->current->key = key;
	qp->current->addr = addr;
	qp->current->imm = imm;
	return qp->current;
}

static void wr_send(struct ibv_qp_ex *ex)
{
	wr_add(ex, EFA_RC_WR_SEND, 0, 0, 0);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm)
{
	wr_add(ex, EFA_RC_WR_SEND_IMM, 0, 0, imm);
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t key)
{
	wr_add(ex, EFA_RC_WR_SEND_INV, key, 0, 0);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr)
{
	wr_add(ex, EFA_RC_WR_WRITE, key, addr, 0);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, __be32 imm)
{
	wr_add(ex, EFA_RC_WR_WRITE_IMM, key, addr, imm);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr)
{
	wr_add(ex, EFA_RC_WR_READ, key, addr, 0);
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t key)
{
	wr_add(ex, EFA_RC_WR_LOCAL_INV, key, 0, 0);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, uint64_t compare,
			      uint64_t swap)
{
	struct efa_rc_send_entry *entry = wr_add(ex, EFA_RC_WR_COMPARE_SWAP, key, addr, 0);

	if (entry) {
		entry->compare = compare;
		entry->operand = swap;
	}
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, uint64_t add)
{
	struct efa_rc_send_entry *entry = wr_add(ex, EFA_RC_WR_FETCH_ADD, key, addr, 0);

	if (entry)
		entry->operand = add;
}

static void wr_atomic_write(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, const void *word)
{
	struct efa_rc_send_entry *entry = wr_add(ex, EFA_RC_WR_ATOMIC_WRITE, key, addr, 0);

	if (entry)
		memcpy(&entry->operand, word, sizeof(entry->operand));
}

static void wr_flush(struct ibv_qp_ex *ex, uint32_t key, uint64_t addr, size_t len, uint8_t type,
		     uint8_t level)
{
	struct efa_rc_send_entry *entry = wr_add(ex, EFA_RC_WR_FLUSH, key, addr, 0);

	if (entry) {
		entry->operand = len;
		entry->access = type | (level == IBV_FLUSH_MR ? EFA_RC_FLUSH_WHOLE_MR : 0);
	}
}

static void wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t key,
		       const struct ibv_mw_bind_info *info)
{
	struct efa_rc_send_entry *entry = wr_add(ex, EFA_RC_WR_BIND, 0, 0, 0);

	if (entry)
		qp_of(ex)->error = set_bind_2(entry, mw, key, info);
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *list)
{
	struct qp *qp = qp_of(ex);

	qp->error = qp->error ?: set_sges(qp, list, count);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr, uint32_t length)
{
	wr_set_sge_list(ex, 1, &(struct ibv_sge) { addr, length, lkey });
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t len)
{
	struct qp *qp = qp_of(ex);

	qp->error = qp->error ?: add_inline(qp, data, len);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				    const struct ibv_data_buf *list)
{
	for (size_t i = 0; i < count; i++)
		wr_set_inline_data(ex, list[i].addr, list[i].length);
}

int send_init_ex(struct qp *qp, uint64_t operations)
{
	struct ibv_qp_ex *ex = &qp->verbs.qp_ex;

	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_send_inv = wr_send_inv;
	ex->wr_rdma_write = wr_rdma_write;
	ex->wr_rdma_write_imm = wr_rdma_write_imm;
	ex->wr_rdma_read = wr_rdma_read;
	ex->wr_local_inv = wr_local_inv;
	ex->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ex->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ex->wr_atomic_write = wr_atomic_write;
	ex->wr_flush = wr_flush;
	ex->wr_bind_mw = wr_bind_mw;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;
	return operations & ~OPERATIONS ? EOPNOTSUPP : 0;
}
