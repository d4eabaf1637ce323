// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* BAR 0: readless reads, the reset handshake and the set-up of the admin rings. */
#include "objects.h"

#define CONTROLLER_VERSION	0x00000001
#define RESET_TIMEOUT		10	/* tenths of a second */

/* Zero where there is no register to write. */
static const u32 writable_bits[REG_END] = {
	[REG_ASQ_BASE_LOW]	= ~0U,
	[REG_ASQ_BASE_HIGH]	= ~0U,
	[REG_ASQ_CONFIG]	= ~0U,
	[REG_ACQ_BASE_LOW]	= ~0U,
	[REG_ACQ_BASE_HIGH]	= ~0U,
	[REG_ACQ_CONFIG]	= ~0U,
	[REG_ASQ_DOORBELL]	= DOORBELL_COUNT,
	[REG_AENQ_CONFIG]	= ~0U,
	[REG_AENQ_BASE_LOW]	= ~0U,
	[REG_AENQ_BASE_HIGH]	= ~0U,
	[REG_AENQ_DOORBELL]	= ~0U,
	[REG_IRQ_MASK]		= BIT(0),
	[REG_CONTROL]		= CONTROL_RESET | CONTROL_REASON,
	[REG_READ_REQUEST]	= ~0U,
	[REG_READ_REPLY_LOW]	= ~0U,
	[REG_READ_REPLY_HIGH]	= ~0U,
	[REG_EQ_DOORBELL]	= EQ_DOORBELL_NUMBER | DOORBELL_ARM,
};

static u64 address_at(struct adapter *adapter, u32 low_offset)
{
	const u32 *halves = &adapter->registers[low_offset / 4];

	return (u64)halves[1] << 32 | halves[0];
}

static u32 register_value(struct adapter *adapter, u32 offset)
{
	switch (offset) {
	case REG_API_VERSION:
		return adapter->settings.api_version;
	case REG_CONTROLLER_VERSION:
		return CONTROLLER_VERSION;
	case REG_CAPS:
		return CAPS_CONTIGUOUS_RINGS | field_prep(CAPS_RESET_TIMEOUT, RESET_TIMEOUT) |
		       field_prep(CAPS_DMA_WIDTH, DMA_WIDTH);
	case REG_STATUS:
		return STATUS_READY | (adapter->reset_phase >= RESET_HELD ? STATUS_RESETTING : 0) |
		       (adapter->faults & FATAL_FAULTS ? STATUS_FATAL : 0);
	default:
		violation(adapter, V_REGISTER_ACCESS, "read request for %#x", offset);
		return ~0U;
	}
}

static void answer_read(struct adapter *adapter, u32 request)
{
	u64 address = address_at(adapter, REG_READ_REPLY_LOW);
	struct read_reply reply = {
		.id = field_get(READ_REQUEST_ID, request),
		.offset = field_get(READ_REQUEST_OFFSET, request),
	};

	fault_check_inherited(adapter);
	if (!address) {
		violation(adapter, V_READ_REPLY_UNSET, "read request for %#x", reply.offset);
		return;
	}
	if (adapter->settings.silent_reset && adapter->reset_timer.position)
		return;
	reply.value = register_value(adapter, reply.offset);
	dma_publish(adapter, address, &reply, sizeof(reply), 0, sizeof(reply.id));
}

static void end_reset_phase(struct timer *timer)
{
	struct adapter *adapter = container_of(timer, struct adapter, reset_timer);

	if (adapter->reset_phase == RESET_STARTING) {
		adapter->reset_phase = RESET_HELD;
		return;
	}
	/* Only now does DMA stop. */
	adapter_reset(adapter);
	adapter->reset_phase = RESET_IDLE;
}

static void begin_reset_phase(struct adapter *adapter, enum reset_phase phase)
{
	adapter->reset_phase = phase;
	adapter->reset_timer.expire = end_reset_phase;
	timer_start(adapter->clock, &adapter->reset_timer,
		    adapter->settings.reset_ms * USEC_PER_MSEC, false);
}

static void write_control(struct adapter *adapter, u32 value)
{
	if (field_get(CONTROL_REASON, value) > RESET_REASON_MAX)
		violation(adapter, V_REGISTER_RESERVED, "reset reason in %#x", value);

	if (value & CONTROL_RESET) {
		memset(adapter->registers, 0, sizeof(adapter->registers));
		begin_reset_phase(adapter, RESET_STARTING);
		return;
	}
	if (adapter->reset_phase == RESET_STARTING)
		violation(adapter, V_RESET_SEQUENCE, "reset released before STATUS showed it");
	if (adapter->reset_phase == RESET_STARTING || adapter->reset_phase == RESET_HELD)
		begin_reset_phase(adapter, RESET_FINISHING);
}

static bool entry_size_is_valid(struct adapter *adapter, const struct admin_ring *ring, u32 bytes)
{
	return bytes == ADMIN_ENTRY_BYTES ||
	       (bytes == LONG_COMMAND_BYTES && ring == &adapter->admin.commands &&
		adapter->settings.api_version >= API_LONG_COMMANDS);
}

/* Writing the configuration latches the base. */
static void configure_ring(struct adapter *adapter, struct admin_ring *ring, const char *name,
			   u32 base_offset, u32 depth, u32 config)
{
	u32 entry_bytes = field_get(RING_CONFIG_ENTRY_BYTES, config);
	u32 vector = field_get(RING_CONFIG_VECTOR, config);
	u64 address = address_at(adapter, base_offset);
	bool device_produces = ring != &adapter->admin.commands;

	if (adapter->reset_phase != RESET_IDLE) {
		violation(adapter, V_RESET_SEQUENCE, "%s configured during a reset", name);
		return;
	}
	if (ring->address || !address || field_get(RING_CONFIG_DEPTH, config) != depth ||
	    !entry_size_is_valid(adapter, ring, entry_bytes) ||
	    vector >= (device_produces ? adapter->profile->vectors : 1)) {
		violation(adapter, V_RING_CONFIG, "%s at %#llx%s: %#x", name, address,
			  ring->address ? ", again with no reset" : "", config);
		return;
	}
	if (!device_produces || dma_check_ring(adapter, address, depth * entry_bytes, name))
		*ring = (struct admin_ring){
			.address = address, .vector = vector, .entry_bytes = entry_bytes,
		};
}

void register_write(struct adapter *adapter, u32 offset, u32 value)
{
	struct admin *admin = &adapter->admin;

	if (offset >= REG_END || !writable_bits[offset]) {
		violation(adapter, V_REGISTER_ACCESS, "write of %#x to %#x", value, offset);
		return;
	}
	if (value & ~writable_bits[offset]) {
		violation(adapter, V_REGISTER_RESERVED, "write of %#x to %#x", value, offset);
		return;
	}
	adapter->registers[offset / 4] = value;

	switch (offset) {
	case REG_ASQ_CONFIG:
		configure_ring(adapter, &admin->commands, "ASQ", REG_ASQ_BASE_LOW, ADMIN_DEPTH,
			       value);
		break;
	case REG_ACQ_CONFIG:
		configure_ring(adapter, &admin->completions, "ACQ", REG_ACQ_BASE_LOW, ADMIN_DEPTH,
			       value);
		admin->checksums = adapter->settings.api_version >= API_CHECKSUMS;
		break;
	case REG_AENQ_CONFIG:
		configure_ring(adapter, &admin->events, "AENQ", REG_AENQ_BASE_LOW, AENQ_DEPTH,
			       value);
		break;
	case REG_ASQ_DOORBELL:
		admin_doorbell(adapter, value);
		break;
	case REG_AENQ_DOORBELL:
		async_doorbell(adapter, value);
		break;
	case REG_CONTROL:
		write_control(adapter, value);
		break;
	case REG_READ_REQUEST:
		answer_read(adapter, value);
		break;
	case REG_EQ_DOORBELL:
		eq_doorbell(adapter, value);
		break;
	}
}
