# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A path that has not been measured gets a full share.
# file: proto/stripe.c
# scenario: slow-return
# finds: expected:
s/cost\[path\] ?: U32_MAX/cost[path] ?: least/
