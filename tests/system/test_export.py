# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""efa-rc export: who gets a volume, and what it outlives."""

import json
import shlex

import pytest

from conformance import links
from storage import ADD_LINK, DISK, NQN, SCRIPTS

pytestmark = pytest.mark.lab(kernel="stock")

TOOL = "/src/tools/efa-rc/efa-rc"
FILE = "/etc/efa-rc/exports.json"
NVMET = "/sys/kernel/config/nvmet"
ADD_DISKS = "modprobe brd rd_nr=2 rd_size=8192"
OTHER, OTHER_DISK = "nqn.2014-08.org.example:other", "/dev/ram1"
STRANGER = "nqn.2014-08.org.example:stranger"


def export(client, device=DISK, nqn=NQN):
    host = client.sh("cat /etc/nvme/hostnqn").stdout
    return f"{TOOL} export {device} --nqn {nqn} --host {shlex.quote(host)}"


def connect(client, target):
    """As the target says to. Return the device."""
    told = json.loads(target.sh(f"{export(client)} --json").stdout)
    client.sh(f"modprobe nvme-rdma && {told['client_command']} "
              "--keep-alive-tmo=60 --reconnect-delay=1")
    device = client.sh(f"{SCRIPTS}/namespace {NQN}").stdout.strip()
    assert client.sh(f"cat /sys/block/{device[5:]}/uuid").stdout.strip() \
        in told["client_device"]
    return device


def state(guest):
    return guest.sh(f"find {NVMET} ! -type f | sort; cksum {FILE}",
                    check=False).stdout


def refusal(guest, command):
    """Return its one line. Nothing may change."""
    before = state(guest)
    result = guest.sh(command, check=False)
    assert result.returncode and state(guest) == before
    line, = result.stderr.splitlines()
    return line


@pytest.fixture
def target(lab):
    lab.b.sh(f"{ADD_DISKS} && modprobe nvmet-rdma")
    before = state(lab.b)
    with links(lab.guests, "efa_rc"):
        yield lab.b
        lab.a.sh("nvme disconnect-all")
        lab.b.sh(f"{TOOL} unexport {NQN}; rm {FILE}; rmmod brd")
        assert state(lab.b) == before


def test_only_the_named_host_gets_the_volume(lab, target):
    device = connect(lab.a, target)
    lab.a.sh(f"echo kept | dd of={device} conv=fsync")
    assert target.sh(f"head -c 4 {DISK}").stdout == "kept"
    stranger = (f"nvme connect -t rdma -a {target.address} -n {NQN} "
                f"-q {STRANGER} -I $(< /proc/sys/kernel/random/uuid)")
    assert lab.a.sh(stranger, check=False).returncode
    assert "is not allowed" in lab.a.dmesg()

    status = json.loads(target.sh(f"stat -c %a {FILE} | grep -qx 600 && "
                                  f"{TOOL} --json status").stdout)
    assert [peer["address"] for peer in status["peers"]] == [lab.a.address]
    assert [each["served"] for each in status["exports"]] == [True]

    target.sh(f"{TOOL} export {DISK} --nqn {NQN} --host {STRANGER}")
    lab.a.sh(f"{stranger} && dd if={device} of=/dev/null count=1 iflag=direct")


@pytest.mark.long
def test_a_refusal_is_one_line_and_changes_nothing(lab, target):
    target.sh(f"{export(lab.a)} && mkfs.ext4 -q {OTHER_DISK} && "
              f"mount {OTHER_DISK} /mnt")
    other = export(lab.a, OTHER_DISK, OTHER)
    assert "mounted or in use" in refusal(target, other)
    target.sh("umount /mnt")
    for command, words in [
            (export(lab.a, "/dev/absent", OTHER), "is missing"),
            (export(lab.a, OTHER_DISK, "NQN.2014-08.a:b"), "lower case"),
            (export(lab.a, OTHER_DISK), "unexport it first"),
            (export(lab.a, DISK, OTHER), "unexport it first"),
            (f"{TOOL} unexport {OTHER}", "has not exported")]:
        assert words in refusal(target, command)

    target.sh(f"cp {FILE} /tmp/sound && truncate -s 99 {FILE}")
    assert "is damaged" in refusal(target, other)
    target.sh(f"mv /tmp/sound {FILE}")


@pytest.mark.long
def test_the_exports_of_others_are_left_alone(lab, target):
    target.sh(f"{SCRIPTS}/export {OTHER} {target.address} {OTHER_DISK}")
    theirs = state(target)
    assert "not by efa-rc" in refusal(target, export(lab.a, DISK, OTHER))
    assert f"in use by the export {OTHER}" in refusal(
        target, export(lab.a, OTHER_DISK))
    assert "--port" in refusal(target, export(lab.a))

    target.sh(f"{export(lab.a)} --port 4421")
    connect(lab.a, target)
    lab.a.sh("nvme disconnect-all")
    target.sh(f"{TOOL} unexport {NQN} && rm {FILE}")
    assert state(target) == theirs
    target.sh(f"{SCRIPTS}/unexport")


def mount_and_write(client, device):
    """Return a job that writes and checks until /tmp/stop is there."""
    client.sh(f"rm -f /tmp/stop; mkfs.ext4 -q {device} && mount {device} /mnt")
    return client.start("""
        set -e
        until [ -e /tmp/stop ]; do
            head -c 200K /dev/urandom > /tmp/data
            dd if=/tmp/data of=/mnt/data bs=200K oflag=direct,sync status=none
            dd if=/mnt/data bs=200K iflag=direct status=none | cmp - /tmp/data
            touch /tmp/lap
        done
    """)


def wait_for_lap(client):
    for _ in range(2):
        client.sh("rm -f /tmp/lap")
        client.wait_until("test -e /tmp/lap", timeout=90)


def finish(client, load, device):
    wait_for_lap(client)
    client.sh("touch /tmp/stop")
    load.wait()
    client.sh(f"umount /mnt && e2fsck -nf {device}")
    assert "I/O error" not in client.dmesg()


@pytest.mark.long
def test_a_mount_outlives_the_reboot_of_its_target(lab, target):
    device = connect(lab.a, target)
    load = mount_and_write(lab.a, device)
    wait_for_lap(lab.a)

    # The guest keeps nothing, so the test holds what its disks would.
    target.sh("rdma link delete efarc0")
    kept = {path: target.sh(f"cat {path}", text=False).stdout
            for path in (DISK, FILE)}
    target.power_off()
    target.power_on()
    target.sh(f"mkdir /etc/efa-rc && cat > {FILE}", input=kept[FILE],
              text=False)
    assert "is missing" in target.sh(f"! {TOOL} restore").stderr
    target.sh(f"{ADD_DISKS} && dd of={DISK} bs=1M conv=fsync",
              input=kept[DISK], text=False)
    target.sh(f"{TOOL} restore && {ADD_LINK}")
    finish(lab.a, load, device)


@pytest.mark.long
@pytest.mark.lab(systemd=True)
@pytest.mark.parametrize("role", ["client", "target"])
def test_no_io_fails_when_the_unit_restarts(lab, role):
    client, target = lab.guests[::1 if role == "client" else -1]
    lab.a.sh(f"""
        set -e
        systemctl is-system-running --wait
        modules=/src/build/stock/ours/lib/modules/$(uname -r)
        [ -d /sys/module/efa_rc ] || modprobe -d ${{modules%/lib/*}} -a \\
            efa efa_rc nvme-rdma nvmet-rdma brd
        ln -sf {TOOL} /usr/sbin/
        cp /src/packaging/*.service /etc/systemd/system/
        systemctl daemon-reload
        systemctl start efa-rc@eth0
    """, timeout=300)
    lab.b.sh(ADD_LINK)
    target.sh(f"rmmod brd; {ADD_DISKS}")
    device = connect(client, target)
    load = mount_and_write(client, device)
    wait_for_lap(client)

    lab.a.sh("systemctl restart efa-rc@eth0")
    finish(client, load, device)
    assert "Reconnecting" not in client.dmesg()
    client.sh("nvme disconnect-all")

    if role == "target":
        # As after a boot, only the file is left.
        target.sh(f"""
            set -e
            systemctl stop efa-rc@eth0
            rdma link delete efarc_eth0
            cp {FILE} /tmp/ && {TOOL} unexport {NQN}
            cp /tmp/exports.json {FILE}
            systemctl start efa-rc@eth0
        """)
        client.sh(f"nvme connect -t rdma -a {target.address} -n {NQN} && "
                  "nvme disconnect-all")
    target.sh(f"{TOOL} unexport {NQN}")
    lab.b.sh("rdma link delete efarc0")
    lab.a.sh("systemctl stop efa-rc@eth0 && rdma link delete efarc_eth0")
