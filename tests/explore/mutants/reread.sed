# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A READ that is relayed after a failover waits behind later requests.
# file: proto/respond.c
# scenario: read-before-send
# finds: expected:
s/if (!efa_rc_seq_before(response->answer_id, le32_to_cpu(rec->id)))/if (conn->rx.held || !efa_rc_seq_before(response->answer_id, le32_to_cpu(rec->id)))/
