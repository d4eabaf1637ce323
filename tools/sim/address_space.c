// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "address_space.h"

struct backing_file {
	dev_t device;
	ino_t inode;
	u64 size;
	u8 *host;
};

static void backing_file_free(void *data)
{
	struct backing_file *file = data;

	munmap(file->host, file->size);
	g_free(file);
}

/* Sets errno on failure. */
static struct backing_file *backing_file_get(struct address_space *space, int fd)
{
	struct backing_file *file;
	struct stat st;
	void *host;

	if (fstat(fd, &st))
		return NULL;
	for (u32 i = 0; i < space->files->len; i++) {
		file = space->files->pdata[i];
		if (file->device == st.st_dev && file->inode == st.st_ino)
			return file;
	}

	host = mmap(NULL, st.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (host == MAP_FAILED)
		return NULL;
	file = g_new(struct backing_file, 1);
	*file = (struct backing_file){ st.st_dev, st.st_ino, st.st_size, host };
	g_ptr_array_add(space->files, file);
	return file;
}

static u64 last_address(const struct mapping *mapping)
{
	return mapping->address + mapping->size - 1;
}

/* Overlapping ranges are equal, so that a look-up finds any overlap. */
static int compare_mappings(const void *first, const void *second, void *unused)
{
	const struct mapping *a = first, *b = second;

	if (last_address(a) < b->address)
		return -1;
	return a->address > last_address(b);
}

void address_space_init(struct address_space *space)
{
	space->mappings = g_tree_new_full(compare_mappings, NULL, g_free, NULL);
	space->files = g_ptr_array_new_with_free_func(backing_file_free);
}

void address_space_destroy(struct address_space *space)
{
	g_tree_unref(space->mappings);
	g_ptr_array_unref(space->files);
}

static void insert(struct address_space *space, u64 address, u64 size, u8 *host, bool writable)
{
	struct mapping *mapping = g_new(struct mapping, 1);

	*mapping = (struct mapping){ address, size, host, writable };
	g_tree_insert(space->mappings, mapping, mapping);
}

int address_space_map(struct address_space *space, u64 address, u64 size, int fd, u64 offset,
		      bool writable)
{
	struct backing_file *file = backing_file_get(space, fd);

	if (!file)
		return errno;
	if (!size || size - 1 > ~address || offset > file->size || size > file->size - offset)
		return EINVAL;
	address_space_unmap(space, address, size);
	insert(space, address, size, file->host + offset, writable);
	return 0;
}

void address_space_unmap(struct address_space *space, u64 address, u64 size)
{
	struct mapping hole = { .address = address, .size = MIN(size - 1, ~address) + 1 };
	struct mapping *found;

	while (size && (found = g_tree_lookup(space->mappings, &hole))) {
		struct mapping old = *found;

		g_tree_remove(space->mappings, &old);
		if (old.address < address)
			insert(space, old.address, address - old.address, old.host, old.writable);
		if (last_address(&old) > last_address(&hole)) {
			u64 skip = last_address(&hole) + 1 - old.address;

			insert(space, old.address + skip, old.size - skip, old.host + skip,
			       old.writable);
		}
	}
}

const struct mapping *address_space_find(struct address_space *space, u64 address)
{
	struct mapping byte = { .address = address, .size = 1 };

	return g_tree_lookup(space->mappings, &byte);
}
