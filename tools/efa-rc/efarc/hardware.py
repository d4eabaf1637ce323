# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Whether a real adapter behaves as the drivers assume."""

import errno
import mmap
import os
import platform
import re
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import check, rdma
from .system import attempt, listing, read, run

SUITE = Path("/sys/module/rc_conformance")
PRODUCT = Path("/sys/class/dmi/id/product_name")
CASES = "*,-scale.gibibyte_*,-scale.thousand_*,-timeout.*,-fault.*"
PEER_SECONDS = 600
LOG_LINES = 2000
REPORT = Path("/var/log/efa-rc-report.txt")


class Section(NamedTuple):
    title: str
    text: str
    passed: bool


def refuse_if_in_use(adapters: list[str]) -> None:
    for link in rdma.links():
        if listing("rdma", "resource", "show", "qp", "link", f"{link}/1"):
            raise check.Fault("storage", f"{link} has connections, which this "
                              "check could disturb",
                              "disconnect all storage first")
    for device in adapters:
        if users := listing("rdma", "resource", "show", "ctx", "dev", device):
            names = ", ".join(f"{user.get('comm')} ({user.get('pid')})"
                              for user in users)
            raise check.Fault("programs", f"{device} is in use, and this "
                              "check could restart it", f"end {names} first")


def host(adapters: list[str]) -> Section:
    lines = [f"Linux {platform.release()} on {platform.machine()}, pages of "
             f"{mmap.PAGESIZE} bytes"]
    if PRODUCT.exists():
        lines.append(read(PRODUCT))
    lines += [f"{device} {name} {read(rdma.DEVICES / device / name)}"
              for device in adapters
              for name in ("device/device", "device/revision", "fw_ver")]
    return Section("This host", "\n".join(lines), True)


def background() -> str:
    """What a bug report needs, and no verdict depends on."""
    settings = [f"{path}: {read(path)}" for pattern in (
        "efa/version", "efa_rc/parameters/*")
        for path in sorted(Path("/sys/module").glob(pattern))]
    log = re.findall(r".*(?:\befa|rc_conformance).*", attempt("dmesg").stdout)
    return "\n".join(["Modules:", *settings, "", "Log:", *log[-LOG_LINES:]])


def assumptions(device: str) -> Section:
    report = check.ask_kernel("assumptions", device)
    return Section(f"Assumptions about {device}", report,
                   "holds" in report
                   and not re.search("BROKEN|FAILED", report))


def run_suite(server: str, role: str) -> bool:
    """Return whether it has run to its end."""
    deadline = time.monotonic() + PEER_SECONDS
    while True:
        result = attempt("modprobe", SUITE.name, f"address={server}",
                         f"role={role}", f"cases={CASES}")
        # The end that starts first fails to meet the other.
        if os.strerror(errno.ENOTCONN) not in result.stderr or \
                time.monotonic() > deadline:
            return not result.returncode
        time.sleep(1)


def own_address(peer: str) -> str:
    family, kind, _, _, address = socket.getaddrinfo(
        peer, 9, type=socket.SOCK_DGRAM)[0]
    # This only looks up the route.
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return socket.getnameinfo(probe.getsockname(),
                                  socket.NI_NUMERICHOST)[0]


def conformance(peer: str) -> Section:
    own = own_address(peer)
    # Each end must come to the same order, whatever its interface is called.
    here, there = (address.partition("%")[0] for address in (own, peer))
    role = "both" if here == there else "server" if here < there else "client"
    title = f"Conformance, as {role}"
    print(f"Run the same check on {peer}, if it is not running yet.",
          file=sys.stderr)

    # Left by an interrupted check, it would not run again.
    if SUITE.exists():
        run("rmmod", SUITE.name)
    if not run_suite(own if role == "server" else peer, role):
        return Section(title, "FAILED: the two ends did not meet, or lost "
                       "each other; see 'dmesg'", False)

    planned, passed, failures = (read(SUITE / "parameters" / name) for name
                                 in ("planned", "passed", "failures"))
    run("rmmod", SUITE.name)
    return Section(title, f"{passed} cases passed or do not apply, of "
                   f"{planned}\n{failures}".strip(), planned == passed != "0")


def sections(peer: str) -> Iterator[Section]:
    adapters = check.started_adapters()
    refuse_if_in_use(adapters)
    yield host(adapters)
    with check.check_module():
        yield from map(assumptions, adapters)
    yield conformance(peer)
