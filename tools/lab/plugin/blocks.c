// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QEMU plugin that counts the runs of each block of guest code, in a file
 * that efalab/blocks.py reads while the guest runs. Those counts need a single CPU.
 *
 * It also follows calls and returns, to count apart the runs on behalf of our code,
 * and if asked, each CPU's writes on that behalf to each cache line of memory.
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
#define MAX_LINES	(1 << 20)
#define MAX_CPUS	16
#define LINE_BYTES	64

int qemu_plugin_version = 7;

/* Whose code it is. Most is that of whoever has called it. Writes for UPKEEP do not count. */
enum owner { CALLERS, OURS, OTHERS, NEW_STACK, UPKEEP };

struct block {
	uint64_t address;	/* 0 for all of user space */
	uint64_t instructions;
	uint64_t runs, own_runs;
	uint32_t owner, generation;
};

struct line {
	uint64_t address;
	/* The block that last wrote to it after another CPU had. */
	uint64_t taker;
	uint64_t last_cpu;
	uint64_t writes[MAX_CPUS];
};

static struct {
	uint64_t count, line_count;
	/* The reader's: nothing counts from this function's start until its caller goes on. */
	uint64_t skipped, caller, caller_end;
	/* The reader's too. It changes the generation after the ranges. */
	uint64_t generation;
	struct {
		uint64_t start, end, owner;
	} ranges[MAX_RANGES];
	struct block blocks[MAX_BLOCKS];
	struct line lines[MAX_LINES];
} *file;

static struct cpu {
	bool skipping;
	/* A bit for each frame that runs on our behalf, or for upkeep. The innermost is lowest. */
	uint64_t own, upkeep;
} cpus[MAX_CPUS];

/* By address. NULL unless writes are counted. */
static GHashTable *lines;
/* Each CPU has a thread. This guards the two tables, and the lines. */
static GMutex lock;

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
	uint32_t generation = file->generation, owner = block->address ? CALLERS : NEW_STACK;

	for (int i = 0; i < MAX_RANGES; i++)
		if (block->address >= file->ranges[i].start && block->address < file->ranges[i].end)
			owner = file->ranges[i].owner;
	block->owner = owner;
	g_atomic_int_set(&block->generation, generation);
}

static void count_run(unsigned int index, void *data)
{
	struct cpu *cpu = &cpus[index];
	struct block *block = data;

	if (cpu->skipping)
		cpu->skipping = block->address < file->caller || block->address >= file->caller_end;
	else
		cpu->skipping = file->skipped && block->address == file->skipped;

	if (block->generation != file->generation)
		find_owner(block);
	switch (block->owner) {
	case UPKEEP:
		cpu->upkeep |= 1;
		cpu->own |= 1;
		break;
	case OURS:
		cpu->own |= 1;
		break;
	case OTHERS:
		cpu->upkeep &= ~1UL;
		cpu->own &= ~1UL;
		break;
	case NEW_STACK:
		cpu->upkeep = 0;
		cpu->own = 0;
	}

	block->runs += !cpu->skipping;
	block->own_runs += !cpu->skipping && (cpu->own & 1);
}

static void called(unsigned int index, void *unused)
{
	struct cpu *cpu = &cpus[index];

	cpu->own = cpu->own << 1 | (cpu->own & 1);
	cpu->upkeep = cpu->upkeep << 1 | (cpu->upkeep & 1);
}

static void returned(unsigned int index, void *unused)
{
	cpus[index].own >>= 1;
	cpus[index].upkeep >>= 1;
}

static void count_write(unsigned int index, uint32_t info, uint64_t address, void *data)
{
	const struct block *block = data;
	struct line *line;

	if (!(cpus[index].own & ~cpus[index].upkeep & 1) ||
	    qemu_plugin_hwaddr_is_io(qemu_plugin_get_hwaddr(info, address)))
		return;

	address -= address % LINE_BYTES;
	g_mutex_lock(&lock);
	line = g_hash_table_lookup(lines, &address);
	if (!line) {
		if (file->line_count == MAX_LINES)
			errx(1, "too many cache lines");
		line = &file->lines[file->line_count];
		*line = (struct line) { .address = address, .last_cpu = index };
		file->line_count++;
		g_hash_table_add(lines, line);
	}
	if (line->last_cpu != index)
		line->taker = block->address;
	line->last_cpu = index;
	line->writes[index]++;
	g_mutex_unlock(&lock);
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
	struct block *block;

	g_mutex_lock(&lock);
	block = g_hash_table_lookup(known, &wanted);
	if (!block) {
		if (file->count == MAX_BLOCKS)
			errx(1, "too many blocks of code");
		block = &file->blocks[file->count];
		*block = wanted;
		file->count++;
		g_hash_table_add(known, block);
	}
	g_mutex_unlock(&lock);

	qemu_plugin_register_vcpu_tb_exec_cb(tb, count_run, 0, block);
	if (address >= 0)
		return;

	follow(qemu_plugin_tb_get_insn(tb, wanted.instructions - 1));
	for (size_t i = 0; lines && i < wanted.instructions; i++)
		qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(tb, i), count_write, 0,
						 QEMU_PLUGIN_MEM_W, block);
}

/* The first argument is counts=PATH. A second has it count writes. */
int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	const char *path = strchr(argv[0], '=') + 1;
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);

	if (fd < 0 || ftruncate(fd, sizeof(*file)))
		err(1, "%s", path);
	file = mmap(NULL, sizeof(*file), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (file == MAP_FAILED)
		err(1, "%s", path);

	if (argc > 1)
		lines = g_hash_table_new(g_int64_hash, g_int64_equal);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated,
					      g_hash_table_new(hash_block, same_block));
	return 0;
}
