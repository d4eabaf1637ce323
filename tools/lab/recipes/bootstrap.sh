#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Usage: bootstrap.sh DIRECTORY PACKAGE...
#
# Going through tar leaves every file owned by the caller, who need not be root.
# With -i it reads all of its input, so mmdebstrap never meets a broken pipe.
set -euo pipefail

directory=$1
shift
fetch=$(dirname "$0")/../../provider/fetch-rdma-core

INITRD=No mmdebstrap --verbose --variant=apt --format=tar --include="$*" \
	--setup-hook="$(cat "$(dirname "$0")/add-backports.hook")" \
	--customize-hook="chroot \"\$1\" sh -s /usr/src/rdma-core < '$fetch'" \
	--dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-include=/usr/share/doc/rdma-core*' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	trixie - |
	tar -xi --no-same-owner --exclude='./dev/*' -C "$directory"
mkdir "$directory/src" "$directory/cache"
