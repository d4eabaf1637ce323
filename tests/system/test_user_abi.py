# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""efa.ko's interface to applications: its features, and bad input to it."""

import re

import pytest

from storage import Volume
from user_programs import ANY_GID, GROUPS, PLACES, Host, place

IN_CI = {
    "stock-default": set(GROUPS) - {"limits"},
    "stock-new-iommu": {"context", "external_cq", "features", "qp"},
    "stock-tight": {"limits"},
    "debug-new-iommu": {"external_cq", "mmap", "udata"},
}
# Below the limits that the driver has read, so the adapter enforces them.
FEW_OBJECTS = {"max_ahs": 4, "max_cqs": 16, "max_mrs": 64, "max_pds": 16,
               "max_qps": 8, "max_uars": 16}


@pytest.mark.parametrize("lab, host, group", [
    place(name, group, long=group not in IN_CI.get(name, ()))
    for name in PLACES for group in GROUPS
    # The DMA checks warn as soon as the RDMA core maps a page twice.
    if group != "overlap" or name.startswith("stock")
], indirect=["lab", "host"])
def test_cases(host, group):
    if group == "revocation" and host.lab.config.kernel != "stock":
        # Once a mapping has moved or split, lockdep faults the RDMA core's
        # own lock order at the next removal.
        host.lab.retire()
    limits = FEW_OBJECTS if group == "limits" else {}
    with host.settings(**limits), host.leaving_no_trace():
        before = host.sim("counters")["low_latency_qps"]
        host.run(f"cases {group}", timeout=600)
        if group == "features":
            assert host.sim("counters")["low_latency_qps"] - before == \
                ("low_latency" in host.features)


@pytest.mark.parametrize("lab, host", [
    place("stock-tight"), place("debug-tight-iommu", long=True),
], indirect=True)
def test_storage_outlives_applications_that_take_all_the_rest(lab, host):
    hosts = host, Host(lab, "b", host.programs)
    with Volume(lab.a, lab.b) as volume:
        volume.connect("--queue-size=16")
        with (lab.settings(lab.guests, **ANY_GID),
              hosts[0].leaving_no_trace(), hosts[1].leaving_no_trace()):
            hoarders = [end.launch("hoard") for end in hosts]
            for end, hoarder in zip(hosts, hoarders):
                hoarder.wait_for("holding")
                live, limits = end.sim("objects")["live"], end.sim("settings")
                for kind in "cq", "pd", "qp", "uar":
                    assert live[kind] == limits[f"max_{kind}s"]
                # The link can still make an AH for a new peer.
                assert 1 < live["ah"] < limits["max_ahs"]

            volume.fio({"both-paths": "rw=randwrite size=4m bsrange=4k-256k "
                                      "iodepth=8"})
            for hoarder in hoarders:
                hoarder.kill()


@pytest.mark.parametrize("lab, host", [place("stock-default")], indirect=True)
def test_the_adapter_is_told_of_its_host(host):
    release, version, device = host.run("""
        uname -r; uname -v; realpath /sys/class/infiniband/efa_0/device
    """).splitlines()
    bus, slot, function = (int(part, 16)
                           for part in re.split("[:.]", device)[-3:])
    major, minor, patch = map(int, re.match(r"(\d+)\.(\d+)\.(\d+)",
                                            release).groups())
    assert host.sim("adapters")["host_info"] == {
        "os_text": release,
        "os_kind": 0,
        "kernel_text": version[:31],
        "kernel_number": major << 16 | minor << 8 | min(patch, 255),
        "driver_version": 0x03010067,
        "pci_address": bus << 8 | slot << 3 | function,
        "interface_revision": 0x0200,
        "flags": 0,
    }
