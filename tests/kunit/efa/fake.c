// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fake adapter's registers and admin queue. */
#include <linux/crc16.h>
#include <linux/dma-direct.h>

#include "fake.h"

struct fake *fake;

static const u8 default_responses[21][64] = {
	[1] = {				/* CREATE_QP */
		[8] = 0xd4, 0xc3, 0xb2, 0xa1,
		[12] = 0x21, 0x43,
		[20] = 0x00, 0x20, 0, 0,
		[24] = 0x04, 0x20, 0, 0,
		[28] = 0x48, 0x01, 0, 0,
	},
	[5] = { [8] = 0x0d, 0x0c },	/* CREATE_AH */
	[7] = { [8] = 0x77, 0x66, 0x05, 0, 0x99, 0x88, 0x07, 0x06 }, /* REG_MR */
	[9] = { [8] = 0x0b, 0x0a, [12] = 0x08, 0x10, 0, 0, [16] = 1 }, /* CREATE_CQ */
	[14] = { [8] = 0x34, 0x12 },	/* ALLOC_PD */
	[16] = { [8] = 0x08, 0x07 },	/* ALLOC_UAR */
	[18] = { [8] = 0x01, 0x02 },	/* CREATE_EQ */
	[20] = { [8] = 0x33, 0x22, 0x11, 0, 0x33, 0x22, 0x11, 0 }, /* ALLOC_MR */
};

static const u8 default_features[10][64] = {
	[1] = {
		[8] = 0xfe,				/* features */
		[16] = 0x00, 0xf0, 0xff, 0xff,		/* page sizes */
		[28] = 1,				/* admin level */
		[36] = 4,				/* doorbell BAR */
		[40] = 0x0b,				/* capabilities */
		[44] = 0, 0, 0, 0x40,			/* RDMA size */
		[48] = 1, 2, 3, 4, 5, 6, 7, 8,		/* GUID */
		[56] = 0x90, 0x01,			/* link speed */
	},
	[2] = { [8] = 0x3f },
	[3] = { [8] = 0xfe, 0x80, [23] = 0x42, [24] = 0xe0, 0x22 },
	[4] = {
		[8] = 0x00, 0x01,			/* QPs */
		[12] = 0x80,				/* SQ depth */
		[16] = 32,				/* inline */
		[20] = 0x00, 0x80,			/* RQ descriptors */
		[24] = 0x00, 0x02,			/* CQs */
		[28] = 0x00, 0x40,			/* CQ depth */
		[32] = 2, 0, 4, 0,			/* sub-CQs, least SQ depth */
		[36] = 2, 0, 3, 0,			/* SGEs */
		[40] = 0, 0, 0x04, 0,			/* MRs */
		[44] = 0, 0, 0x80, 0x01,		/* MR pages */
		[48] = 0x01, 0x01,			/* PDs */
		[52] = 0x00, 0x04,			/* AHs */
		[56] = 0x00, 0x20,			/* SQ bytes */
		[60] = 1, 0, 16, 0,			/* RDMA SGEs, batch */
	},
	[7] = { [8] = 32, [12] = 4, [16] = 1 },
};

static void *fake_host_memory(u32 reg)
{
	u64 addr = (u64)fake->regs[reg / 4 + 1] << 32 | fake->regs[reg / 4];

	return addr ? phys_to_virt(dma_to_phys(&fake->pdev.dev, addr)) : NULL;
}

static void fake_read_request(u32 request)
{
	u8 *reply = fake_host_memory(0x60);
	u16 offset = request >> 16;

	if (!reply || fake->dma_disabled)
		return;
	if (fake->dropped_reads) {
		fake->dropped_reads--;
		return;
	}

	put_unaligned_le32(fake->regs[offset / 4], reply + 4);
	put_unaligned_le16(offset + fake->misdirect_reads, reply + 2);
	put_unaligned_le16(request, reply);
}

static void fake_control(u32 control)
{
	if (!(control & 1)) {
		fake->regs[0x58 / 4] &= ~0x08;
		return;
	}

	if (fake->on_fence)
		fake->on_fence();
	fake->resets++;
	fake->reset_control = control;
	fake->regs[0x58 / 4] |= 0x08;
	fake->regs[0x60 / 4] = 0;
	fake->regs[0x64 / 4] = 0;
}

static void fake_interrupt(struct irq_work *work)
{
	efa_admin_poll(&fake->dev);
}

void fake_respond(u16 id, const u8 response[64])
{
	u8 *entry = fake_host_memory(0x20) + fake->acq_tail % 32 * 64;
	u8 bytes[64];

	memcpy(bytes, response, 64);
	put_unaligned_le16(id, bytes);
	bytes[3] = fake->acq_tail++ / 32 % 2 ? 0 : 1;
	if (fake->regs[0x00 / 4] >= 2)
		put_unaligned_le16(~crc16(0xffff, bytes, 64), bytes + 4);
	bytes[63] ^= fake->corrupt_responses;

	memcpy(entry, bytes, 3);
	memcpy(entry + 4, bytes + 4, 60);
	/* The phase becomes visible last. */
	smp_store_release(&entry[3], bytes[3]);

	if (!fake->lose_interrupts)
		irq_work_queue(&fake->interrupt);
}

static void fake_run_command(const u8 *command)
{
	static const u8 busy[64] = { [2] = 7 };
	const u8 *response = fake->responses[command[2]];

	if (command[2] == 11)
		response = fake->features[command[17]];
	if (command[2] == 4 && fake->on_fence)
		fake->on_fence();
	if (fake->busy_responses) {
		fake->busy_responses--;
		response = busy;
	}
	fake->successes[command[2]] += !response[2];
	fake_respond(get_unaligned_le16(command), response);
}

u8 *fake_command_entry(u32 index)
{
	return fake_host_memory(0x10) + index % 32 * (fake->regs[0x18 / 4] >> 16);
}

static void fake_admin_doorbell(u32 count)
{
	while ((fake->asq_head & 0xffff) != (count & 0xffff)) {
		const u8 *entry = fake_command_entry(fake->asq_head++);
		u8 *command = fake->commands[fake->num_commands % FAKE_LOG_SIZE];

		memcpy(command, entry, 4);
		memcpy(command + 4, entry + (fake->regs[0x18 / 4] >> 16 == 128 ? 12 : 4), 60);
		/* Pairs with the acquire of a test that waits for commands. */
		smp_store_release(&fake->num_commands, fake->num_commands + 1);
		wake_up(&fake->command_wait);
		if (!fake->hold_commands)
			fake_run_command(command);
	}
}

static struct fake_write fake_record(void __iomem *addr, u32 value)
{
	struct fake_write write = { .value = value };
	u8 *byte = (u8 __force *)addr;

	while (byte < fake->bars[write.bar] || byte >= fake->bars[write.bar] + FAKE_BAR_SIZE)
		write.bar += 2;
	write.offset = byte - fake->bars[write.bar];

	fake->writes[fake->num_writes++ % FAKE_LOG_SIZE] = write;
	return write;
}

void fake_writel(u32 value, void __iomem *addr)
{
	struct fake_write write = fake_record(addr, value);

	if (write.bar || fake->unplugged)
		return;

	fake->regs[write.offset / 4] = value;
	if (write.offset == 0x2c)
		fake_admin_doorbell(value);
	else if (write.offset == 0x54)
		fake_control(value);
	else if (write.offset == 0x5c)
		fake_read_request(value);
}

/* An entry's last word is recorded as the whole of it. */
void fake_write_word(u64 value, void __iomem *to)
{
	*(__le64 __force *)to = cpu_to_le64(value);
	if (++fake->ring_words % 8 == 0)
		fake_record(to + 8 - 64, 64);
}

void __iomem *fake_map(struct pci_dev *pdev, int bar, unsigned long offset, unsigned long size)
{
	fake->mappings++;
	return (void __force __iomem *)fake->bars[bar] + offset;
}

void fake_unmap(struct pci_dev *pdev, void __iomem *addr)
{
	fake->mappings--;
}

void fake_clear_master(struct pci_dev *pdev)
{
	fake->dma_disabled = true;
}

bool fake_is_present(struct pci_dev *pdev)
{
	return !fake->unplugged;
}

void fake_forget(void)
{
	fake->num_writes = 0;
	fake->num_commands = 0;
}

const u8 *fake_last_command(void)
{
	return fake->commands[(fake->num_commands - 1) % FAKE_LOG_SIZE];
}

/* The id and the phase vary, and have tests of their own. */
void fake_expect_command(struct kunit *test, const u8 expected[64])
{
	u8 command[64];

	KUNIT_ASSERT_GT(test, fake->num_commands, 0);
	memcpy(command, fake_last_command(), 64);
	command[0] = 0;
	command[1] &= 0xf0;
	command[3] &= 0xfe;
	KUNIT_EXPECT_MEMEQ(test, command, expected, 64);
}

/* Expect exactly these writes since the last call, or since fake_forget(). */
void fake_expect_writes(struct kunit *test, const struct fake_write *expected, size_t count)
{
	KUNIT_EXPECT_EQ(test, fake->num_writes, count);
	KUNIT_EXPECT_MEMEQ(test, &fake->writes[0], expected, count * sizeof(*expected));
	fake->num_writes = 0;
}

static void fake_release(struct device *dev)
{
}

static void fake_exit(void *context)
{
	struct kunit *test = context;

	KUNIT_EXPECT_EQ(test, fake->mappings, 0);
	efa_linger_drain(&fake->dev);
	irq_work_sync(&fake->interrupt);
	destroy_workqueue(fake->dev.wq);
	put_device(&fake->pdev.dev);
}

/* An adapter whose registers can be read. */
int fake_init(struct kunit *test)
{
	struct device *dev;
	int bar;

	fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, fake);
	memset(&rig, 0, sizeof(rig));

	memcpy(fake->responses, default_responses, sizeof(default_responses));
	memcpy(fake->features, default_features, sizeof(default_features));
	fake->regs[0x00 / 4] = 0x0001;
	fake->regs[0x04 / 4] = 0x0001;
	fake->regs[0x08 / 4] = 0x3003;
	fake->regs[0x58 / 4] = 0x0001;
	init_waitqueue_head(&fake->command_wait);
	init_irq_work(&fake->interrupt, fake_interrupt);

	for (bar = 0; bar < PCI_STD_NUM_BARS; bar += 2) {
		fake->bars[bar] = kunit_kzalloc(test, FAKE_BAR_SIZE, GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, fake->bars[bar]);
		fake->pdev.resource[bar] = DEFINE_RES_MEM(0x100000, FAKE_BAR_SIZE);
	}

	dev = &fake->pdev.dev;
	dev->init_name = "efa-fake";
	dev->release = fake_release;
	device_initialize(dev);
	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(64)), 0);

	fake->verbs.dev = &fake->dev;
	fake->dev.regs.base = (void __force __iomem *)fake->bars[0];
	efa_dev_init(&fake->dev, &fake->pdev, alloc_ordered_workqueue("efa-fake", WQ_MEM_RECLAIM));
	KUNIT_ASSERT_NOT_NULL(test, fake->dev.wq);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, fake_exit, test), 0);

	return efa_regs_init(&fake->dev);
}

/* An adapter that runs admin commands. */
int fake_init_admin(struct kunit *test)
{
	int err;

	err = fake_init(test) ?: efa_identify(&fake->dev) ?: efa_admin_open(&fake->dev) ?:
	      efa_aenq_open(&fake->dev);
	fake->resets = 0;
	fake_forget();
	return err;
}

/* An adapter with one EQ, ready for verbs. */
int fake_init_device(struct kunit *test)
{
	int err;

	err = fake_init_admin(test);
	if (err)
		return err;

	fake->dev.num_vectors = 2;
	return efa_read_features(&fake->dev) ?:
	       efa_alloc_number(&fake->dev, false, EFA_CMD_ALLOC_UAR, &fake->dev.uarn) ?:
	       efa_eqs_create(&fake->dev);
}
