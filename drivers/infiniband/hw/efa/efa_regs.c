// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Register access and reset.
 *
 * The device does not support loads from its BARs. To read a register, we
 * write its offset to another one, and the value arrives by DMA.
 */
#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/iopoll.h>

#include "efa_control.h"

#define EFA_READ_TIMEOUT_MS	50
#define EFA_READ_POLL_US	20
/* A request is repeated for this long, as a device in reset drops it. */
#define EFA_READ_PATIENCE_US	USEC_PER_SEC
#define EFA_RESET_POLL_US	20000
#define EFA_LONGEST_RESET_MS	(FIELD_MAX(EFA_CAPS_RESET_TIMEOUT) * EFA_CAPS_TIMEOUT_UNIT_MS)

static void efa_write_reply_addr(struct efa_dev *dev)
{
	/* Unlike the rings' addresses, this one goes high half first. */
	efa_write_reg(dev, EFA_REG_READ_REPLY + EFA_REG_HIGH_HALF,
		      upper_32_bits(dev->regs.reply_dma));
	efa_write_reg(dev, EFA_REG_READ_REPLY, lower_32_bits(dev->regs.reply_dma));
}

void efa_write_ring_base(struct efa_dev *dev, u16 offset, dma_addr_t addr)
{
	efa_write_reg(dev, offset, lower_32_bits(addr));
	efa_write_reg(dev, offset + EFA_REG_HIGH_HALF, upper_32_bits(addr));
}

static int efa_read_once(struct efa_dev *dev, u16 offset, u32 *value)
{
	struct efa_regs *regs = &dev->regs;
	struct efa_read_reply *reply = regs->reply;
	u16 id = ++regs->read_id;
	__le16 seen;
	int err;

	lockdep_assert_held(&regs->read_lock);

	/* Whatever the buffer holds now must not pass for the answer. */
	WRITE_ONCE(reply->id, cpu_to_le16(id - 1));
	efa_write_reg(dev, EFA_REG_READ_REQUEST,
		      FIELD_PREP(EFA_READ_ID, id) | FIELD_PREP(EFA_READ_OFFSET, offset));

	err = read_poll_timeout(READ_ONCE, seen, le16_to_cpu(seen) == id, EFA_READ_POLL_US,
				regs->read_timeout_ms * USEC_PER_MSEC, false, reply->id);
	if (err)
		return err;

	/* Load the id before the rest of the reply. */
	dma_rmb();
	if (le16_to_cpu(READ_ONCE(reply->offset)) != offset)
		return -EIO;

	*value = le32_to_cpu(READ_ONCE(reply->value));
	return 0;
}

/* Return: 0, -ETIMEDOUT for no answer, or -EIO for another register's. Sleeps. */
int efa_read_reg(struct efa_dev *dev, u16 offset, u32 *value)
{
	int err;

	guard(mutex)(&dev->regs.read_lock);
	return read_poll_timeout(efa_read_once, err, err != -ETIMEDOUT, 0, EFA_READ_PATIENCE_US,
				 false, dev, offset, value) ?: err;
}

static int efa_wait_resetting(struct efa_dev *dev, bool resetting)
{
	/* To the helper, a limit of 0 is none. */
	u64 limit_us = max(dev->regs.reset_timeout_ms, 1U) * USEC_PER_MSEC;
	u32 status;
	int err;

	return read_poll_timeout(efa_read_reg, err,
				 !err && !!(status & EFA_STATUS_RESETTING) == resetting,
				 EFA_RESET_POLL_US, limit_us, false, dev, EFA_REG_STATUS, &status);
}

/* Return: 0 once the device has dropped every object and ended all DMA. */
int efa_reset(struct efa_dev *dev, enum efa_reset_reason reason)
{
	int err;

	efa_write_reg(dev, EFA_REG_CONTROL,
		      EFA_CONTROL_RESET | FIELD_PREP(EFA_CONTROL_REASON, reason));
	/* That write made the device forget where replies go. */
	efa_write_reply_addr(dev);

	err = efa_wait_resetting(dev, true);
	/* Even on failure, so that a slow device is not held in reset for good. */
	efa_write_reg(dev, EFA_REG_CONTROL, 0);

	return err ?: efa_wait_resetting(dev, false);
}

/* With bus mastering off, we cannot see a phase end. Each gets the longest that it may take. */
void efa_reset_unseen(struct efa_dev *dev)
{
	efa_write_reg(dev, EFA_REG_CONTROL, EFA_CONTROL_RESET);
	msleep(EFA_LONGEST_RESET_MS);
	efa_write_reg(dev, EFA_REG_CONTROL, 0);
	msleep(EFA_LONGEST_RESET_MS);
}

/* The DMA mask must still be 32 bits: the real one is in a register. */
int efa_regs_init(struct efa_dev *dev)
{
	struct efa_regs *regs = &dev->regs;

	regs->reply = dmam_alloc_coherent(&dev->pdev->dev, sizeof(*regs->reply),
					  &regs->reply_dma, GFP_KERNEL);
	if (!regs->reply)
		return -ENOMEM;

	mutex_init(&regs->read_lock);
	regs->read_timeout_ms = EFA_READ_TIMEOUT_MS;
	efa_write_reply_addr(dev);
	return 0;
}

/* The firmware may still be starting, after a function reset. */
static int efa_check_ready(struct efa_dev *dev)
{
	u32 status;
	int err;

	read_poll_timeout(efa_read_reg, err, !err && (status & EFA_STATUS_READY),
			  EFA_RESET_POLL_US, EFA_LONGEST_RESET_MS * USEC_PER_MSEC, false,
			  dev, EFA_REG_STATUS, &status);
	if (err)
		return dev_err_probe(&dev->pdev->dev, err, "cannot read the status register\n");
	if (!(status & EFA_STATUS_READY))
		return dev_err_probe(&dev->pdev->dev, -EIO, "device is not ready (status %#x)\n",
				     status);
	return 0;
}

static int efa_read_caps(struct efa_dev *dev)
{
	u32 caps, admin_timeout;
	int err;

	err = efa_read_reg(dev, EFA_REG_CAPS, &caps);
	if (err)
		return dev_err_probe(&dev->pdev->dev, err, "cannot read the capabilities\n");

	dev->dma_width = FIELD_GET(EFA_CAPS_DMA_WIDTH, caps);
	dev->regs.reset_timeout_ms = FIELD_GET(EFA_CAPS_RESET_TIMEOUT, caps) *
				     EFA_CAPS_TIMEOUT_UNIT_MS;
	if (!dev->regs.reset_timeout_ms || dev->dma_width < 32 || dev->dma_width > 64)
		return dev_err_probe(&dev->pdev->dev, -EIO,
				     "device reports an unusable reset timeout (%u ms) or DMA width (%u bits)\n",
				     dev->regs.reset_timeout_ms, dev->dma_width);

	admin_timeout = FIELD_GET(EFA_CAPS_ADMIN_TIMEOUT, caps);
	if (admin_timeout)
		dev->admin.timeout_ms = admin_timeout * EFA_CAPS_TIMEOUT_UNIT_MS;
	return 0;
}

static int efa_check_versions(struct efa_dev *dev)
{
	u32 api, controller;
	int err;

	err = efa_read_reg(dev, EFA_REG_API_VERSION, &api) ?:
	      efa_read_reg(dev, EFA_REG_CONTROLLER_VERSION, &controller);
	if (err)
		return dev_err_probe(&dev->pdev->dev, err, "cannot read the versions\n");
	if (!api || !(controller & EFA_CONTROLLER_RELEASE))
		return dev_err_probe(&dev->pdev->dev, -EOPNOTSUPP,
				     "interface %#x or controller %#x is too old\n",
				     api, controller);

	dev->api_version = api;
	return 0;
}

/* Take the device over from its last owner, and see that we can drive it. */
int efa_identify(struct efa_dev *dev)
{
	int err;

	err = efa_check_ready(dev) ?: efa_read_caps(dev);
	if (err)
		return err;

	err = efa_reset(dev, EFA_RESET_NORMAL);
	if (err)
		return dev_err_probe(&dev->pdev->dev, err, "reset did not finish\n");

	return efa_check_versions(dev) ?: efa_check_ready(dev);
}
