/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * uverbs commands without the library, which would refuse bad ones first. The
 * structures are the system's, so that a slip in the driver's header shows.
 */
#ifndef RAW_H
#define RAW_H

#include <rdma/efa-abi.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "base.h"

#define UDATA_BYTES	128
/* A response holds this before the driver writes it. */
#define UNWRITTEN	0xa5
#define RAW_DEPTH	32
#define WQE_BYTES	64
#define WIDE_WQE_BYTES	128
#define RQE_BYTES	16
#define CQE_BYTES	32

/* Create flags that the system's header is too old for. */
#define CQ_WITH_LONG_IDS	(1 << 2)
#define QP_WITH_LONG_IDS	(1 << 1)

/* Those up to CMD_MR create an object. */
enum command_kind {
	CMD_CONTEXT, CMD_PD, CMD_CQ, CMD_QP, CMD_AH, CMD_MR,
	CMD_QUERY_DEVICE, CMD_MODIFY_QP, CMD_QUERY_QP,
};

#define OBJECT_KINDS (CMD_MR + 1)

/* A command and its response, and so the object that it made. It may be copied. */
struct command {
	enum command_kind kind;
	int fd;
	union {
		struct ib_uverbs_ex_create_cq cq;
		struct ib_uverbs_ex_create_qp qp;
		struct ib_uverbs_create_ah ah;
		struct ib_uverbs_reg_mr mr;
		struct ib_uverbs_modify_qp modify;
		struct ib_uverbs_query_qp query;
		uint8_t bytes[UDATA_BYTES];
	} core;
	union {
		uint32_t handle;
		struct ib_uverbs_get_context_resp context;
		struct ib_uverbs_ex_query_device_resp device;
		struct ib_uverbs_ex_create_cq_resp cq;
		struct ib_uverbs_ex_create_qp_resp qp;
		struct ib_uverbs_reg_mr_resp mr;
		struct ib_uverbs_query_qp_resp query;
	} core_out;
	union {
		struct efa_ibv_alloc_ucontext_cmd context;
		struct efa_ibv_create_cq cq;
		struct efa_ibv_create_qp qp;
		uint8_t bytes[UDATA_BYTES];
	} in;
	union {
		struct efa_ibv_alloc_ucontext_resp context;
		struct efa_ibv_ex_query_device_resp device;
		struct efa_ibv_alloc_pd_resp pd;
		struct efa_ibv_create_cq_resp cq;
		struct efa_ibv_create_qp_resp qp;
		struct efa_ibv_create_ah_resp ah;
		uint8_t bytes[UDATA_BYTES];
	} out;
	size_t core_size, in_size, out_size;
	/* If set, these stand in for @in and @out. */
	void *in_address, *out_address;
};

/* A context with what the other objects depend on. */
struct raw {
	struct command context, device, pd, cq;
	uint8_t *page;
};

struct raw raw_open(void);
void raw_close(struct raw *raw);

/* A valid command, not yet executed. @raw may be NULL for a context. */
struct command command_for(const struct raw *raw, enum command_kind kind);
/* With valid values for any transition. */
struct command modify_command(const struct command *qp, enum ibv_qp_state state, uint32_t mask);
struct command query_command(const struct command *qp, uint32_t mask);
const char *command_name(const struct command *command);

/* These return 0 or an errno. A context gets a descriptor of its own. */
int execute(struct command *command);
int destroy(const struct command *object);
int call_method(int fd, uint16_t object, uint16_t method, struct ib_uverbs_attr *attrs,
		size_t count);

struct command create(const struct raw *raw, enum command_kind kind);
/* Creates objects until one is refused with ENOMEM. The caller frees the array. */
struct command *exhaust(const struct raw *raw, enum command_kind kind, size_t *count);

struct ib_uverbs_attr attr_in(uint16_t id, const void *data, size_t size);
struct ib_uverbs_attr attr_out(uint16_t id, void *data, size_t size);
/* For a handle or a descriptor. */
struct ib_uverbs_attr attr_object(uint16_t id, int64_t value);

#endif
