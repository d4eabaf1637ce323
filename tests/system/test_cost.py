# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What an application's set-up costs, against the kernel's own driver."""

import pytest

# A nanosecond of a thread's CPU time is then an instruction.
pytestmark = [pytest.mark.lab(kernel="stock", icount=True, cpus=1),
              pytest.mark.long]

# A file keeps its physical pages, so both drivers get the same layout.
FILE = "/mnt/region"
SMALL_PAGES = "mount -t tmpfs -o size=1g,huge=never none /mnt"
HUGE_PAGES = """echo 512 > /proc/sys/vm/nr_hugepages
                mount -t hugetlbfs none /mnt"""


def measure(lab, command, rounds):
    """Return a round's admin commands, and the instructions of its call."""
    def run(count):
        before = lab.counters()["adapters"]["a0"]["admin_commands"]
        output = lab.a.sh(command.format(count), timeout=600).stdout
        after = lab.counters()["adapters"]["a0"]["admin_commands"]
        return after - before, int(output)

    fixed, _ = run(0)
    commands, instructions = run(rounds)
    return (commands - fixed) / rounds, instructions


def compare(lab, command, rounds):
    costs = {}
    for driver in "ours", "in-tree":
        lab.use_driver(driver)
        costs[driver] = measure(lab, command, rounds)
    print("admin commands to make and undo, instructions to make:", costs)
    for ours, in_tree in zip(costs["ours"], costs["in-tree"]):
        assert 0 < ours <= in_tree, costs


@pytest.mark.parametrize("depth", [32, 4096])
def test_creating_a_qp(lab, programs, depth):
    compare(lab, f"{programs}/cost {{}} qp {depth}", 100)


# Huge pages leave the drivers so close that one tick of the timer decides. So
# they get enough rounds for each to have one with the fewest ticks.
@pytest.mark.parametrize("mount, rounds", [(HUGE_PAGES, 40), (SMALL_PAGES, 4)],
                         ids=["huge-pages", "small-pages"])
def test_registering_a_gibibyte(lab, programs, mount, rounds):
    lab.a.sh(f"set -e; {mount}; fallocate -l 1G {FILE}", timeout=600)
    compare(lab, f"{programs}/cost {{}} mr {FILE}", rounds)
    lab.a.sh("umount /mnt; echo 0 > /proc/sys/vm/nr_hugepages")
