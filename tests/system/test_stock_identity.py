# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An adapter looks the same under the kernel's driver and under ours."""

import difflib

import pytest

import port_counters
from stock import GUEST_SCRIPTS, STOCK_LAB, sparing_in_tree

pytestmark = pytest.mark.lab(**STOCK_LAB)

DEVICE_COUNTERS = """
    submitted_cmds completed_cmds cmds_err no_completion_cmds keep_alive_rcvd
    alloc_pd_err create_qp_err create_cq_err reg_mr_err alloc_ucontext_err
    create_ah_err mmap_err
""".split()
KERNEL_VERBS_COUNTERS = ["alloc_mr_err", "get_dma_mr_err"]
READ_ONLY = "-r--r--r--"

# Lines of guest/describe: "+" is ours alone, and "-" the kernel's driver's.
DIFFERENCES = [
    *(f"+ efa_0/hw_counters/{name} {READ_ONLY}"
      for name in KERNEL_VERBS_COUNTERS),
    *(f"+ efa_0/ports/1/hw_counters/{name} {READ_ONLY}"
      for name in port_counters.NETWORK),
    f"+ device/msi_irqs/N {READ_ONLY}",
    "+ device/msi_irqs/N:msix",
    f"+ device/p2p {READ_ONLY}",
    "+ device/p2p:",
    f"+ module/efa/version {READ_ONLY}",
    "+ module/efa/version:3.1.0g+efa-rc.0.1",
    f"+ module/efa/srcversion {READ_ONLY}",
    "+ alias pci:v00001D0Fd0000EFA4sv*sd*bc*sc*i*",
]
# The kernel's driver reports 100 Gb/s whatever the adapter says.
SPEED_OF_NEW = [
    "- efa_0/ports/1/rate:100 Gb/sec (4X EDR)",
    "+ efa_0/ports/1/rate:400 Gb/sec (8X HDR)",
    "- ibv_devinfo active_width: 4X (2)",
    "+ ibv_devinfo active_width: 8X (4)",
    "- ibv_devinfo active_speed: 25.0 Gbps (32)",
    "+ ibv_devinfo active_speed: 50.0 Gbps (64)",
    "- fi_info speed: 100000000000",
    "+ fi_info speed: 400000000000",
]


def describe(lab):
    with sparing_in_tree(lab):
        jobs = {guest: guest.start(f"{GUEST_SCRIPTS}/describe")
                for guest in lab.guests}
        return {guest: job.wait().stdout.splitlines()
                for guest, job in jobs.items()}


@pytest.mark.lab(driver="in-tree")
@pytest.mark.parametrize("lab", [
    {}, pytest.param({"profile": "old,read-only"}, marks=pytest.mark.long),
], indirect=True)
def test_only_the_listed_facts_differ(lab):
    in_tree = describe(lab)
    lab.use_driver("ours")
    for guest, ours in describe(lab).items():
        assert {"fi_info name: efa_0-rdm", "efa_0/node_type:7: unspecified",
                "ibv_devinfo hca_id: efa_0"} <= set(ours)
        expected = set(DIFFERENCES)
        if lab.config.profile_of(guest.name) == "new":
            expected.update(SPEED_OF_NEW)
        found = {line for line in difflib.ndiff(in_tree[guest], ours)
                 if line[0] in "+-"}
        assert found == expected, "\n".join(sorted(found ^ expected))


@pytest.mark.parametrize("directory, names", [
    pytest.param("hw_counters", DEVICE_COUNTERS + KERNEL_VERBS_COUNTERS,
                 id="device"),
    pytest.param("ports/1/hw_counters",
                 [*port_counters.IN_TREE, *port_counters.NETWORK], id="port"),
])
def test_counters_are_in_order(lab, directory, names):
    # sysfs lists files by hash, but numbers them as they are made.
    listing = lab.a.sh(f"ls -i /sys/class/infiniband/efa_0/{directory} | "
                       "sort -n").stdout
    assert listing.split()[1::2] == [*names, "lifespan"]
