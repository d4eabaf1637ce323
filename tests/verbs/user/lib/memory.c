// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Kinds of memory to register, and data to move through it. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>

#include "base.h"

void *map_anonymous(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

int memory_file(size_t bytes, bool huge)
{
	int file = memfd_create("test", MFD_ALLOW_SEALING | (huge ? MFD_HUGETLB : 0));

	assert_return_code(file, errno);
	assert_return_code(fallocate(file, 0, 0, bytes), errno);
	assert_return_code(fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK), errno);
	return file;
}

void *map_repeated(int file, size_t window, size_t bytes)
{
	const int protection = PROT_READ | PROT_WRITE;
	uint8_t *memory = mmap(NULL, bytes, protection, MAP_SHARED, file, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	for (size_t offset = window; offset < bytes; offset += window)
		assert_ptr_not_equal(mmap(memory + offset, MIN(window, bytes - offset), protection,
					  MAP_SHARED | MAP_FIXED, file, 0), MAP_FAILED);
	return memory;
}

int udmabuf_of(int file, size_t bytes)
{
	struct udmabuf_create request = { .memfd = file, .size = bytes };
	int device = open("/dev/udmabuf", O_RDWR), dmabuf;

	assert_return_code(device, errno);
	dmabuf = ioctl(device, UDMABUF_CREATE, &request);
	assert_return_code(dmabuf, errno);
	close(device);
	return dmabuf;
}

void fill_fresh(void *memory, size_t bytes)
{
	static __thread uint64_t word;

	for (size_t offset = 0; offset < bytes; offset += sizeof(word)) {
		/* An odd step repeats no word, and changes every byte. */
		word += 0x9e3779b97f4a7c15;
		if (bytes - offset >= sizeof(word))
			memcpy(memory + offset, &word, sizeof(word));
		else
			memcpy(memory + offset, &word, bytes - offset);
	}
}

void assert_filled(const void *memory, size_t bytes, uint8_t value)
{
	const uint8_t *byte = memory;

	for (size_t i = 0; i < bytes; i++)
		if (byte[i] != value)
			fail_msg("byte %zu is %#x, not %#x", i, byte[i], value);
}
