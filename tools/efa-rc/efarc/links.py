# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Giving a fresh host the link that an export or a connect needs."""

import sys
from pathlib import Path

from . import rdma
from .system import Refusal, attempt, listing, run


def interface_to(peer: str) -> str:
    """Return the one whose link would serve a connect."""
    address, _, scope = peer.partition("%")
    try:
        way, = listing("ip", "route", "get", address,
                       *(["oif", scope] if scope else []))
    except Refusal as error:
        raise Refusal(f"there is no route to {peer}") from error
    if way.get("type") == "local":
        way["dev"] = next(each["ifname"] for each in listing(
            "ip", "address", "show", "to", address) if "ifname" in each)
    return beneath_vlan(way["dev"])


def beneath_vlan(name: str) -> str:
    """A VLAN is served by the link of its interface."""
    interface, = listing("ip", "-d", "link", "show", "dev", name)
    is_vlan = interface.get("linkinfo", {}).get("info_kind") == "vlan"
    return str(interface.get("link") if is_vlan else name)


def main_interface() -> str:
    """Return that of the default route, or else the only one in use."""
    for family in "-4", "-6":
        for way in listing("ip", family, "route", "show", "default"):
            if "dev" in way:
                return beneath_vlan(way["dev"])

    names = {beneath_vlan(each["ifname"]) for each in listing(
        "ip", "address", "show", "up", "scope", "global")
        if any(each.get("addr_info", []))}
    if len(names) != 1:
        raise Refusal("name the interface that clients reach, by 'systemctl "
                      "enable --now efa-rc@INTERFACE'")
    return names.pop()


def serves(interface: str) -> bool:
    """rdma_cm does not take a member's link for a bond."""
    return interface in map(rdma.interface_of, rdma.links())


def change_driver() -> None:
    """Load ours in place of the stock one, unless that would end its users."""
    adapters = rdma.adapters()
    if not adapters or any(map(rdma.has_kernel_verbs, adapters)) or \
            attempt("modinfo", "efa_kverbs").returncode or \
            any(map(rdma.users_of, adapters)):
        return
    if not attempt("rmmod", "efa").returncode:
        run("modprobe", "efa")


def provide(interface: str) -> None:
    """A link that is there already stays in its maker's care."""
    change_driver()
    if serves(interface):
        return
    if not Path("/run/systemd/system").is_dir():
        raise Refusal(f"{interface} has no efa_rc link; run 'rdma link add "
                      f"efarc0 type efa_rc netdev {interface}'")

    unit = f"efa-rc@{interface}.service"
    if attempt("systemctl", "restart", unit).returncode:
        raise Refusal(f"{unit} did not start; see 'efa-rc check' and "
                      f"'journalctl -u {unit}'")
    run("systemctl", "enable", unit)
    print(f"efa-rc: enabled {unit}", file=sys.stderr)
