/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What every test program needs: assertions, the adapter, and memory to test with. */
#ifndef BASE_H
#define BASE_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include <cmocka.h>
#include <infiniband/verbs.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define PAGE			4096UL
#define HUGE_PAGE		(2UL << 20)
#define QKEY			0x1234

/* For programs that assert outside a cmocka test, where a failure would be silent. */
void abort_on_failure(void);
/* Pauses a polling loop, and fails it once it is hopeless. @deadline starts as 0. */
void keep_waiting(time_t *deadline);
/* Tells the test that waits for this line. Returns NULL, for a thread to end with. */
void *report(const char *line);
/* The test answers with SIGUSR1. Hold it before the first thread or report. */
void hold_signal(void);
void wait_for_signal(void);

struct ibv_device *adapter(void);
union ibv_gid adapter_gid(void);
/* One of the device's hw_counters. */
uint64_t adapter_counter(const char *name);
/* Whether $EFA_FEATURES has this word: what the driver reports must not set expectations. */
bool adapter_has(const char *feature);

void *map_anonymous(size_t bytes);
/* A memfd that udmabuf accepts. */
int memory_file(size_t bytes, bool huge);
/* Maps the file's first @window bytes again and again, up to @bytes. */
void *map_repeated(int file, size_t window, size_t bytes);
int udmabuf_of(int file, size_t bytes);

/* Each call writes other bytes. */
void fill_fresh(void *memory, size_t bytes);
void assert_filled(const void *memory, size_t bytes, uint8_t value);

#endif
