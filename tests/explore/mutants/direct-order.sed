# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A direct operation may overtake a relayed WRITE.
# file: proto/direct.c
# finds: order:
s/efa_rc_overlaps_relayed(map))/(false \&\& efa_rc_overlaps_relayed(map)))/
