// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An application's MRs. Each buffer gets one, which outlives it for a while, as an
 * application's do. So it is a completion, and no deregistration, that has to end all access.
 */

#include "consumer.h"

#define SPENT_PINS	8

struct pin {
	struct list_head node;
	struct ib_mr *mr;
};

struct ib_mr *pin_buffer(struct ib_pd *pd, struct buffer *buffer, u64 iova, int access)
{
	struct ib_mr *mr;

	do {
		mr = ib_reg_user_mr(pd, buffer->mem, buffer->length ?: 1, iova, access);
	} while (mr == ERR_PTR(-ENOMEM));
	assert(!IS_ERR(mr));
	return mr;
}

/* Return: the key by which requests in @pd name @buffer. */
u32 pin_for_requests(struct ib_pd *pd, struct buffer *buffer)
{
	if (!this_host->spec.application)
		return pd->local_dma_lkey;

	buffer->mr = pin_buffer(pd, buffer, (uintptr_t)buffer->mem,
				buffer->use == BUFFER_SOURCE ? 0 : IB_ACCESS_LOCAL_WRITE);
	return buffer->mr->lkey;
}

void pin_spend(struct ib_mr *mr, struct list_head *spent)
{
	struct pin *pin = malloc(sizeof(*pin));

	pin->mr = mr;
	list_add_tail(&pin->node, spent);
}

/* With @all, no window is left that could keep one. This sleeps, so the list is the caller's. */
void pins_release(struct list_head *spent, bool all)
{
	size_t count = list_count_nodes(spent);

	for (; count > (all ? 0 : SPENT_PINS); count--) {
		struct pin *pin = list_first_entry(spent, struct pin, node);
		int err = ib_dereg_mr(pin->mr);

		list_del(&pin->node);
		if (!err)
			free(pin);
		else if (all || err != -EBUSY)
			fail("an MR that has no window cannot be deregistered");
		else
			list_add_tail(&pin->node, spent);
	}
}
