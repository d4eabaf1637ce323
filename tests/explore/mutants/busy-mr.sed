# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An MR that was busy is not tried again.
# file: fabric/pool.c
# finds: hang:
s/^	list_splice_tail_init(&busy, &pool->to_dereg);$//
