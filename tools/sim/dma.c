// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "adapter.h"

/* Shortens @size to what one mapping holds. */
static u8 *translate(struct adapter *adapter, u64 address, u64 *size, bool write)
{
	const struct mapping *mapping = address_space_find(&adapter->memory, address);
	const char *access = write ? "write" : "read";

	if (!pci_is_bus_master(&adapter->pci)) {
		violation(adapter, V_DMA_DISABLED, "%s at %#llx", access, address);
		return NULL;
	}
	if (!mapping) {
		violation(adapter, V_DMA_UNMAPPED, "%s of %llu bytes at %#llx", access, *size,
			  address);
		return NULL;
	}
	if (write && !mapping->writable) {
		violation(adapter, V_DMA_READ_ONLY, "write of %llu bytes at %#llx", *size, address);
		return NULL;
	}
	*size = MIN(*size, mapping->size - (address - mapping->address));
	return mapping->host + (address - mapping->address);
}

bool dma_read(struct adapter *adapter, u64 address, void *buffer, u64 size)
{
	for (u64 done = 0, step; done < size; done += step) {
		u8 *host;

		step = size - done;
		host = translate(adapter, address + done, &step, false);
		if (!host)
			return false;
		memcpy(buffer + done, host, step);
	}
	return true;
}

/* memcpy() stores in any order, which CAP_ORDERED_128 forbids. */
static void copy_ascending(u8 *to, const u8 *from, u64 size)
{
	for (u64 done = 0, word; done < size;) {
		if ((uintptr_t)(to + done) % sizeof(word) || size - done < sizeof(word)) {
			__atomic_store_n(to + done, from[done], __ATOMIC_RELEASE);
			done++;
		} else {
			memcpy(&word, from + done, sizeof(word));
			__atomic_store_n((u64 *)(to + done), word, __ATOMIC_RELEASE);
			done += sizeof(word);
		}
	}
}

bool dma_write(struct adapter *adapter, u64 address, const void *buffer, u64 size)
{
	for (u64 done = 0, step; done < size; done += step) {
		u8 *host;

		step = size - done;
		host = translate(adapter, address + done, &step, true);
		if (!host)
			return false;
		if (adapter_can(adapter, CAP_ORDERED_128))
			copy_ascending(host, buffer + done, step);
		else
			memcpy(host, buffer + done, step);
	}
	return true;
}

bool dma_publish(struct adapter *adapter, u64 address, const void *entry, u32 size,
		 u32 flag_offset, u32 flag_size)
{
	u32 rest = flag_offset + flag_size;

	if (!dma_write(adapter, address + rest, entry + rest, size - rest) ||
	    !dma_write(adapter, address, entry, flag_offset))
		return false;
	__atomic_thread_fence(__ATOMIC_RELEASE);
	return dma_write(adapter, address + flag_offset, entry + flag_offset, flag_size);
}

bool dma_check_ring(struct adapter *adapter, u64 address, u64 size, const char *name)
{
	g_autofree u8 *ring = g_malloc(size);

	if (!dma_read(adapter, address, ring, size))
		return false;
	for (u64 i = 0; i < size; i++) {
		if (ring[i]) {
			violation(adapter, V_RING_NOT_ZEROED, "%s, byte %llu", name, i);
			return false;
		}
	}
	return true;
}

bool dma_gather(struct adapter *adapter, const GArray *extents, u8 *buffer)
{
	for (u32 i = 0; i < extents->len; i++) {
		const struct extent *extent = &g_array_index(extents, struct extent, i);

		if (!dma_read(adapter, extent->address, buffer, extent->size))
			return false;
		buffer += extent->size;
	}
	return true;
}

bool dma_scatter(struct adapter *adapter, const GArray *extents, const u8 *buffer)
{
	for (u32 i = 0; i < extents->len; i++) {
		const struct extent *extent = &g_array_index(extents, struct extent, i);

		if (!dma_write(adapter, extent->address, buffer, extent->size))
			return false;
		buffer += extent->size;
	}
	return true;
}
