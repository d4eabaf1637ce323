# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A message shares the packet of a signalled WRITE before it.
# file: proto/transmit.c
# scenario: write-before-waiting-send
# finds: .*request->completed
s/if (earlier->flags & EFA_RC_WQE_SIGNALED)/if (false)/
