# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A class for each storage protocol, around its recipe in the manual."""

import dataclasses
import ipaddress

from storage import (ADD_LINK, DISK, DISK_MIB, PARAMETERS, SCRIPTS,
                     adapter_objects, on_each)

RECIPES = "/src/tools/lab/protocols"
LINK = "/sys/class/infiniband/efarc0"


@dataclasses.dataclass(frozen=True)
class Network:
    """The server's address, and whether it listens on the wildcard."""

    address: str = "192.0.2.2"
    wildcard: bool = False

    @property
    def version(self):
        return ipaddress.ip_address(self.address).version

    @property
    def listener(self):
        if not self.wildcard:
            return self.address
        return "0.0.0.0" if self.version == 4 else "::0"

    def bracketed(self, address):
        return address if self.version == 4 else f"'[{address}]'"


class Protocol:
    """Guest b serves "backing", and the client sees it as "path"."""

    recipe = None
    block = 512
    backing = DISK
    create_backing = f"modprobe brd rd_nr=1 rd_size={DISK_MIB * 1024}"
    remove_backing = "rmmod brd"
    integrity = False
    # Whether the client holds I/O back while it reconnects, or fails it.
    waits_for_server = True

    def __init__(self, lab, network=Network(), client=None):
        self.lab, self.network = lab, network
        self.client, self.server = client or lab.a, lab.b
        self.path = None
        self.serving = False

    def __enter__(self):
        self._idle = adapter_objects(self.lab)
        on_each(self.lab.guests,
                f"echo {self.integrity:d} > {PARAMETERS}/integrity\n"
                + ADD_LINK)
        self.server.sh(self.create_backing)
        self.serve()
        self.serving = True
        self.connect()
        return self

    def __exit__(self, kind, error, traceback):
        # A failed test's lab is discarded, and may not answer.
        if error:
            return
        if self.path:
            self.disconnect()
        if self.serving:
            self.stop()
        for guest in self.lab.guests:
            guest.wait_until("! { rdma resource show qp | grep 'type RC' || "
                             "rdma resource show cm_id | grep .; }")
        self.server.sh(self.remove_backing)
        on_each(self.lab.guests, f"""
            [ ! -d {LINK} ] || rdma link delete efarc0
            echo 0 > {PARAMETERS}/integrity
        """)
        assert adapter_objects(self.lab) == self._idle

    def run(self, guest, arguments):
        __tracebackhide__ = True
        return guest.sh(f"{RECIPES}/{self.recipe} {arguments}").stdout.strip()

    def disconnect(self):
        self.run(self.client, "disconnect")
        self.path = None

    def cut_link(self):
        self.lab.sim("partition")

    def abandon(self):
        """Disconnect, and fail the I/O that is outstanding."""
        self.disconnect()

    def stop(self):
        self.run(self.server, "stop")
        self.serving = False


class Scsi(Protocol):
    def find_disk(self):
        # The size shows before the disk can be opened.
        self.client.wait_until("head -c 1 /dev/sd?")
        self.path = self.client.sh("echo /dev/sd?").stdout.strip()

    def disconnect(self):
        super().disconnect()
        self.client.wait_until("! ls /dev/sd?", timeout=60)


class Iser(Scsi):
    recipe = "iser"
    attributes = ""

    def serve(self):
        # targetcli needs the system bus, which no init has started here.
        self.server.sh("pidof dbus-daemon || "
                       "{ mkdir /run/dbus && dbus-daemon --system; }")
        portal = self.network.bracketed(self.network.listener)
        self.run(self.server,
                 f"serve {portal} {self.backing} {self.attributes}")

    def connect(self, transport="iser"):
        portal = self.network.bracketed(self.network.address)
        self.run(self.client, f"connect {portal} {transport}")
        self.find_disk()

    def connect_by_tcp(self):
        self.connect("default")


class Srp(Scsi):
    recipe = "srp"
    # It holds a PD of every RDMA device, the adapter's own too.
    remove_backing = "rmmod brd ib_srpt"
    initiator = "00000000000000a1"

    def serve(self):
        self.run(self.server, f"serve {self.backing} {self.initiator}")

    def connect(self):
        address = self.network.bracketed(self.network.address)
        self.run(self.client, f"connect {address} {self.initiator}")
        self.find_disk()

    def abandon(self):
        # Deleting the link has deleted the port.
        if self.client.sh("ls /sys/class/srp_remote_ports").stdout:
            self.disconnect()
        self.path = None


class Rnbd(Protocol):
    recipe = "rnbd"
    waits_for_server = False
    queue_depth = 64

    def serve(self):
        self.run(self.server, f"serve /dev {self.queue_depth}")

    def connect(self):
        self.run(self.client, f"connect {self.network.address} "
                              + self.backing.removeprefix("/dev/"))
        self.path = "/dev/rnbd0"

    def abandon(self):
        self.run(self.client, "disconnect force")
        self.path = None


class Files(Protocol):
    block = 1
    backing = "/srv/file"
    create_backing = (f"mount -t tmpfs tmpfs /srv && "
                      f"truncate -s {DISK_MIB}M {backing}")
    remove_backing = "umount /srv"

    def disconnect(self):
        self.run(self.client, "disconnect /mnt")
        self.path = None


class Smb(Files):
    recipe = "smb"
    waits_for_server = False

    def serve(self):
        self.run(self.server, "serve /srv secret")
        self.server.wait_until("rdma resource show cm_id | grep LISTEN")

    def connect(self, options="rdma"):
        self.run(self.client,
                 f"connect {self.network.address} /mnt secret {options}")
        self.path = "/mnt/file"

    def cut_link(self):
        """Stall the load first: cifs hangs if it cannot send a large write."""
        def sends():
            return self.lab.counters()["adapters"]["a0"]["sends"]

        with self.lab.settings([self.server], timeout_ms=10000):
            self.lab.sim("hold b0")
            before = None
            while before != (before := sends()):
                self.client.sh("sleep 1")
            assert self.lab.sim("adapters")["adapters"]["b0"]["writes_on_hold"]
            super().cut_link()
            self.lab.sim("release")

    def abandon(self):
        # This is CIFS_IOC_SHUTDOWN, with no flush.
        self.client.sh("""python3 -Sc 'import fcntl, os
fcntl.ioctl(os.open("/mnt", os.O_RDONLY), 0x8004587d, bytes([2, 0, 0, 0]))'
        """)
        self.client.wait_until("umount -f /mnt", timeout=120)
        self.path = None


class Nfs42(Files):
    recipe = "nfs"
    version = "4.2"
    export = "/"

    def serve(self):
        self.run(self.server, "serve /srv")

    def connect(self, transport="rdma"):
        address = self.network.bracketed(self.network.address)
        suffix = "6" if self.network.version == 6 else ""
        self.run(self.client, f"connect {address}:{self.export} /mnt "
                              f"{self.version} {transport}{suffix}")
        self.path = "/mnt/file"

    def connect_by_tcp(self):
        self.connect("tcp")

    def abandon(self):
        self.client.sh("echo 1 > /sys/fs/nfs/$(mountpoint -d /mnt)/shutdown")
        self.client.wait_until("umount -f /mnt", timeout=60)
        self.path = None


class Nfs41(Nfs42):
    version = "4.1"


class Nfs3(Nfs42):
    version = "3"
    export = "/srv"


class Nvme(Protocol):
    recipe = "nvme"
    nqn = "nqn.2014-08.org.example:disk"
    parameters = ""
    options = ""

    def serve(self):
        self.run(self.server, f"serve {self.backing} {self.integrity:d}")
        self.listen(1, self.network)

    def listen(self, port, network, transport="rdma"):
        self.run(self.server, f"listen {port} {transport} ipv{network.version}"
                              f" {network.listener} {self.parameters}")

    def connect(self, transport="rdma", network=None):
        # A slow emulator must not be taken for a dead host.
        self.run(self.client,
                 f"connect {transport} {(network or self.network).address} "
                 "--keep-alive-tmo=60 --reconnect-delay=1 --queue-size=32 "
                 + self.options)
        self.path = self.client.sh(
            f"{SCRIPTS}/namespace {self.nqn}").stdout.strip()

    def connect_by_tcp(self):
        self.server.sh("modprobe nvmet-tcp")
        self.listen(2, self.network, "tcp")
        self.connect("tcp")


class NvmeSrq(Nvme):
    create_backing = (f"{Nvme.create_backing} && modprobe -r nvmet-rdma && "
                      "modprobe nvmet-rdma use_srq=1 srq_size=256")
    remove_backing = "rmmod brd nvmet-rdma"


class NvmeInline(Nvme):
    parameters = "inline_data_size=16384"


class NvmeQueues(Nvme):
    options = "--nr-write-queues=2 --nr-poll-queues=2"


class NvmeOptions(NvmeSrq, NvmeInline, NvmeQueues):
    pass


class Protected:
    """A disk with type 1 protection information, which checks it too."""

    integrity = True
    backing = "/dev/protected"
    create_backing = f"""
        set -e
        modprobe sd_mod
        modprobe scsi_debug dev_size_mb={DISK_MIB} dif=1 dix=1 guard=0 delay=0
        until head -c 1 /dev/sd?; do sleep 0.1; done
        ln /dev/sd? {backing}
    """
    remove_backing = f"rm {backing} && rmmod scsi_debug"


class NvmePi(Protected, Nvme):
    parameters = "pi_enable=1"


class IserPi(Protected, Iser):
    attributes = "t10_pi=1"

    def connect(self):
        self.client.sh("modprobe -r ib_iser && modprobe ib_iser pi_enable=1")
        super().connect()

    def disconnect(self):
        super().disconnect()
        self.client.wait_until("modprobe -r ib_iser")
