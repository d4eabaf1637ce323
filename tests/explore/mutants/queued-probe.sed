# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A suspect peer keeps its probes in the way of those of its host's other adapter.
# file: fabric/watchdog.c
# scenario: probe-behind-probes
# finds: expected:
s/account->probe_starved = probe->peer;/account->probe_starved = NULL;/
