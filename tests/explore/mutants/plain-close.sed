# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An endpoint closes its socket without the reserves.
# file: cm/endpoint.c
# scenario: out-of-memory
# finds: expected:
s/^\tefa_rc_endpoint_dismantle(ep);/\tmemalloc_noreclaim_restore(0);\n&/
