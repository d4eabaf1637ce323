# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A connect keeps to its first pair of adapters.
# file: cm/attempt.c
# scenario: connect-one-of-two
# finds: expected:
/flags |= EFA_RC_ATTEMPT_MORE/s/|= EFA_RC_ATTEMPT_MORE/= 0/
