#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Usage: bootstrap.sh DIRECTORY PACKAGE...
#
# Going through tar leaves every file owned by the caller, who need not be root.
set -euo pipefail

directory=$1
shift

add_backports=$(cat <<'HOOK'
sed -n 's/ trixie main$/ trixie-backports main/p' "$1/etc/apt/sources.list" \
	> "$1/etc/apt/sources.list.d/backports.list"
HOOK
)

INITRD=No mmdebstrap --verbose --variant=apt --format=tar --include="$*" \
	--setup-hook="$add_backports" \
	--dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-include=/usr/share/doc/rdma-core*' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	trixie - |
	tar -x --no-same-owner --exclude='./dev/*' -C "$directory"
mkdir "$directory/src" "$directory/cache"
