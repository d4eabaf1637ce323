# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Storage carries on when something that it needs is short, or late."""

import contextlib
import re
import time

import pytest

from faults import RAIL_UP, Adapter, Log, riding
from protocol_loads import MIB, check_mixed
from protocols import Iser, Nvme
from storage import (ADD_LINK, PARAMETERS, STRICT_LAB, Volume, counting,
                     link_counter)

pytestmark = pytest.mark.long

RESET = "echo 1 > /sys/class/nvme/nvme0/reset_controller"


@pytest.mark.lab(iommu=True)
def test_held_writes_miss_a_controller_that_was_reset(lab):
    with riding(lab):
        lab.sim("hold b0")
        assert any(lab.sim("adapters")["adapters"]["b0"]["writes_on_hold"]
                   for _ in range(600))
        reset = lab.a.start(RESET)
        lab.a.wait_until("! grep live /sys/class/nvme/nvme0/state")
        reset.wait()
        lab.sim("release b0")


@pytest.mark.lab(**STRICT_LAB)
@pytest.mark.parametrize("host", ["a"], indirect=True)
def test_connections_come_and_go_beside_a_hoarder(lab, host):
    with riding(lab) as load:
        hoarder = host.launch("hoard")
        hoarder.wait_for("holding")
        load.wait_for_progress()
        lab.a.sh(RESET, check=False)
        load.wait_for_progress()
        hoarder.kill()


@pytest.mark.lab(**STRICT_LAB)
@pytest.mark.parametrize("host", ["a"], indirect=True)
def test_a_link_waits_for_what_an_application_holds(lab, host):
    hoarder = host.launch("hoard")
    hoarder.wait_for("holding")
    log = Log(lab.a)
    with Volume(lab.a, lab.b) as volume:
        assert lab.a.sh(volume.connect_command(), check=False).returncode
        log.wait_for("no EFA adapter")
        hoarder.kill()
        log.wait_for(RAIL_UP, 120)
        volume.check_that_it_works()
    assert log.text().count("cannot use the adapter: -ENOMEM") == 1


@pytest.mark.parametrize("limit", ["max_mrs", "max_mr_pages"])
def test_io_is_relayed_when_mrs_run_out(lab, limit):
    lab.a.sh(ADD_LINK + " && rdma link delete efarc0")
    with lab.settings([lab.a], **{limit: 1}):
        with Nvme(lab) as service, counting(lab) as growth:
            check_mixed(service)
    assert growth["rdma_bytes"] < MIB


@pytest.mark.lab(kernel="stock")
@pytest.mark.parametrize("end", ["a", "b"])
def test_a_connect_past_the_limit_is_refused_at_once(lab, end):
    guest, limit = getattr(lab, end), f"{PARAMETERS}/max_connections"
    usual = guest.sh(f"cat {limit}; echo 3 > {limit}").stdout.strip()
    with Volume(lab.a, lab.b) as volume:
        volume.check_that_it_works()
        log = Log(lab.a)
        assert lab.a.sh(volume.connect_command("--duplicate-connect"),
                        check=False).returncode
        log.wait_for("at max_connections", 3)
        assert link_counter(lab.b, "refusals") or end == "a"
        volume.disconnect()
        guest.wait_until("! ss -Htn 'sport = 3834 or dport = 3834' | grep .")
        volume.check_that_it_works()
    guest.sh(f"echo {usual} > {limit}")


class InterruptNvme(Nvme):
    """Its disk completes from a timer, in a hard interrupt."""

    backing = "/dev/nullb0"
    create_backing = ("modprobe null_blk gb=1 memory_backed=1 irqmode=2 "
                      "completion_nsec=100000")
    remove_backing = "rmmod null_blk"


def test_a_backend_that_completes_in_hard_interrupts(lab):
    with InterruptNvme(lab) as service:
        check_mixed(service)


def test_sockets_of_both_transports_share_a_lock_order(lab):
    with Nvme(lab) as service:
        service.connect_by_tcp()
        lab.a.sh("for reset in /sys/class/nvme/nvme*/reset_controller; do "
                 "echo 1 > $reset; done")
        check_mixed(service)


SWAP_MIB, FREE_MIB, EXCESS_MIB = 256, 96, 16


class SwapNvme(Nvme):
    create_backing = f"modprobe brd rd_nr=1 rd_size={SWAP_MIB * 1024}"


class SwapIser(Iser):
    create_backing = SwapNvme.create_backing


@contextlib.contextmanager
def lock_order_unchecked(guest):
    guest.sh("echo 0 > /proc/sys/kernel/prove_locking")
    yield
    guest.sh("echo 1 > /proc/sys/kernel/prove_locking")


@pytest.mark.parametrize("protocol", [SwapNvme, SwapIser])
def test_swap_makes_progress_through_reconnects(lab, protocol):
    """In Linux 6.12, swap and an NVMe reconnect close a cycle of the block
    layer's own locks. So only iSER's run has the host's lock order checked.
    """
    def swapped():
        return int(lab.a.sh("grep pswpout /proc/vmstat").stdout.split()[1])

    with protocol(lab) as service, (
            lock_order_unchecked(lab.a) if protocol is SwapNvme
            else contextlib.nullcontext()):
        # Huge pages take most memory out of reach, and MAP_LOCKED the rest.
        lab.a.sh(f"""
            set -e
            mkswap {service.path} && swapon {service.path}
            echo 3 > /proc/sys/vm/drop_caches
            read -r _ free _ < <(grep MemAvailable /proc/meminfo)
            echo $(((free / 1024 - {FREE_MIB}) / 2)) > \\
                /proc/sys/vm/nr_hugepages
        """)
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
        # Until then it would take every page that an outage frees, and the
        # protocol's own reconnect could not allocate.
        while "hog: lap" not in start.text():
            assert hog.running(), hog.wait()
            assert time.monotonic() < start.since + 600
            time.sleep(1)
        for adapter in Adapter(lab, lab.b), Adapter(lab, lab.a):
            goal, deadline = swapped() + 1000, time.monotonic() + 200
            while swapped() < goal:
                assert hog.running(), hog.wait()
                assert time.monotonic() < deadline, \
                    lab.a.sh("cat /proc/meminfo").stdout
            log = Log(adapter.guest)
            adapter.fault("fatal")
            log.wait_for(RAIL_UP, 180)
        lab.a.sh("touch /tmp/stop-hog")
        hog.wait(timeout=1200)
        lab.a.sh("rm /tmp/stop-hog; echo 0 > /proc/sys/vm/nr_hugepages; "
                 f"swapoff {service.path}")
    assert not re.search("oom-kill|allocation failure|-error on swap",
                         lab.a.dmesg())
