# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each way to a remote disk. A path is a context that yields the disk."""

import contextlib

from conformance import links
from measure import clients_of
from protocols import RECIPES, Iser, Nfs42, Nvme
from storage import PARAMETERS, SCRIPTS, on_each

NULL_DISK = "/dev/nullb0"
TCPS = "tcp", "tcp-no-tso"
PEER_MODULES = {"siw": "siw", "rxe": "rdma_rxe"}


@contextlib.contextmanager
def network(lab, transport):
    if transport == "tcp-no-tso":
        on_each(lab.guests, "ethtool -K eth0 tso off")
        yield
        on_each(lab.guests, "ethtool -K eth0 tso on")
        return
    if transport in ("tcp", "loop"):
        yield
        return
    if transport in PEER_MODULES:
        on_each(lab.guests, f"modprobe {PEER_MODULES[transport]}")
    on_each(lab.guests, f"echo {transport == 'efa-relayed':d} > "
                        f"{PARAMETERS}/force_relayed")
    with links(lab.guests, "efa_rc" if "efa" in transport else transport):
        yield


@contextlib.contextmanager
def accepting(server, transport):
    """siw replies to a connect before it watches the socket, and misses
    a message that comes in between. A thread cannot run in between."""
    threaded = "/sys/class/net/eth0/threaded"
    if transport == "siw":
        server.sh(f"echo 1 > {threaded}")
    yield
    if transport == "siw":
        server.sh(f"echo 0 > {threaded}")


@contextlib.contextmanager
def null_disk(guest, block):
    guest.sh(f"modprobe null_blk gb=1 irqmode=0 bs={block} max_sectors=2048 "
             "hw_queue_depth=256")
    yield
    guest.wait_until("rmmod null_blk")


@contextlib.contextmanager
def nvme(lab, transport, options="", parameters=""):
    server = lab.a if transport == "loop" else lab.b
    kind = "tcp" if transport in TCPS else \
        "loop" if transport == "loop" else "rdma"
    recipe = f"{RECIPES}/nvme"
    with network(lab, transport), null_disk(server, 4096):
        server.sh(f"""
            set -e
            modprobe {"nvme-loop" if kind == "loop" else f"nvmet-{kind}"}
            {recipe} serve {NULL_DISK}
            {recipe} listen 1 {kind} ipv4 {server.address} {parameters}
        """)
        with accepting(server, transport):
            on_each(clients_of(lab),
                    f"nvme connect -t loop -n {Nvme.nqn}" if kind == "loop"
                    else f"{recipe} connect {kind} {server.address} "
                         f"--keep-alive-tmo=600 {options}")
        path, = {client.sh(f"{SCRIPTS}/namespace {Nvme.nqn}").stdout.strip()
                 for client in clients_of(lab)}
        yield path
        on_each(clients_of(lab), f"{recipe} disconnect")
        server.sh(f"{recipe} stop")


@contextlib.contextmanager
def served(service, transport):
    service.serve()
    if transport in TCPS:
        service.connect_by_tcp()
    else:
        service.connect()
    yield service.path
    service.disconnect()
    service.stop()


@contextlib.contextmanager
def iscsi(lab, transport):
    service = Iser(lab)
    service.backing = NULL_DISK
    # The recipe's portal serves both, and needs a link even for TCP.
    with network(lab, "efa"), null_disk(lab.b, 512), \
            served(service, transport) as path:
        yield path


@contextlib.contextmanager
def nfs(lab, transport):
    service = Nfs42(lab)
    lab.b.sh(f"{service.create_backing} && dd if=/dev/zero bs=1M count=16 "
             f"of={service.backing}")
    with network(lab, "efa"), served(service, transport) as path:
        yield path
    lab.b.sh(service.remove_backing)


PATHS = {"nvme": nvme, "iscsi": iscsi, "nfs": nfs}
