# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A receive that a message waits for rings no doorbell.
# file: proto/queue.c
# scenario: late-receive
# finds: expected:
s/efa_rc_ring_ask(queue->ring, list_empty(&queue->inbox));/efa_rc_ring_ask(queue->ring, false);/
