# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's adapters and links."""

import re
from dataclasses import dataclass
from pathlib import Path

from .system import listing, read

DEVICES = Path("/sys/class/infiniband")


@dataclass(frozen=True)
class Route:
    """A path of a connection."""

    adapter: str
    peer_adapter: str
    up: bool
    bytes: int
    round_trip_us: int


@dataclass(frozen=True)
class Connection:
    link: str
    qp: int
    peer: str
    failovers: int
    paths: list[Route]


def functions() -> list[Path]:
    """Return the adapters' PCI functions, with or without a driver."""
    return [function
            for function in sorted(Path("/sys/bus/pci/devices").glob("*"))
            if read(function / "vendor") == "0x1d0f"
            and read(function / "device").startswith("0xefa")]


def device_of(function: Path) -> str:
    """Return its RDMA device, which udev may have renamed, or ""."""
    return next((path.name for path in function.glob("infiniband/*")), "")


def adapters() -> list[str]:
    return [*filter(None, map(device_of, functions()))]


def has_kernel_verbs(adapter: str) -> bool:
    return (DEVICES / adapter / "hw_counters/alloc_mr_err").exists()


def users_of(adapter: str) -> set[str]:
    """Return the programs and the modules that have it open."""
    return {str(user.get("comm", "")).strip("[]") for kind in ("ctx", "pd")
            for user in listing("rdma", "resource", "show", kind, "dev",
                                adapter)} - {"ib_core", ""}


def is_in_use(adapter: str) -> bool:
    """Return whether the links have it."""
    return "efa_rc" in users_of(adapter)


def links() -> list[str]:
    return [device.name for device in sorted(DEVICES.glob("*"))
            if read(device / "node_desc") == "RC over EFA"]


def is_active(link: str) -> bool:
    return read(DEVICES / link / "ports/1/state").endswith("ACTIVE")


def counters_of(link: str) -> dict[str, int]:
    return {path.name: int(read(path))
            for path in (DEVICES / link).glob("ports/1/hw_counters/*")}


def interface_of(link: str) -> str:
    port, = listing("rdma", "link", "show", f"{link}/1")
    return str(port.get("netdev", ""))


def addresses_of(link: str) -> list[str]:
    return [address["local"]
            for interface in listing("ip", "address", "show", "dev",
                                     interface_of(link))
            for address in interface["addr_info"]
            if address["scope"] == "global"]


def route_from(field: str) -> Route:
    adapter, peer, state, moved, round_trip = field.rsplit(",", 4)
    return Route(adapter, peer, state == "up", int(moved), int(round_trip))


def connections_of(link: str) -> list[Connection]:
    return [Connection(link, qp["lqpn"],
                       qp["drv_peer"].rpartition(":")[0].strip("[]"),
                       qp["drv_failovers"],
                       [route_from(value) for name, value in qp.items()
                        if re.fullmatch(r"drv_path\d+", name)])
            for qp in listing("rdma", "-dd", "resource", "show", "qp", "link",
                              f"{link}/1") if "drv_peer" in qp]


def connections() -> list[Connection]:
    return [each for link in links() for each in connections_of(link)]
