# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The end of a WRITE is pulled with the rest.
# file: proto/loan.c
# scenario: pulls
# finds: order:
s/^\(#define EFA_RC_LOAN_TAIL\).*/\1 0/
