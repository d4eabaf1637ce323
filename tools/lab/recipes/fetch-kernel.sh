#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Usage: fetch-kernel.sh DIRECTORY SUITE FLAVOUR
#
# Unpacks one of Debian's kernels, its headers, and its build tools for x86-64.
set -euo pipefail

directory=$1
suite=$2
flavour=$3

download=$(cat <<'HOOK'
set -e
export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG
mkdir "$1/packages"
cd "$1/packages"
apt-get -s -t "$suite" install "linux-image-$flavour" "linux-headers-$flavour" |
	sed -En 's/^Inst (linux-[^ :]*).*/\1/p' | sed '/kbuild/s/$/:amd64/' |
	xargs apt-get -t "$suite" download
HOOK
)

export suite flavour
mmdebstrap --verbose --variant=extract --format=tar --skip=check/qemu \
	--architectures="${flavour%%-*},amd64" \
	--setup-hook="$(cat "$(dirname "$0")/add-backports.hook")" --extract-hook="$download" \
	"${suite%-backports}" - | tar -xi --no-same-owner -C "$directory" ./packages

cd "$directory"
mkdir -p usr/lib
ln -s usr/lib lib
for package in packages/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -xi --no-same-owner --keep-directory-symlink
done
rm -r packages

# With no vmlinux, modules get no BTF, which would need more tools.
rm -f usr/src/*/vmlinux
