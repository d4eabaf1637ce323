# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A handshake that waits for memory does so on the workqueue that failovers need.
# file: cm/endpoint.c
# scenario: out-of-memory
# finds: expected:
s/queue_work(efa_rc_cm_wq/queue_work(efa_rc_conn_wq/
