# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# No slots are kept for hosts that hold none.
# file: fabric/account.c
# finds: disturbed:
s/\(define EFA_RC_FOR_FIRST_SLOTS\).*/\1 0/
