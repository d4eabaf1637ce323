// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The messages. The ends swap their data QPs over the control QPs. Then each
 * stream offers the peer's stream of the same number a buffer to read, with its
 * first bytes in the message, and waits to hear how the read ended.
 */
#include <linux/crc32.h>
#include <linux/prandom.h>
#include <linux/random.h>
#include <linux/vmalloc.h>

#include "lnd.h"

#define NUM_STREAMS	4
#define REGION_SIZE	(MR_PAGES * PAGE_SIZE)

enum message_type {
	MESSAGE_HELLO,
	MESSAGE_OFFER,
	MESSAGE_RESULT,
};

struct offer {
	u64 addr;
	u32 rkey;
	u32 length;
	u32 crc;
};

struct message {
	enum message_type type;
	u32 stream;
	union {
		struct queue_address data_qps[NUM_DATA_QPS];
		struct offer offer;
		enum ib_wc_status result;
	};
	u32 payload_length;
	u32 payload_crc;
	u8 payload[];
};

/* Scattered pages, some of which are registered. */
struct region {
	u8 *data;
	struct scatterlist sg[MR_PAGES];
	int nents;
	struct ib_mr *mr;
};

/* Each half of a stream has its own message and memory. */
struct half {
	struct work_struct work;
	struct buffer message;
	struct region region;
};

static struct stream {
	struct queue *queue;
	struct half source;
	unsigned int rounds;
	struct completion answered;
	enum ib_wc_status result;
	int err;

	struct half sink;
	struct offer offer;
} streams[NUM_STREAMS];

static struct queue_address peer_data_qps[NUM_DATA_QPS];
static DECLARE_COMPLETION(greeted);

static int run_ok(struct queue *queue, struct ib_send_wr *wr, enum ib_wc_opcode opcode)
{
	struct ib_wc wc;
	int err = queue_run(queue, wr, &wc);

	if (WARN(err, "posting opcode %d gave %d\n", wr->opcode, err))
		return err;
	if (WARN(wc.status || wc.opcode != opcode, "opcode %d ended as %d with EFA status %u\n",
		 opcode, wc.opcode, wc.vendor_err))
		return -EIO;
	return 0;
}

static struct ib_srd_wr request_to_peer(struct queue *queue, enum ib_wr_opcode opcode,
					struct ib_sge *sge)
{
	return (struct ib_srd_wr) {
		.wr = { .opcode = opcode, .sg_list = sge, .num_sge = 1 },
		.ah = queue->ah,
		.remote_qpn = queue->remote.qpn,
		.remote_qkey = queue->remote.qkey,
	};
}

static int send_message(struct queue *queue, struct buffer *buffer, const struct message *header,
			const u8 *payload)
{
	u32 length = struct_size(header, payload, header->payload_length);
	struct ib_sge sge = { buffer->dma, length, adapter.pd->local_dma_lkey };
	struct ib_srd_wr send = request_to_peer(queue, IB_WR_SEND, &sge);
	struct device *dma_dev = adapter.device->dma_device;
	struct message *message = buffer->data;

	dma_sync_single_for_cpu(dma_dev, buffer->dma, length, DMA_BIDIRECTIONAL);
	*message = *header;
	memcpy(message->payload, payload, header->payload_length);
	message->payload_crc = crc32(0, payload, header->payload_length);
	dma_sync_single_for_device(dma_dev, buffer->dma, length, DMA_BIDIRECTIONAL);

	send.wr.send_flags = IB_SEND_SIGNALED;
	return run_ok(queue, &send.wr, IB_WC_SEND);
}

static int map_region(struct region *region, u32 offset, u32 length)
{
	u32 end = offset + length;
	struct scatterlist *sg;
	int i;

	region->nents = PFN_UP(end) - PFN_DOWN(offset);
	sg_init_table(region->sg, region->nents);
	for_each_sg(region->sg, sg, region->nents, i) {
		sg_set_page(sg, vmalloc_to_page(region->data + offset),
			    min_t(u32, end, PAGE_ALIGN(offset + 1)) - offset,
			    offset_in_page(offset));
		offset += sg->length;
	}
	return dma_map_sg(adapter.device->dma_device, region->sg, region->nents, DMA_BIDIRECTIONAL);
}

static int register_region(struct queue *queue, struct region *region, u32 offset, u32 length)
{
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ,
	};
	int count = map_region(region, offset, length);

	region->mr = take_mr();
	if (WARN_ON(!count) || WARN_ON(!region->mr) ||
	    WARN_ON(ib_map_mr_sg(region->mr, region->sg, count, NULL, PAGE_SIZE) != count))
		return -EIO;

	/* The request's key is left stale, as the MR's is the one that counts. */
	reg.mr = region->mr;
	reg.key = region->mr->rkey;
	efa_inc_fast_reg_key_gen(region->mr);
	return run_ok(queue, &reg.wr, IB_WC_REG_MR);
}

static int invalidate_region(struct queue *queue, struct region *region)
{
	u32 rkey = region->mr->rkey;
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = rkey };
	int err = run_ok(queue, &wr, IB_WC_LOCAL_INV);

	dma_unmap_sg(adapter.device->dma_device, region->sg, region->nents, DMA_BIDIRECTIONAL);
	give_mr(region->mr);
	return err;
}

static void read_offer(struct work_struct *work)
{
	struct stream *stream = container_of(work, struct stream, sink.work);
	struct message answer = { .type = MESSAGE_RESULT, .stream = stream - streams };
	struct region *region = &stream->sink.region;
	struct offer offer = stream->offer;
	u32 offset = get_random_u32_inclusive(0, REGION_SIZE - offer.length);
	struct ib_srd_rdma_wr read = { .remote_addr = offer.addr, .rkey = offer.rkey };
	struct ib_sge sge;
	struct ib_wc wc;

	if (register_region(stream->queue, region, offset, offer.length))
		return;

	sge = (struct ib_sge) { region->mr->iova, offer.length, region->mr->lkey };
	read.wr = request_to_peer(stream->queue, IB_WR_RDMA_READ, &sge);
	if (WARN_ON(queue_run(stream->queue, &read.wr.wr, &wc)) ||
	    invalidate_region(stream->queue, region))
		return;

	WARN_ON(wc.opcode != IB_WC_RDMA_READ);
	if (wc.status)
		WARN_ON(!wc.vendor_err);
	else
		WARN_ON(wc.byte_len != offer.length ||
			crc32(0, region->data + offset, offer.length) != offer.crc);

	answer.result = wc.status;
	send_message(stream->queue, &stream->sink.message, &answer, region->data);
}

static int offer_and_wait(struct stream *stream, const struct message *message, const u8 *payload,
			  enum ib_wc_status expected)
{
	int err = send_message(stream->queue, &stream->source.message, message, payload);

	if (err)
		return err;
	if (WARN_ON(!wait_for_completion_timeout(&stream->answered, TIMEOUT)))
		return -ETIMEDOUT;
	return WARN(stream->result != expected, "read ended as %d\n", stream->result) ? -EIO : 0;
}

/* The first transfer is of a whole MR. Its key is then offered again, and must fail. */
static int transfer(struct stream *stream, bool first)
{
	u32 length = first ? REGION_SIZE :
			     get_random_u32_inclusive(1, REGION_SIZE >> get_random_u32_below(12));
	u32 offset = get_random_u32_inclusive(0, REGION_SIZE - length);
	struct region *region = &stream->source.region;
	struct message message = {
		.type = MESSAGE_OFFER,
		.stream = stream - streams,
		.offer.length = length,
		.offer.crc = crc32(0, region->data + offset, length),
		.payload_length = min(length, MESSAGE_SIZE - sizeof(message)),
	};
	int err;

	err = register_region(stream->queue, region, offset, length);
	if (err)
		return err;
	message.offer.addr = region->mr->iova;
	message.offer.rkey = region->mr->rkey;

	err = offer_and_wait(stream, &message, region->data + offset, IB_WC_SUCCESS) ?:
	      invalidate_region(stream->queue, region);
	if (err || !first)
		return err;
	return offer_and_wait(stream, &message, region->data, IB_WC_REM_ACCESS_ERR);
}

static void run_stream(struct work_struct *work)
{
	struct stream *stream = container_of(work, struct stream, source.work);
	unsigned int round;

	for (round = 0; !stream->err && round < stream->rounds; round++)
		stream->err = transfer(stream, !round);
}

int traffic_run(unsigned int rounds)
{
	struct stream *stream;
	int err = 0;

	for (stream = streams; stream < streams + NUM_STREAMS; stream++) {
		stream->rounds = rounds;
		queue_work(adapter.wq, &stream->source.work);
	}
	for (stream = streams; stream < streams + NUM_STREAMS; stream++) {
		flush_work(&stream->source.work);
		err = err ?: stream->err;
	}
	return err;
}

void traffic_receive(struct queue *queue, const void *data, u32 length)
{
	const struct message *message = data;
	struct stream *stream = &streams[message->stream % NUM_STREAMS];

	if (WARN_ON(length != struct_size(message, payload, message->payload_length)) ||
	    WARN_ON(crc32(0, message->payload, message->payload_length) != message->payload_crc) ||
	    WARN_ON(queue != (message->type == MESSAGE_HELLO ? &adapter.control : stream->queue)))
		return;

	switch (message->type) {
	case MESSAGE_HELLO:
		memcpy(peer_data_qps, message->data_qps, sizeof(peer_data_qps));
		complete(&greeted);
		break;
	case MESSAGE_OFFER:
		stream->offer = message->offer;
		queue_work(adapter.wq, &stream->sink.work);
		break;
	case MESSAGE_RESULT:
		stream->result = message->result;
		complete(&stream->answered);
		break;
	}
}

int traffic_greet(const union ib_gid *gid, struct queue_address control)
{
	struct message hello = { .type = MESSAGE_HELLO };
	struct half *half = &streams[0].source;
	int i, err;

	for (i = 0; i < NUM_DATA_QPS; i++) {
		hello.data_qps[i].qpn = adapter.data[i].qp->qp_num;
		hello.data_qps[i].qkey = adapter.data[i].qkey;
	}

	err = queue_connect(&adapter.control, gid, control) ?:
	      send_message(&adapter.control, &half->message, &hello, half->region.data);
	if (!err && !wait_for_completion_timeout(&greeted, TIMEOUT))
		err = -ETIMEDOUT;

	for (i = 0; !err && i < NUM_DATA_QPS; i++)
		err = queue_connect(&adapter.data[i], gid, peer_data_qps[i]);
	return err;
}

static int half_init(struct half *half, work_func_t func)
{
	INIT_WORK(&half->work, func);
	half->region.data = vzalloc(REGION_SIZE);
	return half->region.data ? buffer_alloc(&half->message) : -ENOMEM;
}

static void half_cleanup(struct half *half)
{
	buffer_free(&half->message);
	vfree(half->region.data);
}

int traffic_init(void)
{
	struct rnd_state random;
	int i, err;

	prandom_seed_state(&random, get_random_u64());
	for (i = 0; i < NUM_STREAMS; i++) {
		struct stream *stream = &streams[i];

		stream->queue = &adapter.data[i % NUM_DATA_QPS];
		init_completion(&stream->answered);
		err = half_init(&stream->source, run_stream) ?:
		      half_init(&stream->sink, read_offer);
		if (err)
			return err;
		prandom_bytes_state(&random, stream->source.region.data, REGION_SIZE);
	}
	return 0;
}

/* Lets the last answer complete, so the pollers must still be running. */
void traffic_cleanup(void)
{
	int i;

	for (i = 0; i < NUM_STREAMS; i++) {
		if (streams[i].sink.region.data)
			flush_work(&streams[i].sink.work);
		half_cleanup(&streams[i].source);
		half_cleanup(&streams[i].sink);
	}
}
