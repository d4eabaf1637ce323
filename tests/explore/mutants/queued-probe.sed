# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A suspect peer keeps its probes in the way of those of its host's other adapter.
# file: fabric/watchdog.c
# scenario: probe-behind-probes
# finds: expected:
s/(slot->probing && efa_rc_probe_waits_for(lane, slot))/false/
