# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The time that an adapter stood still counts as time that an MR was busy.
# file: fabric/pool.c
# scenario: busy-after-a-stall
# finds: WARN_ON(hw->busy_for
s/min(jiffies - hw->dereg_at, EFA_RC_BUSY_STEP)/jiffies - hw->dereg_at/
