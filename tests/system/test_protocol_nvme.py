# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each option of NVMe-oF takes effect, as well as carrying data."""

import pytest

from protocol_loads import MIB, MIXED, EndlessLoad, Load
from protocols import Network, Nvme, NvmeInline, NvmeQueues, NvmeSrq
from storage import connections, link_counter

pytestmark = [pytest.mark.lab(kernel="stock"), pytest.mark.long]


def test_the_target_receives_through_shared_queues(lab):
    with NvmeSrq(lab) as service:
        assert "nvmet_rdma" in lab.b.sh("rdma resource show srq").stdout
        # Together the controllers have more commands than an SRQ has buffers.
        service.options = "--duplicate-connect --queue-size=128"
        for _ in range(3):
            service.connect()
        lab.a.sh("echo round-robin > /sys/class/nvme-subsystem/*/iopolicy")
        assert Load(service, "rw=randwrite bs=4k iodepth=384",
                    mib=4).wait() == [8 * MIB] * 2


@pytest.mark.parametrize("protocol, fetched", [(NvmeInline, 0),
                                               (Nvme, 2 * MIB)])
def test_16_kib_writes_travel_in_the_command(lab, protocol, fetched):
    with protocol(lab) as service:
        before = link_counter(lab.b, "relayed_bytes")
        Load(service, "rw=write bs=16k verify=0", mib=1).wait()
        growth = link_counter(lab.b, "relayed_bytes") - before
        assert fetched <= growth < fetched + MIB // 8


def test_poll_queues_carry_polled_io(lab):
    with NvmeQueues(lab) as service:
        assert "mapped 2/2/2 default/read/poll queues" in lab.a.dmesg()
        assert connections(lab.a) == ["RTS"] * 7
        assert lab.a.sh("rdma resource show cq | grep -c 'efarc0.*DIRECT'"
                        ).stdout == "2\n"
        assert lab.a.sh("cat /sys/block/nvme*/queue/io_poll"
                        ).stdout.split() == ["1", "1"]
        read, written = Load(service, f"{MIXED} ioengine=io_uring hipri",
                             mib=2).wait()
        assert read == written > 3 * MIB


def test_multipath_moves_a_load_to_the_path_that_is_left(lab):
    second = Network("192.0.2.12")
    lab.b.sh(f"ip address add {second.address}/24 dev eth0")
    with Nvme(lab) as service:
        service.listen(2, second)
        service.connect(network=second)
        lab.a.wait_until("[ $(ls -d /sys/block/nvme*c*n1 | wc -l) = 2 ]")
        lab.a.sh("echo round-robin > /sys/class/nvme-subsystem/*/iopolicy")
        load = EndlessLoad(service)
        for stat in lab.a.sh(
                "cat /sys/block/nvme*c*n1/stat").stdout.splitlines():
            assert int(stat.split()[4]), "a path has carried no write"

        ports = "/sys/kernel/config/nvmet/ports"
        for port in 1, 2:
            lab.b.sh(f"rm {ports}/{port}/subsystems/*")
            lab.a.wait_until("grep connecting /sys/class/nvme/nvme*/state")
            load.wait_for_progress()
            lab.b.sh(f"ln -s {ports}/../subsystems/{service.nqn} "
                     f"{ports}/{port}/subsystems/")
            lab.a.wait_until("! grep -v live /sys/class/nvme/nvme*/state")
        load.finish()
    lab.b.sh(f"ip address del {second.address}/24 dev eth0")
