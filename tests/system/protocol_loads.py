# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Verified loads for any connected Protocol."""

import itertools
import json
import random

from storage import DISK_MIB, FIO_SECONDS, fio_command, stop_fio

MIB = 1 << 20
# Around a page, the inline limits, a packet and the direct threshold.
SIZES = [1, 3, 511, 512, 1025, 4096, 4097, 4608, 8192, 8704, 9216, 16384,
         16896, 32256, 32768, 70001, 131072, 524800, MIB - 1, MIB]
MIXED = "rw=randwrite bssplit=512/20:4k/30:12k/20:68k/20:256k/10 iodepth=16"


def check_sizes(service):
    """Write and read once at each size, and compare both ends' bytes."""
    sizes = [size for size in SIZES if size % service.block == 0]
    data = random.randbytes(sum(sizes))

    def each_size(operands):
        return f"""
            offset=0
            for size in {" ".join(map(str, sizes))}; do
                dd {operands} bs=$size count=1 status=none || exit
                ((offset += size))
            done
        """

    service.client.sh(each_size(
        f"of={service.path} seek=${{offset}}B iflag=fullblock oflag=direct "
        "conv=notrunc"), input=data)
    stored = read_backing(service, len(data))
    read = service.client.sh(each_size(
        f"if={service.path} skip=${{offset}}B iflag=direct"), text=False)
    # A bare comparison would have pytest print megabytes.
    assert {"written": stored == data, "read": read.stdout == data} == \
        {"written": True, "read": True}


def read_backing(service, length):
    return service.server.sh(
        f"dd if={service.backing} bs=1M count={-(-length // MIB)} "
        "iflag=direct", text=False).stdout[:length]


class Load:
    """fio on both CPUs, each with "mib" MiB of the disk, from "start" on."""

    _serials = itertools.count()

    def __init__(self, service, options, mib=DISK_MIB // 2, start=0):
        self._service = service
        self._name = f"{service.recipe}-{next(self._serials)}"
        jobs = " ".join(f"--name=cpu{cpu} --cpus_allowed={cpu} "
                        f"--offset={start + cpu * mib}m" for cpu in range(2))
        options = " ".join(f"--{option}" for option in options.split())
        self.job = service.client.start(fio_command(
            self._name,
            f"--filename={service.path} --size={mib}m --ioengine=libaio "
            "--thread --direct=1 --verify=crc32c --verify_fatal=1 "
            f"--verify_state_save=0 --randseed={random.getrandbits(31)} "
            f"{options} {jobs}"))

    def wait(self):
        """Return the bytes read and written, with no error."""
        __tracebackhide__ = True
        output = self.job.wait(timeout=FIO_SECONDS).stdout
        self.reports = json.loads(output[output.index("{"):])["jobs"]
        assert [report["error"] for report in self.reports] == [0, 0]
        return [sum(report[direction]["io_bytes"] for report in self.reports)
                for direction in ("read", "write")]


class EndlessLoad(Load):
    def __init__(self, service, options="", **place):
        super().__init__(
            service, f"{MIXED} verify_backlog=32 loops=1000000 {options}",
            **place)
        self.wait_for_progress()

    def wait_for_progress(self):
        """Return once the server has moved a few more MiB."""
        __tracebackhide__ = True
        moved = ("$(cd /sys/class/infiniband/efarc0/ports/1/hw_counters; "
                 "echo $(($(< direct_bytes) + $(< relayed_bytes))))")
        goal = int(self._service.server.sh(f"echo {moved}").stdout) + 4 * MIB
        self._service.server.wait_until(f"(({moved} > {goal}))", timeout=90)
        assert self.job.running()

    def finish(self):
        __tracebackhide__ = True
        stop_fio(self._service.client, self._name)
        assert all(self.wait())


def check_mixed(service):
    read, written = Load(service, MIXED, mib=2).wait()
    assert read == written > 3 * MIB
