# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Losing an application or its adapter in mid-transfer leaves nothing."""

import contextlib
import time

import pytest

from user_programs import Host, place

DRIVER = "/sys/bus/pci/drivers/efa"
PORT = 18600
SECONDS = 10
# One from each thread of tests/verbs/user/transfer.c.
ERRORS = ["command failed", "device failed", "poll failed", "transfer failed",
          "wait failed"]


@contextlib.contextmanager
def in_time(what):
    start = time.monotonic()
    yield
    seconds = time.monotonic() - start
    print(f"{what}: {seconds:.1f} s")
    assert seconds < SECONDS


@contextlib.contextmanager
def transferring(host):
    """Yield the host's end of a transfer. Its peer must see that end fail."""
    peer = Host(host.lab, "b" if host.guest.name == "a" else "a",
                host.programs)
    with peer.leaving_no_trace():
        ours = host.launch(
            f"socat TCP4-LISTEN:{PORT},reuseaddr EXEC:transfer,nofork")
        theirs = peer.launch(f"socat TCP4:{host.guest.address}:{PORT},forever,"
                             "interval=0.1 EXEC:transfer,nofork")
        for end in ours, theirs:
            assert end.wait_for("moving") == ["moving"]
        yield ours
        assert theirs.wait_for("transfer failed") == ["moving",
                                                      "transfer failed"]
        theirs.kill()


@pytest.mark.parametrize("lab, host", [
    place("stock-default"), place("debug-new-iommu", long=True),
    place("debug-tight-iommu", long=True), place("debug-old", long=True),
    place("debug-default", long=True),
], indirect=True)
def test_killing_an_application(host):
    with host.leaving_no_trace(), transferring(host) as application:
        with in_time("kill"):
            application.kill()


def unbind(slot):
    return f"echo {slot} > {DRIVER}/unbind", f"echo {slot} > {DRIVER}/bind"


def unload(slot):
    return "rmmod efa", "modprobe efa"


@pytest.mark.parametrize("lab, host, commands", [
    place(name, commands, long=(name, commands) not in [
        ("stock-default", unload), ("debug-new-iommu", unbind)])
    for name in ["stock-default", "debug-default", "debug-new-iommu",
                 "debug-tight-iommu", "debug-old"]
    for commands in [unbind, unload]
], indirect=["lab", "host"])
def test_removing_the_adapter_under_an_application(host, commands):
    remove, restore = commands(host.run(
        "basename $(realpath /sys/class/infiniband/efa_0/device)").strip())
    before = host.holdings()
    with transferring(host) as application:
        with in_time(f"{commands.__name__}, and every thread's error"):
            host.guest.sh(remove)
            assert sorted(application.wait_for(*ERRORS)[1:]) == ERRORS
        assert not any(host.sim("objects")["live"].values())

        # The application still runs, but holds nothing of the adapter's.
        host.guest.sh(restore)
        assert host.holdings() == before

        with host.leaving_no_trace():
            successor = host.launch("bystander")
            successor.wait_for("staged")
            application.finish()
            successor.finish()
