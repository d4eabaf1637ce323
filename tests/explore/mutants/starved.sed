# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A suspect peer keeps the slots that its host's other adapters need.
# file: fabric/watchdog.c
# scenario: many-on-one-lane
# finds: expected:
s/starved = slot->account->starved;/starved = NULL;/
