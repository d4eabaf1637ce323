# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A PULL may follow the end of a message in its packet.
# file: proto/loan.c
# scenario: two-loans
# finds: .*request->completed
s/ || conn->tx.msn != b->msn//
