/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Telling the adapter what to do: its registers, its admin queue, and its faults. */
#ifndef EFA_CONTROL_H
#define EFA_CONTROL_H

#include "efa.h"

static inline void efa_write_reg(struct efa_dev *dev, u16 offset, u32 value)
{
	writel(value, dev->regs.base + offset);
}

/* How CREATE_CQ and CREATE_EQ give the size of an entry. */
static inline u8 efa_entry_format(size_t size)
{
	return FIELD_PREP(EFA_FORMAT_ENTRY_WORDS, size / sizeof(u32));
}

/* Whether an error of efa_admin_exec() means that the device has been stopped. */
static inline bool efa_err_is_stop(int err)
{
	return err == -ENODEV || err == -ETIMEDOUT;
}

/* efa_regs.c */
int efa_regs_init(struct efa_dev *dev);
int efa_reset(struct efa_dev *dev, enum efa_reset_reason reason);
void efa_reset_unseen(struct efa_dev *dev);
int efa_identify(struct efa_dev *dev);
int efa_read_reg(struct efa_dev *dev, u16 offset, u32 *value);
void efa_write_ring_base(struct efa_dev *dev, u16 offset, dma_addr_t addr);

/* efa_bar.c: doorbells and send rings. */
bool efa_fits_bar(struct efa_dev *dev, int bar, u32 offset, u32 size, u32 align);
void __iomem *efa_map_doorbell(struct efa_dev *dev, u32 offset);
void __iomem *efa_map_send_ring(struct efa_dev *dev, u32 offset, u32 size);
void efa_unmap(struct efa_dev *dev, void __iomem *addr);

/* efa_fault.c */
__printf(3, 4) void efa_fail(struct efa_dev *dev, enum efa_reset_reason reason,
			     const char *fmt, ...);
void efa_wait_for_stop(struct efa_dev *dev);
bool efa_get_fault(struct efa_dev *dev, char fault[EFA_FAULT_SIZE]);
int efa_reject_id(struct efa_dev *dev, const char *kind, u32 id);

/* efa_admin.c */
void efa_admin_init(struct efa_admin *admin);
int efa_admin_open(struct efa_dev *dev);
void efa_admin_close(struct efa_dev *dev);
void efa_admin_poll(struct efa_dev *dev);
int efa_admin_run(struct efa_dev *dev, bool user, unsigned int busy_ms, const struct efa_cmd *cmd,
		  struct efa_resp *resp);
void efa_free_number(struct efa_dev *dev, enum efa_opcode opcode, u16 number);

static inline int efa_admin_exec_for(struct efa_dev *dev, bool user, const struct efa_cmd *cmd,
				     struct efa_resp *resp)
{
	return efa_admin_run(dev, user, dev->admin.timeout_ms, cmd, resp);
}

static inline int efa_admin_exec(struct efa_dev *dev, const struct efa_cmd *cmd,
				 struct efa_resp *resp)
{
	return efa_admin_exec_for(dev, false, cmd, resp);
}

/* efa_features.c */
int efa_read_features(struct efa_dev *dev);
int efa_enable_async_events(struct efa_dev *dev);
void efa_describe_host(struct efa_dev *dev);

/* efa_share.c */
int efa_create_object(struct efa_dev *dev, bool user, const struct efa_cmd *cmd,
		      struct efa_resp *resp);
int efa_alloc_number(struct efa_dev *dev, bool user, enum efa_opcode opcode, u16 *number);
void efa_share_return(struct efa_dev *dev, bool user, enum efa_opcode opcode);

#endif /* EFA_CONTROL_H */
