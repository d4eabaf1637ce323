/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The DMA addresses that a guest has opened to one adapter. */
#ifndef SIM_ADDRESS_SPACE_H
#define SIM_ADDRESS_SPACE_H

#include "base.h"

struct address_space {
	GTree *mappings;	/* disjoint, by address */
	GPtrArray *files;	/* each mapped once, however many mappings it backs */
};

struct mapping {
	u64 address;
	u64 size;
	u8 *host;
	bool writable;
};

void address_space_init(struct address_space *space);
void address_space_destroy(struct address_space *space);

/* Returns 0 or an errno. The caller keeps @fd. */
int address_space_map(struct address_space *space, u64 address, u64 size, int fd, u64 offset,
		      bool writable);
void address_space_unmap(struct address_space *space, u64 address, u64 size);
const struct mapping *address_space_find(struct address_space *space, u64 address);

#endif
