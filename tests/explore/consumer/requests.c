// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Building send requests, which wait in a chain until post_chain(), and completing them. */

#include "check/check.h"

/* It is freed after the post, so that the driver cannot keep it. */
struct work_request {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
		struct ib_reg_wr reg;
	};
	struct ib_sge sge[MAX_SGE];
};

static struct request *requests[PATTERN_IDS];

struct request *request_with(u32 id)
{
	return requests[id];
}

static struct work_request *last_wr(struct end *end)
{
	return container_of(end->chain_end, struct work_request, wr.next);
}

void signal_last(struct end *end)
{
	last_wr(end)->wr.send_flags |= IB_SEND_SIGNALED;
	request_with(last_wr(end)->wr.wr_id)->signaled = true;
}

static struct request *append(struct end *end, enum ib_wr_opcode opcode, u32 length)
{
	struct request *request = calloc(1, sizeof(*request));
	struct work_request *work = calloc(1, sizeof(*work));
	static u32 ids;

	if (++ids == PATTERN_IDS)
		fail("the run has more requests than the rig can tell apart");
	requests[ids] = request;
	request->id = ids;
	request->opcode = opcode;
	request->end = end;
	request->length = length;
	request->posted_at = now;
	list_add_tail(&request->node, &end->requests);
	end->outstanding++;

	work->wr = (struct ib_send_wr) { .wr_id = ids, .opcode = opcode, .sg_list = work->sge };
	*end->chain_end = &work->wr;
	end->chain_end = &work->wr.next;
	if (one_in(2))
		signal_last(end);
	return request;
}

/* Give the last request its memory, in up to @pieces. */
static void attach(struct request *request, struct buffer *buffer, int pieces)
{
	u32 lkey = pin_for_requests(request->end->pd, buffer);
	struct work_request *work = last_wr(request->end);

	request->buffer = buffer;
	buffer->request = request;
	for (u32 done = 0, part; done < buffer->length; done += part) {
		part = buffer->length - done;
		if (--pieces && one_in(3))
			part = ALIGN_DOWN(below(part), sizeof(u64));
		work->sge[work->wr.num_sge++] =
			(struct ib_sge) { (uintptr_t)buffer->mem + done, part, lkey };
	}
}

static void attach_source(struct request *request)
{
	struct buffer *buffer = buffer_get(request->end->host, BUFFER_SOURCE, request->length);
	struct ib_send_wr *wr = &last_wr(request->end)->wr;

	pattern_fill(buffer->mem, request->id, request->length);
	attach(request, buffer, MAX_SGE);
	if (request->length <= MAX_INLINE && one_in(2))
		wr->send_flags |= IB_SEND_INLINE;
	wr->ex.imm_data = request->id;
}

static struct buffer *sink_get(struct end *end, u32 length)
{
	struct buffer *buffer = buffer_get(end->host, BUFFER_SINK, length);

	pattern_fill(buffer->mem, PATTERN_UNWRITTEN, length);
	return buffer;
}

struct request *post_message(struct end *end, enum ib_wr_opcode opcode, u32 length)
{
	struct request *request = append(end, opcode, length);

	attach_source(request);
	check_posted(request);
	return request;
}

/* Without the fence, the owner could take the window back under a READ. */
struct request *post_return(struct end *end, struct window *window, bool invalidate)
{
	struct request *request;

	invalidate &= !end_lends_for_good(window->owner);
	request = post_message(end, invalidate ? IB_WR_SEND_WITH_INV : IB_WR_SEND, any_of(16, 64));
	last_wr(end)->wr.ex.invalidate_rkey = window->handle.key;
	if (!invalidate || one_in(4))
		last_wr(end)->wr.send_flags |= IB_SEND_FENCE;
	request->window = window;
	request->returns = true;
	list_del(&window->borrower_node);
	return request;
}

static struct request *append_access(struct end *end, enum ib_wr_opcode opcode, u32 key, u64 addr,
				     u32 length, struct buffer *sink)
{
	struct request *request = append(end, opcode, length);
	struct work_request *work = last_wr(end);

	work->rdma.rkey = key;
	work->rdma.remote_addr = addr;
	if (!is_read(request) && !is_atomic(request)) {
		attach_source(request);
		return request;
	}

	attach(request, sink ?: sink_get(end, length), 1);
	signal_last(end);
	work->atomic.compare_add = pattern_word(request->id, 0);
	work->atomic.swap = work->atomic.compare_add;
	return request;
}

static struct request *access_window(struct end *end, enum ib_wr_opcode opcode,
				     struct window *window, u32 offset, u32 length,
				     struct buffer *sink)
{
	struct request *request = append_access(end, opcode, window->handle.key,
						window->handle.addr + offset, length, sink);

	request->window = window;
	request->offset = offset;
	check_posted(request);
	/* It swaps only if all before it have taken effect. */
	if (opcode == IB_WR_ATOMIC_CMP_AND_SWP)
		last_wr(end)->atomic.compare_add = request->expected;
	return request;
}

struct request *post_access(struct end *end, enum ib_wr_opcode opcode, struct window *window,
			    u32 offset, u32 length)
{
	return access_window(end, opcode, window, offset, length, NULL);
}

/* As rdma_rw does it on iWARP. Unless the READ invalidates it, the MR outlives the memory. */
struct request *post_sink_read(struct end *end, struct window *window, u32 offset, u32 length)
{
	bool may = length <= end->habits.max_length && !end->host->spec.application;
	struct region *region = may ? region_get(end) : NULL;
	struct request *request;
	struct buffer *sink;

	if (!region)
		return post_access(end, IB_WR_RDMA_READ, window, offset, length);

	sink = sink_get(end, length);
	post_register(end, region, sink, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	request = access_window(end, any_of(IB_WR_RDMA_READ, IB_WR_RDMA_READ_WITH_INV), window,
				offset, length, sink);
	request->sink = region;
	last_wr(end)->sge[0] = (struct ib_sge) { region->mr->iova, length, region->mr->lkey };
	end->last_sink = (struct handle) { region->mr->rkey, length, region->mr->iova };
	return request;
}

struct request *post_trespass(struct end *end, enum ib_wr_opcode opcode, struct handle handle)
{
	bool atomic = opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
	struct request *request;

	request = append_access(end, opcode, handle.key, handle.addr,
				atomic ? sizeof(u64) : min_t(u32, handle.length, SZ_1K), NULL);
	last_wr(end)->wr.ex.invalidate_rkey = handle.key;
	request->trespasses = true;
	check_posted(request);
	return request;
}

/* Of its window to all of its MR; or with no @access, to nothing. */
struct request *post_bind(struct end *end, struct region *region, int access)
{
	struct request *request = append(end, IB_WR_REG_MR, 0);
	struct ib_mw *mw = region->mw;

	mw->rkey = (mw->rkey & ~U8_MAX) | (u8)(mw->rkey + 1);
	last_wr(end)->reg.mr = access ? region->mr : NULL;
	last_wr(end)->reg.key = mw->rkey;
	last_wr(end)->reg.access = access;
	region->valid = access;
	return request;
}

struct request *post_invalidate(struct end *end, struct region *region)
{
	struct request *request;

	if (region->mw && region->mw->type == IB_MW_TYPE_1)
		return post_bind(end, region, 0);

	request = append(end, IB_WR_LOCAL_INV, 0);
	last_wr(end)->wr.ex.invalidate_rkey = region->mw ? region->mw->rkey : region->mr->rkey;
	region->valid = false;
	return request;
}

struct request *post_register(struct end *end, struct region *region, struct buffer *buffer,
			      int access)
{
	struct ib_mr *mr = region->mr;
	struct request *request;
	struct scatterlist sg;

	if (region->valid)
		post_invalidate(end, region);
	sg_set_buf(&sg, buffer->mem, buffer->length);
	WARN_ON(ib_map_mr_sg(mr, &sg, 1, NULL, PAGE_SIZE) != 1);
	mr->rkey = (mr->rkey & ~U8_MAX) | (u8)(mr->rkey + 1);
	mr->lkey = mr->rkey;
	region->valid = true;

	request = append(end, IB_WR_REG_MR, buffer->length);
	last_wr(end)->reg.mr = mr;
	last_wr(end)->reg.key = mr->rkey;
	last_wr(end)->reg.access = access;
	return request;
}

void post_chain(struct end *end)
{
	struct ib_send_wr *wr = end->chain;
	int err;

	if (!wr)
		return;

	signal_last(end);
	end->chain = NULL;
	end->chain_end = &end->chain;
	err = queue_post_send(end->qp, wr);
	if (err)
		fail("end %u: a post is refused with %d", end->id, err);

	for (struct ib_send_wr *next; wr; wr = next) {
		next = wr->next;
		free(wr);
	}
}

static void finish(struct request *request, enum ib_wc_status status)
{
	struct end *end = request->end;

	check_completion(request, status);
	list_del(&request->node);
	end->outstanding--;
	if (request->buffer && request->buffer->mr)
		pin_spend(request->buffer->mr, &end->pins);
	if (request->buffer)
		buffer_put(request->buffer);
	request->buffer = NULL;

	if (request->sink) {
		request->sink->valid = request->opcode == IB_WR_RDMA_READ;
		list_add_tail(&request->sink->node, &end->regions);
	}
	if (is_local(request) && request->window && !status)
		window_release(request->window);
}

/* A completion stands for the unsignaled requests before it too. */
void request_complete(struct end *end, const struct ib_wc *wc)
{
	struct request *request = request_with(wc->wr_id), *oldest;

	if (!request || request->end != end || request->completed)
		fail("end %u: request %llu completes twice, or out of order", end->id, wc->wr_id);
	if (!request->signaled && !wc->status)
		fail("end %u: unsignaled request %u has a completion", end->id, request->id);

	while ((oldest = list_first_entry(&end->requests, struct request, node)) != request) {
		if (oldest->signaled)
			fail("end %u: request %u completes before %u", end->id, request->id,
			     oldest->id);
		/* A polled CQ is not told of such a local request's flush. */
		finish(oldest, end->flushes && end->habits.polls && is_local(oldest) ?
			       IB_WC_WR_FLUSH_ERR : IB_WC_SUCCESS);
	}
	finish(request, wc->status);
}
