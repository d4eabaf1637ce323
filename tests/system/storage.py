# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An NVMe-oF volume between two guests, and verified loads to run on it."""

import contextlib
import json
import os
import re

import pytest

NQN = "nqn.2014-08.org.example:test"
SCRIPTS = "/src/tools/lab/nvme"
ADD_LINK = "rdma link add efarc0 type efa_rc netdev eth0"
PARAMETERS = "/sys/module/efa_rc/parameters"
DISK = "/dev/ram0"
DISK_MIB = 16
FIO_SECONDS = 300

# With the default lab, these give CI every profile in three boots.
STRICT_LAB = {"profile": "tight,new", "iommu": True}
OLD_LAB = {"profile": "old,read-only"}
# Kernels and architectures. CI boots none of them.
MIXED_LABS = [("6.1", "x86_64,arm64"), ("backports", "x86_64,arm64"),
              ("stock", "x86_64,arm64-16k"), ("stock", "arm64-16k,arm64")]
# For tests that CI has no time to run on the debug kernel.
STOCK_AND_LONG_DEBUG = [{"kernel": "stock"},
                        pytest.param({}, marks=pytest.mark.long)]


def in_parallel(*steps):
    """Each guest runs its own (guest, command) steps, in order."""
    __tracebackhide__ = True
    scripts = {}
    for guest, command in steps:
        scripts[guest] = f"{scripts.get(guest, 'set -e')}\n{command}"
    for job in [guest.start(script) for guest, script in scripts.items()]:
        job.wait()


def on_each(guests, command):
    __tracebackhide__ = True
    in_parallel(*((guest, command) for guest in set(guests)))


def link_counter(guest, name):
    return int(guest.sh("cat /sys/class/infiniband/efarc0/ports/1/"
                        f"hw_counters/{name}").stdout)


def connections(guest):
    """Return the states of the guest's RC queue pairs."""
    return re.findall(r"type RC state (\w+)",
                      guest.sh("rdma resource show qp").stdout)


def adapter_objects(lab):
    """Return the simulator's live objects, as {(adapter, kind): count}."""
    return {(adapter, kind): count
            for adapter, objects in lab.sim("objects")["adapters"].items()
            for kind, count in objects["live"].items() if count}


@contextlib.contextmanager
def counting(lab):
    """Yield a dict that gets the growth of the simulator's counters."""
    growth = {}
    before = lab.counters()
    yield growth
    growth.update({name: value - before[name]
                   for name, value in lab.counters().items()
                   if isinstance(value, int)})


def fio_command(name, arguments):
    """stop_fio() ends it by a signal, after which fio's status is 128.

    With --trigger-file, fio's main thread reads what its jobs have freed.
    """
    return (f"cd /tmp; fio --output-format=json {arguments} <&0 &\n"
            f"echo $! > /tmp/fio-{name}.pid\n"
            "wait $! || (($? == 128))")


def stop_fio(guest, name="volume"):
    guest.sh(f"kill $(< /tmp/fio-{name}.pid)")


class Volume:
    """A RAM disk on the target, which the initiator can connect to."""

    def __init__(self, initiator, target):
        self.initiator, self.target = self.hosts = initiator, target
        self.device = None
        self._export = f"{SCRIPTS}/export {NQN} {target.address} {DISK}"

    def __enter__(self):
        self.export()
        return self

    def __exit__(self, kind, error, traceback):
        # A failed test's lab is discarded, and may not answer.
        if not error:
            self.remove()

    def export(self):
        in_parallel(
            *((guest, ADD_LINK) for guest in set(self.hosts)),
            (self.initiator, "modprobe nvme-rdma"),
            (self.target, f"modprobe brd rd_nr=1 rd_size={DISK_MIB * 1024}"),
            (self.target, self._export))

    def listen_again(self):
        """The target does not do so by itself on a new link."""
        self.target.sh(f"{SCRIPTS}/unexport && {self._export}")

    def connect_command(self, options=""):
        return (f"nvme connect -t rdma -a {self.target.address} -n {NQN} "
                f"{options}")

    def connect(self, options="", timeout=120):
        # A slow emulator must not be taken for a dead host.
        command = self.connect_command(f"--keep-alive-tmo=60 {options}")
        self.device = self.initiator.sh(
            f"{command} >&2 && {SCRIPTS}/namespace {NQN}",
            timeout=timeout).stdout.strip()

    def disconnect(self):
        self.initiator.sh(f"nvme disconnect -n {NQN}")

    def remove(self):
        """Undo whatever of the above has been done, and is still there."""
        self.initiator.sh("nvme disconnect-all")
        delete_link = f"""
            if [ -d /sys/class/infiniband/efarc0 ]; then
                rdma link delete efarc0
            fi
            echo N > {PARAMETERS}/force_relayed
        """
        in_parallel((self.target, f"{SCRIPTS}/unexport; rmmod brd"),
                    *((guest, delete_link) for guest in set(self.hosts)))

    def check_that_it_works(self):
        """Connect, and move a little data both ways."""
        __tracebackhide__ = True
        data = os.urandom(256 << 10)
        self.connect("--queue-size=16")
        assert data == self.initiator.sh(f"""
            dd of={self.device} bs=124k iflag=fullblock oflag=direct &&
            dd if={self.device} bs=128k count=2 iflag=direct
        """, input=data, text=False).stdout

    def start_fio(self, jobs, name="volume"):
        """jobs maps a name to its options, a string."""
        text = ("[global]\n"
                f"filename={self.device}\n"
                "thread\nioengine=libaio\ndirect=1\n"
                "verify=crc32c\nverify_fatal=1\nverify_state_save=0\n")
        for job, options in jobs.items():
            text += "\n".join([f"[{job}]", *options.split(), ""])
        return self.initiator.start(fio_command(name, "-"), input=text)

    def fio(self, jobs):
        """Run the jobs, and return fio's report of each."""
        __tracebackhide__ = True
        return self.wait_for_fio(self.start_fio(jobs))

    @staticmethod
    def wait_for_fio(fio):
        __tracebackhide__ = True
        output = fio.wait(timeout=FIO_SECONDS).stdout
        reports = json.loads(output[output.index("{"):])["jobs"]
        for report in reports:
            assert not report["error"], report["jobname"]
            assert report["read"]["total_ios"] + report["write"]["total_ios"]
        return reports

    def compare_with_target(self):
        """fio alone would miss a mistake that reads and writes both make."""
        __tracebackhide__ = True
        jobs = [guest.start(f"set -o pipefail; dd if={device} bs=1M "
                            "iflag=direct status=none | cksum")
                for guest, device in [(self.initiator, self.device),
                                      (self.target, DISK)]]
        remote, local = (job.wait().stdout for job in jobs)
        assert remote == local
