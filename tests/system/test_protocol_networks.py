# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The protocols on each kind of address, and among their neighbours."""

import pytest

from protocol_loads import check_sizes
from protocols import Iser, Network, Nfs42, Nvme, Srp
from storage import connections, counting, in_parallel, on_each

pytestmark = [pytest.mark.lab(kernel="stock"), pytest.mark.long]

IPV4, IPV6, VLAN = "192.0.2.2", "2001:db8::2", "198.51.100.2"
NETWORKS = {
    "ipv6": Network(IPV6),
    "vlan": Network(VLAN),
    "wildcard4": Network(IPV4, wildcard=True),
    "wildcard6": Network(IPV6, wildcard=True),
}


@pytest.fixture
def more_addresses(lab):
    in_parallel(*((guest, f"""
        ip address add 2001:db8::{host}/64 dev eth0 nodad
        modprobe 8021q
        ip link add link eth0 name eth0.7 up type vlan id 7
        ip address add 198.51.100.{host}/24 dev eth0.7
    """) for host, guest in enumerate(lab.guests, 1)))
    yield
    on_each(lab.guests, "ip link delete eth0.7\n"
                        "ip -6 address flush dev eth0 scope global")


def check_over_efa(service):
    with counting(service.lab) as growth:
        check_sizes(service)
    assert growth["read_bytes"] > 1 << 20 and growth["write_bytes"] > 1 << 20


# The NFS and SRP servers listen on nothing but the wildcard.
@pytest.mark.parametrize("protocol, network", [
    *((protocol, name) for protocol in (Iser, Nvme) for name in NETWORKS),
    *((protocol, name) for protocol in (Nfs42, Srp)
      for name in ("ipv6", "vlan")),
])
def test_address(lab, more_addresses, protocol, network):
    with protocol(lab, NETWORKS[network]) as service:
        check_over_efa(service)
        ids = service.client.sh("rdma resource show cm_id").stdout
        assert service.network.address in ids


@pytest.mark.parametrize("protocol", [Iser, Nfs42, Nvme])
def test_tcp_serves_the_same_port_number(lab, protocol):
    with protocol(lab) as service:
        service.disconnect()
        service.connect_by_tcp()
        with counting(lab) as growth:
            check_sizes(service)
        assert growth["rdma_bytes"] == 0
        service.disconnect()

        service.connect()
        check_over_efa(service)


def test_ipoib_rds_and_smc_pass_the_link_by(lab):
    modules = "ib_ipoib rds_rdma smc"
    # The client loads them before its link comes, and the server after.
    lab.a.sh(f"modprobe -a {modules}")
    with Nvme(lab) as service:
        lab.b.sh(f"modprobe -a {modules}")
        check_over_efa(service)
        service.disconnect()
        for guest in lab.guests:
            guest.wait_until("! rdma resource show qp | grep 'type RC'")
            assert not connections(guest)
            assert guest.sh("ls /sys/class/net").stdout.split() == \
                ["eth0", "lo"]
            resources = guest.sh("for kind in pd cq mr qp; do "
                                 "rdma resource show $kind; done").stdout
            assert not [name for name in modules.split() if name in resources]
        # RDS listens on every device.
        on_each(lab.guests, f"modprobe -r {modules}")
    for guest in lab.guests:
        assert not [line for line in guest.dmesg().splitlines()
                    if "efarc0" in line]
