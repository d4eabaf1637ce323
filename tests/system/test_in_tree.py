# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The simulator, judged by code that we did not write.

The kernel's own efa.ko runs stock libefa, libfabric and perftest on it. With
the IOMMU on, the simulator must also keep within that driver's mappings.
"""

import ipaddress

import pytest

from stock import ITERATIONS, PROGRAMS, STOCK_LAB

pytestmark = pytest.mark.lab(**STOCK_LAB, driver="in-tree")

DEVICE_IDS = {"old": 0xefa0, "default": 0xefa1, "read-only": 0xefa2,
              "new": 0xefa3}


def test_devinfo_shows_the_profile(lab):
    adapters = lab.sim("adapters")["adapters"]
    for guest in lab.guests:
        adapter = adapters[f"{guest.name}0"]
        lines = guest.sh("ibv_devinfo -v").stdout.splitlines()
        info = {name.strip(): value.strip() for name, _, value in
                (line.partition(":") for line in lines)}
        assert int(info["vendor_part_id"]) == DEVICE_IDS[adapter["profile"]]
        assert info["state"] == "PORT_ACTIVE (4)"
        assert int(info["max_msg_sz"], 16) == 8928
        assert ipaddress.ip_address(info["GID[  0]"]) == \
            ipaddress.ip_address(adapter["gid"])


@pytest.mark.parametrize("name, ends", [
    ("rdm", "ab"), ("dgram", "ab"), ("rdm-long", "ab"), ("send", "ab"),
    ("send", "ba"), ("read", "ab"), ("read", "bb"), ("write", "ab"),
    ("write", "ba")])
def test_program_passes(lab, name, ends):
    PROGRAMS[name].check(lab, *(getattr(lab, end) for end in ends))


def test_a_completion_raises_at_most_one_event(lab):
    growth = PROGRAMS["read-events"].check(lab, lab.a, lab.b)
    assert growth["cq_interrupts"] <= ITERATIONS


def test_unloading_leaves_no_object(lab):
    resets = lab.counters()["adapters"]["b0"]["resets"]
    assert lab.sim("objects")["adapters"]["b0"]["live"]["eq"]
    lab.b.sh("rmmod efa")
    objects = lab.sim("objects")["adapters"]["b0"]
    assert lab.counters()["adapters"]["b0"]["resets"] == resets + 1
    assert not any(objects["live"].values())
    assert objects["at_any_reset"] == 0
    lab.b.sh("modprobe efa && ibv_devinfo")
