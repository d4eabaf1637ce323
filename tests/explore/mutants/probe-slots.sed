# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Probes take any slot that is free.
# file: fabric/account.c
# scenario: hostile-peers
# finds: disturbed:
/^bool efa_rc_account_may_probe/,/^{/s/^{/{ return lane->nr_free > lane->depth \/ 16;/
