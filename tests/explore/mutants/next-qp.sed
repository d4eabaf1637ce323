# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An MR that stays busy has one queue pair after another replaced.
# file: fabric/pool.c
# scenario: long-busy
# finds: expected:
s/hw->generation != lane->generation/false/
