# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The first thing that keeps efa_rc from working."""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path
from platform import release
from typing import NamedTuple

from . import exports, links, modules, provider, rdma
from .system import Refusal, attempt, read, write

QUESTION = Path("/sys/module/efa_check/parameters/run")
PORT = Path("/sys/module/efa_rc/parameters/port")
TCP_SECONDS = 5
GROUP = ("the security group must allow all traffic to and from itself, "
         "inbound and outbound")
SIGNING = "with Secure Boot, enrol the key that DKMS signs with"
NOT_OURS = ("what answers on TCP port {port} of {peer} is not efa_rc",
            "free that port, or set the 'port' parameter on every host")
PATH_FAULTS = {
    "EHOSTUNREACH": ("TCP reaches {peer}, but SRD does not", GROUP),
    "ENETUNREACH": (
        "an adapter refuses the other's address, as it does outside its "
        "Availability Zone",
        "run both hosts in one Availability Zone and one VPC"),
    "EPROTONOSUPPORT": (
        "{peer} has no wire version in common with this host",
        "upgrade efa-rc on the older of the two, which 'dmesg | grep efa_rc' "
        "names"),
    "EPROTO": NOT_OURS,
    "ETIMEDOUT": NOT_OURS,
    "ECONNREFUSED": ("{peer} refused the test, so the path may be sound",
                     "see why in its log"),
    "ENETDOWN": (
        "efa_rc has no adapter that it can use, here or at {peer}",
        "run 'efa-rc check' there, and see 'dmesg | grep efa_rc' on both"),
}
OTHER_PATH_FAULT = ("a connect to {peer} failed with {error}",
                    "see 'dmesg | grep efa_rc' on both hosts")


class Step(NamedTuple):
    name: str
    finding: str


class Fault(Exception):
    def __init__(self, step: str, finding: str, remedy: str) -> None:
        super().__init__(finding)
        self.step, self.remedy = Step(step, finding), remedy


def ask_kernel(*words: str) -> str:
    write(QUESTION, " ".join(words))
    return read(QUESTION)


@contextlib.contextmanager
def check_module() -> Iterator[None]:
    if attempt("modinfo", "efa_check").returncode:
        raise Fault(
            "driver", f"our modules are not installed for Linux {release()}",
            "install this kernel's headers, and run 'dkms autoinstall'")
    if attempt("modprobe", "efa_check").returncode:
        raise Fault("driver", "the kernel refuses our modules", SIGNING)
    try:
        yield
    finally:
        attempt("rmmod", "efa_check")


def adapter() -> Step:
    if not rdma.functions():
        raise Fault("adapter", "this host has no EFA adapter",
                    "stop the instance, and attach a network interface of "
                    "type EFA; not every instance type has them")
    return Step("adapter", " ".join(each.name for each in rdma.functions()))


def started_adapters() -> list[str]:
    """One is enough."""
    if not Path("/sys/module/efa").exists():
        raise Fault("driver", "efa.ko is not loaded",
                    f"run 'modprobe efa'; {SIGNING}")
    if not rdma.adapters():
        name = rdma.functions()[0].name
        raise Fault("driver", f"efa.ko could not start {name}",
                    f"see what 'dmesg | grep {name}' says")
    return rdma.adapters()


def driver(adapters: list[str]) -> Step:
    if any(ask_kernel("verbs", device) == "ok" for device in adapters):
        return Step("driver", " ".join(adapters))

    own = attempt("modinfo", "-n", "efa").stdout.strip()
    if "/kernel/" not in own and own and \
            "efa-rc" not in attempt("modinfo", "-F", "version", own).stdout:
        remedy = (f"{own} was installed on purpose, so upgrade it: Amazon's "
                  "has them from 2.12, and 3.1.0 is tested")
    elif attempt("modinfo", "efa_kverbs").returncode:
        remedy = ("install efa-rc again, without EFA_RC_ONLY, close the "
                  "adapter's applications, and run 'rmmod efa && modprobe "
                  "efa'")
    else:
        remedy = ("close its applications, and run 'rmmod efa && modprobe "
                  "efa' to load ours")
    raise Fault("driver", "the efa.ko that is loaded has no kernel verbs, "
                "like the stock one", remedy)


def link() -> Step:
    if not rdma.links():
        raise Fault("link", "there is no efa_rc link",
                    "run 'systemctl enable --now efa-rc@INTERFACE'")
    return Step("link", " ".join(rdma.links()))


def port() -> Step:
    if any(map(rdma.is_active, rdma.links())):
        return Step("port", "active")

    name = rdma.links()[0]
    interface = rdma.interface_of(name)
    if read(Path("/sys/class/net", interface, "operstate")) in ("up",
                                                                "unknown"):
        raise Fault("port", f"{name} is down, as it can use no adapter",
                    "see why in 'dmesg | grep efa_rc'")
    raise Fault("port", f"{name} is down",
                f"run 'ip link set {interface} up'")


def route(peer: str) -> None:
    try:
        used = links.interface_to(peer)
    except Refusal as error:
        raise Fault("TCP path", str(error),
                    "use an address in this host's subnet") from error
    if not links.serves(used):
        raise Fault("link", f"{peer} is reached through {used}, which has no "
                    "efa_rc link",
                    f"run 'systemctl enable --now efa-rc@{used}'")


def tcp_path(peer: str) -> None:
    number = int(read(PORT))
    try:
        socket.create_connection((peer, number), TCP_SECONDS).close()
    except ConnectionRefusedError as error:
        raise Fault("TCP path", f"{peer} refuses TCP port {number}",
                    "add its link, with the same 'port' parameter, and open "
                    "that port in its firewall") from error
    except OSError as error:
        raise Fault("TCP path", f"{peer} does not answer on TCP port {number}",
                    "see that it is running, and that no firewall blocks the "
                    f"port; {GROUP}") from error


def paths(peer: str) -> Iterator[Step]:
    """The kernel's own connect decides. The rest is to find out why not."""
    error = ask_kernel("path", peer).lstrip("-")
    if error != "ok":
        route(peer)
        tcp_path(peer)
    yield Step("TCP path", f"{peer} port {read(PORT)}")

    if error != "ok":
        finding, remedy = PATH_FAULTS.get(error, OTHER_PATH_FAULT)
        raise Fault("SRD path", finding.format(peer=peer, port=read(PORT),
                                               error=error), remedy)
    yield Step("SRD path", f"{peer}, both ways")


def storage() -> Step:
    lacking = modules.lacking()
    names = ", ".join(lacking)
    if "nvme-rdma" in lacking or ("nvmet-rdma" in lacking and exports.load()):
        raise Fault("modules", f"this kernel lacks {names}", modules.remedy())
    return Step("modules", f"all but {names}; for those, {modules.remedy()}"
                if lacking else " ".join(modules.STORAGE))


def applications() -> Iterator[Step]:
    """A host that serves only storage hears nothing of them."""
    found, names = provider.find(), " ".join(provider.open_links())
    remedy = "run 'make provider' and 'make install-provider' on this host"
    if names and not found:
        raise Fault("provider", "libibverbs has no provider for efa_rc",
                    remedy)
    if found and found.built_for != found.installed:
        raise Fault("provider", "the provider was built for rdma-core "
                    f"{found.built_for}, and this host has "
                    f"{found.installed or 'none'}", remedy)
    if names:
        yield Step("provider", f"{names}, with RDMAV_DRIVERS=efa_rc")


def steps(peer: str) -> Iterator[Step]:
    """Yield those that pass, and raise a Fault at the first that does not."""
    yield adapter()
    adapters = started_adapters()
    with check_module():
        yield driver(adapters)
        yield link()
        yield port()
        if peer:
            yield from paths(peer)
    yield storage()
    yield from applications()
