// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QEMU plugin that counts the runs of each block of guest code, in a file
 * that efalab/blocks.py reads while the guest runs. It needs a single TCG thread.
 */
#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "qemu.h"

#define MAX_BLOCKS	(4 << 20)

int qemu_plugin_version = 7;

struct block {
	uint64_t address;	/* 0 for all of user space */
	uint64_t instructions;
	uint64_t runs;
};

static struct {
	uint64_t count;
	/* The reader's: nothing counts from this function's start until its caller goes on. */
	uint64_t skipped, caller, caller_end;
	struct block blocks[MAX_BLOCKS];
} *file;

static bool skipping;

static guint hash_block(const void *key)
{
	const struct block *block = key;

	return block->address * 31 + block->instructions;
}

static gboolean same_block(const void *key, const void *other_key)
{
	const struct block *block = key, *other = other_key;

	return block->address == other->address && block->instructions == other->instructions;
}

static void count_run(unsigned int cpu, void *data)
{
	struct block *block = data;

	if (skipping)
		skipping = block->address < file->caller || block->address >= file->caller_end;
	else
		skipping = file->skipped && block->address == file->skipped;
	block->runs += !skipping;
}

static void translated(struct qemu_plugin_tb *tb, void *known)
{
	int64_t address = qemu_plugin_tb_vaddr(tb);
	struct block wanted = { address < 0 ? address : 0, qemu_plugin_tb_n_insns(tb), 0 };
	struct block *block = g_hash_table_lookup(known, &wanted);

	if (!block) {
		if (file->count == MAX_BLOCKS)
			errx(1, "too many blocks of code");
		block = &file->blocks[file->count];
		*block = wanted;
		file->count++;
		g_hash_table_add(known, block);
	}
	qemu_plugin_register_vcpu_tb_exec_cb(tb, count_run, 0, block);
}

/* The one argument is counts=PATH. */
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	const char *path = strchr(argv[0], '=') + 1;
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);

	if (fd < 0 || ftruncate(fd, sizeof(*file)))
		err(1, "%s", path);
	file = mmap(NULL, sizeof(*file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (file == MAP_FAILED)
		err(1, "%s", path);

	qemu_plugin_register_vcpu_tb_trans_cb(id, translated,
					      g_hash_table_new(hash_block, same_block));
	return 0;
}
