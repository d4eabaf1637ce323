# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A connection's other paths are tried only when the first has been given up.
# file: proto/turn.c
# scenario: cut-off-adapter
# finds: expected:
s/~BIT(efa_rc_number(path)));/0);/
