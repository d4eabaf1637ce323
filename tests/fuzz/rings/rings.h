/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An application's connection, which is its own peer. The input plays the application. */
#ifndef RINGS_H
#define RINGS_H

#include "owner.h"
#include "proto/mr.h"

#define MR_PAGES	5
#define MR_BYTES	(MR_PAGES * PAGE_SIZE - MR_OFFSET)
#define MR_OFFSET	24
#define MR_IOVA		0x70000

enum { OPEN_MR, READ_ONLY_MR, FOREIGN_MR, WINDOW_1, WINDOW_2, NUM_KEYS };

/* keys.c */
void keys_create(void);
void keys_destroy(void);
u32 key_value(u32 number);

/* application.c */
void application_start(void);
void application_stop(void);
void application_send(void);
void application_receive(void);
void application_poll(void);
void application_scribble(void);

/* loop.c */
void loop_turn(void);
void loop_finish_one(void);
void loop_finish_all(void);

#endif /* RINGS_H */
