// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The objects and event queues that applications must leave to the kernel. */
#include "fake.h"

#define USER	true
#define KERNEL	false

static int create(bool user, u8 opcode)
{
	struct efa_cmd cmd = { .opcode = opcode };
	struct efa_resp resp;

	return efa_create_object(&fake->dev, user, &cmd, &resp);
}

static void destroy(bool user, u8 opcode)
{
	efa_destroy_number(&fake->dev, user, opcode, 0);
}

static int hoard(u8 opcode)
{
	int taken = 0;

	while (taken < 100 && !create(USER, opcode))
		taken++;
	return taken;
}

static void a_freed_kernel_object_is_kept_until_a_pd_goes(struct kunit *test)
{
	static const struct {
		u8 create, destroy, limit;
	} kinds[] = { { 1, 4, 5 }, { 9, 10, 9 }, { 7, 8, 6 }, { 5, 6, 7 } }, *kind;

	fake->dev.limits.max_qp = 5;
	fake->dev.limits.max_cq = 9;
	fake->dev.limits.max_mr = 6;
	fake->dev.limits.max_ah = 7;

	for (kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		KUNIT_EXPECT_EQ(test, create(KERNEL, kind->create), 0);
		KUNIT_EXPECT_EQ(test, create(KERNEL, kind->create), 0);
		KUNIT_EXPECT_EQ(test, hoard(kind->create), kind->limit - 2);

		destroy(KERNEL, kind->destroy);
		KUNIT_EXPECT_EQ(test, create(USER, kind->create), -ENOMEM);
		destroy(USER, kind->destroy);
		KUNIT_EXPECT_EQ(test, hoard(kind->create), 1);

		drop(test, make_pd(test));
		KUNIT_EXPECT_EQ(test, hoard(kind->create), 1);
	}
}

static void a_kernel_pd_keeps_ahs_for_new_peers(struct kunit *test)
{
	struct ib_pd *pd = make_pd(test);

	fake->dev.limits.max_ah = 32;
	KUNIT_EXPECT_EQ(test, create(KERNEL, 5), 0);
	KUNIT_EXPECT_EQ(test, hoard(5), 32 - 1 - 4);
	drop(test, pd);
	KUNIT_EXPECT_EQ(test, hoard(5), 4);
}

static void a_lingering_object_keeps_its_share(struct kunit *test)
{
	fake->dev.busy_wait_ms = 0;
	fake->dev.limits.max_mr = 1;
	KUNIT_EXPECT_EQ(test, hoard(7), 1);
	fake->responses[8][2] = 7;
	destroy(USER, 8);
	KUNIT_EXPECT_EQ(test, hoard(7), 0);
}

static void no_refusal_of_an_applications_destroy_stops_the_device(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, create(USER, 1), 0);
	fake->responses[4][2] = 5;
	destroy(USER, 4);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
}

static void applications_have_other_eqs_if_there_are_two(struct kunit *test)
{
	struct efa_dev *dev = &fake->dev;
	u32 count, vector;

	for (count = 1; count <= 32; count++) {
		efa_eqs_destroy(dev);
		dev->num_eqs = 0;
		dev->num_vectors = 1 + count;
		KUNIT_ASSERT_EQ(test, efa_eqs_create(dev), 0);
		KUNIT_ASSERT_GE(test, dev->num_kernel_eqs, 1);

		for (vector = 0; vector < dev->num_kernel_eqs; vector++) {
			struct efa_eq *eq = efa_eq_for_user(dev, vector);

			KUNIT_EXPECT_TRUE(test, eq->has_users && eq < dev->eqs + count);
			KUNIT_EXPECT_EQ(test, eq >= dev->eqs + dev->num_kernel_eqs, count > 1);
		}
	}
}

static struct kunit_case share_cases[] = {
	KUNIT_CASE(a_freed_kernel_object_is_kept_until_a_pd_goes),
	KUNIT_CASE(a_kernel_pd_keeps_ahs_for_new_peers),
	KUNIT_CASE(a_lingering_object_keeps_its_share),
	KUNIT_CASE(no_refusal_of_an_applications_destroy_stops_the_device),
	KUNIT_CASE(applications_have_other_eqs_if_there_are_two),
	{}
};

static struct kunit_suite share_suite = {
	.name = "efa_share",
	.init = fake_init_device,
	.test_cases = share_cases,
};

kunit_test_suite(share_suite);
