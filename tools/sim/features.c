// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the device reports about itself: features and statistics. */
#include "lie.h"

static void describe_device(struct adapter *adapter, struct device_feature *device)
{
	const struct profile *profile = adapter->profile;

	*device = (struct device_feature){
		.features = profile->features,
		.page_sizes = page_sizes(adapter),
		.admin_api_level = 1,
		.doorbell_bar = profile->doorbell_bar,
		.physical_address_bits = DMA_WIDTH,
		.virtual_address_bits = 64,
		.capabilities = adapter->settings.capabilities,
		.max_rdma_bytes = adapter->settings.max_rdma_bytes,
		.link_gbps = adapter->settings.link_gbps,
	};
	if (profile->device_id != DEVICE_EFA0)
		memcpy(&device->guid, adapter->gid + 8, sizeof(device->guid));
}

static void describe_queues(struct adapter *adapter, struct queues_feature *queues)
{
	const struct settings *settings = &adapter->settings;

	*queues = (struct queues_feature){
		.max_qps = settings->max_qps,
		.max_sq_depth = settings->max_sq_depth,
		.max_inline = MAX_INLINE,
		.max_rq_descriptors = settings->max_rq_descriptors,
		.max_cqs = settings->max_cqs,
		.max_cq_depth = settings->max_cq_depth,
		.sub_cqs = adapter->profile->sub_cqs,
		.min_sq_depth = settings->min_sq_depth,
		.max_send_sges = MAX_SEND_SGES,
		.max_recv_sges = MAX_RECV_SGES,
		.max_mrs = settings->max_mrs,
		.max_mr_pages = settings->max_mr_pages,
		.max_pds = settings->max_pds,
		.max_ahs = settings->max_ahs,
		.max_llq_bytes = max_llq_bytes(adapter),
		.max_rdma_sges = 1,
		.max_batch = settings->max_batch,
	};
}

static int reject_feature(struct admin_call *call)
{
	return admin_reject(call, V_ADMIN_PARAMETER, "feature %u", call->in.feature.id);
}

static int describe_feature(struct admin_call *call)
{
	struct admin_completion *out = &call->out;
	struct adapter *adapter = call->adapter;

	if (!adapter_has_feature(adapter, call->in.feature.id))
		return reject_feature(call);

	switch (call->in.feature.id) {
	case FEATURE_DEVICE:
		describe_device(adapter, &out->device);
		return ADMIN_OK;
	case FEATURE_ASYNC:
		out->async.supported = ASYNC_GROUPS;
		out->async.enabled = adapter->admin.enabled_groups;
		return ADMIN_OK;
	case FEATURE_NETWORK:
		memcpy(out->network.gid, adapter->gid, GID_BYTES);
		out->network.mtu = adapter->settings.mtu;
		return ADMIN_OK;
	case FEATURE_QUEUES:
		describe_queues(adapter, &out->queues);
		return ADMIN_OK;
	case FEATURE_HINTS:
		memset(&out->hints, 0, sizeof(out->hints));
		out->hints.watchdog_ms = adapter->settings.watchdog_hint_ms;
		out->hints.admin_timeout_ms = adapter->settings.admin_timeout_hint_ms;
		return ADMIN_OK;
	case FEATURE_EVENTS:
		out->events.max_eqs = adapter->settings.max_eqs;
		out->events.max_eq_depth = adapter->settings.max_eq_depth;
		out->events.event_types = BIT(0);
		return ADMIN_OK;
	case FEATURE_QUEUES_2:
		out->queues_2.max_wide_inline = MAX_WIDE_INLINE;
		if (adapter_can(adapter, CAP_COUNTERS)) {
			out->queues_2.counted_events = BIT(COUNTED_EVENTS) - 1;
			out->queues_2.max_counters = adapter->settings.max_counters;
			out->queues_2.max_counter_value = COUNTER_MAX_VALUE;
		}
		return ADMIN_OK;
	default:
		return reject_feature(call);
	}
}

int admin_get_feature(struct admin_call *call)
{
	int status = describe_feature(call);

	if (!status)
		lie_about_limits(call);
	return status;
}

static int set_host_info(struct admin_call *call)
{
	struct buffer_descriptor buffer = call->in.feature.buffer;
	struct host_info info;

	if (!(call->in.flags & ADMIN_HAS_BUFFER) || buffer.length != sizeof(info))
		return admin_reject(call, V_ADMIN_PARAMETER, "host information of %u bytes",
				    buffer.length);
	if (!dma_read(call->adapter, buffer.address, &info, sizeof(info)))
		return ADMIN_UNKNOWN_ERROR;
	if (info.flags & ~HOST_INFO_FLAGS)
		return admin_reject(call, V_ADMIN_RESERVED, "host flags %#x", info.flags);
	call->adapter->host_info = info;
	call->adapter->has_host_info = true;
	return ADMIN_OK;
}

int admin_set_feature(struct admin_call *call)
{
	switch (call->in.feature.id) {
	case FEATURE_ASYNC:
		async_enable(call->adapter, call->in.feature.async_groups);
		return ADMIN_OK;
	case FEATURE_HOST_INFO:
		return set_host_info(call);
	default:
		return reject_feature(call);
	}
}

static int report(struct admin_call *call, const u64 *values, size_t size)
{
	memcpy(call->out.body, values, size);
	return ADMIN_OK;
}

#define REPORT(call, ...) report(call, (u64[]){ __VA_ARGS__ }, sizeof((u64[]){ __VA_ARGS__ }))

/* A whole RDMA operation counts as one packet, and nothing is ever resent. */
int admin_get_stats(struct admin_call *call)
{
	struct adapter *adapter = call->adapter;
	const u64 *n = adapter->counters.count;

	if (call->in.stats.scope)
		return ADMIN_UNSUPPORTED;

	switch (call->in.stats.kind) {
	case STATS_BASIC:
		return REPORT(call, n[C_SEND_BYTES] + n[C_WRITE_BYTES] + n[C_SERVED_READ_BYTES],
			      n[C_SENDS] + n[C_RDMA_READS] + n[C_RDMA_WRITES],
			      n[C_RECEIVE_BYTES] + n[C_READ_BYTES] + n[C_ACCEPTED_WRITE_BYTES],
			      n[C_RECEIVES], n[C_RECEIVE_DROPS], n[C_QKEY_MISMATCHES]);
	case STATS_MESSAGES:
		return REPORT(call, n[C_SEND_BYTES], n[C_SENDS], n[C_RECEIVE_BYTES], n[C_RECEIVES]);
	case STATS_READS:
		return REPORT(call, n[C_RDMA_READS], n[C_READ_BYTES], n[C_FAILED_READS],
			      n[C_SERVED_READ_BYTES]);
	case STATS_WRITES:
		if (!adapter_can(adapter, CAP_WRITE))
			return ADMIN_UNSUPPORTED;
		return REPORT(call, n[C_RDMA_WRITES], n[C_WRITE_BYTES], n[C_FAILED_WRITES],
			      n[C_ACCEPTED_WRITE_BYTES]);
	case STATS_NETWORK:
		if (!adapter->settings.network_stats)
			return ADMIN_UNSUPPORTED;
		return REPORT(call, 0, 0, 0, n[C_TIMEOUTS], 0);
	default:
		return admin_reject(call, V_ADMIN_PARAMETER, "kind %u", call->in.stats.kind);
	}
}
