# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A request is applied however old its packet is.
# file: proto/lease.c
# finds: late:
s/efa_rc_clock(conn) < conn->lease.end/true/
