// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pages that are lent to the adapter, and the ways back to the pool. */

#include "bench.h"

static struct efa_rc_hw_map *get_map(struct owner *owner)
{
	struct efa_rc_hw_map *hw;

	local_bh_disable();
	hw = efa_rc_hw_map_get(&owner->path);
	local_bh_enable();
	return hw;
}

/* With no lane's lock, as from another lane's event. */
static void tell(struct owner *owner, void (*call)(struct efa_rc_hw_map *hw),
		 struct efa_rc_hw_map *hw)
{
	local_bh_disable();
	call(hw);
	local_bh_enable();
	efa_rc_path_run(&owner->path);
}

static void put_map(struct efa_rc_hw_map *hw)
{
	efa_rc_hw_map_unmap(hw);
	efa_rc_hw_map_put(hw);
}

static struct efa_rc_hw_map *lend_page(struct bench *bench, struct owner *owner, int access)
{
	struct scatterlist *sg = kunit_kzalloc(bench->test, sizeof(*sg), GFP_KERNEL);
	void *page = kunit_kzalloc(bench->test, PAGE_SIZE, GFP_KERNEL);
	struct efa_rc_hw_map *hw = get_map(owner);

	KUNIT_ASSERT_TRUE(bench->test, sg && page && hw);
	sg_init_one(sg, page, PAGE_SIZE);
	KUNIT_ASSERT_EQ(bench->test, efa_rc_hw_map_register(hw, sg, 1, access), 0);
	efa_rc_path_run(&owner->path);

	KUNIT_ASSERT_EQ(bench->test, bench->nr_requests, 1);
	KUNIT_EXPECT_EQ(bench->test, bench->requests[0]->opcode, IB_WR_REG_MR);
	KUNIT_EXPECT_EQ(bench->test, reg_wr(bench->requests[0])->access, access);
	complete_oldest(bench, IB_WC_SUCCESS);
	return hw;
}

/* Those that are free, be they in the pool or on a shelf. */
static u32 free_maps(struct bench *bench)
{
	return BENCH_MRS - bench->rail->pool.lent + bench->lane->shelves[0].count +
	       bench->lane->shelves[1].count;
}

static void a_map_is_invalidated_before_it_is_free_again(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);

	tell(owner, put_map, lend_page(bench, owner, IB_ACCESS_LOCAL_WRITE));
	KUNIT_ASSERT_TRUE(test, await_requests(bench, 1));
	KUNIT_EXPECT_EQ(test, bench->requests[0]->opcode, IB_WR_LOCAL_INV);
	KUNIT_EXPECT_EQ(test, free_maps(bench), BENCH_MRS - 1);

	complete_oldest(bench, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, free_maps(bench), BENCH_MRS);
	KUNIT_EXPECT_EQ(test, owner->maps_done, 1);
}

static void a_deregistered_map_is_replaced(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);
	struct efa_rc_hw_map *hw = lend_page(bench, owner, IB_ACCESS_REMOTE_READ);

	tell(owner, efa_rc_hw_map_deregister, hw);
	flush_delayed_work(&bench->rail->pool.work);
	KUNIT_EXPECT_EQ(test, owner->maps_done, 2);
	KUNIT_EXPECT_EQ(test, bench->rail->pool.lent, 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&bench->mrs_allocated), BENCH_MRS + 1);
}

static void no_one_waits_for_an_empty_pool(struct kunit *test)
{
	struct owner *owner = new_owner(test->priv, 1);
	struct efa_rc_hw_map *first = get_map(owner), *second = get_map(owner);

	KUNIT_ASSERT_TRUE(test, first && second);
	KUNIT_EXPECT_NULL(test, get_map(owner));
	tell(owner, put_map, first);
	tell(owner, put_map, second);
}

static void a_lane_uses_its_map_again_under_a_new_serial(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);
	struct efa_rc_hw_map *hw = get_map(owner);
	u64 serial = hw->serial;

	tell(owner, put_map, hw);
	KUNIT_ASSERT_PTR_EQ(test, get_map(owner), hw);
	KUNIT_EXPECT_NE(test, hw->serial, serial);
	KUNIT_EXPECT_EQ(test, bench->rail->pool.lent, 1);
	tell(owner, put_map, hw);
}

static void no_shelf_keeps_a_map_from_another(struct kunit *test)
{
	struct owner *storage = new_owner(test->priv, 1), *user = new_owner(test->priv, 2);
	struct efa_rc_hw_map *first = get_map(storage), *second = get_map(storage);
	u64 serials[] = { first->serial, second->serial };

	user->path.user = true;
	tell(storage, put_map, first);
	tell(storage, put_map, second);
	first = get_map(user);
	KUNIT_ASSERT_NOT_NULL(test, first);
	KUNIT_EXPECT_TRUE(test, first->serial != serials[0] && first->serial != serials[1]);
	KUNIT_EXPECT_NULL_MSG(test, get_map(user), "applications have more than half");

	tell(user, put_map, first);
	first = get_map(storage);
	second = get_map(storage);
	KUNIT_ASSERT_TRUE(test, first && second);
	tell(storage, put_map, first);
	tell(storage, put_map, second);
}

static void scarce_maps_go_back_to_the_pool(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);
	struct efa_rc_hw_map *first = get_map(owner), *second = get_map(owner);

	KUNIT_ASSERT_NULL(test, get_map(owner));
	tell(owner, put_map, first);
	KUNIT_EXPECT_EQ(test, bench->lane->shelves[0].count, 0);

	/* One free is plenty in so small a pool. */
	tell(owner, put_map, second);
	KUNIT_EXPECT_EQ(test, bench->lane->shelves[0].count, 1);
	KUNIT_EXPECT_EQ(test, free_maps(bench), BENCH_MRS);
}

static void a_secret_address_is_neither_repeated_nor_near_the_last(struct kunit *test)
{
	struct efa_rc_rail *rail = ((struct bench *)test->priv)->rail;
	u64 serial, earlier;

	for (serial = 1; serial < 32; serial++) {
		u64 address = efa_rc_address_for(rail, serial, true);

		KUNIT_EXPECT_GE(test, address, EFA_RC_WIDE_BASE);
		for (earlier = 0; earlier < serial; earlier++)
			KUNIT_EXPECT_GT(test, address - efa_rc_address_for(rail, earlier, true),
					EFA_RC_MAP_BYTES);
	}
}

static struct kunit_case map_cases[] = {
	KUNIT_CASE(a_map_is_invalidated_before_it_is_free_again),
	KUNIT_CASE(a_deregistered_map_is_replaced),
	KUNIT_CASE(no_one_waits_for_an_empty_pool),
	KUNIT_CASE(a_lane_uses_its_map_again_under_a_new_serial),
	KUNIT_CASE(no_shelf_keeps_a_map_from_another),
	KUNIT_CASE(scarce_maps_go_back_to_the_pool),
	KUNIT_CASE(a_secret_address_is_neither_repeated_nor_near_the_last),
	{}
};

static struct kunit_suite map_suite = {
	.name = "efa_rc_fabric_map",
	.init = bench_init,
	.exit = bench_exit,
	.test_cases = map_cases,
};

kunit_test_suite(map_suite);
