# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Faults by name, and a mounted file system to ride through them."""

import contextlib
import json
import re
import time

from protocol_loads import EndlessLoad
from protocols import Nvme
from storage import DISK, DISK_MIB

DRIVER = "/sys/bus/pci/drivers/efa"
CONTROLLER = "/sys/class/nvme/nvme0"
LIST_QPS = "rdma resource show qp"
RELOAD = "rmmod efa && modprobe efa"
# The default of outage_secs.
OUTAGE_SECONDS = 15
# The longest that a failover, or the return of an adapter, may hold up I/O.
PAUSE_SECONDS = 1
STARTED = r"efa_\d+: interface"
RAIL_UP = r"efa_rc: efa_\d+: up to \d+ lanes"
# The uncorrectable errors of PCIe: the first is fatal unless masked.
MALFORMED_TLP, COMPLETER_ABORT = 1 << 18, 1 << 15


class Log:
    """What a guest's kernel logs from now on. It asks the guest nothing."""

    def __init__(self, guest):
        self._guest = guest
        self._start = len(guest.dmesg())
        self.since = time.monotonic()

    def text(self):
        return self._guest.console()[self._start:]

    def wait_for(self, pattern, seconds=60):
        """The time counts from the start of the log."""
        __tracebackhide__ = True
        while not (match := re.search(pattern, self.text())):
            assert time.monotonic() < self.since + seconds, \
                f"no {pattern!r} in {seconds} s:\n{self.text()}"
            time.sleep(0.05)
        return match


class Adapter:
    def __init__(self, lab, guest, index=0):
        self.lab, self.guest = lab, guest
        self.name = f"{guest.name}{index}"
        self.slot = f"0000:{index + 1:02x}:00.0"
        self.sysfs = f"/sys/bus/pci/devices/{self.slot}"
        self.reporter = f"pci/{self.slot} reporter adapter"

    def fault(self, kind):
        self.lab.sim(f"fault {kind} {self.name}")

    def lie(self, kind):
        self.lab.sim(f"lie {kind} {self.name}")

    def health(self):
        report = self.guest.sh(f"devlink -j health show {self.reporter}")
        return json.loads(report.stdout)["health"][f"pci/{self.slot}"][0]

    def diagnosis(self):
        return json.loads(self.guest.sh(
            f"devlink -j health diagnose {self.reporter}").stdout)

    def wait_until_healthy(self):
        __tracebackhide__ = True
        self.guest.wait_until(f"devlink health show {self.reporter} | "
                              "grep 'state healthy'", timeout=90)

    def inject_pci_error(self, error):
        bus = int(self.slot.split(":")[1], 16)
        words = "".join(f"\\x{byte:02x}" for byte in
                        bytes([bus, 0, 0, 0]) + error.to_bytes(4, "little"))
        self.guest.sh(f"""
            modprobe aer_inject
            printf '{words}' | dd of=/dev/aer_inject bs=32 conv=sync
        """)

    def cut_off(self, command="partition"):
        for guest in self.lab.guests:
            for other in self.lab.config.adapters_of(guest.name):
                if guest is not self.guest:
                    self.lab.sim(f"{command} {self.name} {other}")
                    self.lab.sim(f"{command} {other} {self.name}")

    def heal(self):
        self.cut_off("heal")

    def reset_function(self):
        self.guest.sh(f"echo 1 > {self.sysfs}/reset")

    def rebind(self):
        self.guest.sh(f"echo {self.slot} > {DRIVER}/unbind && "
                      f"echo {self.slot} > {DRIVER}/bind")

    def reload(self):
        self.guest.sh(RELOAD)

    def replug(self, surprise=False):
        self.lab.unplug(self.name, surprise)
        self.lab.plug(self.name)


def queue_pairs_in(listing):
    return set(re.findall(r"lqpn (\d+) .*type RC state RTS", listing))


def queue_pairs(guest):
    return queue_pairs_in(guest.sh(LIST_QPS).stdout)


@contextlib.contextmanager
def unbroken(lab):
    """Every connection must outlast the block."""
    before = [queue_pairs(guest) for guest in lab.guests]
    yield
    assert [queue_pairs(guest) for guest in lab.guests] == before
    assert all(before)


def wait_for_paths(guest, count):
    """Return when each of its connections has just so many that answer."""
    __tracebackhide__ = True
    guest.wait_until("[ \"$(rdma -dd resource show qp | tr -s ' \\n' ' ' | "
                     "grep -o 'drv_paths [0-9]*' | sort -u)\" = "
                     f"'drv_paths {count}' ]", timeout=90)


def reset_controller(guest):
    """Return when NVMe has replaced all its connections with new ones."""
    __tracebackhide__ = True
    old = queue_pairs(guest)
    guest.sh(f"echo 1 > {CONTROLLER}/reset_controller")
    new = queue_pairs(guest)
    assert len(new) == len(old) > 0 and not new & old, (old, new)


class MountedNvme(Nvme):
    """ext4, which is checked on the target at the end."""

    create_backing = (f"modprobe brd rd_nr=1 rd_size={DISK_MIB * 2048} && "
                      f"mkfs.ext4 -q -b 4096 {DISK}")
    remove_backing = f"e2fsck -fn {DISK} && rmmod brd"

    def connect(self):
        super().connect()
        self.client.sh(f"mount -o errors=panic {self.path} /mnt && "
                       f"fallocate -l {DISK_MIB}M /mnt/file")
        self.path = "/mnt/file"

    def disconnect(self):
        self.client.sh("umount /mnt")
        super().disconnect()


@contextlib.contextmanager
def riding(lab):
    """Yield a verified load, which must see no error."""
    with MountedNvme(lab) as service:
        load = EndlessLoad(service)
        yield load
        load.wait_for_progress()
        load.finish()
