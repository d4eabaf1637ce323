// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two adapters with memory, their registers and their admin queues. */
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

struct fabric *fabric;
struct host a, b;

void put(u8 *bytes, const struct field *fields)
{
	for (; fields && fields->size; fields++)
		memcpy(bytes + fields->offset, &fields->value, fields->size);
}

u64 get(const u8 *bytes, u32 offset, u32 size)
{
	u64 value = 0;

	memcpy(&value, bytes + offset, size);
	return value;
}

static void attach(struct host *host, struct host *peer, const char *name, const char *profile)
{
	static const u8 memory_and_bus_master = 0x06;

	*host = (struct host){
		.adapter = adapter_new(fabric, name, profile_find(profile)),
		.peer = peer,
		.ram_fd = memfd_create("ram", 0),
		.next_free = RAM_BASE,
	};
	assert_eq(ftruncate(host->ram_fd, RAM_BYTES), 0);
	host->ram = mmap(NULL, RAM_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, host->ram_fd, 0);
	adapter_attach(host->adapter);
	assert_eq(address_space_map(&host->adapter->memory, RAM_BASE, RAM_BYTES, host->ram_fd, 0,
				    true), 0);
	pci_write_config(&host->adapter->pci, 4, &memory_and_bus_master, 1);
	for (int vector = 0; vector < 2; vector++)
		adapter_set_vector(host->adapter, vector, eventfd(0, EFD_NONBLOCK));
	host->reply = alloc(host, 8);
}

void power_on(const char *profile_a, const char *profile_b, u32 seed)
{
	power_off();
	fabric = fabric_new(seed);
	attach(&a, &b, "a0", profile_a);
	attach(&b, &a, "b0", profile_b);
}

static void assert_no_violation(void)
{
	for (u32 i = 0; i < fabric->violations->len; i++) {
		struct violation *record = &g_array_index(fabric->violations, struct violation, i);

		g_error("unexpected %s: %s", violation_names[record->kind], record->detail);
	}
}

void power_off(void)
{
	if (!fabric)
		return;
	assert_no_violation();
	g_clear_pointer(&fabric, fabric_free);
	munmap(a.ram, RAM_BYTES);
	munmap(b.ram, RAM_BYTES);
	close(a.ram_fd);
	close(b.ram_fd);
}

void expect_violation(enum violation_kind kind)
{
	if (!fabric->violation_counts[kind])
		g_error("no %s was reported", violation_names[kind]);
	fabric->violation_counts[kind] = 0;
	for (u32 i = fabric->violations->len; i--;)
		if (g_array_index(fabric->violations, struct violation, i).kind == kind)
			g_array_remove_index(fabric->violations, i);
	assert_no_violation();
}

void run_for(u64 microseconds)
{
	clock_advance(&fabric->clock, fabric->clock.now + microseconds);
}

void settle(void)
{
	run_for(10000);
}

void control(const char *format, ...)
{
	g_autofree char *line = NULL;
	struct json_object *reply;
	va_list arguments;

	va_start(arguments, format);
	line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	reply = control_execute(fabric, line);
	g_assert_cmpstr(json_object_to_json_string(reply), ==, "{ }");
	json_object_put(reply);
}

void assert_reply(const char *line, const char *pointer, const char *expected)
{
	struct json_object *reply = control_execute(fabric, line), *value;

	if (json_pointer_get(reply, pointer, &value))
		g_error("%s: no %s in %s", line, pointer, json_object_to_json_string(reply));
	g_assert_cmpstr(json_object_get_string(value), ==, expected);
	json_object_put(reply);
}

u64 counter(struct host *host, enum counter which)
{
	return host->adapter->counters.count[which];
}

u64 alloc(struct host *host, u64 size)
{
	u64 address = host->next_free;

	host->next_free += (size + 4095) & ~4095ULL;
	g_assert_cmpuint(host->next_free, <=, RAM_BASE + RAM_BYTES);
	return address;
}

u8 *mem(struct host *host, u64 address)
{
	return host->ram + (address - RAM_BASE);
}

void write_register(struct host *host, u32 offset, u32 value)
{
	bar_write(host->adapter, 0, offset, &value, sizeof(value));
}

static void write_address(struct host *host, u32 offset, u64 address)
{
	write_register(host, offset + 4, address >> 32);
	write_register(host, offset, address);
}

void set_reply_buffer(struct host *host)
{
	write_address(host, 0x60, host->reply);
}

gint64 read_register(struct host *host, u32 offset)
{
	u8 *reply = mem(host, host->reply);

	memset(reply, 0, 8);
	write_register(host, 0x5c, offset << 16 | 0x4321);
	if (get(reply, 0, 2) != 0x4321)
		return -1;
	assert_eq(get(reply, 2, 2), offset);
	return get(reply, 4, 4);
}

void reset(struct host *host)
{
	write_register(host, 0x54, 1);
	set_reply_buffer(host);
	run_for(900000);
	assert_eq(read_register(host, 0x58), 0x9);
	write_register(host, 0x54, 0);
	run_for(900000);
	assert_eq(read_register(host, 0x58), 0x1);
}

void start_admin(struct host *host)
{
	host->submitted = 0;
	host->completed = 0;
	host->asq = alloc(host, 4096);
	host->acq = alloc(host, 2048);
	host->aenq = alloc(host, 1024);
	write_address(host, 0x10, host->asq);
	write_register(host, 0x18, host->long_commands ? 0x800020 : 0x400020);
	write_address(host, 0x20, host->acq);
	write_register(host, 0x28, 0x400020);
	write_address(host, 0x38, host->aenq);
	write_register(host, 0x34, 0x400010);
	write_register(host, 0x40, 0);
}

/* The plain form of the CRC, on reversed bits. */
u16 crc(const u8 *bytes, size_t size)
{
	u16 sum = 0xffff, reversed = 0;

	for (size_t bit = 0; bit < 8 * size; bit++)
		sum = sum << 1 ^ ((sum >> 15 ^ bytes[bit / 8] >> bit % 8) & 1 ? 0x8005 : 0);
	for (int bit = 0; bit < 16; bit++)
		reversed |= (sum >> bit & 1) << (15 - bit);
	return ~reversed;
}

void admin_seal(u8 *command)
{
	put(command, FIELDS({ 4, 2, 0 }));
	put(command, FIELDS({ 4, 2, crc(command, 128) }));
}

/* Flags in @fields are added to the phase. */
u8 *admin_write(struct host *host, u8 opcode, const struct field *fields)
{
	u32 size = host->long_commands ? 128 : 64;
	u8 *command = mem(host, host->asq) + host->submitted % 32 * size;

	memset(command, 0, size);
	put(command, FIELDS({ 0, 2, host->submitted & 0xfff }, { 2, 1, opcode }));
	put(command, fields);
	command[3] ^= !(host->submitted++ & 32);
	if (host->long_commands) {
		memmove(command + 12, command + 4, 60);
		memset(command + 4, 0, 8);
		admin_seal(command);
	}
	return command;
}

bool admin_poll(struct host *host)
{
	u8 *completion = mem(host, host->acq) + host->completed % 32 * 64;

	if ((completion[3] & 1) != !(host->completed & 32))
		return false;
	host->completed++;
	memcpy(host->out, completion, 64);
	return true;
}

/* Runs no further than the completion, so that a test can look at that instant. */
int admin(struct host *host, u8 opcode, const struct field *fields)
{
	u64 deadline = fabric->clock.now + G_USEC_PER_SEC;

	admin_write(host, opcode, fields);
	write_register(host, 0x2c, (u16)host->submitted);
	while (!admin_poll(host)) {
		g_assert_cmpuint(clock_next_due(&fabric->clock), <, deadline);
		clock_advance(&fabric->clock, clock_next_due(&fabric->clock));
	}
	assert_eq(get(host->out, 0, 2) & 0xfff, (host->submitted - 1) & 0xfff);
	return host->out[2];
}

void admin_ok(struct host *host, u8 opcode, const struct field *fields)
{
	int status, tries = 3;

	do
		status = admin(host, opcode, fields);
	while (status == 7 && --tries);
	assert_no_violation();
	assert_eq(status, 0);
}

void get_feature(struct host *host, u8 id)
{
	admin_ok(host, 11, FIELDS({ 17, 1, id }));
}

bool admin_answers(struct host *host)
{
	admin_write(host, 14, NULL);
	write_register(host, 0x2c, (u16)host->submitted);
	run_for(60 * G_USEC_PER_SEC);
	return admin_poll(host);
}
