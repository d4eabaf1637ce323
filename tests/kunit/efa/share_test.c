// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The queues that applications must leave to the kernel. */
#include "fake.h"

#define USER	true
#define KERNEL	false

static void a_freed_kernel_queue_is_kept_until_its_pd_goes(struct kunit *test)
{
	struct efa_dev *dev = kunit_kzalloc(test, sizeof(*dev), GFP_KERNEL);
	enum efa_share_kind kind;
	u32 taken;

	KUNIT_ASSERT_NOT_NULL(test, dev);
	spin_lock_init(&dev->shares_lock);
	dev->limits.max_qp = 5;
	dev->limits.max_cq = 9;

	for (kind = 0; kind < EFA_NUM_SHARES; kind++) {
		KUNIT_EXPECT_EQ(test, efa_share_claim(dev, kind, KERNEL), 0);
		KUNIT_EXPECT_EQ(test, efa_share_claim(dev, kind, KERNEL), 0);
		for (taken = 0; taken < 100 && !efa_share_claim(dev, kind, USER); taken++)
			;
		KUNIT_EXPECT_EQ(test, taken, kind == EFA_SHARE_QP ? 3 : 7);

		efa_share_return(dev, kind, KERNEL);
		KUNIT_EXPECT_EQ(test, efa_share_claim(dev, kind, USER), -ENOMEM);
		efa_share_return(dev, kind, USER);
		KUNIT_EXPECT_EQ(test, efa_share_claim(dev, kind, USER), 0);

		efa_shares_trim(dev);
		KUNIT_EXPECT_EQ(test, efa_share_claim(dev, kind, USER), 0);
		KUNIT_EXPECT_EQ(test, efa_share_claim(dev, kind, USER), -ENOMEM);
	}
}

static struct kunit_case share_cases[] = {
	KUNIT_CASE(a_freed_kernel_queue_is_kept_until_its_pd_goes),
	{}
};

static struct kunit_suite share_suite = { .name = "efa_share", .test_cases = share_cases };
kunit_test_suite(share_suite);
