# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Taking each layer away under load leaves nothing behind."""

import pytest

from storage import (ADD_LINK, OLD_LAB, STRICT_LAB, Volume, adapter_objects,
                     link_counter, on_each)

LONG = pytest.mark.long
# With the IOMMU on, DMA to pages that a flush has released is a violation.
pytestmark = pytest.mark.lab(**STRICT_LAB)

LOAD = {
    "large": "rw=randrw bs=256k iodepth=16 cpus_allowed=0 verify=0 "
             "time_based runtime=1h",
    "small": "rw=randrw bs=4k iodepth=16 cpus_allowed=1 verify=0 "
             "time_based runtime=1h",
}
LOAD_BYTES = 2 << 20
COUNTERS = "/sys/class/infiniband/efarc0/ports/1/hw_counters"


def start_load(volume, counter="direct_bytes"):
    volume.connect("--ctrl-loss-tmo=0 --queue-size=32")
    goal = LOAD_BYTES + link_counter(volume.target, counter)
    load = volume.start_fio(LOAD)
    volume.target.wait_until(f"(( $(< {COUNTERS}/{counter}) > {goal} ))",
                             timeout=120)
    assert load.running()
    return load


def end_load(volume, load):
    """The load fails, and its controller goes."""
    assert load.wait(check=False).returncode
    volume.initiator.wait_until("! ls /sys/class/nvme/nvme*")


def disconnect(lab, volume, load):
    volume.disconnect()
    end_load(volume, load)
    for guest in lab.guests:
        guest.wait_until("! rdma resource show qp link efarc0 | grep RC")


def delete_link(end):
    def step(lab, volume, load):
        guest = getattr(volume, end)
        guest.sh("rdma link delete efarc0")
        end_load(volume, load)
        guest.sh(ADD_LINK)
        if guest is volume.target:
            volume.listen_again()
    return step


def unload(end, modules):
    """One end first, as a controller that is being deleted ignores errors."""
    def step(lab, volume, load):
        first = getattr(volume, end)
        destroyed_by_reset = lab.sim("objects")["at_any_reset"]
        first.sh(f"rmmod {modules}")
        end_load(volume, load)
        on_each(set(lab.guests) - {first}, f"rmmod {modules}")
        objects = lab.sim("objects")
        assert objects["live"] == 0
        assert objects["at_any_reset"] == destroyed_by_reset
        on_each(lab.guests, f"modprobe -a efa efa_rc; {ADD_LINK}")
        volume.listen_again()
    return step


@pytest.mark.parametrize("lab, counter, steps", [
    pytest.param({}, "direct_bytes",
                 [disconnect, delete_link("target"),
                  unload("initiator", "efa efa_rc")],
                 id="direct"),
    pytest.param({}, "direct_bytes",
                 [unload("target", "efa efa_rc"),
                  unload("initiator", "efa_rc efa")],
                 id="direct-others", marks=LONG),
    pytest.param(OLD_LAB | {"iommu": False}, "relayed_bytes",
                 [disconnect, delete_link("initiator"), delete_link("target")],
                 id="relayed", marks=LONG),
], indirect=["lab"])
def test_teardown_under_load(lab, counter, steps):
    idle = adapter_objects(lab)
    with Volume(lab.a, lab.b) as volume:
        for step in steps:
            step(lab, volume, start_load(volume, counter))
        volume.check_that_it_works()
    assert adapter_objects(lab) == idle


@pytest.mark.parametrize("lab", [
    pytest.param({"kernel": "stock", "profile": "tight", "iommu": False},
                 id="stock"),
    pytest.param({}, id="debug", marks=LONG),
], indirect=True)
def test_a_silent_peer_is_given_up_without_harm_to_the_lanes(lab):
    idle = adapter_objects(lab)
    timeout = lab.sim("settings")["adapters"]["a0"]["timeout_ms"]
    lab.sim("set timeout_ms 600000")
    with Volume(lab.a, lab.b) as volume:
        load = start_load(volume)
        lab.sim("partition")
        end_load(volume, load)
        assert any("does not answer" in guest.dmesg() for guest in lab.guests)
        lab.sim("heal")
        volume.check_that_it_works()
        for guest in lab.guests:
            assert "failed, and is being replaced" not in guest.dmesg()
    lab.sim(f"set timeout_ms {timeout}")
    assert adapter_objects(lab) == idle
