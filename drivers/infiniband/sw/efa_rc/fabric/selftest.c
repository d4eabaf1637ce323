// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Learning which direct operations an adapter has, by trying them on itself.
 * No capability announces fast registration, and a failure may cost the queue
 * pair, so this uses one of its own.
 */

#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/random.h>

#include "peer.h"
#include "rail.h"

/* Deep enough that the CQs never wrap during a test, even with its retries. */
#define EFA_RC_TEST_DEPTH	16
#define EFA_RC_TEST_TIMEOUT	EFA_RC_NEW_AH_TIMEOUT
#define EFA_RC_TEST_RETRY_US	(250 * USEC_PER_MSEC)
/* After so many, a step that times out is taken for one that does not work. */
#define EFA_RC_TEST_MAX_TIMEOUTS	3
#define EFA_RC_TEST_POLL_US	100
#define EFA_RC_TEST_IMM		0x01020304
#define EFA_RC_PROBE_FILL	0xef
/* From the test's MR to the probe page, and from there to an address that no MR has. */
#define EFA_RC_TEST_GAP		SZ_1G

static const u64 efa_rc_address_bases[] = { EFA_RC_WIDE_BASE, EFA_RC_NARROW_BASE };

struct efa_rc_test {
	struct efa_rc_rail *rail;
	struct efa_rc_srd srd;
	struct efa_rc_peer *self;
	/* What the probe page is copied to. */
	struct efa_rc_buffer page;
	struct ib_mr *mr;
	__be32 imm;
	u8 direct;
	/* Something was lacking or late, which says nothing of what the adapter can do. */
	bool inconclusive;
};

/* Return: @err. */
static int efa_rc_test_note(struct efa_rc_test *test, int err)
{
	if (err == -ETIMEDOUT && test->rail->test_timeouts < EFA_RC_TEST_MAX_TIMEOUTS) {
		test->rail->test_timeouts++;
		test->inconclusive = true;
	}
	test->inconclusive |= err == -ENOMEM;
	return err;
}

static int efa_rc_test_post(struct efa_rc_test *test, struct ib_send_wr *wr)
{
	/* Connections may share this peer, and find it dead. */
	guard(mutex)(&test->rail->peers_lock);
	if (test->self->dead)
		return -ETIMEDOUT;

	if (wr->num_sge)
		container_of(wr, struct ib_srd_wr, wr)->ah = test->self->ah;
	return ib_post_send(test->srd.qp, wr, NULL);
}

/* Return: 0, -EACCES if the responder refused a key, or another error. */
static int efa_rc_test_run(struct efa_rc_test *test, struct ib_send_wr *wr, int completions)
{
	unsigned long deadline = jiffies + EFA_RC_TEST_TIMEOUT;
	int err = efa_rc_test_post(test, wr);
	struct ib_wc wc;

	while (!err && completions) {
		bool late = time_is_before_jiffies(deadline);

		if (ib_poll_cq(test->srd.send_cq, 1, &wc) != 1 &&
		    ib_poll_cq(test->srd.recv_cq, 1, &wc) != 1) {
			if (late)
				return efa_rc_test_note(test, -ETIMEDOUT);
			fsleep(EFA_RC_TEST_POLL_US);
		} else if (wc.status != IB_WC_SUCCESS && efa_rc_is_unknown_peer(wc.vendor_err)) {
			fsleep(EFA_RC_TEST_RETRY_US);
			err = late ? -ETIMEDOUT : efa_rc_test_post(test, wr);
		} else if (wc.status != IB_WC_SUCCESS) {
			err = wc.status == IB_WC_REM_ACCESS_ERR ? -EACCES : -EIO;
		} else {
			if (wc.opcode == IB_WC_RECV_RDMA_WITH_IMM)
				test->imm = wc.ex.imm_data;
			completions--;
		}
	}
	return efa_rc_test_note(test, err);
}

static int efa_rc_test_register(struct efa_rc_test *test, struct ib_mr *mr,
				const struct efa_rc_buffer *page, u64 addr, int access)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR, .mr = mr, .access = access };
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = page->dma;
	sg_dma_len(&sg) = PAGE_SIZE;
	if (ib_map_mr_sg(mr, &sg, 1, NULL, PAGE_SIZE) != 1)
		return -EINVAL;

	efa_inc_fast_reg_key_gen(mr);
	mr->iova = addr;
	wr.key = mr->rkey;
	return efa_rc_test_run(test, &wr.wr, 1);
}

static int efa_rc_test_invalidate(struct efa_rc_test *test)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = test->mr->rkey };

	return efa_rc_test_run(test, &wr, 1);
}

/* Copy the probe page to ours, by either operation, with the remote address off by @skew. */
static int efa_rc_test_copy(struct efa_rc_test *test, enum ib_wr_opcode opcode, u64 skew)
{
	bool read = opcode == IB_WR_RDMA_READ;
	struct ib_mr *local = read ? test->mr : test->rail->probe_mr;
	struct ib_mr *remote = read ? test->rail->probe_mr : test->mr;
	struct ib_sge sge = { local->iova, EFA_RC_PROBE_BYTES, local->lkey };
	struct ib_srd_rdma_wr wr = {
		.wr = {
			.wr = { .opcode = opcode, .sg_list = &sge, .num_sge = 1 },
			.remote_qpn = test->srd.qp->qp_num,
			.remote_qkey = test->srd.qkey,
		},
		.remote_addr = remote->iova + skew,
		.rkey = remote->rkey,
	};
	int err;

	wr.wr.wr.ex.imm_data = cpu_to_be32(EFA_RC_TEST_IMM);
	memset(test->page.cpu, 0, EFA_RC_PROBE_BYTES);
	err = efa_rc_test_run(test, &wr.wr.wr, read ? 1 : 2);
	if (!err && memcmp(test->page.cpu, test->rail->probe_page.cpu, EFA_RC_PROBE_BYTES))
		return -EIO;
	return err;
}

static int efa_rc_test_write(struct efa_rc_test *test)
{
	struct efa_rc_rail *rail = test->rail;
	struct ib_sge sge = {
		rail->probe_page.dma + EFA_RC_PROBE_SINK, EFA_RC_PROBE_BYTES,
		rail->pd->local_dma_lkey,
	};
	struct ib_recv_wr receive = { .sg_list = &sge, .num_sge = 1 };
	int err;

	err = efa_rc_test_register(test, test->mr, &test->page, test->mr->iova + PAGE_SIZE,
				   IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE) ?:
	      ib_post_recv(test->srd.qp, &receive, NULL) ?:
	      efa_rc_test_copy(test, IB_WR_RDMA_WRITE_WITH_IMM, 0);
	if (err)
		return err;
	return test->imm == cpu_to_be32(EFA_RC_TEST_IMM) ? 0 : -EIO;
}

static const char *efa_rc_test_operations(struct efa_rc_test *test)
{
	struct efa_rc_rail *rail = test->rail;
	/* Above the pool's ranges. The rail may have peers by now, who must not spoil the test. */
	u64 addr = rail->address_base + rail->address_base / 2 +
		   (get_random_u64() & (rail->address_base / 4 - PAGE_SIZE));

	if (efa_rc_test_register(test, test->mr, &test->page, addr, IB_ACCESS_LOCAL_WRITE))
		return "relayed only, as fast registration fails";
	if (efa_rc_test_register(test, rail->probe_mr, &rail->probe_page, addr + EFA_RC_TEST_GAP,
				 IB_ACCESS_REMOTE_READ) ||
	    efa_rc_test_copy(test, IB_WR_RDMA_READ, 0))
		return "relayed only, as the adapter cannot READ";
	if (efa_rc_test_copy(test, IB_WR_RDMA_READ, EFA_RC_TEST_GAP) != -EACCES ||
	    efa_rc_test_copy(test, IB_WR_RDMA_READ, 0))
		return "relayed only, as a stale key does not fail cleanly";
	if (efa_rc_test_invalidate(test))
		return "relayed only, as invalidation fails";

	/* A WRITE that the adapter retried for ever would have its whole peer taken for dead. */
	test->direct = test->srd.rnr_limited && !efa_rc_test_write(test) ? EFA_RC_DIRECT_ALL :
									   EFA_RC_DIRECT_READ;
	if (!efa_rc_rail_may_lend(rail))
		return "direct only with peers' memory, as its own addresses could be guessed";
	return test->direct == EFA_RC_DIRECT_ALL ? "direct READ and WRITE" :
						   "direct READ, relayed WRITE";
}

static struct ib_mr *efa_rc_test_alloc_mr(struct efa_rc_test *test)
{
	struct ib_mr *mr = ib_alloc_mr(test->rail->pd, IB_MR_TYPE_MEM_REG, EFA_RC_MAP_PAGES);

	return efa_rc_test_note(test, PTR_ERR_OR_ZERO(mr)) ? NULL : mr;
}

static void efa_rc_test_free_mr(struct ib_mr **mr)
{
	unsigned long deadline = jiffies + EFA_RC_TEST_TIMEOUT;

	/* See efa_rc_deregister(). */
	while (*mr && ib_dereg_mr(*mr) == -EINVAL && time_is_after_jiffies(deadline))
		fsleep(USEC_PER_MSEC);
	*mr = NULL;
}

static const char *efa_rc_test_round(struct efa_rc_test *test)
{
	struct efa_rc_rail *rail = test->rail;
	const char *verdict = NULL;

	test->mr = efa_rc_test_alloc_mr(test);
	rail->probe_mr = efa_rc_test_alloc_mr(test);
	if (!test->mr || !rail->probe_mr) {
		verdict = "relayed only, as there is no fast registration";
	} else if (efa_rc_srd_create(&test->srd, rail->pd, EFA_RC_TEST_DEPTH, 0, NULL, NULL)) {
		test->inconclusive = true;
	} else {
		verdict = efa_rc_test_operations(test);
		efa_rc_srd_destroy(&test->srd);
	}

	efa_rc_test_free_mr(&test->mr);
	if (!test->direct || test->inconclusive)
		efa_rc_test_free_mr(&rail->probe_mr);
	return verdict;
}

/* Set @rail's verdict, untested, address_base and probe page. Return: its EFA_RC_DIRECT_*. */
u8 efa_rc_selftest(struct efa_rc_rail *rail)
{
	struct device *dev = rail->ibdev->dma_device;
	struct efa_rc_test test = { .rail = rail };
	int i;

	if (!rail->probe_page.cpu)
		rail->probe_page.cpu = dma_alloc_coherent(dev, PAGE_SIZE, &rail->probe_page.dma,
							  GFP_KERNEL);
	test.page.cpu = dma_alloc_coherent(dev, PAGE_SIZE, &test.page.dma, GFP_KERNEL);
	test.self = efa_rc_peer_get(rail, rail->gid.raw);
	test.inconclusive = !rail->probe_page.cpu || !test.page.cpu || IS_ERR(test.self);

	for (i = 0; i < ARRAY_SIZE(efa_rc_address_bases); i++) {
		if (test.direct || test.inconclusive)
			break;

		memset(rail->probe_page.cpu, EFA_RC_PROBE_FILL, EFA_RC_PROBE_BYTES);
		rail->address_base = efa_rc_address_bases[i];
		rail->verdict = efa_rc_test_round(&test);
	}

	if (!IS_ERR(test.self))
		efa_rc_peer_put(test.self);
	if (test.page.cpu)
		dma_free_coherent(dev, PAGE_SIZE, test.page.cpu, test.page.dma);

	rail->untested = test.inconclusive;
	if (!test.inconclusive)
		return test.direct;

	rail->verdict = "relayed for now";
	return 0;
}

void efa_rc_probe_page_destroy(struct efa_rc_rail *rail)
{
	efa_rc_test_free_mr(&rail->probe_mr);
	if (rail->probe_page.cpu)
		dma_free_coherent(rail->ibdev->dma_device, PAGE_SIZE, rail->probe_page.cpu,
				  rail->probe_page.dma);
}
