# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An OFFER that comes again is pulled again, beside its first pull.
# file: proto/pull.c
# scenario: repeated-offer
# finds: \(order\|expected\):
s/if (pull->read == read && .*/if (false)/
