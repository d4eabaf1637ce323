# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An atomic whose answer is asked for again is carried out again.
# file: proto/respond.c
# finds: once:
/^#include/a\
static struct efa_rc_rec_atomic last;
s/^	response->atomic = true;/& last = *rec; response->key = le32_to_cpu(rec->key);/
s/^	if (offset > end || /	if (response->atomic \&\& response->key == le32_to_cpu(last.key) \&\& last.id == rec->id \&\&\
	    !response->due)\
		return efa_rc_atomic_accept(conn, \&last);\
&/
