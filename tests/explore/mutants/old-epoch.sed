# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A roster counts for paths that were opened after it was sent.
# file: proto/paths.c
# scenario: old-roster
# finds: expected: !messages
s/roster, path, conn->paths.at\[path\].epoch/roster, path, roster.epoch/
