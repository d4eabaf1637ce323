# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A peer is never freed.
# file: fabric/peer.c
# finds: leak:
s/^	kfree(peer);$//
