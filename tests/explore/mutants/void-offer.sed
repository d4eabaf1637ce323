# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The peer is not told of a loan that has ended before its offer.
# file: proto/loan.c
# scenario: recalled-answer
# finds: disturbed
s/if (map->answers && !map->announced)/if (false)/
