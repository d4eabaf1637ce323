/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion counters, which the system's library and headers are too old for. */
#ifndef COMP_CNTR_H
#define COMP_CNTR_H

#include "endpoint.h"

enum {
	COUNT_SEND = 1 << 0,
	COUNT_RECV = 1 << 1,
	COUNT_READ = 1 << 2,
	COUNT_REMOTE_READ = 1 << 3,
	COUNT_WRITE = 1 << 4,
	COUNT_REMOTE_WRITE = 1 << 5,
	COUNT_ALL = (1 << 6) - 1,
};

enum { SUCCESSES, ERRORS, ENTRIES };
enum { CNTR_SET, CNTR_ADD };
enum { IN_DMABUF, AT_ADDRESS };

struct cntr_buffer {
	uint32_t type;
	int32_t fd;
	uint32_t flags[2];
	uint64_t start;
	uint64_t length;
};

struct cntr {
	int fd;
	uint32_t handle;
	struct cntr_buffer buffers[ENTRIES];
	uint64_t *values[ENTRIES];
};

struct cntr_caps {
	uint32_t max_counters;
	uint64_t max_value;
	uint32_t ops;
};

/* Its QP is left in RESET, for start_qp(). */
struct endpoint endpoint_for_counting(void);
/* One that is not yet created, with a page for each entry. */
struct cntr cntr_for(const struct endpoint *end);
struct cntr_caps cntr_caps(const struct endpoint *end);
/* Waits for the values, as nothing orders them with completions. */
void expect_counts(const struct cntr *cntr, uint64_t successes, uint64_t errors);

/* These return 0 or an errno. */
int cntr_create(struct cntr *cntr);
int cntr_destroy(const struct cntr *cntr);
int cntr_attach(const struct cntr *cntr, const struct ibv_qp *qp, uint32_t ops);
int cntr_modify(const struct cntr *cntr, uint64_t entry, uint64_t operation, uint64_t value);

#endif
