# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What an application does, or dies of, costs nobody else the adapter."""

import pytest

from faults import Log, riding
from user_programs import place
from waiting import eventually, wait_for_a_held_write

ADMIN_COMMANDS_OF_APPLICATIONS = 8
RUN_CHECK = "/sys/module/efa_check/parameters/run"
SLOT = "$(basename $(realpath /sys/class/infiniband/efa_0/device))"


def on(*names):
    """The first place is in CI."""
    return pytest.mark.parametrize("lab, host", [
        place(name, long=name != names[0]) for name in names], indirect=True)


def kernel_interrupts(host):
    lines = host.run("grep efa-comp /proc/interrupts").splitlines()
    return sum(int(word) for line in lines for word in line.split()
               if word.isdigit())


@on("stock-default", "stock-tight")
def test_rearming_a_cq_costs_nobody_an_event(host):
    before = kernel_interrupts(host)
    for interrupt_is_held_off in False, True:
        application = host.launch("rearm")
        application.wait_for("ready")
        if interrupt_is_held_off:
            host.lab.sim(f"fault interrupt {host.adapter}")
        application.finish()
    if host.sim("settings")["max_eqs"] > 1:
        assert kernel_interrupts(host) == before

    host.run("cases features")
    report = host.run(f"""
        modprobe efa_check
        echo assumptions efa_0 > {RUN_CHECK}; cat {RUN_CHECK}
        rmmod efa_check
    """)
    assert "events holds" in " ".join(report.split())


@on("stock-default", "debug-default")
def test_applications_hold_few_admin_commands(host):
    with host.leaving_no_trace():
        application = host.launch("crowd")
        application.wait_for("crowding")
        with host.settings(admin_delay_us=20_000):
            pending = set()
            end = host.sim("counters")["admin_commands"] + 400
            while host.sim("counters")["admin_commands"] < end:
                pending.add(host.sim("adapters")["admin_pending"])
        application.kill()
    assert max(pending) == ADMIN_COMMANDS_OF_APPLICATIONS


@on("stock-default", "debug-default", "debug-new-iommu")
@pytest.mark.parametrize("ending", ["kill", "finish"])
def test_an_mr_is_busy_until_its_qp_goes(host, ending):
    before = host.holdings()
    with host.settings(busy_while_used="on"):
        busy = host.sim("counters")["busy_replies"]
        application = host.launch("holder dereg")
        application.wait_for("holding")
        getattr(application, ending)()
        eventually(host.holdings, before)
    assert host.sim("counters")["busy_replies"] > busy


@pytest.mark.parametrize("lab, host, kind", [
    place(name, kind, long=(name, kind) not in [("stock-default", "mr"),
                                                ("stock-default", "qp")])
    for name in ["stock-default", "debug-default", "debug-new-iommu"]
    for kind in ["mr", "qp", "cq", "ah", "pd", "uar"]
], indirect=["lab", "host"])
def test_a_busy_object_outlives_its_process(host, kind):
    before = host.holdings()
    with host.settings(busy_for_ever="none"):
        application = host.launch("holder destroy")
        application.wait_for("holding")
        host.lab.sim(f"set busy_for_ever {kind} {host.adapter}")
        if kind == "qp":
            application.finish()
        else:
            application.kill()

        held = host.holdings()
        assert held[kind] > before[kind]
        assert held["objects at resets"] == before["objects at resets"]
        assert (held["pinned pages"] > before["pinned pages"]) == \
            (kind == "mr")
    eventually(host.holdings, before)


@on("stock-default", "debug-default", "debug-new-iommu")
def test_unloading_frees_what_is_still_busy(host):
    before = host.holdings()
    application = host.launch("holder dereg")
    application.wait_for("holding")
    with host.settings(busy_for_ever="mr"):
        application.kill()
        assert host.holdings()["pinned pages"] > before["pinned pages"]
        host.run("rmmod efa")
    host.run("modprobe efa")
    # Only the reset could end the MR.
    before["objects at resets"] = host.holdings()["objects at resets"]
    assert host.holdings() == before


@on("stock-default", "debug-default", "debug-new-iommu")
def test_a_fault_revokes_the_mappings_of_the_bars(host):
    health = f"pci/{host.run(f'echo {SLOT}').strip()} reporter adapter"
    application = host.launch("holder post")
    application.wait_for("holding")
    maps_a_bar = f"grep -w dc /proc/{application.pid}/smaps | grep -qw pf"
    host.run(f"{maps_a_bar} && devlink health set {health} auto_recover false")

    host.lab.sim(f"fault fatal {host.adapter}")
    host.guest.wait_until(f"devlink health show {health} | grep 'state error'")
    host.guest.wait_until(f"! {maps_a_bar}")
    doorbells = host.sim("counters")["doorbells"]
    application.finish()
    assert host.sim("counters")["doorbells"] == doorbells

    host.run(f"""
        set -e
        devlink health set {health} auto_recover true
        devlink health recover {health}
    """)


@pytest.mark.long
def test_storage_rides_through_an_mr_that_its_lane_keeps_busy(lab):
    resets = lab.counters()["resets"]
    with lab.settings([lab.a], busy_while_used="on"), riding(lab):
        # A connection that fails with a grant out deregisters that MR.
        log = Log(lab.a)
        lab.sim("hold b0")
        wait_for_a_held_write(lab, "b0")
        lab.a.start("echo 1 > /sys/class/nvme/nvme0/reset_controller")
        log.wait_for("stays busy; failing QP")
        lab.sim("release b0")
    assert lab.counters()["resets"] == resets
