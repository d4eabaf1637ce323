# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""efa-rc export and connect: who gets a volume."""

import json
import shlex

import pytest

from conformance import links
from efarc.names import new_secret
from storage import DISK, NQN, SCRIPTS

pytestmark = pytest.mark.lab(kernel="stock")

TOOL = "/src/tools/efa-rc/efa-rc"
FILE = "/etc/efa-rc/exports.json"
VOLUMES = "/etc/nvme/config.json"
NVMET = "/sys/kernel/config/nvmet"
ADD_DISKS = "modprobe brd rd_nr=2 rd_size=8192"
OTHER, OTHER_DISK = "nqn.2014-08.org.example:other", "/dev/ram1"
STRANGER = "nqn.2014-08.org.example:stranger"


def export(client, device=DISK, nqn=NQN):
    host = client.sh("cat /etc/nvme/hostnqn").stdout
    return f"{TOOL} export {device} --nqn {nqn} --host {shlex.quote(host)}"


def connect(client, target, options=""):
    """As the target says to. Return the device."""
    told = json.loads(target.sh(f"{export(client)} {options} --json").stdout)
    printed = client.sh(f"/src/tools/efa-rc/{told['client_command']}",
                        input="\r\n".join([*told["secrets"].values(), ""]))
    assert printed.stdout == f"{told['client_device']}\n"
    return client.sh(f"{SCRIPTS}/namespace {NQN}").stdout.strip()


def state(guest):
    return guest.sh(f"find {NVMET} /sys/class/nvme/* ! -type f | sort; "
                    f"cksum {FILE} {VOLUMES}", check=False).stdout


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
        lab.a.sh(f"nvme disconnect-all; rm -f {VOLUMES}")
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


def test_the_controllers_of_others_are_left_alone(lab, target):
    target.sh(f"{export(lab.a)} && {TOOL} export {DISK} --nqn {NQN} "
              f"--host {STRANGER}")
    theirs = f"nvme connect -t rdma -a {target.address} -n {NQN} -l 100"
    timeouts = "cat /sys/class/nvme/*/ctrl_loss_tmo"
    lab.a.sh(theirs)
    assert "not by efa-rc" in refusal(
        lab.a, f"{TOOL} connect {target.address} --nqn {NQN}")
    assert lab.a.sh(timeouts).stdout == "100\n"

    lab.a.sh(f"nvme disconnect-all && {theirs} -q {STRANGER} "
             "-I $(< /proc/sys/kernel/random/uuid) && "
             f"{TOOL} connect {target.address} --nqn {NQN} && "
             f"{TOOL} disconnect {NQN}")
    assert lab.a.sh(timeouts).stdout == "100\n"


def test_a_mounted_volume_is_not_disconnected(lab, target):
    device = connect(lab.a, target)
    lab.a.sh(f"mkfs.ext4 -q {device} && mount {device} /mnt")
    assert "mounted or in use" in refusal(lab.a, f"{TOOL} disconnect {NQN}")
    lab.a.sh("umount /mnt")
    assert "in use by bash" in refusal(
        lab.a, f"exec 3< {device}; {TOOL} disconnect {NQN} 3<&-; exit")
    lab.a.sh(f"{TOOL} disconnect {NQN} && {TOOL} reconnect && "
             "! ls /sys/class/nvme/*")


@pytest.mark.long
def test_a_failed_connect_is_one_line_and_changes_nothing(lab, target):
    connect(lab.a, target)
    for arguments, words in [
            (f"b --nqn {OTHER}", "does not export that NQN"),
            (f"b --nqn {NQN} --port 4421", "no export at port 4421"),
            (f"198.51.100.1 --nqn {NQN}", "no route"),
            (f"fe80::2 --nqn {NQN}", "needs its interface"),
            ("b --nqn data", "is not an NQN"),
            (f"b --nqn {NQN} --secret - <<< DHHC-1:00:a:", "mistyped")]:
        assert words in refusal(lab.a, f"{TOOL} connect {arguments}")

    # nvme-cli reads the file, and its unit leaves our volumes to us.
    lab.a.sh("nvme disconnect-all && nvme connect-all --context=autoconnect;"
             f"! ls /sys/class/nvme/* && nvme config --dump | grep {NQN} && "
             f"{TOOL} reconnect && {SCRIPTS}/namespace {NQN}")
    lab.a.sh(f"truncate -s 99 {VOLUMES}")
    assert "is damaged" in refusal(lab.a, f"{TOOL} connect b --nqn {NQN}")


@pytest.mark.long
def test_a_secret_keeps_out_a_host_that_takes_the_name(lab, target):
    device = connect(lab.a, target, "--dhchap")
    lab.a.sh(f"stat -c %a {VOLUMES} | grep -qx 600 && nvme disconnect-all")
    target.sh("! setpriv --reuid=65534 --clear-groups "
              f"cat {NVMET}/hosts/$(ls {NVMET}/hosts)/dhchap_key")
    assert "DHHC" not in target.sh(f"{TOOL} --json status").stdout

    # As after a boot of both.
    target.sh(f"cp {FILE} /tmp/kept && {TOOL} unexport {NQN} && "
              f"mv /tmp/kept {FILE} && {TOOL} restore")
    lab.a.sh(f"{TOOL} reconnect && {SCRIPTS}/namespace {NQN} && "
             f"dd if={device} of=/dev/null count=1")

    command = f"{TOOL} connect b --nqn {NQN}"
    wrong = f"{command} --secret - <<< {new_secret()}"
    assert "connected already" in refusal(lab.a, wrong)
    lab.a.sh(f"{TOOL} disconnect {NQN}")
    assert "asks for a secret" in refusal(lab.a, command)
    assert "another secret" in refusal(lab.a, wrong)


@pytest.mark.long
def test_a_new_secret_does_not_lock_a_host_out_of_its_volumes(lab, target):
    target.sh(export(lab.a))
    assert "one secret for all" in refusal(
        target, f"{export(lab.a, OTHER_DISK, OTHER)} --dhchap")


@pytest.mark.long
def test_a_missing_device_stops_no_other_export(lab, target):
    target.sh(f"""
        set -e
        ln -s {OTHER_DISK} /tmp/disk
        {export(lab.a)} && {export(lab.a, "/tmp/disk", OTHER)}
        cp {FILE} /tmp/kept
        {TOOL} unexport {NQN} && {TOOL} unexport {OTHER}
        mv /tmp/kept {FILE} && rm /tmp/disk
    """)
    assert target.sh(f"! {TOOL} restore").stderr == \
        f"efa-rc: {OTHER}: /tmp/disk is missing\n"
    lab.a.sh(f"{TOOL} connect b --nqn {NQN}")
    target.sh(f"{TOOL} unexport {OTHER}")
