// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* False limits in the features. The model goes on enforcing the true ones. */
#include "lie.h"

/* What follows from believing a limit that is too generous. */
#define PAST_TRUE_LIMITS	(BIT(V_ADMIN_PARAMETER) | BIT(V_SQ_BATCH) | BIT(V_WQE_FORMAT) |	\
				 BIT(V_MESSAGE_TOO_LONG) | BIT(V_RQ_DESCRIPTOR) |		\
				 BIT(V_FAST_REG_PARAMETER))

struct limit {
	const char *name;
	enum feature feature;
	size_t offset;
	size_t size;
};

#define LIMIT(feature, group, field)						\
	{ #field, feature, offsetof(struct admin_completion, group.field),	\
	  G_SIZEOF_MEMBER(struct admin_completion, group.field) }

static const struct limit limits[] = {
	{ .name = "all" },
	LIMIT(FEATURE_DEVICE, device, page_sizes),
	LIMIT(FEATURE_DEVICE, device, max_rdma_bytes),
	LIMIT(FEATURE_NETWORK, network, mtu),
	LIMIT(FEATURE_QUEUES, queues, max_qps),
	LIMIT(FEATURE_QUEUES, queues, max_sq_depth),
	LIMIT(FEATURE_QUEUES, queues, max_inline),
	LIMIT(FEATURE_QUEUES, queues, max_rq_descriptors),
	LIMIT(FEATURE_QUEUES, queues, max_cqs),
	LIMIT(FEATURE_QUEUES, queues, max_cq_depth),
	LIMIT(FEATURE_QUEUES, queues, sub_cqs),
	LIMIT(FEATURE_QUEUES, queues, min_sq_depth),
	LIMIT(FEATURE_QUEUES, queues, max_send_sges),
	LIMIT(FEATURE_QUEUES, queues, max_recv_sges),
	LIMIT(FEATURE_QUEUES, queues, max_mrs),
	LIMIT(FEATURE_QUEUES, queues, max_mr_pages),
	LIMIT(FEATURE_QUEUES, queues, max_pds),
	LIMIT(FEATURE_QUEUES, queues, max_ahs),
	LIMIT(FEATURE_QUEUES, queues, max_llq_bytes),
	LIMIT(FEATURE_QUEUES, queues, max_rdma_sges),
	LIMIT(FEATURE_QUEUES, queues, max_batch),
	LIMIT(FEATURE_EVENTS, events, max_eqs),
	LIMIT(FEATURE_EVENTS, events, max_eq_depth),
	LIMIT(FEATURE_QUEUES_2, queues_2, max_wide_inline),
};

const char *absurd_field_names[G_N_ELEMENTS(limits) + 1];

static void __attribute__((constructor)) list_names(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
		absurd_field_names[i] = limits[i].name;
}

static u64 distort(u64 value, enum absurdity absurdity)
{
	if (absurdity == ABSURD_ODD)
		return value > 2 && is_power_of_2(value) ? value - 1 : value;
	return absurdity == ABSURD_ONES ? ~0ULL : 0;
}

void lie_about_limits(struct admin_call *call)
{
	const struct settings *settings = &call->adapter->settings;

	for (u32 i = 1; settings->absurd_limits && i < G_N_ELEMENTS(limits); i++) {
		void *field = (void *)&call->out + limits[i].offset;
		u64 value = 0;

		if (limits[i].feature != call->in.feature.id ||
		    (settings->absurd_field && settings->absurd_field != i))
			continue;
		memcpy(&value, field, limits[i].size);
		value = distort(value, settings->absurd_limits);
		memcpy(field, &value, limits[i].size);
		call->adapter->excused |= PAST_TRUE_LIMITS;
	}
}
