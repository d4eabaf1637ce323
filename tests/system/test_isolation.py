# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Late requests, local users, and adapters as they are in the field."""

import contextlib
import re
import time

import pytest

from faults import Log
from stock import GUEST_SCRIPTS
from storage import (ADD_LINK, DISK, STOCK_AND_LONG_DEBUG, Volume, connections,
                     counting, link_counter)

pytestmark = pytest.mark.lab(kernel="stock")
on_both_kernels = pytest.mark.parametrize("lab", STOCK_AND_LONG_DEBUG,
                                          indirect=True)

CM_USER = f"exec python3 -S {GUEST_SCRIPTS}/cm_user.py"
COUNTERS = "/sys/class/infiniband/efarc0/ports/1/hw_counters"
# What Volume.check_that_it_works() writes in whole requests, and reads.
WRITTEN, READ = 2 * 124 << 10, 256 << 10


def test_a_write_that_has_failed_does_not_reach_the_disk(lab):
    block = f"dd if={DISK} count=1 iflag=direct status=none | tr -d '\\0'"
    with lab.settings(lab.guests, timeout_ms=20000), \
            Volume(lab.a, lab.b) as volume:
        # The second keeps the address handle, and with it the packet, alive.
        for _ in range(2):
            volume.connect("--duplicate-connect --nr-io-queues=1")
        lab.a.sh("yes | head -c 512 > /tmp/block")
        drops = link_counter(lab.a, "drops")

        # The close is not to reach the target, though keep-alives do.
        lab.b.sh("""
            nft 'add table inet t
                 add chain inet t c { type filter hook input priority 0; }
                 add rule inet t c tcp flags & (psh|fin|rst) != 0 drop'
        """)
        lab.sim("partition")
        assert lab.a.sh("""
            nvme io-passthru /dev/nvme0 --opcode=1 --namespace-id=1 --write \\
                --data-len=512 --input-file=/tmp/block --timeout=500
        """, check=False).returncode
        assert "timeout" in lab.a.dmesg()
        # That long is promised, and no less.
        time.sleep(1)
        lab.sim("heal")

        # The target's challenge, or its reply, finds no connection.
        lab.a.wait_until(f"[ $(< {COUNTERS}/drops) -gt {drops} ]")
        assert not lab.b.sh(block).stdout
        lab.a.sh("rm /tmp/block")
        lab.b.sh("nft delete table inet t")
        volume.disconnect()
        lab.b.wait_until("! rdma resource show qp | grep 'type RC'")
        assert not lab.b.sh(block).stdout


@contextlib.contextmanager
def open_to_users(guest):
    guest.sh("modprobe rdma_ucm")
    yield
    guest.wait_until("rmmod rdma_ucm")


@on_both_kernels
def test_a_user_cannot_take_a_kernel_queue_pair(lab):
    with open_to_users(lab.a), Volume(lab.a, lab.b):
        qp = lab.a.sh("modprobe rc_idle_qp && cat "
                      "/sys/module/rc_idle_qp/parameters/number").stdout
        assert lab.a.sh(f"{CM_USER} connect {lab.b.address} {qp}").stdout \
            == "EINVAL\n"

        server = lab.a.start(f"{CM_USER} accept {qp}")
        lab.a.wait_until("rdma resource show cm_id | grep LISTEN")
        lab.b.sh(f"modprobe nvme-rdma && ! nvme discover -t rdma -a "
                 f"{lab.a.address}")
        assert server.wait().stdout == "EINVAL\n"
        assert connections(lab.a) == ["RESET"]
        lab.a.sh("rmmod rc_idle_qp")


@on_both_kernels
def test_a_user_cannot_get_the_requests_of_a_target(lab):
    with open_to_users(lab.b), Volume(lab.a, lab.b) as volume:
        users = [lab.b.start(f"{CM_USER} listen {how}")
                 for how in ("tcp apart", "ib")]
        while not all(user.errors_so_far() for user in users):
            assert all(user.running() for user in users)
            time.sleep(0.02)

        # Now theirs are the older listeners.
        volume.listen_again()
        volume.check_that_it_works()
        for user in users:
            assert user.errors_so_far() == "listening\n"
            user.kill()


def test_a_user_cannot_pose_as_many_hosts(lab):
    lab.a.sh(ADD_LINK)
    # A handshake that is let in would wait 8 seconds, and then get a REJECT.
    assert not lab.a.sh(f"socat -u TCP:{lab.a.address}:3834,bind=127.0.0.9 -",
                        text=False).stdout
    lab.a.sh("rdma link delete efarc0")


@on_both_kernels
def test_strange_adapters_have_no_effect(lab):
    with lab.settings(lab.guests, unknown_sender_one_in=1,
                      new_ah_refuses_rdma="on", duplicate_percent=30), \
            Volume(lab.a, lab.b) as volume, counting(lab) as growth:
        volume.check_that_it_works()
        assert not link_counter(lab.a, "resets")
        assert not link_counter(lab.b, "resets")
    assert growth["read_bytes"] >= WRITTEN and growth["write_bytes"] >= READ
    assert growth["duplicates"] and growth["unknown_senders"]


def test_guessable_addresses_are_not_lent(lab):
    with lab.settings([lab.a], fast_reg_address_bits=48), \
            Volume(lab.a, lab.b) as volume:
        volume.check_that_it_works()
        assert not link_counter(lab.a, "grants")
    assert "its own addresses could be guessed" in lab.a.dmesg()


def test_a_shortage_is_named_and_made_good(lab):
    log = Log(lab.a)
    with lab.settings([lab.a], max_mr_pages=1):
        lab.a.sh(ADD_LINK)
    log.wait_for("0 MRs; relayed for now; short of resources")
    log.wait_for(r"512 MRs; direct READ and WRITE(?!;)", 30)

    # Adapters have their rails while any link exists.
    lab.a.sh("ip link add other type veth && "
             "rdma link add efarc1 type efa_rc netdev other && "
             "rdma link delete efarc0")
    with Volume(lab.a, lab.b) as volume, counting(lab) as growth:
        volume.check_that_it_works()
    assert growth["read_bytes"] >= WRITTEN and growth["write_bytes"] >= READ
    lab.a.sh("rdma link delete efarc1 && ip link delete other")


@pytest.mark.long
def test_a_lane_that_is_not_ready_fails_only_its_own(lab):
    def lanes(guest):
        return re.findall(r"efa_0\S* lqpn (\d+)",
                          guest.sh("rdma -dd resource show qp").stdout)

    with Volume(lab.a, lab.b) as volume:
        volume.connect("--reconnect-delay=1")
        before = connections(lab.b)
        log = Log(lab.a)
        with lab.settings([lab.a], not_ready="on",
                          not_ready_qp=lanes(lab.a)[1]):
            reads = [lab.a.start(f"taskset -c {cpu} dd if={volume.device} "
                                 "of=/dev/null count=1 iflag=direct")
                     for cpu in range(2)]
            log.wait_for("the peer reports: stopped answering")
        for read in reads:
            read.wait()
        assert 0 < link_counter(lab.b, "resets") < len(before)
        assert "does not answer any more" not in lab.b.dmesg()
