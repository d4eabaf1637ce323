// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory for cases. Both the CPU and the device use it at will, so DMA must be coherent. */

#include <linux/prandom.h>

#include "verbs.h"

static void rc_buffer_free(void *object)
{
	struct rc_buffer *buffer = object;

	if (buffer->device)
		ib_dma_unmap_single(buffer->device, buffer->dma, buffer->size, DMA_BIDIRECTIONAL);
	kfree(buffer->bytes);
	kfree(buffer);
}

/* Poisoned. A small one is slab memory, and a large one is a compound page. */
struct rc_buffer *rc_buffer(size_t size)
{
	struct rc_buffer *buffer = rc_made(kzalloc(sizeof(*buffer), GFP_KERNEL));
	struct ib_device *device = rc_self()->device;

	rc_defer(RC_MEMORY, rc_buffer_free, buffer);
	buffer->bytes = rc_made(kmalloc(roundup_pow_of_two(size), GFP_KERNEL));
	buffer->size = size;
	rc_poison(buffer);
	buffer->dma = ib_dma_map_single(device, buffer->bytes, size, DMA_BIDIRECTIONAL);
	rc_ok(ib_dma_mapping_error(device, buffer->dma));
	buffer->device = device;
	buffer->address = buffer->dma;
	buffer->lkey = rc_pd()->local_dma_lkey;
	return buffer;
}

struct rc_buffer *rc_filled(size_t size, u32 pattern)
{
	struct rc_buffer *buffer = rc_buffer(size);

	rc_fill(buffer->bytes, size, pattern);
	return buffer;
}

/* For READs: on iWARP the response is a write to a registered region. */
struct rc_buffer *rc_sink(struct rc_conn *conn, size_t size)
{
	struct rc_buffer *buffer = rc_buffer(size);

	rc_register(conn, buffer, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	return buffer;
}

void rc_poison(struct rc_buffer *buffer)
{
	memset(buffer->bytes, RC_POISON, buffer->size);
}

/* A shorter fill is the start of a longer one. */
void rc_fill(u8 *bytes, size_t length, u32 pattern)
{
	struct rnd_state state;

	prandom_seed_state(&state, 0x9e3779b9ULL * (pattern + 1));
	prandom_bytes_state(&state, bytes, length);
}

void rc_expect_bytes(const u8 *seen, const u8 *expected, size_t length)
{
	size_t at = 0;

	if (!memcmp(seen, expected, length))
		return;
	while (at < length - 1 && seen[at] == expected[at])
		at++;
	rc_check(false, "byte %zu of %zu is %#x, not %#x", at, length, seen[at], expected[at]);
}

void rc_expect_pattern(const u8 *bytes, size_t length, u32 pattern)
{
	u8 *expected = rc_alloc(length + 1);

	rc_fill(expected, length, pattern);
	rc_expect_bytes(bytes, expected, length);
	rc_release_now(expected);
}

void rc_expect_poison(const u8 *bytes, size_t length)
{
	const u8 *touched = memchr_inv(bytes, RC_POISON, length);

	rc_check(!touched, "byte %td of %zu that must not change has changed", touched - bytes,
		 length);
}

/* The pattern is there, and the rest of the buffer is untouched. */
void rc_expect_only(struct rc_buffer *buffer, size_t offset, size_t length, u32 pattern)
{
	rc_expect_poison(buffer->bytes, offset);
	rc_expect_pattern(buffer->bytes + offset, length, pattern);
	rc_expect_poison(buffer->bytes + offset + length, buffer->size - offset - length);
}

void rc_set_entry(struct scatterlist *entry, struct rc_buffer *buffer, size_t offset,
		  size_t length)
{
	sg_set_buf(entry, buffer->bytes + offset, length);
	sg_dma_address(entry) = buffer->dma + offset;
	sg_dma_len(entry) = length;
}

static void rc_mr_destroy(void *mr)
{
	ib_dereg_mr(mr);
}

struct ib_mr *rc_keep_mr(struct ib_mr *mr)
{
	rc_defer(RC_OBJECTS, rc_mr_destroy, rc_made(mr));
	return mr;
}

struct ib_mr *rc_new_mr(struct ib_pd *pd, u32 pages)
{
	rc_require(rc_device()->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS,
		   "no fast registration");
	rc_require(pages <= rc_device()->max_fast_reg_page_list_len, "MRs are too small");
	return rc_keep_mr(ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, pages));
}

/* Also gives the MR its next key. */
void rc_map(struct ib_mr *mr, struct rc_buffer *buffer, size_t offset, size_t length)
{
	struct scatterlist entry;

	sg_init_table(&entry, 1);
	rc_set_entry(&entry, buffer, offset, length);
	rc_equal(ib_map_mr_sg(mr, &entry, 1, NULL, PAGE_SIZE), 1);
	rc_equal(mr->length, length);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
}

void rc_activate(struct rc_conn *conn, struct ib_mr *mr, int access)
{
	rc_do(conn, IB_WR_REG_MR, .mr = mr, .access = access);
}

void rc_register(struct rc_conn *conn, struct rc_buffer *buffer, int access)
{
	buffer->mr = rc_new_mr(rc_pd(), DIV_ROUND_UP(buffer->size, PAGE_SIZE));
	rc_map(buffer->mr, buffer, 0, buffer->size);
	rc_activate(conn, buffer->mr, access);
	buffer->address = buffer->mr->iova;
	buffer->lkey = buffer->mr->lkey;
}

/* Both ends call it. Returns the other end's MR, and takes NULL from an end that has none. */
struct rc_remote rc_share(const struct ib_mr *mr)
{
	struct rc_remote remote;

	remote.address = rc_exchange(mr ? mr->iova : 0);
	remote.key = rc_exchange(mr ? mr->rkey : 0);
	return remote;
}

/*
 * Registers the server's buffer and returns its name to the client. A message on @conn
 * follows the registration, as in any protocol: a device may prepare its fastest path then.
 */
struct rc_remote rc_offer(struct rc_conn *conn, struct rc_buffer *buffer, int access)
{
	struct rc_remote remote;

	if (rc_client())
		rc_receive(conn, 0, NULL, 0, 0);
	else
		rc_register(conn, buffer, access);
	remote = rc_share(rc_client() ? NULL : buffer->mr);
	if (rc_client())
		rc_expect_received(conn, 0, 0);
	else
		rc_do(conn, IB_WR_SEND);
	return remote;
}
