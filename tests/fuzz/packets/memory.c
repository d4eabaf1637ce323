// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The consumer's memory, and who may touch it.
 *
 * Memory is freed as soon as the verbs allow, so ASan sees an access that is late or out
 * of bounds. What is allocated, but not to be written, is compared with its first contents.
 */

#include <sanitizer/asan_interface.h>

#include "packets.h"

#define SECRET_RUN	16

struct region regions[NUM_REGIONS];

static struct ib_pd foreign_pd;
static bool peer_knows_secret;

/* @offset is that of the first byte in its page. */
void buffer_alloc(struct buffer *buffer, u32 offset, u32 length, u8 fill)
{
	assert(!posix_memalign(&buffer->allocation, PAGE_SIZE, offset + length));
	buffer->bytes = buffer->allocation + offset;
	buffer->length = length;
	buffer->fill = fill;
	memset(buffer->allocation, fill, offset + length);
	/* ASan cannot poison the bytes that share a word with the first. */
	ASAN_POISON_MEMORY_REGION(buffer->allocation, ALIGN_DOWN(offset, sizeof(u64)));
}

static bool all_are(const u8 *bytes, u32 len, u8 fill)
{
	return !len || (*bytes == fill && !memcmp(bytes, bytes + 1, len - 1));
}

void buffer_check_unchanged(const struct buffer *buffer, u32 from)
{
	assert(all_are(buffer->bytes + from, buffer->length - from, buffer->fill));
}

void buffer_free(struct buffer *buffer)
{
	u32 before = (uintptr_t)buffer->bytes % sizeof(u64);

	assert(!before || all_are(buffer->bytes - before, before, buffer->fill));
	free(buffer->allocation);
	*buffer = (struct buffer) {};
}

static void add_buffer(struct region *region, struct scatterlist *sg, u32 offset, u32 length)
{
	bool public = region->access & (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC) &&
		      region != &regions[FOREIGN_REGION];
	struct buffer *buffer = &region->buffers[region->num_buffers++];

	buffer_alloc(buffer, offset, length, public ? PUBLIC_BYTE : SECRET_BYTE);
	sg_set_buf(sg, buffer->bytes, length);
}

/* Return: the entries of @sg. */
static int add_pages(struct region *region, struct scatterlist *sg, u32 length)
{
	u32 offset = take_from(0, 8, PAGE_SIZE - 8, 1001);
	int count;

	for (count = 0; length; count++, offset = 0) {
		u32 part = min(length, PAGE_SIZE - offset);

		add_buffer(region, &sg[count], offset, part);
		length -= part;
	}
	return count;
}

static void take_domain(struct ib_sig_domain *domain, bool present, u32 interval)
{
	u8 bits = take(1);

	domain->sig_type = present ? IB_SIG_TYPE_T10_DIF : IB_SIG_TYPE_NONE;
	domain->sig.dif = (struct ib_t10_dif_domain) {
		.pi_interval = interval,
		.bg_type = bits & 1 ? IB_T10DIF_CSUM : IB_T10DIF_CRC,
		.app_tag = bits & 2,
		.ref_tag = bits & 4,
		.ref_remap = bits & 8,
		.app_escape = bits & 16,
		.ref_escape = bits & 32,
		.apptag_check_mask = bits & 64 ? U16_MAX : 0,
	};
}

static void map_with_tuples(struct region *region)
{
	struct ib_sig_attrs *attrs = &region->sig_attrs;
	struct scatterlist sg[REGION_PAGES], meta[2];
	u32 interval = take_from(SZ_512, SZ_512, SZ_4K);
	u32 blocks = 1 + take_below(2);
	u32 domains = 1 + take_below(3);
	int pages = add_pages(region, sg, blocks * interval);
	int pieces = 0;

	take_domain(&attrs->mem, domains & 1, interval);
	take_domain(&attrs->wire, domains & 2, interval);
	attrs->check_mask = take(1);
	if (attrs->mem.sig_type) {
		u32 length = blocks * sizeof(struct t10_pi_tuple);
		u32 first = 1 + take_below(length - 1);

		add_buffer(region, &meta[pieces++], 0, first);
		add_buffer(region, &meta[pieces++], 0, length - first);
	}
	assert(!efa_rc_pi_stage(region->mr, sg, pages, NULL, meta, pieces, NULL));
	region->length = blocks * (interval + (domains & 2 ? sizeof(struct t10_pi_tuple) : 0));
}

static void map_plainly(struct region *region)
{
	struct scatterlist sg[REGION_PAGES];
	int pages;

	region->length = take_from(2 * PAGE_SIZE, 1024, 5001, 61);
	pages = add_pages(region, sg, region->length);
	assert(efa_rc_mr_stage(region->mr, sg, pages, NULL) == pages);
	region->mr->ibmr.iova += take_from(0, 0xabcd00000000, -REGION_PAGES * PAGE_SIZE);
}

/* Give it memory, rights and a new key, for its next registration. */
void region_map(struct region *region)
{
	region->access = (IB_ACCESS_LOCAL_WRITE | EFA_RC_REMOTE_ACCESS) &
			 ~(one_in(2) ? take(1) : 0);
	if (region->mr->key.region->pi)
		map_with_tuples(region);
	else
		map_plainly(region);
	region->iova = region->mr->ibmr.iova;
	region->key = region->mr->ibmr.lkey | (u8)(region->key + 1);
}

static void set_may_change(struct region *region, bool may_change)
{
	if (may_change == region->may_change)
		return;

	region->may_change = may_change;
	for (struct buffer *b = region->buffers; b < region->buffers + region->num_buffers; b++) {
		if (may_change)
			buffer_check_unchanged(b, 0);
		else
			memset(b->bytes, b->fill, b->length);
	}
}

void region_unmap(struct region *region)
{
	set_may_change(region, true);
	while (region->num_buffers)
		buffer_free(&region->buffers[--region->num_buffers]);
	region->may_change = false;
}

/* Return: the region that is mapped under @key, or NULL. */
struct region *region_of(u32 key)
{
	for (struct region *region = regions; region < regions + NUM_REGIONS; region++)
		if (region->num_buffers && region->key == key)
			return region;
	return NULL;
}

static bool is_writable(const struct region *region)
{
	int rights = region->access & conn->access;

	if (conn->state == EFA_RC_CONN_CLOSED || region == &regions[FOREIGN_REGION])
		return false;
	if (region->sinks && (region->access & IB_ACCESS_LOCAL_WRITE))
		return true;
	return region->named[(u8)region->key] &&
	       (rights & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC));
}

/* Call this whenever a region may have become writable, before the connection goes on. */
void regions_guard(void)
{
	for (struct region *region = regions; region < regions + NUM_REGIONS; region++)
		set_may_change(region, is_writable(region));
}

/* Any word that could be read as a record's key counts, whatever the peer meant by it. */
void regions_note_packet(const u8 *packet, u32 len)
{
	for (u32 at = offsetof(struct efa_rc_rec_write, key); at + sizeof(u32) <= len;
	     at += EFA_RC_RECORD_ALIGN) {
		u32 key = le32_to_cpu(*(__le32 *)(packet + at));
		u32 index = efa_rc_key_index(key) - 1;

		if (index < NUM_REGIONS)
			regions[index].named[(u8)key] = true;
	}

	/* Its ragged end can change the tag in an early packet that it overlaps. */
	if (len % sizeof(u32))
		for (u32 i = 0; i < NUM_REGIONS; i++)
			memset(regions[i].named, true, sizeof(regions[i].named));

	peer_knows_secret |= !!memchr(packet, SECRET_BYTE, len);
	regions_guard();
}

/* @data answers a READ. */
void check_no_secret(const void *data, u32 len)
{
	u8 secret[SECRET_RUN];

	memset(secret, SECRET_BYTE, sizeof(secret));
	assert(peer_knows_secret || !memmem(data, len, secret, sizeof(secret)));
}

static void register_foreign(struct region *region)
{
	region_map(region);
	spin_lock(&region->mr->key.region->lock);
	efa_rc_key_register(&region->mr->key, region->key, region->iova, region->access, 0, NULL);
	spin_unlock(&region->mr->key.region->lock);
}

void regions_create(void)
{
	struct efa_rc_domain foreign = { conn->domain.keys, &foreign_pd };

	for (u32 i = 0; i < NUM_REGIONS; i++) {
		struct efa_rc_mr *mr;

		if (i == INTEGRITY_REGION)
			mr = efa_rc_pi_mr_create(&conn->domain, REGION_PAGES, 2);
		else
			mr = efa_rc_mr_create(i == FOREIGN_REGION ? &foreign : &conn->domain,
					      REGION_PAGES);
		assert(mr->key.index == i + 1);
		mr->ibmr.type = mr->key.region->pi ? IB_MR_TYPE_INTEGRITY : IB_MR_TYPE_MEM_REG;
		mr->ibmr.page_size = PAGE_SIZE;
		mr->ibmr.sig_attrs = &regions[i].sig_attrs;
		regions[i] = (struct region) { .mr = mr, .key = mr->ibmr.lkey };
	}
	register_foreign(&regions[FOREIGN_REGION]);
	peer_knows_secret = false;
}

void regions_destroy(void)
{
	for (struct region *region = regions; region < regions + NUM_REGIONS; region++) {
		assert(list_empty(&region->mr->key.region->maps));
		efa_rc_key_retire(&region->mr->key);
		efa_rc_mr_free(region->mr);
		region_unmap(region);
	}
	memset(regions, 0, sizeof(regions));
}
