/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The control interface: one line of text in, one JSON document out. */
#ifndef SIM_CONTROL_H
#define SIM_CONTROL_H

#include "fabric.h"
#include "loop.h"

/* The caller puts the reply. */
struct json_object *control_execute(struct fabric *fabric, const char *line);
G_GNUC_PRINTF(1, 2)
struct json_object *control_error(const char *format, ...);

/* report.c */
struct json_object *report_adapters(struct fabric *fabric);
struct json_object *report_counters(struct fabric *fabric);
struct json_object *report_objects(struct fabric *fabric);
struct json_object *report_registrations(struct fabric *fabric);
struct json_object *report_settings(struct fabric *fabric);
struct json_object *report_violations(struct fabric *fabric);

/* control_server.c: takes over @listen_fd. */
struct control_server *control_serve(struct loop *loop, struct fabric *fabric, int listen_fd);
void control_stop(struct control_server *server);

#endif
