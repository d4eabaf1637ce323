# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Storage carries on when something that it needs is short, or late."""

import pytest

from faults import RAIL_UP, Log, reset_controller, riding
from protocol_loads import MIB, check_mixed
from protocols import Nvme
from storage import (ADD_LINK, PARAMETERS, STRICT_LAB, Volume, counting,
                     link_counter)

pytestmark = pytest.mark.long


@pytest.mark.lab(**STRICT_LAB)
@pytest.mark.parametrize("host", ["a"], indirect=True)
def test_connections_come_and_go_beside_a_hoarder(lab, host):
    with riding(lab) as load:
        hoarder = host.launch("hoard")
        hoarder.wait_for("holding")
        load.wait_for_progress()
        reset_controller(lab.a)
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
        log, refusals = Log(lab.a), link_counter(lab.b, "refusals")
        assert lab.a.sh(volume.connect_command("--duplicate-connect"),
                        check=False).returncode
        log.wait_for("at max_connections", 3)
        # An initiator at its own limit does not trouble the target.
        assert link_counter(lab.b, "refusals") - refusals == (end == "b")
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
                 "echo 1 > $reset || exit; done")
        check_mixed(service)
