# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Ethernet with offloads, which QEMU has only on a tap."""

import subprocess

from .config import Config
from .errors import LabError

# The supervisor runs under this, so that the bridge and the taps go with it.
OWN_NAMESPACE = ("unshare", "--net")


def tap_of(guest: str) -> str:
    return f"tap-{guest}"


def connect(config: Config) -> None:
    """The bridge passes a segment on whole, as if the receiver merged it."""
    commands = ["link add switch type bridge mcast_snooping 0"]
    for tap in map(tap_of, config.guests):
        commands += [f"tuntap add {tap} mode tap vnet_hdr",
                     f"link set {tap} addrgenmode none",
                     f"link set {tap} mtu 9000 master switch up"]
    commands += ["link set switch addrgenmode none", "link set switch up"]
    result = subprocess.run(["ip", "-batch", "-"], input="\n".join(commands),
                            stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise LabError(f"--taps needs /dev/net/tun: {result.stderr}")
