// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Page lists, keys, fast registration and the DMA address space. */
#include <errno.h>

#include "rig.h"

#define IOVA 0x7f0000000000ULL

/* Page i of a test region: neighbours are never adjacent. */
static u64 scattered_page(u32 i)
{
	return b.buffer + i * 7 % 31 * 4096;
}

static u64 write_list(u32 first, u32 total)
{
	u64 list = alloc(&b, total * 8);

	for (u32 i = 0; i < total; i++)
		put(mem(&b, list), FIELDS({ i * 8, 8, scattered_page(first + i) }));
	return list;
}

static u8 remote_read(u32 rkey, u64 address, u32 length)
{
	post_rdma(&a, READ, length, FIELDS({ 36, 4, rkey }, { 40, 8, address }));
	return next_status(&a);
}

/* Reads across the boundary between pages @page - 1 and @page. */
static void check_boundary(u32 rkey, u64 page)
{
	assert_eq(remote_read(rkey, IOVA + page * 4096 - 100, 200), 0);
	g_assert_cmpmem(mem(&a, a.buffer), 100, mem(&b, scattered_page(page - 1) + 3996), 100);
	g_assert_cmpmem(mem(&a, a.buffer + 100), 100, mem(&b, scattered_page(page)), 100);
}

static void start_filled(void)
{
	start("default");
	fill(&b, b.buffer, BUFFER_BYTES, 0);
}

TEST(inline_list_with_an_offset)
{
	u32 rkey;

	start_filled();
	admin_ok(&b, 7, FIELDS({ 4, 2, b.pd }, { 8, 8, scattered_page(0) },
			       { 16, 8, scattered_page(1) }, { 24, 8, scattered_page(2) },
			       { 32, 8, scattered_page(3) }, { 40, 8, 3 * 4096 }, { 48, 1, 12 },
			       { 49, 1, 4 }, { 56, 8, IOVA + 0x123 }));
	rkey = get(b.out, 12, 4);
	for (int page = 1; page < 4; page++)
		check_boundary(rkey, page);
	assert_eq(remote_read(rkey, IOVA + 0x122, 1), 7);
	assert_eq(remote_read(rkey, IOVA + 0x3122, 1), 0);
	assert_eq(remote_read(rkey, IOVA + 0x3122, 2), 7);
	assert_eq(remote_read(rkey, ~0ULL, 2), 7);
}

TEST(direct_list_over_several_pages)
{
	start_filled();
	admin_ok(&b, 7, FIELDS({ 3, 1, 2 }, { 4, 2, b.pd }, { 8, 4, 1500 * 8 },
			       { 12, 8, write_list(0, 1500) }, { 40, 8, 1500 * 4096 },
			       { 48, 1, 12 }, { 49, 1, 4 }, { 56, 8, IOVA }));
	check_boundary(get(b.out, 12, 4), 1499);
}

/* A list of at most two chunks. Returns the first chunk's address. */
static u64 write_chunks(u32 pages)
{
	u64 first = alloc(&b, 4096), chunk = first;
	u32 leaves = (pages + 511) / 512;

	for (u32 leaf = 0; leaf < leaves; leaf++) {
		u64 list = write_list(leaf * 512, MIN(512, pages - leaf * 512));

		if (leaf == 510) {
			chunk = alloc(&b, 4096);
			put(mem(&b, first), FIELDS({ 4080, 4, (leaves - 510) * 8 + 12 },
						   { 4084, 8, chunk }));
		}
		put(mem(&b, chunk), FIELDS({ leaf % 510 * 8, 8, list }));
	}
	return first;
}

static int register_indirect(u32 pages, u64 chunk, u32 chunk_length)
{
	return admin(&b, 7, FIELDS({ 3, 1, 6 }, { 4, 2, b.pd }, { 8, 4, chunk_length },
				   { 12, 8, chunk }, { 40, 8, pages * 4096ULL }, { 48, 1, 12 },
				   { 49, 1, 4 }, { 56, 8, IOVA }));
}

/* Of b's registration number @index; start() makes the first. */
static void assert_recorded(u32 index, const char *member, const char *expected)
{
	g_autofree char *pointer = g_strdup_printf("/adapters/b0/latest/%u/%s", index, member);

	assert_reply("registrations", pointer, expected);
}

TEST(indirect_lists_of_one_and_two_chunks)
{
	static const struct {
		u32 pages, chunk_length;
		const char *leaves, *chunks;
	} lists[] = {
		{ 513, 28, "2", "1" },
		{ 510 * 512, 4092, "510", "1" },
		{ 510 * 512 + 1, 4092, "511", "2" },
		{ 511 * 512 + 5, 4092, "512", "2" },
	};

	start_filled();
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		u32 pages = lists[i].pages, rkey;

		assert_eq(register_indirect(pages, write_chunks(pages), lists[i].chunk_length), 0);
		rkey = get(b.out, 12, 4);
		check_boundary(rkey, 512);
		check_boundary(rkey, pages - 1);
		assert_recorded(i + 1, "form", "indirect");
		assert_recorded(i + 1, "leaves", lists[i].leaves);
		assert_recorded(i + 1, "chunks", lists[i].chunks);
	}
}

static void assert_list_refused(u32 pages, u64 chunk, u32 chunk_length)
{
	assert_eq(register_indirect(pages, chunk, chunk_length), 5);
	expect_violation(V_PAGE_LIST);
}

TEST(chunk_lengths_are_exact)
{
	const u32 full = 510 * 512;
	u64 chunk, second;

	start("default");
	chunk = write_chunks(513);
	assert_list_refused(513, chunk, 16);
	assert_list_refused(513, chunk, 36);
	assert_list_refused(513, chunk, 4092);
	*mem(&b, chunk + 27) = 1;
	assert_list_refused(513, chunk, 28);

	chunk = write_chunks(full);
	assert_list_refused(full, chunk, 12);
	assert_list_refused(full, chunk, 4080);
	assert_list_refused(full, chunk, 4096);
	*mem(&b, chunk + 4080) = 12;
	assert_list_refused(full, chunk, 4092);

	chunk = write_chunks(full + 1);
	second = get(mem(&b, chunk), 4084, 8);
	put(mem(&b, chunk), FIELDS({ 4080, 4, 4092 }));
	assert_list_refused(full + 1, chunk, 4092);
	put(mem(&b, chunk), FIELDS({ 4080, 4, 20 }));
	*mem(&b, second + 8) = 1;
	assert_list_refused(full + 1, chunk, 4092);
	*mem(&b, second + 8) = 0;
	assert_eq(register_indirect(full + 1, chunk, 4092), 0);
	assert_reply("registrations", "/adapters/b0/total", "2");
}

TEST(the_latest_registrations_are_reported)
{
	start("default");
	admin_ok(&b, 7, FIELDS({ 4, 2, b.pd }, { 8, 8, RAM_BASE + (2 << 21) }, { 16, 8, RAM_BASE },
			       { 24, 8, RAM_BASE + (1 << 21) }, { 40, 8, 2 << 21 }, { 48, 1, 21 },
			       { 56, 8, 5 }));
	assert_recorded(0, "form", "direct");
	assert_recorded(0, "runs", "1");
	assert_recorded(1, "form", "inline");
	assert_recorded(1, "start", "5");
	assert_recorded(1, "length", "4194304");
	assert_recorded(1, "page_bytes", "2097152");
	assert_recorded(1, "pages", "3");
	assert_recorded(1, "runs", "2");
	assert_recorded(1, "leaves", "0");

	for (u32 length = 1; length <= 70; length++)
		assert_eq(reg_mr(&b, b.buffer, length, 1, NULL), 0);
	assert_reply("registrations", "/adapters/b0/total", "72");
	assert_recorded(0, "length", "7");
	assert_recorded(63, "length", "70");
}

TEST(interconnect_ids_follow_their_settings)
{
	u32 masks_seen = 0;

	start("default");
	for (int i = 0; i < 100; i++) {
		assert_eq(reg_mr(&a, a.buffer, 8, 1, NULL), 0);
		masks_seen |= BIT(a.out[16] & 7);
	}
	assert_eq(masks_seen, 0xff);

	control("set interconnect_ids 0x332211");
	for (u32 mask = 0; mask < 8; mask++) {
		control("set interconnect_validity %u", mask);
		assert_eq(reg_mr(&a, a.buffer, 8, 1, NULL), 0);
		assert_eq(a.out[16] & 7, mask);
		assert_eq(a.out[17], mask & 1 ? 0x11 : 0xee);
		assert_eq(a.out[18], mask & 2 ? 0x22 : 0xdd);
		assert_eq(a.out[19], mask & 4 ? 0x33 : 0xcc);
	}
}

TEST(large_pages)
{
	start_filled();
	admin_ok(&b, 7, FIELDS({ 4, 2, b.pd }, { 8, 8, RAM_BASE }, { 40, 8, 1 << 21 },
			       { 48, 1, 21 }, { 49, 1, 4 }, { 56, 8, IOVA }));
	assert_eq(remote_read(get(b.out, 12, 4), IOVA + b.buffer - RAM_BASE, 9000), 0);
	g_assert_cmpmem(mem(&a, a.buffer), 9000, mem(&b, b.buffer), 9000);
}

TEST(physical_mode_is_local_only)
{
	const struct field *whole = FIELDS({ 40, 8, BIT(48) }, { 48, 1, 0x80 }, { 49, 1, 1 });
	u64 anywhere;

	start_filled();
	anywhere = alloc(&a, 64);
	admin_ok(&a, 7, whole);
	post_rdma(&a, READ, 64, FIELDS({ 52, 4, get(a.out, 8, 4) }, { 56, 8, anywhere }));
	assert_eq(next_status(&a), 0);
	g_assert_cmpmem(mem(&a, anywhere), 64, mem(&b, b.buffer), 64);

	admin_ok(&b, 7, whole);
	assert_eq(remote_read(get(b.out, 12, 4), b.buffer, 8), 7);
	control("set physical_mr off");
	assert_eq(admin(&b, 7, whole), 3);
}

TEST(a_remote_key_needs_its_rights_and_its_pd)
{
	start("default");
	assert_eq(remote_read(b.lkey, b.buffer, 8), 7);
	assert_eq(reg_mr(&b, b.buffer, 4096, 3, NULL), 0);
	assert_eq(remote_read(get(b.out, 12, 4), b.buffer, 8), 7);
	admin_ok(&b, 14, NULL);
	assert_eq(reg_mr(&b, b.buffer, 4096, 7, FIELDS({ 4, 2, get(b.out, 8, 2) })), 0);
	assert_eq(remote_read(get(b.out, 12, 4), b.buffer, 8), 7);
}

TEST(fast_registration_lasts_from_completion_to_invalidation)
{
	u32 key;

	start_filled();
	key = alloc_mr(&b, 256);
	assert_eq(remote_read(key, IOVA, 8), 7);
	for (u32 round = 1; round <= 18; round++) {
		u32 current = key | GENERATION(round % 16);

		post_reg(&b, current, write_list(0, 256),
			 FIELDS({ 0, 2, round }, { 37, 1, 0x2c }, { 40, 8, IOVA + 5 },
				{ 48, 8, 256 * 4096 - 5 }));
		assert_eq(next_status(&b), 0);
		assert_eq(get(b.cqe, 0, 2), round);
		assert_eq(b.cqe[3] & 0xfe, 0x32);
		check_boundary(current, 255);
		assert_eq(remote_read(key | GENERATION((round - 1) % 16), IOVA + 5, 8), 7);
		post_inv(&b, current);
		assert_eq(next_status(&b), 0);
		assert_eq(b.cqe[3] & 0xfe, 0x42);
		assert_eq(remote_read(current, IOVA + 5, 8), 7);
	}
	assert_eq(counter(&b, C_FAST_REGS), 18);
	assert_eq(counter(&b, C_FAST_INVS), 18);
	admin_ok(&b, 8, FIELDS({ 4, 4, key | GENERATION(2) }));
}

TEST(a_read_can_overtake_a_registration)
{
	u32 key;

	start("default");
	key = alloc_mr(&b, 1) | GENERATION(1);
	control("set fast_reg_delay_us 1000");
	post_reg(&b, key, b.buffer, NULL);
	assert_eq(remote_read(key, 0x7000, 8), 7);
	assert_eq(remote_read(key, 0x7000, 8), 0);
}

TEST(fast_registration_may_be_missing_or_limited)
{
	start("old");
	assert_eq(admin(&a, 20, FIELDS({ 4, 2, a.pd }, { 8, 4, 1 })), 2);

	start("read-only");
	assert_eq(admin(&a, 20, FIELDS({ 4, 2, a.pd }, { 8, 4, 257 })), 5);
	post_reg(&a, alloc_mr(&a, 1) | GENERATION(1), a.buffer, NULL);
	assert_eq(next_status(&a), 3);

	start("default");
	control("set alloc_mr unusable");
	post_reg(&a, alloc_mr(&a, 1) | GENERATION(1), a.buffer, NULL);
	assert_eq(next_status(&a), 3);
	/* The buffer has 32 pages, and capacity is charged in full. */
	control("set max_mr_pages 289");
	alloc_mr(&a, 256);
	assert_eq(admin(&a, 20, FIELDS({ 4, 2, a.pd }, { 8, 4, 1 })), 1);
}

TEST(requests_die_with_their_mr_though_its_key_returns)
{
	u32 key;

	start("default");
	key = alloc_mr(&a, 1);
	control("set delay_us 5000");
	control("set fast_reg_delay_us 5000");
	post_rdma(&a, WRITE, 8, NULL);
	post_reg(&a, key | GENERATION(1), a.buffer, NULL);
	admin_ok(&a, 8, FIELDS({ 4, 4, key }));
	assert_eq(alloc_mr(&a, 1), key);
	admin_ok(&a, 8, FIELDS({ 4, 4, a.lkey }));
	assert_eq(reg_mr(&a, a.buffer, BUFFER_BYTES, 7, NULL), 0);
	assert_eq(get(a.out, 8, 4), a.lkey);
	assert_eq(next_status(&a), 5);
	assert_eq(next_status(&a), 5);
}

/* Returns in how many of 200 tries a write touched memory after the fence completed. */
static u32 writes_after_fence(bool deregister)
{
	u32 late = 0, key = alloc_mr(&b, 1);

	fill(&a, a.buffer, 8, 0);
	for (u32 round = 1; round <= 200; round++) {
		u32 current = key | GENERATION(1 + round % 2);

		post_reg(&b, current, b.buffer, NULL);
		assert_eq(next_status(&b), 0);
		post_rdma(&a, WRITE, 8, FIELDS({ 36, 4, current }, { 40, 8, 0x7000 }));
		if (deregister) {
			admin_ok(&b, 8, FIELDS({ 4, 4, current }));
		} else {
			post_inv(&b, current);
			while (!poll_cq(&b))
				run_for(1);
		}
		*mem(&b, b.buffer) = 0;
		next_status(&a);
		late += *mem(&b, b.buffer);
		if (deregister)
			assert_eq(alloc_mr(&b, 1), key);
	}
	return late;
}

TEST(only_deregistration_is_always_a_fence)
{
	start("default");
	assert_eq(writes_after_fence(false), 0);
	control("set late_invalidation on");
	g_assert_cmpuint(writes_after_fence(false), >, 0);
	assert_eq(writes_after_fence(true), 0);
}

TEST(mappings_split_and_share_one_file)
{
	struct address_space *space;

	power_on("default", "default", 1);
	space = &a.adapter->memory;
	for (u64 i = 0; i < 4000; i++)
		assert_eq(address_space_map(space, i * 4096, 4096, a.ram_fd, i * 4096, true), 0);
	assert_eq(space->files->len, 1);
	assert_eq(address_space_map(space, 0, 8192, a.ram_fd, RAM_BYTES - 4096, true), EINVAL);

	address_space_unmap(space, 0x1800, 0x2000);
	g_assert_nonnull(address_space_find(space, 0x17ff));
	g_assert_null(address_space_find(space, 0x1800));
	g_assert_null(address_space_find(space, 0x37ff));
	a.ram[0x3800] = 42;
	assert_eq(*address_space_find(space, 0x3800)->host, 42);
	address_space_unmap(space, 0, ~0ULL);
	assert_eq(g_tree_nnodes(space->mappings), 0);
}
