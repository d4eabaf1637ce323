# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An adapter that is busy with a slow transfer is taken for dead.
# file: fabric/watchdog.c
# scenario: sudden-slowness
# finds: expected:
s/READ_ONCE(peer->used) ?/false ?/
