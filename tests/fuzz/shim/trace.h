/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tracepoints, which are always off. */

#define TP_PROTO(...)			__VA_ARGS__
#define TRACE_EVENT(name, proto, ...)	static inline void trace_##name(proto) {}
#define DECLARE_EVENT_CLASS		TRACE_EVENT
#define DEFINE_EVENT(kind, name, proto, ...) \
	static inline void trace_##name(proto) { (void)trace_##kind; }
