# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The pieces of a READ are counted, wherever they belong.
# file: proto/ranges.c
# finds: whole:
s/u64 start = efa_rc_transfer_start(transfer) + offset;/u64 base = efa_rc_transfer_start(transfer);\
	u32 have = efa_rc_ranges_find(ranges, base);\
	bool begun = have < ranges->count \&\& ranges->at[have].start == base;\
	u64 start = begun ? ranges->at[have].end : base;/
# Or a repeated piece could take the count past the total, which shows as a hang instead.
s/range.end - range.start == total/range.end - range.start >= total/
