# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A connect that was given up goes on trying an adapter that hangs.
# file: cm/endpoint.c
# scenario: connect-given-up
# finds: expected:
s/ || efa_rc_endpoint_is_cancelled(ep))/)/
