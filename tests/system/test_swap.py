# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A host's only swap is on a link, and the link's adapters fail."""

import contextlib
import re
import time
from functools import partial

import pytest

from adapter_losses import lose_one_of_two, lose_the_only_one, restart
from faults import RAIL_UP, Adapter, Log, unbroken
from protocol_loads import MIB
from protocols import Iser, Nvme

pytestmark = pytest.mark.long

SWAP_MIB, FREE_MIB, EXCESS_MIB = 2048, 96, 16
CGROUP, CGROUP_MIB = "/sys/fs/cgroup/hog", 64
AVAILABLE_MIB = "$(awk '/MemAvailable/ { print int($2 / 1024) }' " \
    "/proc/meminfo)"
TROUBLE = "oom-kill|allocation failure|-error on swap"


class SwapNvme(Nvme):
    create_backing = f"modprobe brd rd_nr=1 rd_size={SWAP_MIB * 1024}"


class SwapIser(Iser):
    create_backing = SwapNvme.create_backing


def leave_little_memory(service):
    return f"""
        set -e
        mkswap {service.path} >&2 && swapon {service.path}
        echo 3 > /proc/sys/vm/drop_caches
        # No child may be left, as its signal would end the reservation.
        echo $((({AVAILABLE_MIB} - {FREE_MIB}) / 2)) > \\
            /proc/sys/vm/nr_hugepages
        (({AVAILABLE_MIB} < {3 * FREE_MIB}))
    """


def wait_for_swapping(guest, hog):
    def swapped():
        return int(guest.sh("grep pswpout /proc/vmstat").stdout.split()[1])

    goal, deadline = swapped() + 1000, time.monotonic() + 200
    while swapped() < goal:
        assert hog.running(), hog.wait()
        assert time.monotonic() < deadline, \
            guest.sh("cat /proc/meminfo").stdout


def fail_with_no_page_free(adapter):
    """The hog takes the last while swap stands still."""
    adapter.cut_off()
    time.sleep(4)
    adapter.fault("fatal")
    adapter.heal()


def fail_each_adapter(lab, hog):
    """Pages go out before each fault, and again after it."""
    for adapter in Adapter(lab, lab.b), Adapter(lab, lab.a):
        wait_for_swapping(lab.a, hog)
        log = Log(adapter.guest)
        adapter.fault("fatal")
        log.wait_for(RAIL_UP, 180)
    wait_for_swapping(lab.a, hog)


# The debug kernel has no cgroups.
@pytest.mark.lab(kernel="stock")
@pytest.mark.parametrize("protocol", [SwapNvme, SwapIser])
def test_a_limited_process_grows_through_resets(lab, protocol):
    with protocol(lab) as service, unbroken(lab):
        hog = lab.a.start(f"""
            set -e
            mkswap {service.path} >&2
            swapon {service.path}
            mount -t cgroup2 cgroup2 /sys/fs/cgroup
            echo +memory > /sys/fs/cgroup/cgroup.subtree_control
            mkdir {CGROUP}
            echo {CGROUP_MIB}M > {CGROUP}/memory.high
            echo $$ > {CGROUP}/cgroup.procs
            exec python3 -S /src/tests/system/guest/hog.py {SWAP_MIB - 1}
        """)
        wait_for_swapping(lab.a, hog)
        lose_the_only_one(lab, partial(wait_for_swapping, lab.a, hog))
        lab.a.sh(f"kill -USR1 $(< {CGROUP}/cgroup.procs)")
        assert int(hog.wait(timeout=600).stdout) > CGROUP_MIB * MIB
        lab.a.sh(f"swapoff {service.path} && rmdir {CGROUP} && "
                 "umount /sys/fs/cgroup")
    assert not re.search(TROUBLE, lab.a.dmesg())


@pytest.mark.parametrize("lab", [{"kernel": "stock"},
                                 {"kernel": "stock", "adapters": 2}],
                         indirect=True)
def test_a_process_takes_all_memory_through_resets(lab):
    with SwapNvme(lab) as service, unbroken(lab):
        hog = lab.a.start(f"""
            {leave_little_memory(service)}
            echo $$ > /tmp/hog
            exec python3 -S /src/tests/system/guest/hog.py \\
                $(({AVAILABLE_MIB} + {SWAP_MIB - FREE_MIB}))
        """)
        goes_on = partial(wait_for_swapping, lab.a, hog)
        goes_on()
        if lab.config.adapters > 1:
            lose_one_of_two(lab, goes_on)
        else:
            restart([Adapter(lab, lab.a)], fail_with_no_page_free)
            goes_on()
            # With no swap and no free page, the host could not run modprobe.
            lose_the_only_one(lab, goes_on, keeps_driver=lab.a)
        lab.a.sh("kill -USR1 $(< /tmp/hog); "
                 "echo 0 > /proc/sys/vm/nr_hugepages")
        assert int(hog.wait(timeout=600).stdout) > FREE_MIB * MIB
        lab.a.sh(f"swapoff {service.path}")
    assert not re.search(TROUBLE, lab.a.dmesg())


@contextlib.contextmanager
def lock_order_unchecked(guest):
    guest.sh("echo 0 > /proc/sys/kernel/prove_locking")
    yield
    guest.sh("echo 1 > /proc/sys/kernel/prove_locking")


@pytest.mark.parametrize("protocol", [SwapNvme, SwapIser])
def test_a_host_short_of_memory_swaps_through_resets(lab, protocol):
    """In Linux 6.12, swap and an NVMe reconnect close a cycle of the block
    layer's own locks. So only iSER's run has the host's lock order checked.
    """
    with protocol(lab) as service, (
            lock_order_unchecked(lab.a) if protocol is SwapNvme
            else contextlib.nullcontext()):
        # Huge pages take most memory out of reach, and MAP_LOCKED the rest.
        lab.a.sh(leave_little_memory(service))
        start = Log(lab.a)
        hog = lab.a.start(f"""python3 -Sc '
import mmap, os, re
kmsg = os.open("/dev/kmsg", os.O_WRONLY)
free = int(re.search(r"MemFree: *(\\d+)", open("/proc/meminfo").read())[1])
ballast = mmap.mmap(-1, max((free << 10) - {FREE_MIB * MIB}, 1),
                    flags=mmap.MAP_PRIVATE | 0x2000)
memory = mmap.mmap(-1, {(FREE_MIB + EXCESS_MIB) * MIB}, flags=mmap.MAP_PRIVATE)
pages, step = len(memory) // 4096, 0
# What went out during a fault comes back within this many more steps.
left = {EXCESS_MIB * 512}
while left:
    lap, page = divmod(step, pages)
    assert memory[page * 4096] == (lap and (page + lap) % 256)
    memory[page * 4096] = (page + lap + 1) % 256
    step += 1
    if step == pages:
        os.write(kmsg, b"hog: lap\\n")
    if step % 256 == 0 and os.path.exists("/tmp/stop-hog"):
        left -= 256'
        """)
        # Until then it would take every free page during an outage, and
        # nvme-rdma and rdma_cm reconnect with GFP_KERNEL, which would swap.
        while "hog: lap" not in start.text():
            assert hog.running(), hog.wait()
            assert time.monotonic() < start.since + 600
            time.sleep(1)
        # The lab's agent must not have to wait for the link that is to fail.
        lab.a.sh("grep -x 'VmSwap:\\s*0 kB' /proc/1/status")
        fail_each_adapter(lab, hog)
        lab.a.sh("touch /tmp/stop-hog")
        hog.wait(timeout=1200)
        lab.a.sh("rm /tmp/stop-hog; echo 0 > /proc/sys/vm/nr_hugepages; "
                 f"swapoff {service.path}")
    assert not re.search(TROUBLE, lab.a.dmesg())
