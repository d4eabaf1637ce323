# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What every storage protocol must do."""

import pytest

from protocol_loads import EndlessLoad, Load, check_mixed, check_sizes
from protocols import (Iser, IserPi, Nfs3, Nfs41, Nfs42, NvmeOptions, NvmePi,
                       Rnbd, Smb, Srp)
from storage import connections, counting

pytestmark = pytest.mark.lab(kernel="stock")
LONG = pytest.mark.long

# Debian's kernel lacks these.
DEBUG_ONLY = [Smb, Rnbd]
ON_STOCK = [Iser, IserPi, Nfs3, Nfs41, Nfs42, Srp, NvmeOptions, NvmePi]


def check_data(service):
    with counting(service.lab) as growth:
        check_sizes(service)
        check_mixed(service)
    assert growth["reordered"]
    assert growth["send_bytes"] + growth["rdma_bytes"] > 10 << 20
    assert bool(growth["rdma_bytes"]) == (
        service.lab.config.profile == "default" and not service.integrity)


def cut_link_under(service, load):
    """Return a load that runs on the new connection."""
    assert "RTS" in connections(service.client)
    service.cut_link()
    service.client.wait_until(
        "! rdma resource show qp | grep 'type RC state RTS'", timeout=60)
    if service.waits_for_server:
        service.lab.sim("heal")
        load.wait_for_progress()
        return load

    assert load.job.wait(check=False).returncode
    service.lab.sim("heal")
    service.client.wait_until(
        f"dd if={service.path} of=/dev/null count=1 iflag=direct", timeout=120)
    return EndlessLoad(service)


def tear_down_under(service, load):
    """Leaving the service's block then checks that nothing stays."""
    service.abandon()
    assert load.job.wait(check=False).returncode


@pytest.mark.parametrize("protocol", [
    pytest.param(protocol,
                 marks=() if protocol in (Iser, Nfs42, NvmeOptions) else LONG)
    for protocol in ON_STOCK])
def test_data_is_intact(lab, protocol):
    with protocol(lab) as service:
        check_data(service)


@LONG
@pytest.mark.lab(kernel="debug", profile="old")
@pytest.mark.parametrize("protocol", ON_STOCK + DEBUG_ONLY)
def test_data_is_intact_without_rdma(lab, protocol):
    with protocol(lab) as service:
        check_data(service)


@LONG
@pytest.mark.lab(kernel="debug")
@pytest.mark.parametrize("protocol", ON_STOCK + DEBUG_ONLY)
def test_data_then_a_cut_link_then_teardown(lab, protocol):
    with protocol(lab) as service:
        check_data(service)
        load = cut_link_under(service, EndlessLoad(service))
        tear_down_under(service, load)


class LargeIser(Iser):
    """A RAM disk would have the initiator cut its requests to 124 KiB."""

    backing = "/dev/nullb0"
    create_backing = "modprobe null_blk gb=1 max_sectors=2048"
    remove_backing = "rmmod null_blk"


@LONG
@pytest.mark.parametrize("protocol", [LargeIser, Nfs3, Nfs41, Nfs42, Srp])
def test_large_transfers_go_by_rdma(lab, protocol):
    shares = {}
    with protocol(lab) as service:
        for operation in "write", "read":
            with counting(lab) as growth:
                moved = sum(Load(service, f"rw={operation} bs=1m iodepth=4 "
                                          "verify=0").wait())
            shares[operation] = growth["rdma_bytes"] / max(
                moved, growth["rdma_bytes"] + growth["send_bytes"])
            print(f"{protocol.__name__} {operation}: "
                  f"{shares[operation]:.2%} of the bytes by RDMA")
    assert min(shares.values()) >= 0.95, shares


def delete_link(end):
    return lambda service: getattr(service, end).sh("rdma link delete efarc0")


@LONG
@pytest.mark.parametrize("first_step", [
    pytest.param(lambda service: service.stop(), id="server"),
    pytest.param(delete_link("client"), id="client_link"),
    pytest.param(delete_link("server"), id="server_link"),
])
@pytest.mark.parametrize("protocol", [Iser, Nfs42, Srp, NvmeOptions])
def test_teardown_that_starts_elsewhere(lab, protocol, first_step):
    with protocol(lab) as service:
        load = EndlessLoad(service)
        first_step(service)
        tear_down_under(service, load)
