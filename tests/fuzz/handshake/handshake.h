/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One endpoint of efa_rc, between iw_cm, a fabric and a TCP peer that the input plays. */
#ifndef FUZZ_HANDSHAKE_H
#define FUZZ_HANDSHAKE_H

#include "cm/cm.h"
#include "cm/endpoint.h"
#include "input.h"

/* main.c. The endpoint, or NULL once it has been dismantled. */
extern struct efa_rc_endpoint *ep;
void wake_endpoint(void);

/* tcp.c */
void tcp_start(void);
void tcp_send_message(void);
void tcp_break(void);
void tcp_check_accepted(void);

/* fabric.c */
struct efa_rc_channel *fabric_start(void);
void fabric_stop(void);
void fabric_end_probe(void);
void fabric_lose_path(void);
void fabric_fail_channel(void);

#endif /* FUZZ_HANDSHAKE_H */
