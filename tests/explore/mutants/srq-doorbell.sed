# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A shared receive that a message waits for rings no doorbell.
# file: proto/ring.c
# scenario: late-shared-receive
# finds: expected:
/^void efa_rc_ring_take_receives/,/^}/s/efa_rc_ring_ask(ring, true);//
