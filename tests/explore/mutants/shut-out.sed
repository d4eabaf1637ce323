# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A connect ends when the listener hangs up on it unread.
# file: cm/attempt.c
# scenario: connect-behind-a-burst
# finds: expected:
s/^\t\tefa_rc_attempt_is_shut_out(ep));/\t\tfalse);/
