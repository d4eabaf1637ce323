/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One PCI function. It outlives its resets and the guests that attach to it. */
#ifndef SIM_ADAPTER_H
#define SIM_ADAPTER_H

#include "address_space.h"
#include "admin.h"
#include "clock.h"
#include "counters.h"
#include "dma.h"
#include "fault.h"
#include "pci.h"
#include "settings.h"
#include "table.h"
#include "violation.h"

/* In the order in which a reset destroys them. */
enum object_kind {
	OBJECT_QP, OBJECT_COUNTER, OBJECT_CQ, OBJECT_EQ, OBJECT_AH, OBJECT_MR, OBJECT_UAR,
	OBJECT_PD, OBJECT_KINDS
};

enum reset_phase { RESET_IDLE, RESET_STARTING, RESET_HELD, RESET_FINISHING };

#define KEPT_REGISTRATIONS 64

/* How a REG_MR described its memory. */
struct registration {
	const char *form;
	u64 start;
	u64 length;
	u64 page_bytes;
	u32 pages;
	u32 runs;			/* of pages with consecutive DMA addresses */
	u32 leaves;
	u32 chunks;
	bool relaxed_ordering;
};

struct adapter {
	struct fabric *fabric;
	struct clock *clock;
	char *name;
	u8 gid[GID_BYTES];
	const struct profile *profile;
	struct settings settings;
	struct counters counters;
	u32 faults;			/* a bit for each that is in force */
	u32 lies;			/* a bit for each that is yet to be told */
	u64 excused;			/* kinds of violation that we have led the driver into */

	/* The guest's side. */
	bool attached;
	struct pci_function pci;
	struct address_space memory;
	int vector_fds[MAX_VECTORS];	/* eventfds, or -1 */
	int send_ring_fd;
	u8 *send_rings;
	u8 send_ring_page_used[SEND_RING_BAR_BYTES / PAGE_BYTES];

	u32 registers[REG_END / 4 + 1];	/* as last written */
	enum reset_phase reset_phase;
	struct timer reset_timer;
	struct admin admin;
	bool has_host_info;
	struct host_info host_info;

	struct table objects[OBJECT_KINDS];
	u32 alive_at_last_reset[OBJECT_KINDS];
	u64 alive_at_any_reset;
	u64 mr_pages;
	struct registration latest_registrations[KEPT_REGISTRATIONS];
	u64 registrations;		/* ever, so the next slot of that ring */
	u32 eq_numbers_issued;		/* since the guest attached */

	/* The fabric's side. */
	GPtrArray *cut_off;		/* adapters that our packets do not reach */
	bool holding_writes;
	GQueue held_writes;
	u64 bytes_in_flight;
	u64 wire_busy_until;		/* with all that it has been given, in either direction */
	GQueue orphans;			/* cancelled requests whose packets live on */
	GQueue landings;
};

struct adapter *adapter_new(struct fabric *fabric, const char *name, const struct profile *profile);
void adapter_free(struct adapter *adapter);
void adapter_attach(struct adapter *adapter);
void adapter_detach(struct adapter *adapter);

/* Stops all DMA and forgets all queues, objects and faults. */
void adapter_reset(struct adapter *adapter);
/* The same, at once, and it clears the registers. */
void adapter_power_on(struct adapter *adapter);
/* The same from the bus, which clears configuration space too. */
void adapter_reset_function(struct adapter *adapter);
void adapter_write_config(struct adapter *adapter, u32 offset, const u8 *data, u32 size);

/* Takes over @fd, which may be -1. */
void adapter_set_vector(struct adapter *adapter, u32 vector, int fd);
/* Returns whether the interrupt was sent. */
bool adapter_interrupt(struct adapter *adapter, u32 vector);

/* Starts @timer for @delay plus, with reordering on, a random time. */
void adapter_schedule(struct adapter *adapter, struct timer *timer, u64 delay);

/* Counts an event in @counter if one with a later serial has overtaken it. */
void adapter_note_order(struct adapter *adapter, enum counter counter, u64 *latest, u64 serial);

static inline bool adapter_can(const struct adapter *adapter, u32 capabilities)
{
	return (adapter->settings.capabilities & capabilities) == capabilities;
}

static inline bool adapter_has_feature(const struct adapter *adapter, u32 feature)
{
	return feature < 16 && adapter->profile->features & BIT(feature);
}

static inline bool adapter_has_fault(const struct adapter *adapter, enum fault fault)
{
	return adapter->faults & BIT(fault);
}

static inline bool adapter_is_halted(const struct adapter *adapter)
{
	return adapter->faults & HALTING_FAULTS;
}

static inline void count(struct adapter *adapter, enum counter counter, u64 amount)
{
	adapter->counters.count[counter] += amount;
}

/* bar.c: the caller has checked that the access lies inside the BAR. */
void bar_read(struct adapter *adapter, u32 bar, u32 offset, void *data, u32 size);
void bar_write(struct adapter *adapter, u32 bar, u32 offset, const void *data, u32 size);

/* registers.c */
void register_write(struct adapter *adapter, u32 offset, u32 value);

#endif
