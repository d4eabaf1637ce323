# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A suspect peer is given up for a probe that only waits for its own peer's.
# file: fabric/probe.c
# scenario: short-cut-of-several
# finds: expected:
s/bool all_wait = .*/bool all_wait = true;/
