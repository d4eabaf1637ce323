# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Two fresh hosts, set up as the README says, and what is then done to them.

a is the client and b the target. c is a stranger.
"""

import json
import re
import subprocess
import textwrap

import pytest

from efalab import kernels
from efalab.paths import CHECKOUT
from faults import RELOAD
from hosts import (Load, administer, boot, loaded_driver, make_fresh,
                   readme_commands, reboot, shut_down)
from installed import UNINSTALL, Installation
from packages import PACKAGES, STAND_IN, Host, run
from storage import ADD_LINK, in_parallel, on_each

pytestmark = [pytest.mark.long, pytest.mark.ports,
              pytest.mark.usefixtures("volume"),
              pytest.mark.lab(kernel="stock", systemd="a,b", hosts=3)]

NQN = "nqn.2014-08.org.example:data"
MIB = 1 << 20
SUITE_SECONDS = 1200
TAKE_DOWN = "rdma link delete efarc_eth0"
RESTART = "systemctl restart efa-rc@eth0"


@pytest.fixture
def volume(lab):
    """The tests share one installation."""
    if lab.a.sh("grep /mnt /etc/fstab", check=False).stdout:
        return mount(lab.a)
    make_fresh(lab.a, lab.b)
    on_each([lab.a, lab.b], "modprobe efa")
    both, target, client = readme_commands()
    administer(lab.a, lab.b, script=both)
    assert loaded_driver(lab.a) == loaded_driver(lab.b) == "stock"
    name = lab.a.sh("cat /etc/nvme/hostnqn").stdout.strip()
    administer(lab.b, script=f"DISK=/dev/vdb CLIENT={name}\n{target}")
    administer(lab.a, script=f"TARGET={lab.b.address}\n{client}")


def unmount(client):
    """The unit would connect again whenever a link is started."""
    client.sh("systemctl mask --runtime --now efa-rc-volumes && "
              f"umount /mnt && nvme disconnect -n {NQN}")


def mount(client):
    client.sh("mountpoint /mnt || "
              f"{{ systemctl unmask --runtime efa-rc-volumes; {RESTART}; }}")
    client.wait_until("mountpoint /mnt || { mount /mnt; false; }", timeout=120)


def test_the_mount_outlives_a_reboot_of_either_host(lab):
    load = Load(lab.a)
    reboot(lab.b)
    load.wait_for_progress()

    reboot(lab.a)
    lab.a.wait_until("mountpoint /mnt", timeout=120)
    load.start()
    load.finish()
    for guest in lab.a, lab.b:
        assert loaded_driver(guest) == "ours"
        guest.sh("test -d /sys/class/infiniband/rdmap1s0")


def test_a_client_may_boot_before_its_target(lab):
    lab.a.sh("echo kept > /mnt/file")
    shut_down(lab.a)
    shut_down(lab.b)
    boot(lab.a)
    lab.a.wait_until("journalctl -b -u efa-rc-volumes | grep 'no connection'",
                     timeout=120)
    boot(lab.b)
    lab.a.wait_until("grep kept /mnt/file", timeout=120)


def test_a_third_host_is_refused(lab):
    lab.c.sh(ADD_LINK)
    result = lab.c.sh(f"/src/tools/efa-rc/efa-rc connect b --nqn {NQN}",
                      check=False)
    assert "does not export that NQN to this host" in result.stderr
    assert result.returncode and "not allowed" in lab.b.dmesg()
    lab.c.sh("! ls /sys/class/nvme/* /etc/nvme/config.json && "
             "rdma link delete efarc0")


def test_no_io_fails_when_the_units_restart(lab):
    load = Load(lab.a)
    on_each([lab.a, lab.b], RESTART)
    load.finish()
    assert "Reconnecting" not in lab.a.dmesg()
    # The target must still take new connections too.
    unmount(lab.a)
    mount(lab.a)


def test_the_modules_are_reloaded_under_a_mount(lab):
    load = Load(lab.a)
    lab.b.sh(f"{TAKE_DOWN} && rmmod efa_rc efa && {RESTART}")
    load.wait_for_progress()
    lab.a.sh(RELOAD)
    load.finish()


def metrics(guest):
    text = guest.sh("efa-rc metrics --output "
                    "/var/lib/prometheus/node-exporter/efa-rc.prom && "
                    "cat /var/lib/prometheus/node-exporter/*").stdout
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                   check=True)
    return {name: int(value) for name, value
            in re.findall(r"(?m)^efa_rc_(\w+){.*} (\d+)$", text)}


def test_both_ends_count_what_moves_and_prometheus_gets_it(lab):
    before = [metrics(guest) for guest in (lab.a, lab.b)]
    lab.a.sh("dd if=/dev/urandom of=/mnt/big bs=1M count=16 oflag=direct && "
             "dd if=/mnt/big of=/dev/null bs=1M iflag=direct && rm /mnt/big")
    for guest, old in zip((lab.a, lab.b), before):
        new = metrics(guest)
        for way in "tx", "rx":
            growth = {unit: new[name] - old[name]
                      for unit in ("bytes", "messages")
                      for name in [f"{way}_{unit}_total"]}
            assert 16 * MIB <= growth["bytes"] < 17 * MIB
            assert 32 <= growth["messages"] < 300
        assert new["link_active"] and new["adapter_in_use"]
    assert before[0]["volume_live"] and before[1]["export_served"]

    lab.b.sh("systemctl start prometheus-node-exporter")
    lab.b.wait_until("busybox wget -qO /tmp/page 'http://localhost:9100/"
                     "metrics?collect[]=textfile'", timeout=120)
    page = lab.b.sh("systemctl stop prometheus-node-exporter; "
                    "cat /tmp/page").stdout
    assert 'efa_rc_rx_bytes_total{link="efarc_eth0"}' in page
    assert "node_textfile_scrape_error 0" in page


def check_and_connect(lab, peer):
    """Return what the check said. A connect must have the same result."""
    check = lab.a.sh(f"efa-rc check {peer}", check=False)
    connect = lab.a.sh(f"modprobe nvme-rdma && nvme connect -t rdma -a {peer} "
                       f"-n {NQN} -k 60 && nvme disconnect -n {NQN}",
                       check=False)
    assert bool(check.returncode) == bool(connect.returncode), \
        check.stdout + connect.stderr
    return check


def test_the_check_agrees_with_a_connect(lab):
    unmount(lab.a)
    ends = list(enumerate((lab.a, lab.b), 1))
    in_parallel(*((guest, f"""
        ip address flush dev eth0
        ip address add 2001:db8::{number}/64 dev eth0 nodad
        ip address add fe80::{number}/64 dev eth0 nodad
    """) for number, guest in ends))
    assert not check_and_connect(lab, "2001:db8::2").returncode
    assert not check_and_connect(lab, "fe80::2%eth0").returncode
    assert "no route" in check_and_connect(lab, lab.b.address).stdout

    lab.b.sh(f"ip address add {lab.b.address}/24 dev eth0")
    lab.a.sh(f"""
        set -e
        ip address flush dev eth0
        ip link add bond0 type bond mode active-backup
        ip link set eth0 down
        ip link set eth0 master bond0
        ip link set bond0 up mtu 9000
        ip address add {lab.a.address}/24 dev bond0
    """)
    advice = "systemctl enable --now efa-rc@bond0"
    assert advice in check_and_connect(lab, lab.b.address).stdout
    lab.a.sh(advice)
    assert not check_and_connect(lab, lab.b.address).returncode
    lab.a.sh("systemctl disable --now efa-rc@bond0 && "
             "ip link delete bond0 && ip link set eth0 up mtu 9000 && "
             f"ip address add {lab.a.address}/24 dev eth0")


def test_missing_storage_modules_are_named_and_built(lab, tmp_path):
    unmount(lab.a)
    # This fills the compiler's cache.
    Host(tmp_path).build_storage_modules(["nvme-core", "nvme-fabrics"])
    administer(lab.a, script="""
        rmmod nvme-rdma
        rm $(modinfo -n nvme-rdma nvmet nvmet-rdma)
        depmod
    """)
    assert re.search(r"(?s)lacks nvme-rdma, nvmet-rdma.*make storage-modules",
                     check_and_connect(lab, lab.b.address).stdout)

    administer(lab.a, script="cd /src; make storage-modules "
               f"KSRC={kernels.source()}")
    assert not check_and_connect(lab, lab.b.address).returncode
    mount(lab.a)
    Load(lab.a).finish()

    # The demo's roles the other way round, so that both modules are used.
    other = "nqn.2014-08.org.example:other"
    name = lab.b.sh("cat /etc/nvme/hostnqn").stdout
    lab.a.sh("modprobe brd rd_nr=1 rd_size=4096 && efa-rc export /dev/ram0 "
             f"--nqn {other} --host {name}")
    lab.b.sh(f"disk=$(efa-rc connect a --nqn {other}) && echo kept | "
             f"dd of=$disk conv=fsync && efa-rc disconnect {other}")
    lab.a.sh(f"head -c 4 /dev/ram0 | grep kept && efa-rc unexport {other}")


def recipe(title):
    """Return the server's commands in Getting started, and the client's."""
    page = (CHECKOUT / "Documentation/getting-started.rst").read_text()
    section = page.partition(f"\n{title}\n=")[2].partition("\n==")[0]
    return [textwrap.dedent(block)
            for block in re.findall(r"::\n\n((?:  .*\n)+)", section)]


def test_the_recipe_for_nfs(lab):
    server, client = recipe("NFS")
    # The guests' root is an overlay, which NFS cannot export.
    lab.b.sh("""
        set -e
        mkdir -p /served /etc/nfs.conf.d
        mount /dev/vda /served
        install -D -m 644 <(echo kept) /served/srv/data/file
        printf '[exports]\\nrootdir=/served\\n' > /etc/nfs.conf.d/lab.conf
    """)
    administer(lab.b, script=f"CLIENT={lab.a.address}\n{server}")
    administer(lab.a, script=f"SERVER={lab.b.address}\n{client}"
               "grep kept /data/file; grep '/data .*=rdma' /proc/mounts")
    refusal = lab.c.sh(f"{ADD_LINK} && ! mount -o vers=4.2,proto=rdma,"
                       "port=20049 b:/srv/data /mnt && "
                       "rdma link delete efarc0")
    assert re.search("denied|No such file|not permitted", refusal.stderr)
    lab.a.sh("umount /data && sed -i /srv/d /etc/fstab")
    lab.b.sh("systemctl disable --now nfs-server")


def test_the_recipe_for_iser(lab):
    target, client = recipe("iSER")
    given = (f"SERVER={lab.b.address} DISK=/dev/ram0 PASSWORD=a-long-password "
             "INITIATOR=iqn.2014-08.org.example:a\n")
    administer(lab.b, script="modprobe brd rd_nr=1 rd_size=4096\n"
               f"echo kept | dd of=/dev/ram0 conv=fsync\n{given}{target}")
    administer(lab.a, script=given + client)
    lab.a.wait_until("head -c 4 /dev/disk/by-path/*iscsi* | grep kept")
    lab.a.sh("iscsiadm -m session | grep ^iser && iscsiadm -m node -u && "
             "iscsiadm -m node -o delete")

    wrong = lab.a.sh(f"{given}PASSWORD=another-password\n{client}",
                     check=False)
    assert "authorization failure" in wrong.stderr
    lab.a.sh("iscsiadm -m node -o delete")
    lab.b.sh("targetcli clearconfig confirm=true && targetcli saveconfig")


def test_a_link_says_why_the_stock_driver_will_not_do(lab):
    unmount(lab.a)
    lab.a.sh(f"{TAKE_DOWN} && rmmod efa && modprobe --ignore-install efa && "
             f"{RESTART}")
    assert loaded_driver(lab.a) == "stock"
    lab.a.sh("rdma link show efarc_eth0/1 | grep 'state DOWN'")
    assert "its driver has no kernel verbs" in lab.a.dmesg()
    assert "is down until there is an EFA adapter" in lab.a.dmesg()

    lab.a.sh(RELOAD)
    lab.a.wait_until("rdma link show efarc_eth0/1 | grep 'state ACTIVE'")


def test_a_driver_that_was_installed_on_purpose_is_loaded(lab):
    unmount(lab.a)
    # As udev does at boot, and then by each name that it may try first.
    administer(lab.a, script=STAND_IN)
    for name in ("$(< /sys/bus/pci/devices/0000:01:00.0/modalias)", "efa",
                 "efa_kverbs"):
        lab.a.sh(f"rmmod efa && modprobe {name} && "
                 "grep -x 3.1.0g /sys/module/efa/version")
    administer(lab.a, script=f"dkms remove efa/3.1.0 --all\n{RELOAD}")
    assert loaded_driver(lab.a) == "ours"


def test_the_hardware_check_does_not_go_by_the_log(lab):
    unmount(lab.a)
    lab.b.wait_until("! rdma resource show qp link efarc_eth0/1 | grep .")
    for guest in lab.a, lab.b:
        guest.start("while sleep 1; do dmesg -c > /dev/null; done")
    with lab.settings([lab.a, lab.b], corrupt_byte=300000):
        jobs = [lab.a.start("efa-rc --json check --hardware b"),
                lab.b.start("efa-rc --json check --hardware a")]
        results = [job.wait(check=False, timeout=SUITE_SECONDS)
                   for job in jobs]
    for guest, result in zip((lab.a, lab.b), results):
        verdict = json.loads(result.stdout)
        assert result.returncode == 1 and not verdict["passed"]
        assert not verdict["hardware"][-1]["passed"]
        report = guest.sh(f"cat {verdict['report']}").stdout
        assert "Conformance" in report and "FAILED." in report


def installation_on(guest):
    return Installation(lambda script: administer(
        guest, script=f"exec 2>&1\n{script}").stdout)


def test_a_host_boots_into_what_it_had_if_an_upgrade_cannot_be_built(
        lab, tmp_path):
    run(f"""
        set -e
        dpkg-deb -R {PACKAGES}/*.deb {tmp_path}/tree
        cd {tmp_path}/tree
        sed -i 's/^Version: .*/Version: 9.0.0/' DEBIAN/control
        cd usr/share/efa-rc/source
        sed -i 's/^PACKAGE_VERSION=.*/PACKAGE_VERSION=9.0.0/' dkms.conf
        echo '$(error a fault)' >> Kbuild
        dpkg-deb -b {tmp_path}/tree {PACKAGES}/broken
    """)
    host, load = installation_on(lab.a), Load(lab.a)
    old = host.modules()
    # This time DKMS runs the real build.
    said = host.sh(f"""
        mv /etc/dkms/efa-rc.conf /root
        dpkg -i {PACKAGES}/broken || echo refused
        mv /root/efa-rc.conf /etc/dkms
    """)
    assert "Bad return status for module build" in said
    assert "the old ones stay" in said and said.endswith("refused\n")
    assert host.modules() == old

    reboot(lab.a)
    lab.a.wait_until("mountpoint /mnt", timeout=120)
    assert loaded_driver(lab.a) == "ours"
    load.start()
    load.finish()


@pytest.mark.wrecks_lab
def test_amazons_driver_outlives_our_install_and_removal(lab):
    lab.retire()
    unmount(lab.a)
    host = installation_on(lab.b)
    reload = f"{RELOAD} && grep -x 3.1.0g /sys/module/efa/version"
    host.sh(f"{TAKE_DOWN}; rmmod efa_rc; dpkg --purge efa-rc-dkms")

    theirs = host.install_after_amazons_package()
    lab.b.sh(f"{reload} && modprobe efa_rc && rmmod efa_rc")
    host.sh(UNINSTALL)
    assert host.modules() == theirs
    host.check_that_nothing_is_left()
    lab.b.sh(reload)
