# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A suspect peer is given up for the sake of those who wait for it.
# file: fabric/watchdog.c
# scenario: short-cut-under-many
# finds: expected:
/waiting for this very peer/,+1d
s/ && starved != slot->peer//
