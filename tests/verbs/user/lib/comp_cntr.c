// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "comp_cntr.h"
#include "raw.h"

#define OBJECT_CNTR		19
#define DEVICE_QUERY_CNTR_CAPS	8
#define QP_ATTACH_CNTR		2
#define ATTR_BUFFERS		0x1000

enum { METHOD_CREATE, METHOD_DESTROY, METHOD_MODIFY };

struct endpoint endpoint_for_counting(void)
{
	struct endpoint end = endpoint_open((struct endpoint_options){});

	assert_int_equal(ibv_destroy_qp(end.qp), 0);
	end.qp = endpoint_new_qp(&end);
	assert_non_null(end.qp);
	end.peer_qpn = end.qp->qp_num;
	return end;
}

struct cntr cntr_for(const struct endpoint *end)
{
	struct cntr cntr = { .fd = end->context->cmd_fd };

	for (int entry = 0; entry < ENTRIES; entry++) {
		/* The last place in its page. */
		cntr.values[entry] = map_anonymous(PAGE) + PAGE - sizeof(uint64_t);
		cntr.buffers[entry] = (struct cntr_buffer){
			.type = AT_ADDRESS,
			.start = (uintptr_t)cntr.values[entry],
			.length = sizeof(uint64_t),
		};
	}
	return cntr;
}

struct cntr_caps cntr_caps(const struct endpoint *end)
{
	struct cntr_caps caps = {};
	struct ib_uverbs_attr attrs[] = {
		attr_out(0, &caps.max_counters, sizeof(caps.max_counters)),
		attr_out(1, &caps.max_value, sizeof(caps.max_value)),
		attr_out(2, &caps.ops, sizeof(caps.ops)),
	};

	assert_int_equal(call_method(end->context->cmd_fd, UVERBS_OBJECT_DEVICE,
				     DEVICE_QUERY_CNTR_CAPS, attrs, ARRAY_SIZE(attrs)), 0);
	return caps;
}

void expect_counts(const struct cntr *cntr, uint64_t successes, uint64_t errors)
{
	time_t deadline = 0;

	while (__atomic_load_n(cntr->values[SUCCESSES], __ATOMIC_ACQUIRE) != successes ||
	       __atomic_load_n(cntr->values[ERRORS], __ATOMIC_ACQUIRE) != errors)
		keep_waiting(&deadline);
}

int cntr_create(struct cntr *cntr)
{
	struct ib_uverbs_attr attrs[] = {
		attr_object(0, 0),
		attr_in(ATTR_BUFFERS, &cntr->buffers[SUCCESSES], sizeof(*cntr->buffers)),
		attr_in(ATTR_BUFFERS + 1, &cntr->buffers[ERRORS], sizeof(*cntr->buffers)),
	};
	int error = call_method(cntr->fd, OBJECT_CNTR, METHOD_CREATE, attrs, ARRAY_SIZE(attrs));

	cntr->handle = attrs[0].data;
	return error;
}

int cntr_destroy(const struct cntr *cntr)
{
	struct ib_uverbs_attr handle = attr_object(0, cntr->handle);

	return call_method(cntr->fd, OBJECT_CNTR, METHOD_DESTROY, &handle, 1);
}

int cntr_attach(const struct cntr *cntr, const struct ibv_qp *qp, uint32_t ops)
{
	struct ib_uverbs_attr attrs[] = {
		attr_object(0, qp->handle),
		attr_object(1, cntr->handle),
		attr_in(2, &ops, sizeof(ops)),
	};

	return call_method(cntr->fd, UVERBS_OBJECT_QP, QP_ATTACH_CNTR, attrs, ARRAY_SIZE(attrs));
}

int cntr_modify(const struct cntr *cntr, uint64_t entry, uint64_t operation, uint64_t value)
{
	struct ib_uverbs_attr attrs[] = {
		attr_object(0, cntr->handle),
		attr_in(1, &entry, sizeof(entry)),
		attr_in(2, &operation, sizeof(operation)),
		attr_in(3, &value, sizeof(value)),
	};

	return call_method(cntr->fd, OBJECT_CNTR, METHOD_MODIFY, attrs, ARRAY_SIZE(attrs));
}
