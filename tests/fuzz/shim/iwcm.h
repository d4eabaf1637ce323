/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* iw_cm's ids and events, for the fuzzers and the rig. */

enum iw_cm_event_type {
	IW_CM_EVENT_CONNECT_REQUEST, IW_CM_EVENT_CONNECT_REPLY, IW_CM_EVENT_ESTABLISHED,
	IW_CM_EVENT_CLOSE,
};

struct iw_cm_event {
	enum iw_cm_event_type event;
	struct sockaddr_storage local_addr, remote_addr;
	void *provider_data, *private_data;
	u8 private_data_len, ird, ord;
	int status;
};

struct iw_cm_id;
typedef int (*iw_cm_handler)(struct iw_cm_id *id, struct iw_cm_event *event);

struct iw_cm_id {
	struct ib_device *device;
	struct sockaddr_storage local_addr, remote_addr;
	void *context, *provider_data;
	iw_cm_handler event_handler, cm_handler;
	void (*add_ref)(struct iw_cm_id *id);
	void (*rem_ref)(struct iw_cm_id *id);
	bool afonly;
};
