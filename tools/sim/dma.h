/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The adapter's accesses to guest memory. Each one that fails is a violation. */
#ifndef SIM_DMA_H
#define SIM_DMA_H

#include "base.h"

struct adapter;
struct mr;

/* A run of DMA addresses, and the region through which it was reached. */
struct extent {
	u64 address;
	u64 size;
	const struct mr *mr;
};

bool dma_read(struct adapter *adapter, u64 address, void *buffer, u64 size);
bool dma_write(struct adapter *adapter, u64 address, const void *buffer, u64 size);

/* Writes an entry so that its @flag_size bytes at @flag_offset appear last. */
bool dma_publish(struct adapter *adapter, u64 address, const void *entry, u32 size,
		 u32 flag_offset, u32 flag_size);

/* Checks a ring that the device is about to produce into. */
bool dma_check_ring(struct adapter *adapter, u64 address, u64 size, const char *name);

static inline GArray *extents_new(void)
{
	return g_array_new(false, false, sizeof(struct extent));
}

bool dma_gather(struct adapter *adapter, const GArray *extents, u8 *buffer);
bool dma_scatter(struct adapter *adapter, const GArray *extents, const u8 *buffer);

#endif
