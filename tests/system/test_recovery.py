# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An adapter that fails comes back, and a mounted volume does not notice."""

import contextlib
import re
import time
from collections import Counter
from functools import partial

import pytest

from efalab import builds, kernels
from faults import (COMPLETER_ABORT, MALFORMED_TLP, OUTAGE_SECONDS, RAIL_UP,
                    STARTED, Adapter, Log, riding)
from protocol_loads import EndlessLoad, Load, check_mixed
from protocols import Iser, Nfs42, Nvme
from storage import ADD_LINK, PARAMETERS, counting

LONG = pytest.mark.long
STOCK = {"kernel": "stock"}


def fault(kind):
    return partial(Adapter.fault, kind=kind)


def pci_error(error):
    return partial(Adapter.inject_pci_error, error=error)


def stall_a_command(adapter):
    adapter.fault("admin")
    adapter.guest.sh("rdma statistic show link", check=False)


def suspend(adapter):
    # The test mode goes as far as the devices, and comes back by itself.
    adapter.guest.sh("""
        echo 0 > /sys/module/suspend/parameters/pm_test_delay
        echo devices > /sys/power/pm_test
        echo freeze > /sys/power/state
    """)


# Each with the fault that the driver must name, if it is one.
EVENTS = {
    "fatal": (fault("fatal"), "fatal error"),
    "fatal-aer": (pci_error(MALFORMED_TLP), "PCI error"),
    "replug": (Adapter.replug, None),
    "surprise": (partial(Adapter.replug, surprise=True), None),
    "reload": (Adapter.reload, None),
    "silent-fatal": (fault("silent_fatal"), "fatal error in status"),
    "hang": (fault("hang"), "no keep-alive"),
    "dead": (fault("dead"), "no answer to register reads|no keep-alive"),
    "admin": (stall_a_command, r"admin command \d+ timed out"),
    "interrupts": (fault("interrupts"), r"event queue \d gets no interrupts"),
    "aer": (pci_error(COMPLETER_ABORT), "PCI error"),
    "function-reset": (Adapter.reset_function, None),
    "suspend": (suspend, None),
}
EITHER_END = ["fatal", "fatal-aer", "replug", "reload"]


@pytest.fixture
def hints(lab):
    """The driver reads them as it starts."""
    with lab.settings(lab.guests, watchdog_hint_ms=8000,
                      admin_timeout_hint_ms=8000):
        for guest in lab.guests:
            Adapter(lab, guest).rebind()
        yield
    for guest in lab.guests:
        Adapter(lab, guest).rebind()


def ride(lab, load, end, name):
    adapter = Adapter(lab, getattr(lab, end))
    provoke, cause = EVENTS[name]
    log = Log(adapter.guest)
    provoke(adapter)
    log.wait_for(f"(?s){STARTED}.*{RAIL_UP}", 120)
    load.wait_for_progress()
    assert adapter.health()["state"] == "healthy"
    if cause:
        assert re.match(cause, adapter.diagnosis()["last_fault"])
    else:
        assert "stopping the device" not in log.text()


def case(lab, steps, name, marks=LONG):
    return pytest.param(lab, steps, id=name, marks=marks)


@pytest.mark.parametrize("lab, steps", [
    case(STOCK, [("a", "fatal"), ("b", "fatal-aer")], "short", marks=()),
    case(STOCK, [("a", "suspend"), ("b", "suspend")], "suspend"),
    *(case({}, [("a", name), ("b", name)], name) for name in EITHER_END),
    *(case({}, [("a", name)], name) for name in EVENTS
      if name not in [*EITHER_END, "suspend"]),
], indirect=["lab"])
def test_a_mount_rides_through(lab, hints, steps):
    with riding(lab) as load:
        for end, name in steps:
            ride(lab, load, end, name)


@pytest.mark.lab(**STOCK)
@pytest.mark.parametrize("protocol", [Nfs42, pytest.param(Iser, marks=LONG)])
def test_a_client_waits_for_its_adapter(lab, protocol):
    with protocol(lab) as service:
        load = EndlessLoad(service)
        log = Log(lab.a)
        lab.a.sh("rmmod efa")
        log.wait_for("connection to .*: no EFA adapter")
        lab.a.sh("modprobe efa")
        load.wait_for_progress()
        load.finish()


@contextlib.contextmanager
def broken_connections(lab):
    """They fail a second into the block."""
    limit = f"{PARAMETERS}/outage_secs"
    lab.a.sh(f"echo 1 > {limit}")
    with lab.cut_off(lab.a):
        Adapter(lab, lab.a).fault("qp")
        yield
    lab.a.sh(f"echo {OUTAGE_SECONDS} > {limit}")


@LONG
@pytest.mark.lab(**STOCK)
@pytest.mark.parametrize("breaks", [False, True])
def test_isert_keeps_its_tags_while_a_completion_is_missing(lab, breaks):
    with Iser(lab) as service:
        load = EndlessLoad(service)
        # It may be a packet's, an RDMA's or a registration's.
        for _ in range(10):
            log = Log(lab.a)
            Adapter(lab, lab.b).lie("missing_completion")
            while lab.sim("adapters")["adapters"]["b0"]["lies"]:
                assert time.monotonic() < log.since + 30
            if breaks:
                with broken_connections(lab):
                    log.wait_for("detected conn error")
            load.wait_for_progress()
            assert ("detected conn error" in log.text()) == breaks
        load.finish()


class FreezableIser(Iser):
    backing = "/dev/loop0"
    create_backing = """
        set -e
        modprobe brd rd_nr=1 rd_size=65536
        modprobe loop
        mkfs.ext4 -q /dev/ram0
        mount /dev/ram0 /mnt
        truncate -s 16M /mnt/disk
        losetup /dev/loop0 /mnt/disk
    """
    remove_backing = """
        losetup -d /dev/loop0
        until umount /mnt; do sleep 0.1; done
        rmmod brd
    """


# The debug kernel is so slow that LIO's login timer would come to the rescue.
@LONG
@pytest.mark.lab(kernel="stock")
def test_iser_survives_a_fault_during_its_login(lab):
    def break_connections(count):
        with broken_connections(lab):
            lab.b.wait_until("rdma resource show qp | "
                             f"grep -c 'RC state ERR' | grep -x {count}")

    with FreezableIser(lab) as service:
        lab.b.sh("fsfreeze -f /mnt")
        write = lab.a.start(f"dd if=/dev/zero of={service.path} bs=4k count=1 "
                            "oflag=direct")
        lab.b.wait_until("grep '1$' /sys/block/loop0/inflight")
        break_connections(1)
        # The new login waits for the old session's write.
        lab.b.wait_until("grep session_reinstatement /proc/*/stack")
        break_connections(2)
        lab.b.sh("fsfreeze -u /mnt")
        write.wait(timeout=60)


@LONG
def test_lesser_faults_need_no_reset(lab):
    adapter = Adapter(lab, lab.a)
    with riding(lab) as load, counting(lab) as growth:
        # Without a hint, silence means nothing.
        adapter.fault("keep_alive")
        adapter.fault("interrupt")
        load.wait_for_progress()

        log = Log(lab.a)
        adapter.fault("qp")
        log.wait_for(r"lane \d failed")
    assert not growth["resets"]
    adapter.rebind()


@LONG
@pytest.mark.parametrize("kind", [
    "request_id", "receive_id", "length", "qp_number", "duplicate_completion",
    "missing_completion", "cq_number", "source_ah", "missing_event"])
def test_a_mount_outlives_a_lie(lab, kind):
    with riding(lab) as load:
        Adapter(lab, lab.b).lie(kind)
        load.wait_for_progress()
        assert not lab.sim("adapters")["adapters"]["b0"]["lies"]


@LONG
@pytest.mark.parametrize("kind", [
    "admin_id", "new_qp_number", "new_cq_number", "doorbell_offset",
    "ring_offset"])
def test_a_mount_outlives_a_lie_in_recovery(lab, kind):
    adapter = Adapter(lab, lab.a)
    with riding(lab) as load:
        log = Log(lab.a)
        adapter.lie(kind)
        adapter.reload()
        log.wait_for(RAIL_UP)
        load.wait_for_progress()
        assert not lab.sim("adapters")["adapters"]["a0"]["lies"]


@pytest.mark.lab(**STOCK)
def test_an_administrator_can_take_charge(lab):
    adapter = Adapter(lab, lab.a)
    adapter.rebind()
    lab.a.sh(f"devlink health set {adapter.reporter} auto_recover false")
    adapter.fault("fatal")
    lab.a.wait_until(f"devlink health show {adapter.reporter} | "
                     "grep 'state error'")
    assert adapter.diagnosis()["state"] == "stopped"
    assert "DOWN" in lab.a.sh("rdma link show").stdout

    lab.a.sh(f"devlink health recover {adapter.reporter}")
    health = adapter.health()
    assert (health["state"], health["error"], health["recover"]) == \
        ("healthy", 1, 1)
    assert "ACTIVE" in lab.a.sh("rdma link show").stdout
    adapter.rebind()


@LONG
@pytest.mark.lab(**STOCK)
def test_a_restart_waits_for_lustre(lab):
    adapter = Adapter(lab, lab.a)
    lab.a.sh("modprobe efa_lnd_test mrs=8 receives=16")
    log = Log(lab.a)
    adapter.fault("fatal")
    log.wait_for("no recovery yet")
    assert adapter.diagnosis()["obstacle"] == "the old device is still in use"
    lab.a.sh("rmmod efa_lnd_test")
    adapter.wait_until_healthy()


@LONG
@pytest.mark.lab(**STOCK)
def test_unbinding_resets_a_function_that_ignored_its_reset(lab):
    adapter = Adapter(lab, lab.a)
    lab.a.sh(f"devlink health set {adapter.reporter} auto_recover false")
    log = Log(lab.a)
    adapter.fault("dead")
    log.wait_for("reset did not finish")
    adapter.rebind()
    assert "ACTIVE" in lab.a.sh("rdma link show").stdout


@LONG
@pytest.mark.lab(**STOCK)
def test_failed_restarts_back_off(lab):
    adapter = Adapter(lab, lab.a)
    adapter.rebind()
    log = Log(lab.a)
    with lab.settings([lab.a], max_uars=0):
        adapter.fault("fatal")
        log.wait_for("(?s)(no recovery yet.*){4}")
        assert adapter.diagnosis()["obstacle"] == "the adapter does not start"
    times = [float(stamp) for stamp in
             re.findall(r"\[ *([\d.]+)\].*no recovery yet", log.text())]
    for doublings, (last, next) in enumerate(zip(times, times[1:])):
        assert next - last > 1 << doublings
    adapter.wait_until_healthy()


@LONG
@pytest.mark.parametrize("kind", ["zeros", "ones", "odd"])
def test_absurd_limits_do_no_harm(lab, kind):
    adapter = Adapter(lab, lab.a)
    with riding(lab):
        log = Log(lab.a)
        with lab.settings([lab.a], absurd_limits=kind):
            adapter.reload()
            log.wait_for(f"unusable values|cannot use the adapter|{RAIL_UP}")
        adapter.reload()


@LONG
@pytest.mark.lab(**STOCK)
def test_kexec_stops_the_adapter_under_load(lab):
    kernel = kernels.stock()
    lab.a.sh(f"cat > /tmp/initrd && kexec -l {kernel.image} --reuse-cmdline "
             "--initrd=/tmp/initrd",
             input=builds.initramfs(kernel).read_bytes())
    service = Nvme(lab).__enter__()
    EndlessLoad(service)
    log = Log(lab.a)
    with counting(lab) as growth:
        lab.a.start("kexec -e")
        log.wait_for("Linux version")
    assert growth["resets"] == 1
    assert not any(lab.sim("objects")["adapters"]["a0"]["live"].values())

    log.wait_for("Run /init")
    while lab.a.sh("true", check=False).returncode:
        assert time.monotonic() < log.since + 120
    lab.a.sh(f"modprobe -a efa efa_rc && {ADD_LINK}")
    service.connect()
    check_mixed(service)
    lab.retire()


def sends(lab):
    return Counter({name: counters["sends"] for name, counters
                    in lab.counters()["adapters"].items()})


@LONG
@pytest.mark.lab(adapters=2)
def test_io_spreads_and_moves_to_the_adapter_that_is_left(lab):
    def busy_adapters():
        load.wait_for_progress()
        before = sends(lab)
        load.wait_for_progress()
        return sorted(sends(lab) - before)

    with riding(lab) as load:
        assert busy_adapters() == ["a0", "a1", "b0", "b1"]

        # This one is still there, but reaches no one.
        for peer in "a0", "a1":
            lab.sim(f"partition b0 {peer}")
            lab.sim(f"partition {peer} b0")
        lab.unplug("a0")
        assert {"a1", "b1"} <= set(busy_adapters()) <= {"a1", "b0", "b1"}

        lab.sim("heal")
        log = Log(lab.a)
        lab.plug("a0")
        log.wait_for(RAIL_UP)


@LONG
@pytest.mark.lab(adapters=2, **STOCK)
@pytest.mark.parametrize("near", [0, 1])
def test_connections_prefer_the_local_node(lab, near):
    """The guest has node 0 alone, and its adapters start with none."""
    node = f"{Adapter(lab, lab.a, near).sysfs}/numa_node"
    lab.a.sh(f"echo 0 > {node}")
    with Nvme(lab) as service:
        before = sends(lab)
        Load(service, "rw=write bs=4k iodepth=1", mib=2).wait()
        sent = sends(lab) - before
        # The other path carries only its probes, if it is still being made.
        assert sent[f"a{near}"] >= 1024 > 50 * sent[f"a{1 - near}"]
        listing = lab.a.sh("rdma -dd resource show qp link efarc0/1").stdout
        assert re.findall(r"drv_rail\s+(\S+)", listing) == [f"efa_{near}"] * 3
    lab.a.sh(f"echo -1 > {node}")
