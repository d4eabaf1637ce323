// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QEMU plugin that counts the runs of each block of guest code, in a file
 * that efalab/blocks.py reads while the guest runs. It needs a single TCG thread.
 *
 * It also follows calls and returns, to count apart the runs on behalf of our code.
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
#define MAX_RANGES	16

int qemu_plugin_version = 7;

/* Whose code it is. Most is that of whoever has called it. */
enum owner { CALLERS, OURS, OTHERS, NEW_STACK };

struct block {
	uint64_t address;	/* 0 for all of user space */
	uint64_t instructions;
	uint64_t runs, own_runs;
	uint32_t owner, generation;
};

static struct {
	uint64_t count;
	/* The reader's: nothing counts from this function's start until its caller goes on. */
	uint64_t skipped, caller, caller_end;
	/* The reader's too. It changes the generation after the ranges. */
	uint64_t generation;
	struct {
		uint64_t start, end, owner;
	} ranges[MAX_RANGES];
	struct block blocks[MAX_BLOCKS];
} *file;

static bool skipping;
/* A bit for each frame that runs on our behalf, with the innermost lowest. */
static uint64_t frames;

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

static void find_owner(struct block *block)
{
	block->generation = file->generation;
	block->owner = block->address ? CALLERS : NEW_STACK;
	for (int i = 0; i < MAX_RANGES; i++)
		if (block->address >= file->ranges[i].start && block->address < file->ranges[i].end)
			block->owner = file->ranges[i].owner;
}

static void count_run(unsigned int cpu, void *data)
{
	struct block *block = data;

	if (skipping)
		skipping = block->address < file->caller || block->address >= file->caller_end;
	else
		skipping = file->skipped && block->address == file->skipped;

	if (block->generation != file->generation)
		find_owner(block);
	if (block->owner == NEW_STACK)
		frames = 0;
	else if (block->owner != CALLERS)
		frames = (frames & ~1UL) | (block->owner == OURS);

	block->runs += !skipping;
	block->own_runs += !skipping && (frames & 1);
}

static void called(unsigned int cpu, void *unused)
{
	frames = frames << 1 | (frames & 1);
}

static void returned(unsigned int cpu, void *unused)
{
	frames >>= 1;
}

/* On the instruction, as a block that touches a device is cut short and begun again. */
static void follow(struct qemu_plugin_insn *last)
{
	uint8_t bytes[16] = {}, *op = bytes;

	qemu_plugin_insn_data(last, bytes, sizeof(bytes) - 2);
	/* Prefixes. */
	while (*op == 0x2e || *op == 0x3e || (*op & 0xf0) == 0x40)
		op++;

	if (*op == 0xe8 || (*op == 0xff && (op[1] & 0x38) == 0x10))
		qemu_plugin_register_vcpu_insn_exec_cb(last, called, 0, NULL);
	else if (*op == 0xc3)
		qemu_plugin_register_vcpu_insn_exec_cb(last, returned, 0, NULL);
}

static void translated(struct qemu_plugin_tb *tb, void *known)
{
	int64_t address = qemu_plugin_tb_vaddr(tb);
	struct block wanted = { address < 0 ? address : 0, qemu_plugin_tb_n_insns(tb) };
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
	if (address < 0)
		follow(qemu_plugin_tb_get_insn(tb, wanted.instructions - 1));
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
