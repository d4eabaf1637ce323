#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Usage: unpack-arm64.sh DIRECTORY PACKAGE...
#
# No package's scripts run, so the host needs no emulator.
set -euo pipefail

directory=$1
shift

mmdebstrap --verbose --variant=extract --format=tar --skip=check/qemu --architectures=arm64 \
	--include="$*" trixie - | tar -xi --no-same-owner --exclude='./dev/*' -C "$directory"
mkdir "$directory/src" "$directory/cache"
ln -s busybox "$directory/usr/bin/awk"
