# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A FETCH that comes again displaces that of the next loan.
# file: proto/loan.c
# scenario: repeated-fetch
# finds: \(disturbed\|expected\):
s/if (conn->loans.fetch.wqe &&$/if (false \&\&/
