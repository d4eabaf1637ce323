// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Commands are copied at the doorbell. Each then runs, reads its control buffer
 * and completes in one step, at a time of its own.
 */
#include "lie.h"

#define CHECKSUM_POLYNOMIAL	0xa001	/* 0x8005, reflected */
#define STRAY_ID_BIT		BIT(11)

struct pending_command {
	struct admin_call call;
	struct timer timer;
	u64 serial;
	bool malformed;
};

int admin_reject(struct admin_call *call, enum violation_kind kind, const char *format, ...)
{
	g_autofree char *detail = NULL;
	va_list arguments;

	va_start(arguments, format);
	detail = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	violation(call->adapter, kind, "%s: %s", call->name, detail);
	return kind == V_ADMIN_RESERVED ? ADMIN_MALFORMED : ADMIN_BAD_PARAMETER;
}

/* What happens while masked is not signalled later. */
void admin_interrupt(struct adapter *adapter, const struct admin_ring *ring)
{
	if (adapter->registers[REG_IRQ_MASK / 4] || adapter->vector_fds[ring->vector] < 0 ||
	    random_percent(adapter->clock, adapter->settings.lost_admin_interrupt_percent))
		return;
	count(adapter, C_ADMIN_INTERRUPTS, adapter_interrupt(adapter, ring->vector));
}

static bool id_is_pending(struct admin *admin, u16 id)
{
	for (GList *link = admin->pending.head; link; link = link->next) {
		struct pending_command *command = link->data;

		if (command->call.in.id == id)
			return true;
	}
	return false;
}

/* Of an entry whose own field for it is zero. */
static u16 checksum(const void *entry, size_t size)
{
	const u8 *bytes = entry;
	u16 crc = ~0;

	for (size_t i = 0; i < size; i++) {
		crc ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CHECKSUM_POLYNOMIAL : 0);
	}
	return ~crc;
}

static void post_completion(struct adapter *adapter, struct admin_completion *out, u16 id)
{
	struct admin_ring *ring = &adapter->admin.completions;

	out->id = (out->id & ~ADMIN_ID) | (id & ADMIN_ID);
	out->flags = (out->flags & ~PHASE) | ring_phase(ring->position, ADMIN_DEPTH);
	out->consumed = adapter->admin.commands.position;
	if (adapter->admin.checksums) {
		out->detail = 0;
		out->detail = checksum(out, sizeof(*out));
		if (adapter->settings.other_checksum)
			out->detail = ~out->detail;
		if (lie_take(adapter, LIE_ADMIN_BODY))
			out->body[0] ^= 1;
	}
	dma_publish(adapter, ring->address + ring->position++ % ADMIN_DEPTH * sizeof(*out), out,
		    sizeof(*out), offsetof(struct admin_completion, flags), 1);
	admin_interrupt(adapter, ring);
}

/* The false id shares its low bits with @id, as drivers keep a slot number there. */
static void post_stray_completion(struct adapter *adapter, u16 id)
{
	struct admin_completion stray;

	random_fill(adapter->clock, &stray, sizeof(stray));
	stray.status = ADMIN_OK;
	id = (id ^ STRAY_ID_BIT) & ADMIN_ID;
	while (id_is_pending(&adapter->admin, id))
		id = (id + ADMIN_DEPTH) & ADMIN_ID;
	post_completion(adapter, &stray, id);
}

static void run_command(struct timer *timer)
{
	struct pending_command *command = container_of(timer, struct pending_command, timer);
	struct admin_completion *out = &command->call.out;
	struct adapter *adapter = command->call.adapter;
	struct admin *admin = &adapter->admin;

	if (adapter->settings.reserved_noise)
		random_fill(adapter->clock, out, sizeof(*out));
	out->status = command->malformed ? ADMIN_MALFORMED : admin_execute(&command->call);
	count(adapter, C_ADMIN_ERRORS, out->status != ADMIN_OK);
	count(adapter, C_BUSY_REPLIES, out->status == ADMIN_BUSY);
	adapter_note_order(adapter, C_REORDERED_ADMIN, &admin->latest_completed, command->serial);

	if (lie_take(adapter, LIE_ADMIN_ID))
		post_stray_completion(adapter, command->call.in.id);
	post_completion(adapter, out, command->call.in.id);
	g_queue_remove(&admin->pending, command);
	g_free(command);
}

/* Returns false for an entry that is dropped. The rest of the model sees the short form. */
static bool shorten_command(struct adapter *adapter, struct long_command *entry,
			    struct admin_command *in, bool *malformed)
{
	static const struct long_command allowed = {
		.id = ANY, .opcode = ANY, .flags = ANY,
		.body = { [0 ... sizeof(allowed.body) - 1] = ANY },
	};
	u16 claimed = entry->checksum;
	int stray;

	entry->checksum = 0;
	if (claimed != checksum(entry, sizeof(*entry))) {
		violation(adapter, V_ADMIN_CHECKSUM, "opcode %u has %#x, not %#x", entry->opcode,
			  claimed, checksum(entry, sizeof(*entry)));
		return false;
	}
	stray = find_stray_bits(entry, &allowed, sizeof(allowed));
	if (stray >= 0)
		violation(adapter, V_ADMIN_RESERVED, "opcode %u: byte %d of 128 is %#x",
			  entry->opcode, stray, ((u8 *)entry)[stray]);
	*malformed = stray >= 0;
	memcpy(in->body, entry->body, sizeof(in->body));
	return true;
}

static void fetch_command(struct adapter *adapter)
{
	struct admin *admin = &adapter->admin;
	u32 position = admin->commands.position++;
	struct pending_command *command;
	u32 size = admin->commands.entry_bytes;
	struct long_command entry;
	struct admin_command in;
	bool malformed = false;

	if (!dma_read(adapter, admin->commands.address + position % ADMIN_DEPTH * size, &entry,
		      size))
		return;
	memcpy(&in, &entry, sizeof(in));
	if ((in.flags & PHASE) != ring_phase(position, ADMIN_DEPTH)) {
		violation(adapter, V_ADMIN_PHASE, "command %u, opcode %u", position, in.opcode);
		return;
	}
	if (size == LONG_COMMAND_BYTES && !shorten_command(adapter, &entry, &in, &malformed))
		return;
	if (id_is_pending(admin, in.id))
		violation(adapter, V_ADMIN_DUPLICATE_ID, "id %#x is outstanding", in.id);

	count(adapter, C_ADMIN_COMMANDS, 1);
	command = g_new0(struct pending_command, 1);
	command->call.adapter = adapter;
	command->call.in = in;
	command->malformed = malformed;
	command->serial = clock_serial(adapter->clock);
	command->timer.expire = run_command;
	g_queue_push_tail(&admin->pending, command);
	adapter_schedule(adapter, &command->timer, adapter->settings.admin_delay_us);
}

void admin_doorbell(struct adapter *adapter, u16 submitted)
{
	struct admin *admin = &adapter->admin;
	u16 announced = submitted - admin->commands.position;

	if (!admin_is_ready(admin)) {
		violation(adapter, V_ADMIN_NOT_READY, "doorbell %u", submitted);
		return;
	}
	if (admin->pending.length + announced > ADMIN_DEPTH) {
		violation(adapter, V_ADMIN_OVERRUN, "%u commands on top of %u", announced,
			  admin->pending.length);
		return;
	}
	if (adapter_is_halted(adapter) || adapter_has_fault(adapter, FAULT_ADMIN))
		return;
	while (announced--)
		fetch_command(adapter);
}

void admin_discard_commands(struct adapter *adapter)
{
	struct pending_command *command;

	while ((command = g_queue_pop_head(&adapter->admin.pending))) {
		timer_stop(&command->timer);
		g_free(command);
	}
}

void admin_reset(struct adapter *adapter)
{
	struct admin *admin = &adapter->admin;

	admin_discard_commands(adapter);
	timer_stop(&admin->keep_alive);
	memset(admin, 0, sizeof(*admin));
}
