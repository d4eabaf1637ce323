# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A peer or the way to it fails, and comes back."""

import contextlib
import re

import pytest

from faults import CONTROLLER, OUTAGE_SECONDS, Log, riding
from protocol_loads import EndlessLoad
from protocols import Nvme
from storage import (ADD_LINK, DISK, DISK_MIB, NQN, SCRIPTS, Volume,
                     connections, stop_fio)

pytestmark = pytest.mark.long

# For a peer that has gone, and for one that has only no path.
NOTICE_SECONDS, NO_PATH_SECONDS = 15, OUTAGE_SECONDS + 2
TO_B = r"connection to 192\.0\.2\.2:\d+: "


@contextlib.contextmanager
def bystander(guest):
    """A load on the same lanes, whose connections must not be touched."""
    def queue_pairs():
        ids = guest.sh("rdma resource show cm_id").stdout
        return sorted(re.findall(rf"lqpn (\d+) .*dst-addr {guest.address}:",
                                 ids))

    volume = Volume(guest, guest)
    guest.sh(f"modprobe brd rd_nr=1 rd_size={DISK_MIB * 1024} && "
             f"{SCRIPTS}/export {NQN} {guest.address} {DISK}")
    volume.connect("--queue-size=16 --nr-io-queues=1")
    before = queue_pairs()
    assert len(before) == 4
    fio = volume.start_fio(
        {"slow": "rw=randwrite bsrange=4k-64k verify_backlog=4 rate_iops=2 "
                 "loops=1000000"}, "bystander")
    yield
    stop_fio(guest, "bystander")
    volume.wait_for_fio(fio)
    assert queue_pairs() == before
    volume.disconnect()
    guest.sh(f"{SCRIPTS}/unexport && rmmod brd")


def fabric_cut(ends):
    return (lambda lab: lab.sim(f"partition {ends}"),
            lambda lab: lab.sim("heal"))


def silence_b(lab):
    # Frames for a wrong station are lost without a word.
    lab.b.sh(f"ip neighbour replace {lab.a.address} lladdr 02:00:00:00:00:99 "
             "dev eth0")
    lab.sim("partition")


def hear_b(lab):
    lab.b.sh(f"ip neighbour delete {lab.a.address} dev eth0")
    lab.sim("heal")


OUTAGES = {
    "fabric": fabric_cut(""),
    "fabric-out": fabric_cut("a0 b0"),
    "fabric-back": fabric_cut("b0 a0"),
    "both": (silence_b, hear_b),
    "frozen": (lambda lab: lab.b.freeze(), lambda lab: lab.b.thaw()),
}


def notice(lab, begin, seconds=NOTICE_SECONDS):
    log = Log(lab.a)
    begin(lab)
    log.wait_for(f"{TO_B}(the peer reports: )?stopped answering", seconds)
    return log


@pytest.mark.parametrize("name", OUTAGES)
def test_an_outage_is_noticed_and_survived(lab, name):
    begin, end = OUTAGES[name]
    with riding(lab) as load, bystander(lab.a):
        log = notice(lab, begin,
                     NO_PATH_SECONDS if "fabric" in name else NOTICE_SECONDS)
        # With no answer to ARP, rdma_cm gives up before it asks the driver.
        log.wait_for(f"{TO_B}.*never answered|rdma connection establishment "
                     "failed")
        end(lab)
        load.wait_for_progress()


def test_one_socket_keeps_watch_for_all(lab):
    def expect_one_watcher(sockets):
        # Each of the others has most of a minute left.
        lab.a.wait_until(f"""
            timers=$(ss -Hto state established dst {lab.b.address})
            [ "$(grep -c keepalive <<< "$timers")" = {sockets} ] &&
            [ "$(grep -cE ',([0-4][.s]|[0-9]+ms)' <<< "$timers")" = 1 ]
        """, timeout=10)

    options = "--duplicate-connect --nr-io-queues=1 --reconnect-delay=1"
    begin, end = OUTAGES["both"]
    with Volume(lab.a, lab.b) as volume:
        volume.connect(options)
        volume.connect(options)
        expect_one_watcher(4)
        lab.a.sh("nvme disconnect -d nvme0")
        expect_one_watcher(2)

        volume.connect(options)
        log = Log(lab.a)
        begin(lab)
        log.wait_for("(?s)(starting error recovery.*){2}", NOTICE_SECONDS)
        end(lab)


def test_a_peer_is_powered_off_and_comes_back(lab):
    """Its disk is in memory, so only reads can be asked to carry on."""
    with Nvme(lab) as service, bystander(lab.a):
        reads = lab.a.start(f"""
            while [ ! -e /tmp/stop-reads ]; do
                dd if={service.path} of=/dev/null bs=64k iflag=direct || exit
            done
            rm /tmp/stop-reads
        """)
        # The initiator takes no other namespace for the same one.
        identity = "/sys/kernel/config/nvmet/subsystems/*/namespaces/1"
        uuid = lab.b.sh(f"cat {identity}/device_uuid").stdout.strip()

        notice(lab, lambda lab: lab.b.power_off())
        lab.b.power_on()
        lab.b.sh(f"{ADD_LINK} && {service.create_backing}")
        service.run(lab.b, f"serve {service.backing}")
        lab.b.sh(f"cd {identity} && echo 0 > enable && "
                 f"echo {uuid} > device_uuid && echo 1 > enable")
        service.listen(1, service.network)

        lab.a.sh("touch /tmp/stop-reads")
        reads.wait()
        load = EndlessLoad(service)
        load.finish()


def test_a_link_follows_its_interface_through_a_new_name(lab):
    def rename(old, new):
        lab.a.sh(f"ip link set {old} down")
        assert "state DOWN" in lab.a.sh("rdma link show efarc0/1").stdout
        lab.a.sh(f"ip link set {old} name {new} up")
        lab.a.wait_until("rdma link show efarc0/1 | "
                         f"grep 'state ACTIVE.* netdev {new}'")

    with riding(lab) as load:
        rename("eth0", "storage")
        # It is refused during a reconnect that the outage has begun.
        lab.a.wait_until(f"echo 1 > {CONTROLLER}/reset_controller", timeout=90)
        load.wait_for_progress()
        rename("storage", "eth0")


def test_a_link_goes_with_its_interface(lab):
    nic = lab.a.sh("basename $(realpath /sys/class/net/eth0/device)").stdout
    driver = "/sys/bus/virtio/drivers/virtio_net"
    with Nvme(lab) as service:
        load = EndlessLoad(service)
        watcher = lab.a.start("while rdma resource show qp && rdma resource "
                              "show cm_id; do :; done > /dev/null")
        lab.a.sh(f"echo {nic.strip()} > {driver}/unbind")
        assert load.job.wait(check=False).returncode
        lab.a.wait_until("! ls /sys/class/infiniband/efarc0")
        watcher.kill()
        assert not connections(lab.a)
        lab.a.sh(f"""
            echo {nic.strip()} > {driver}/bind
            ip link set eth0 mtu 9000 up
            ip address add {lab.a.address}/24 dev eth0
        """)
