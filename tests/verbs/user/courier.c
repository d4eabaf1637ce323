// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An SRD queue pair for a script. It writes its address, then sends each
 * parcel that it reads, and writes a byte when that is done.
 */
#include <stdio.h>

#include "endpoint.h"

#define SLOT_BYTES (BUFFER_BYTES / QUEUE_DEPTH)

struct address {
	uint8_t gid[16];
	uint32_t qpn;
	uint32_t qkey;
};

/* Its bytes follow. */
struct parcel {
	struct address to;
	uint32_t length;
};

static void deliver(struct endpoint *end, struct ibv_ah *ah, const struct parcel *parcel)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	struct ibv_sge span = local_span(end, 0, parcel->length);
	struct ibv_wc wc;

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, !!parcel->length, &span);
	ibv_wr_set_ud_addr(qp, ah, parcel->to.qpn, parcel->to.qkey);
	assert_int_equal(ibv_wr_complete(qp), 0);

	/* What comes in is thrown away. */
	while ((wc = next_completion(end)).opcode & IBV_WC_RECV)
		post_receive(end, local_span(end, BUFFER_BYTES / 2, SLOT_BYTES));
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
}

int main(void)
{
	struct address own = { .qkey = QKEY };
	struct ibv_ah *ah = NULL;
	struct endpoint end;
	struct parcel parcel;
	union ibv_gid gid;

	abort_on_failure();
	setbuf(stdout, NULL);
	end = endpoint_open((struct endpoint_options){});
	for (int i = 0; i < QUEUE_DEPTH; i++)
		post_receive(&end, local_span(&end, BUFFER_BYTES / 2, SLOT_BYTES));

	gid = adapter_gid();
	memcpy(own.gid, gid.raw, sizeof(gid));
	own.qpn = end.qp->qp_num;
	fwrite(&own, sizeof(own), 1, stdout);

	while (fread(&parcel, sizeof(parcel), 1, stdin)) {
		assert_in_range(parcel.length, 0, BUFFER_BYTES / 2);
		assert_int_equal(fread(end.buffer, 1, parcel.length, stdin), parcel.length);
		memcpy(gid.raw, parcel.to.gid, sizeof(gid));
		ah = ah ?: endpoint_new_ah(&end, gid);
		assert_non_null(ah);
		deliver(&end, ah, &parcel);
		putchar('.');
	}
	return 0;
}
