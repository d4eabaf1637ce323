# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An OFFER that comes again is pulled again, after its first pull.
# file: proto/pull.c
# scenario: repeated-offer
# finds: \(order\|expected\):
s/return efa_rc_ranges_have(.*/return false;/
