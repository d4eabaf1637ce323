// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The code under test: a private copy of the protocol, on model.c's carrier. */

#include <linux/module.h>

#include "../cm/handshake.c"
#include "../cm/message.c"
#include "ack.c"
#include "batching.c"
#include "conn.c"
#include "cq.c"
#include "direct.c"
#include "entry.c"
#include "grant.c"
#include "integrity.c"
#include "keys.c"
#include "lease.c"
#include "loan.c"
#include "map.c"
#include "mr.c"
#include "paths.c"
#include "post.c"
#include "prepare.c"
#include "pull.c"
#include "queue.c"
#include "ranges.c"
#include "read.c"
#include "receive.c"
#include "region.c"
#include "replay.c"
#include "respond.c"
#include "ring.c"
#include "srq.c"
#include "stripe.c"
#include "transfer.c"
#include "transmit.c"
#include "tuple.c"
#include "window.c"
#include "wire.c"

MODULE_DESCRIPTION("Unit tests of efa_rc's protocol");
MODULE_LICENSE("Dual BSD/GPL");
