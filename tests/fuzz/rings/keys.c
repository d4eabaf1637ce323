// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MRs and windows. Each page is an allocation, and those of another PD are poisoned. */

#include <sanitizer/asan_interface.h>

#include "rings.h"

#define FILL	0x11

static struct efa_rc_mr *keys[NUM_KEYS];
static struct ib_pd foreign_pd;

static void give_pages(struct efa_rc_key *key, u32 number)
{
	struct efa_rc_layout *layout = &key->region->live;
	int access = IB_ACCESS_REMOTE_READ | IB_ACCESS_MW_BIND;

	for (u32 i = 0; i < MR_PAGES; i++) {
		void *page = memset(aligned_alloc(PAGE_SIZE, PAGE_SIZE), FILL, PAGE_SIZE);

		layout->pages[i] = (uintptr_t)page;
		if (number == FOREIGN_MR || !i)
			ASAN_POISON_MEMORY_REGION(page, number == FOREIGN_MR ? PAGE_SIZE :
									       MR_OFFSET);
	}
	layout->length = MR_BYTES;
	layout->first_offset = MR_OFFSET;
	layout->page_shift = PAGE_SHIFT;

	if (number != READ_ONLY_MR)
		access |= IB_ACCESS_LOCAL_WRITE | EFA_RC_REMOTE_ACCESS | IB_ACCESS_FLUSH_GLOBAL;
	guard(spinlock)(&key->region->lock);
	efa_rc_key_register(key, key_value(number), MR_IOVA, access, 0, NULL);
}

void keys_create(void)
{
	struct efa_rc_domain foreign = { conn->domain.keys, &foreign_pd };

	for (u32 i = 0; i < NUM_KEYS; i++) {
		struct efa_rc_key *key;

		keys[i] = calloc(1, sizeof(*keys[i]));
		key = &keys[i]->key;
		key->kind = i == WINDOW_1 ? EFA_RC_KEY_WINDOW_1 :
			    i == WINDOW_2 ? EFA_RC_KEY_WINDOW_2 : EFA_RC_KEY_USER_MR;
		key->region = efa_rc_region_create_fixed(i < WINDOW_1 ? MR_PAGES : 0);
		assert(!efa_rc_key_add(key, i == FOREIGN_MR ? &foreign : &conn->domain));
		if (i < WINDOW_1)
			give_pages(key, i);
	}
}

u32 key_value(u32 number)
{
	return FIELD_PREP(EFA_RC_KEY_INDEX, keys[number]->key.index);
}

static void free_pages(const struct efa_rc_layout *layout, bool read_only)
{
	for (u32 i = 0; i < MR_PAGES; i++) {
		u8 *page = (u8 *)layout->pages[i];

		ASAN_UNPOISON_MEMORY_REGION(page, PAGE_SIZE);
		assert(!read_only || (*page == FILL && !memcmp(page, page + 1, PAGE_SIZE - 1)));
		free(page);
	}
}

/* The connection has closed. */
void keys_destroy(void)
{
	assert(!keys[WINDOW_2]->key.valid);
	for (u32 i = NUM_KEYS; i--;) {
		struct efa_rc_key *key = &keys[i]->key;

		assert(list_empty(&key->region->maps) && !atomic_read(&key->windows));
		efa_rc_key_retire(key);
		if (i >= WINDOW_1)
			efa_rc_window_unbind(key);
		else
			free_pages(&key->region->live, i != OPEN_MR);
		efa_rc_mr_free(keys[i]);
	}
}
