// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The admin queue, and the features read through it. */
#include "fake.h"

static int alloc_pd_number(u16 *number)
{
	return efa_alloc_number(&fake->dev, false, EFA_CMD_ALLOC_PD, number);
}

static void phases_and_doorbell_wrap(struct kunit *test)
{
	/* 40 before 2^32, which is in an even lap. */
	u32 count = -40;
	u16 number;
	int i;

	fake->dev.admin.submitted = count;
	fake->dev.admin.responses.taken = count;
	fake->asq_head = count;
	fake->acq_tail = count;
	for (i = 0; i < 24; i++)
		((u8 *)fake->dev.admin.responses.entries)[i * 64 + 3] = 1;

	for (i = 0; i < 110; i++, count++) {
		fake->responses[14][8] = i;
		KUNIT_ASSERT_EQ(test, alloc_pd_number(&number), 0);
		KUNIT_EXPECT_EQ(test, number, 0x1200 + i);
		KUNIT_EXPECT_EQ(test, fake_last_command()[3], count / 32 % 2 ? 0 : 1);
		KUNIT_EXPECT_EQ(test, fake_last_command()[1] & 0xf0, 0);
		EXPECT_WRITES(test, { 0, 0x2c, (count + 1) % 65536 });
	}
}

struct caller {
	struct work_struct work;
	struct efa_cmd cmd;
	struct efa_resp resp;
	bool user;
	int err;
};

static void call(struct work_struct *work)
{
	struct caller *caller = container_of(work, struct caller, work);

	caller->err = efa_admin_exec_for(&fake->dev, caller->user, &caller->cmd, &caller->resp);
}

static struct caller *start_callers(struct kunit *test, int count, bool user)
{
	struct caller *callers = kunit_kcalloc(test, count, sizeof(*callers), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, callers);
	fake->hold_commands = true;
	for (i = 0; i < count; i++) {
		callers[i].user = user;
		callers[i].cmd.opcode = 3;
		callers[i].cmd.body[0] = i;
		INIT_WORK(&callers[i].work, call);
		queue_work(system_dfl_wq, &callers[i].work);
	}
	return callers;
}

static unsigned int commands_seen(void)
{
	/* Pairs with the release in fake_admin_doorbell(). */
	return smp_load_acquire(&fake->num_commands);
}

static void await_commands(struct kunit *test, unsigned int count)
{
	wait_event_timeout(fake->command_wait, commands_seen() >= count, 20 * HZ);
	KUNIT_EXPECT_EQ(test, commands_seen(), count);
}

/* Answer with the first byte of the command's body. */
static void echo(int index)
{
	const u8 response[64] = { [8] = fake->commands[index][4] };

	fake_respond(get_unaligned_le16(fake->commands[index]), response);
}

static void commands_overlap_and_finish_in_any_order(struct kunit *test)
{
	struct caller *callers = start_callers(test, 40, false);
	int i;

	/* No more than the ring holds. Each answer lets one more in. */
	for (i = 0; i < 8; i++) {
		await_commands(test, 32 + i);
		echo(31 - i);
	}
	await_commands(test, 40);
	for (i = 39; i >= 0; i--)
		if (i < 24 || i >= 32)
			echo(i);

	for (i = 0; i < 40; i++) {
		flush_work(&callers[i].work);
		KUNIT_EXPECT_EQ(test, callers[i].err, 0);
		KUNIT_EXPECT_EQ(test, callers[i].resp.body[0], i);
	}
}

static void applications_leave_room_for_the_kernel(struct kunit *test)
{
	struct caller *users = start_callers(test, 40, true), *kernel;
	int i;

	await_commands(test, 8);
	kernel = start_callers(test, 24, false);
	await_commands(test, 32);
	for (i = 8; i < 32; i++)
		echo(i);
	for (i = 0; i < 24; i++) {
		flush_work(&kernel[i].work);
		KUNIT_EXPECT_EQ(test, kernel[i].err, 0);
	}
	KUNIT_EXPECT_EQ(test, commands_seen(), 32);

	efa_stop(&fake->dev, EFA_RESET_NORMAL);
	for (i = 0; i < 40; i++)
		flush_work(&users[i].work);
}

static void responses_with_wrong_ids_are_dropped(struct kunit *test)
{
	static const u8 lie[64] = { [8] = 0xbd }, truth[64] = { [8] = 0x60 };
	struct caller *caller = start_callers(test, 1, false);
	u16 id;

	await_commands(test, 1);
	id = get_unaligned_le16(fake->commands[0]);
	fake_respond(id ^ 0x001, lie);
	fake_respond(id ^ 0x800, lie);
	/* The top four bits are reserved, so they may be anything. */
	fake_respond(id | 0xf000, truth);
	fake_respond(id, lie);

	flush_work(&caller->work);
	KUNIT_EXPECT_EQ(test, caller->err, 0);
	KUNIT_EXPECT_EQ(test, caller->resp.body[0], 0x60);
}

static void lost_interrupt_is_survived(struct kunit *test)
{
	unsigned long start = jiffies;
	u16 number;

	fake->lose_interrupts = true;
	KUNIT_EXPECT_EQ(test, alloc_pd_number(&number), 0);
	KUNIT_EXPECT_LT(test, jiffies_to_msecs(jiffies - start), fake->dev.admin.timeout_ms);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
}

static void busy_command_is_repeated(struct kunit *test)
{
	fake->busy_responses = 3;
	efa_free_number(&fake->dev, EFA_CMD_FREE_PD, 1);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 4);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
}

/* Two pauses together are longer than the caller's patience. */
static void a_stall_is_not_time_spent_busy(struct kunit *test)
{
	fake->dev.busy_wait_ms = jiffies_to_msecs(4);
	fake->busy_responses = 4;
	efa_free_number(&fake->dev, EFA_CMD_FREE_PD, 1);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 5);
}

static void statuses_become_errnos(struct kunit *test)
{
	static const int errnos[] = {
		0, -ENOMEM, -EOPNOTSUPP, -EOPNOTSUPP, -EINVAL, -EINVAL, -EIO, -EBUSY, -EIO,
	};
	u16 number;
	int status;

	fake->dev.admin.timeout_ms = 20;
	for (status = 0; status < ARRAY_SIZE(errnos); status++) {
		fake->responses[14][2] = status;
		KUNIT_EXPECT_EQ(test, alloc_pd_number(&number), errnos[status]);
	}
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
}

static void timeout_stops_the_device(struct kunit *test)
{
	u16 number;

	fake->dev.admin.timeout_ms = 20;
	fake->hold_commands = true;
	KUNIT_EXPECT_EQ(test, alloc_pd_number(&number), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, fake->reset_control, 0x20000001);
	KUNIT_EXPECT_TRUE(test, fake->dma_disabled);

	fake_forget();
	KUNIT_EXPECT_EQ(test, alloc_pd_number(&number), -ENODEV);
	KUNIT_EXPECT_EQ(test, fake->num_writes, 0);
	KUNIT_EXPECT_EQ(test, fake->resets, 1);
}

static void stop_releases_every_waiter(struct kunit *test)
{
	struct caller *callers = start_callers(test, 34, false);
	int i;

	await_commands(test, 32);
	efa_stop(&fake->dev, EFA_RESET_NORMAL);
	for (i = 0; i < 34; i++) {
		flush_work(&callers[i].work);
		KUNIT_EXPECT_EQ(test, callers[i].err, -ENODEV);
	}
	KUNIT_EXPECT_EQ(test, fake->resets, 1);
}

static void features_are_parsed(struct kunit *test)
{
	static const u8 gid[16] = { 0xfe, 0x80, [15] = 0x42 }, guid[] = { 1, 2, 3, 4, 5, 6, 7, 8 };
	static const u8 hints[] = { 0x01, 0x01, 0x02, 0x02, 0x03, 0x33, 0x04, 0x00 };
	const struct efa_limits *limits = &fake->dev.limits;

	/* A hint of 0 is none. */
	KUNIT_ASSERT_EQ(test, efa_read_features(&fake->dev), 0);
	KUNIT_EXPECT_EQ(test, fake->dev.regs.read_timeout_ms, 50);
	KUNIT_EXPECT_EQ(test, fake->dev.admin.timeout_ms, 30000);
	KUNIT_EXPECT_EQ(test, fake->dev.admin.poll_interval_ms, 100);

	memcpy(&fake->features[5][8], hints, sizeof(hints));
	KUNIT_ASSERT_EQ(test, efa_read_features(&fake->dev), 0);
	fake_expect_command(test, (u8[64]) { [2] = 11, [17] = 5 });

	KUNIT_EXPECT_EQ(test, limits->page_sizes, 0xfffff000);
	KUNIT_EXPECT_EQ(test, limits->doorbell_bar, 4);
	KUNIT_EXPECT_EQ(test, limits->caps, 0x0b);
	KUNIT_EXPECT_EQ(test, limits->max_rdma_size, 1 << 30);
	KUNIT_EXPECT_MEMEQ(test, &limits->guid, guid, 8);
	KUNIT_EXPECT_EQ(test, limits->link_gbps, 400);
	KUNIT_EXPECT_MEMEQ(test, &limits->gid, gid, 16);
	KUNIT_EXPECT_EQ(test, limits->mtu, 8928);
	KUNIT_EXPECT_EQ(test, limits->max_qp, 256);
	KUNIT_EXPECT_EQ(test, limits->max_sq_depth, 128);
	KUNIT_EXPECT_EQ(test, limits->max_inline, 32);
	KUNIT_EXPECT_EQ(test, limits->max_rq_descs, 32768);
	KUNIT_EXPECT_EQ(test, limits->max_cq, 512);
	KUNIT_EXPECT_EQ(test, limits->max_cq_depth, 16384);
	KUNIT_EXPECT_EQ(test, limits->num_sub_cqs, 2);
	KUNIT_EXPECT_EQ(test, limits->min_sq_depth, 4);
	KUNIT_EXPECT_EQ(test, limits->max_send_sge, 2);
	KUNIT_EXPECT_EQ(test, limits->max_recv_sge, 3);
	KUNIT_EXPECT_EQ(test, limits->max_mr, 262144);
	KUNIT_EXPECT_EQ(test, limits->max_mr_pages, 25165824);
	KUNIT_EXPECT_EQ(test, limits->max_pd, 257);
	KUNIT_EXPECT_EQ(test, limits->max_ah, 1024);
	KUNIT_EXPECT_EQ(test, limits->max_rdma_sge, 1);
	KUNIT_EXPECT_EQ(test, limits->max_batch, 16);
	KUNIT_EXPECT_EQ(test, limits->max_eq, 32);
	KUNIT_EXPECT_EQ(test, limits->max_eq_depth, 4);
	KUNIT_EXPECT_EQ(test, fake->dev.regs.read_timeout_ms, 0x0101);
	KUNIT_EXPECT_EQ(test, fake->dev.admin.timeout_ms, 0x3303);
	KUNIT_EXPECT_EQ(test, fake->dev.admin.poll_interval_ms, 4);
}

static void counter_limits_need_the_capability(struct kunit *test)
{
	static const u8 feature[64] = {
		[8] = 80, [16] = 0xff, 0x03, [20] = 0x01, 0x02, [24] = 1, 2, 3, 4, 5, 6, 7, 8,
	};
	const struct efa_limits *limits = &fake->dev.limits;

	memcpy(fake->features[9], feature, sizeof(feature));
	fake->features[1][9] = 0x02;
	KUNIT_ASSERT_EQ(test, efa_read_features(&fake->dev), 0);
	KUNIT_EXPECT_EQ(test, limits->max_wide_inline, 80);
	KUNIT_EXPECT_EQ(test, limits->max_cntr, 0);

	fake->features[1][40] |= 0x20;
	KUNIT_ASSERT_EQ(test, efa_read_features(&fake->dev), 0);
	KUNIT_EXPECT_EQ(test, limits->cntr_events, 0x3ff);
	KUNIT_EXPECT_EQ(test, limits->max_cntr, 0x201);
	KUNIT_EXPECT_EQ(test, limits->max_cntr_value, 0x0807060504030201);
}

static void only_offered_features_are_asked_for(struct kunit *test)
{
	/* The three that every device has, with each set of async, hints and events. */
	static const u8 offers[] = { 0x1a, 0x1e, 0x3a, 0x3e, 0x9a, 0x9e, 0xba, 0xbe };
	int i, j;

	for (i = 0; i < ARRAY_SIZE(offers); i++) {
		u8 asked = 0;

		fake->features[1][8] = offers[i];
		fake_forget();
		KUNIT_ASSERT_EQ(test, efa_read_features(&fake->dev), 0);
		KUNIT_ASSERT_EQ(test, efa_enable_async_events(&fake->dev), 0);
		for (j = 0; j < fake->num_commands; j++)
			asked |= BIT(fake->commands[j][17]);
		KUNIT_EXPECT_EQ(test, asked, offers[i]);
		KUNIT_EXPECT_EQ(test, fake->dev.limits.max_eq, offers[i] & 0x80 ? 32 : 0);
	}
}

static void only_supported_async_groups_are_enabled(struct kunit *test)
{
	fake->features[2][8] = 0xe7;
	KUNIT_ASSERT_EQ(test, efa_read_features(&fake->dev), 0);
	KUNIT_ASSERT_EQ(test, efa_enable_async_events(&fake->dev), 0);
	fake_expect_command(test, (u8[64]) { [2] = 12, [17] = 2, [24] = 0x06 });
}

static void absurd_limits_are_cut_down(struct kunit *test)
{
	const struct efa_limits *limits = &fake->dev.limits;

	memset(&fake->features[4][8], 0xff, 24);
	memset(&fake->features[4][36], 0xff, 28);
	memset(&fake->features[1][16], 0xff, 8);
	put_unaligned_le32(1000, &fake->features[7][12]);
	KUNIT_ASSERT_EQ(test, efa_read_features(&fake->dev), 0);

	KUNIT_EXPECT_EQ(test, fls64(limits->page_sizes) - 1, 31);
	KUNIT_EXPECT_EQ(test, limits->max_qp, INT_MAX);
	KUNIT_EXPECT_EQ(test, limits->max_sq_depth, 32768);
	KUNIT_EXPECT_EQ(test, limits->max_rq_descs, 32768);
	KUNIT_EXPECT_EQ(test, limits->max_cq_depth, 32768);
	KUNIT_EXPECT_EQ(test, limits->max_inline, 32);
	KUNIT_EXPECT_EQ(test, limits->max_send_sge, 2);
	KUNIT_EXPECT_EQ(test, limits->max_rdma_sge, 1);
	KUNIT_EXPECT_EQ(test, limits->max_eq_depth, 512);
}

static void unusable_limits_are_refused(struct kunit *test)
{
	static const struct {
		u8 feature;
		u8 offset;
		u8 value;
	} cases[] = {
		{ 1, 28, 0 },		/* admin level */
		{ 1, 36, 1 },		/* doorbells in a BAR that is absent */
		{ 1, 36, 6 },		/* or cannot exist */
		{ 3, 26, 1 },		/* an MTU of more than 16 bits */
		{ 4, 12, 0 },		/* SQ depth */
		{ 4, 21, 0 },		/* RQ depth */
		{ 4, 29, 0 },		/* CQ depth */
		{ 4, 32, 0 },		/* no sub-CQs */
		{ 4, 33, 1 },		/* or hundreds */
		{ 4, 35, 1 },		/* least SQ depth above the greatest */
		{ 4, 36, 0 },		/* SGEs */
		{ 4, 38, 0 },
		{ 4, 57, 0 },		/* SQ bytes */
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		u8 *byte = &fake->features[cases[i].feature][cases[i].offset], good = *byte;

		*byte = cases[i].value;
		KUNIT_EXPECT_EQ_MSG(test, efa_read_features(&fake->dev), -EIO, "case %d", i);
		*byte = good;
	}
}

static struct kunit_case admin_cases[] = {
	KUNIT_CASE(phases_and_doorbell_wrap),
	KUNIT_CASE(commands_overlap_and_finish_in_any_order),
	KUNIT_CASE(applications_leave_room_for_the_kernel),
	KUNIT_CASE(responses_with_wrong_ids_are_dropped),
	KUNIT_CASE(lost_interrupt_is_survived),
	KUNIT_CASE(busy_command_is_repeated),
	KUNIT_CASE(a_stall_is_not_time_spent_busy),
	KUNIT_CASE(statuses_become_errnos),
	KUNIT_CASE(timeout_stops_the_device),
	KUNIT_CASE(stop_releases_every_waiter),
	KUNIT_CASE(features_are_parsed),
	KUNIT_CASE(counter_limits_need_the_capability),
	KUNIT_CASE(only_offered_features_are_asked_for),
	KUNIT_CASE(only_supported_async_groups_are_enabled),
	KUNIT_CASE(absurd_limits_are_cut_down),
	KUNIT_CASE(unusable_limits_are_refused),
	{}
};

static struct kunit_suite admin_suite = {
	.name = "efa_admin",
	.init = fake_init_admin,
	.test_cases = admin_cases,
};

kunit_test_suite(admin_suite);
