/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM efa

#if !defined(EFA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define EFA_TRACE_H

#include <linux/tracepoint.h>

#include "efa.h"

/* Room for a PCI address, such as 0000:00:06.0. */
#define EFA_BDF_SIZE	16

TRACE_EVENT(efa_admin_submit,
	    TP_PROTO(const struct efa_dev *dev, u16 id, u8 opcode),
	    TP_ARGS(dev, id, opcode),
	    TP_STRUCT__entry(__array(char, function, EFA_BDF_SIZE)
			     __field(u16, id)
			     __field(u8, opcode)),
	    TP_fast_assign(strscpy(__entry->function, pci_name(dev->pdev), EFA_BDF_SIZE);
			   __entry->id = id;
			   __entry->opcode = opcode;),
	    TP_printk("%s id=%u opcode=%u", __entry->function, __entry->id, __entry->opcode));

TRACE_EVENT(efa_admin_finish,
	    TP_PROTO(const struct efa_dev *dev, u16 id, int err, u8 status),
	    TP_ARGS(dev, id, err, status),
	    TP_STRUCT__entry(__array(char, function, EFA_BDF_SIZE)
			     __field(int, err)
			     __field(u16, id)
			     __field(u8, status)),
	    TP_fast_assign(strscpy(__entry->function, pci_name(dev->pdev), EFA_BDF_SIZE);
			   __entry->err = err;
			   __entry->id = id;
			   __entry->status = status;),
	    TP_printk("%s id=%u err=%d status=%u", __entry->function, __entry->id, __entry->err,
		      __entry->status));

#endif /* EFA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE efa_trace
#include <trace/define_trace.h>
