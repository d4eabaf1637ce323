# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Verified I/O over NVMe-oF, and the path that it takes."""

import io
import random
import re
import tarfile

import pytest

from storage import (OLD_LAB, PARAMETERS, STOCK_AND_LONG_DEBUG, STRICT_LAB,
                     Volume, connections, counting, link_counter)

# Each job has a part of the disk to itself, and the jobs share both CPUs.
# Sizes and offsets are multiples of 512; iomem_align moves the buffers too.
SMALL = "bsrange=512-16k"
LARGE = "bsrange=512-1m"
WRITES = {
    "smallest": "offset=0 size=16k bs=512 iodepth=1",
    "small-unaligned": f"offset=64k size=448k {SMALL} iodepth=16 "
                       "iomem_align=12",
    "small": f"offset=512k size=1536k {SMALL} iodepth=128",
    "large": "offset=2m size=2m bs=128k iodepth=16",
    "large-unaligned": f"offset=4m size=4m {LARGE} iodepth=8 iomem_align=516",
    "largest": "offset=8m size=2m bs=1m iodepth=1",
    "largest-unaligned": "offset=10m size=2m bs=1m iodepth=2 iomem_align=2044",
}
MIXED = "bssplit=512/25:4k/35:12k/20:68k/15:256k/5 verify_backlog=16"
MIXES = {
    "mix": f"offset=12m size=3m {MIXED} iodepth=128",
    "mix-unaligned": f"offset=15m size=1m {MIXED} iodepth=3 iomem_align=100",
}

# The last file is larger than the file system.
FILE_SYSTEM_MIB = 4
FILE_SIZES = [1, 511, 4097, 70001, 1048577, FILE_SYSTEM_MIB << 20]

DIRECT, READ_ONLY, RELAYED = (True, True), (True, False), (False, False)


def paths(growth):
    return bool(growth["read_bytes"]), bool(growth["write_bytes"])


def verify(lab, volume):
    """Return whether the adapters read directly, and whether they wrote."""
    jobs = {name: f"rw=randwrite {job}" for name, job in WRITES.items()}
    jobs |= {name: f"rw=randrw {job}" for name, job in MIXES.items()}
    jobs = {name: f"{job} cpus_allowed={index % 2}"
            for index, (name, job) in enumerate(jobs.items())}
    volume.connect()
    with counting(lab) as growth:
        for report in volume.fio(jobs):
            assert report["read"]["io_bytes"] >= report["write"]["io_bytes"]
            assert report["write"]["io_bytes"]
    volume.compare_with_target()
    assert growth["reordered"]
    assert link_counter(volume.initiator, "early_packets")
    return paths(growth)


def pack(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def unpack(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read()
                for member in tar if member.isfile()}


def fill_and_compare(volume):
    """Fill a file system to the brim, remount it, and read it back."""
    written = {str(size): random.randbytes(size) for size in FILE_SIZES}
    result = volume.initiator.sh(f"""
        set -e
        mkfs.ext4 -q -F -m 0 -J size=1 -E nodiscard {volume.device} \\
            {FILE_SYSTEM_MIB}M >&2
        mount {volume.device} /mnt
        tar -x -b 512 -C /mnt || true
        umount /mnt

        mount {volume.device} /mnt
        (cd /mnt; exec tar -c -b 512 *)
        umount /mnt
        e2fsck -fn {volume.device} >&2
    """, input=pack(written), text=False, timeout=300)
    assert re.search(b"No space left|Wrote only", result.stderr)

    read = unpack(result.stdout)
    last = str(FILE_SIZES[-1])
    assert 1 << 20 < len(read[last]) < len(written[last])
    written[last] = written[last][:len(read[last])]
    assert [name for name in written if read[name] != written[name]] == []


def case(options, ends, expected, marks=()):
    name = "-".join([options.get("kernel", "debug"),
                     options.get("profile", "default"), ends])
    return pytest.param(options, ends, expected, id=name, marks=marks)


@pytest.mark.parametrize("lab, ends, expected", [
    case({}, "ab", DIRECT),
    case(OLD_LAB | {"kernel": "stock"}, "ab", RELAYED),
    case(OLD_LAB | {"kernel": "stock"}, "bb", READ_ONLY),
    *(case(*long_case, pytest.mark.long) for long_case in [
        ({}, "aa", DIRECT),
        (STRICT_LAB, "ab", DIRECT),
        (STRICT_LAB, "ba", DIRECT),
        (OLD_LAB, "ab", RELAYED),
        (OLD_LAB, "ba", RELAYED),
        (OLD_LAB, "bb", READ_ONLY),
        ({"profile": "new,read-only"}, "ab", READ_ONLY),
    ]),
], indirect=["lab"])
def test_data_is_intact(lab, ends, expected):
    with Volume(*(getattr(lab, end) for end in ends)) as volume:
        assert verify(lab, volume) == expected
        fill_and_compare(volume)


@pytest.mark.parametrize("lab", STOCK_AND_LONG_DEBUG, indirect=True)
def test_one_end_can_force_the_relayed_path(lab):
    with Volume(lab.a, lab.b) as volume:
        lab.a.sh(f"echo Y > {PARAMETERS}/force_relayed")
        assert verify(lab, volume) == RELAYED
        fill_and_compare(volume)


def cost(lab, volume, operation, options):
    """Return the number of I/Os, and the growth of the counters."""
    with counting(lab) as growth:
        report, = volume.fio({"cost": f"rw={operation} verify=0 {options}"})
    return report[operation]["total_ios"], growth


@pytest.mark.parametrize("lab", STOCK_AND_LONG_DEBUG, indirect=True)
def test_small_io_takes_two_packets_and_large_io_one_rdma(lab):
    with Volume(lab.a, lab.b) as volume:
        volume.connect()
        for operation in "write", "read":
            ios, growth = cost(lab, volume, operation, "bs=4k size=1m")
            print(f"4 KiB {operation}: {growth['sends'] / ios:.3f} sends")
            assert 2 * ios <= growth["sends"] <= 2.1 * ios
            assert growth["fast_regs"] == growth["rdma_bytes"] == 0

            ios, growth = cost(lab, volume, operation,
                               "bs=128k size=16m iodepth=8")
            operations = growth["rdma_reads"] + growth["rdma_writes"]
            share = growth["rdma_bytes"] / (growth["rdma_bytes"]
                                            + growth["send_bytes"])
            print(f"128 KiB {operation}: {share:.2%} of the bytes by RDMA, "
                  f"in {operations / ios:.3f} operations")
            assert growth["rdma_bytes"] == ios * 128 * 1024
            assert share >= 0.99
            assert operations <= 1.1 * ios


@pytest.mark.lab(kernel="stock", profile="tight")
@pytest.mark.long
def test_128_io_queues_share_the_few_queue_pairs(lab):
    # NVMe makes no more queues of a kind than there are CPUs.
    controllers, queues = 32, 4
    options = "--duplicate-connect --nr-write-queues=2 --queue-size=16"
    with Volume(lab.a, lab.b) as volume:
        volume.connect(options)
        lab.a.sh(f"""
            set -e
            for _ in $(seq 2 {controllers}); do
                {volume.connect_command(options)}
            done
            echo round-robin > /sys/class/nvme-subsystem/*/iopolicy
        """)
        lab.a.wait_until("[ $(ls -d /sys/block/nvme*c*n1 | wc -l) = "
                         f"{controllers} ]")
        for guest in lab.guests:
            assert connections(guest) == ["RTS"] * controllers * (queues + 1)

        volume.fio({f"cpu{cpu}": f"rw=randwrite offset={8 * cpu}m size=8m "
                    f"bsrange=4k-48k iodepth=128 cpus_allowed={cpu}"
                    for cpu in range(2)})
        volume.compare_with_target()
        stats = lab.a.sh("cat /sys/block/nvme*c*n1/stat").stdout
        for stat in stats.splitlines():
            reads, _, _, _, writes = map(int, stat.split()[:5])
            assert reads and writes
