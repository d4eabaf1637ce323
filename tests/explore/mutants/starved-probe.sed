# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A suspect peer keeps the slots that a probe of its host's other adapter needs.
# file: fabric/watchdog.c
# scenario: probe-behind-sends
# finds: expected:
s/account->starved = probe->peer;/account->starved = NULL;/
