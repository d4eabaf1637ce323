# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lab's own behaviour."""

import os
import pty
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from efalab import checks, state
from efalab.errors import STATUS_LAB_FAILURE
from efalab.paths import BUILD
from harness import COMMAND_SECONDS, DOWN_SECONDS, LAB, UP_SECONDS, Job
from stock import perftest

pytestmark = pytest.mark.lab(kernel="stock")

PARALLEL_SHELLS = 6


def run(*arguments, timeout=COMMAND_SECONDS):
    return Job(*arguments).wait(check=False, timeout=timeout)


def test_sh_passes_status_and_keeps_streams_apart(lab):
    result = lab.b.sh("hostname; echo oops >&2; exit 42", check=False)
    assert (result.returncode, result.stdout, result.stderr) == \
        (42, "b\n", "oops\n")
    assert lab.b.sh("kill -TERM $$", check=False).returncode == 143


def test_sh_carries_binary_data_both_ways(lab):
    data = random.Random(1).randbytes(3 << 20)
    result = lab.a.sh("tee /dev/stderr", input=data, text=False)
    assert result.stdout == data
    assert result.stderr == data


def test_sh_ends_with_its_shell(lab):
    """Neither unread input nor a background job holds it up."""
    lab.a.sh("sleep 1000 & echo $! > /tmp/pid", input=bytes(1 << 20))
    lab.a.sh("kill $(cat /tmp/pid)")


def test_sh_runs_many_at_once(lab):
    # Each waits for all the others, so none ends unless all run together.
    lab.a.sh("mkdir /tmp/met")
    jobs = [lab.a.start(f"""
        cd /tmp/met; touch {index}
        until set -- *; [ $# = {PARALLEL_SHELLS} ]; do sleep 1; done
        cat
    """, input=str(index)) for index in range(PARALLEL_SHELLS)]
    assert [int(job.wait().stdout) for job in jobs] == \
        list(range(PARALLEL_SHELLS))


def test_unread_output_stalls_only_its_own_command(lab):
    with subprocess.Popen([LAB, "sh", "a", "yes"], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as flood:
        lab.a.wait_until("pgrep -x yes")
        assert lab.a.sh("echo alive").stdout == "alive\n"
        flood.kill()
    lab.a.wait_until("! pgrep -x yes")


def test_sh_without_a_command_is_a_terminal(lab):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"test -t 0 && exit 7\n")
    status = subprocess.run([LAB, "sh", "a"], stdin=terminal,
                            stdout=subprocess.DEVNULL,
                            timeout=COMMAND_SECONDS).returncode
    os.close(keyboard)
    os.close(terminal)
    assert status == 7


def test_guests_are_set_up(lab):
    lab.a.sh(f"ping -c 1 -M do -s 8972 {lab.b.address}")
    lab.a.sh("touch /usr/only-in-a && test -f /src/Kbuild")
    lab.b.sh("test ! -e /usr/only-in-a")
    assert "Read-only" in lab.a.sh("touch /src/new", check=False).stderr


def assert_names_differ(lab):
    for command in ("nvme show-hostnqn", "cat /etc/nvme/hostid",
                    "grep ^InitiatorName= /etc/iscsi/initiatorname.iscsi"):
        names = {guest.sh(command).stdout.strip() for guest in lab.guests}
        assert len(names - {""}) == len(lab.guests), names


def test_guests_have_names_of_their_own(lab):
    assert_names_differ(lab)


@pytest.mark.parametrize("command", ["sh", "freeze", "thaw", "power-off",
                                     "power-on"])
def test_a_guest_that_the_lab_lacks_is_named(lab, command):
    assert "no guest c, only a, b" in refusal(command, "c")


def test_second_up_is_refused(lab):
    result = run("up")
    assert result.returncode and "already up" in result.stderr
    lab.a.sh("true")


def test_sim_error_is_a_failure(lab):
    result = run("sim", "no-such-command")
    assert result.returncode == 1 and '"error"' in result.stdout


@pytest.mark.long
@pytest.mark.lab(driver="ours,in-tree", icount=True, cpus=1)
class TestOptions:
    def test_each_guest_has_its_own_driver(self, lab):
        self.check_drivers(lab, ours=lab.a)
        lab.use_driver("in-tree,ours")
        self.check_drivers(lab, ours=lab.b)

    @staticmethod
    def check_drivers(lab, ours):
        for guest in lab.guests:
            is_ours = guest is ours
            assert guest.sh("ls /sys/class/infiniband").stdout == "efa_0\n"
            assert is_ours == ("in-tree" not in guest.sh(
                "realpath $(modinfo -n efa)").stdout)
            assert is_ours == ("efa_rc" in guest.sh("lsmod").stdout)

    def test_icount_makes_an_instruction_a_nanosecond(self, lab):
        program = BUILD / "billion-instructions"
        subprocess.run(["gcc", "-static", "-xc", "-", "-o", program],
                       check=True, text=True, input="""
            int main(void)
            {
                asm volatile("mov $500000000, %%ecx; 1: dec %%ecx; jnz 1b"
                             ::: "ecx");
            }
        """)
        seconds = lab.a.sh(f"TIMEFORMAT=%U; time {program}").stderr
        assert float(seconds) == pytest.approx(1, rel=0.02)


def refusal(*arguments):
    result = run(*arguments)
    assert result.returncode == STATUS_LAB_FAILURE
    return result.stderr


def adapter_state(lab, name):
    return lab.sim("adapters")["adapters"][name]


def resets(lab, name):
    return lab.counters()["adapters"][name]["resets"]


def rdma_devices(guest):
    return guest.sh("ls /sys/class/infiniband").stdout.split()


def carrier_changes(guest):
    return int(guest.sh("cat /sys/class/net/eth0/carrier_changes").stdout)


def assert_adapters_talk(lab, *pair):
    program = perftest("ib_send_bw -s 64", at_least={"receives": 1})
    program.check(lab, *pair or lab.guests)


@pytest.mark.long
@pytest.mark.lab(hosts=6, profile="default,old,new,tight,read-only,default")
class TestSixHosts:
    def test_each_reaches_all_the_others(self, lab):
        assert_names_differ(lab)
        for number, guest in enumerate(lab.guests, 1):
            assert f" 192.0.2.{number}/24 " in guest.sh("ip address").stdout
            guest.sh("for host in a b c d e f; do "
                     "ping -c 1 -M do -s 8972 $host || exit; done")
        assert_adapters_talk(lab, lab.f, lab.c)

    def test_each_has_its_own_options(self, lab):
        assert [adapter_state(lab, f"{guest.name}0")["profile"]
                for guest in lab.guests] == lab.config.profile.split(",")
        assert "each of the 6 guests" in refusal("driver", "ours,in-tree")
        lab.use_driver("ours,ours,ours,ours,in-tree,ours")
        assert [guest for guest in lab.guests
                if "efa_rc" not in guest.sh("lsmod").stdout] == [lab.e]
        lab.unplug("f0")
        assert not rdma_devices(lab.f)
        lab.plug("f0")
        assert rdma_devices(lab.f)

    def test_a_guest_that_stops_leaves_the_others_ethernet_alone(self, lab):
        changes = carrier_changes(lab.c)
        pings = lab.c.start("echo $$ > /tmp/ping; exec ping -i 0.2 d")
        lab.c.sh("ping -c 1 a")
        lab.a.freeze()
        # More than the switch and the sockets hold for a guest.
        lab.c.sh("head -c 32M /dev/zero | socat -u -b 8192 - udp-sendto:a:9")
        lab.c.sh("ping -c 1 d")
        lab.a.power_off()
        lab.a.power_on()
        lab.c.sh("ping -c 1 -w 10 a && kill -INT $(< /tmp/ping)")
        answered = [int(number) for number in
                    re.findall(r"icmp_seq=(\d+)", pings.wait().stdout)]
        assert len(answered) > 10
        assert answered == list(range(1, len(answered) + 1))
        assert carrier_changes(lab.c) == changes


@pytest.mark.long
@pytest.mark.lab(systemd="a")
def test_logind_stays_up_under_systemd(lab):
    system = lab.a.sh("systemctl is-system-running --wait", check=False,
                      timeout=300).stdout
    # It answers over the bus, or not at all.
    lab.a.sh("loginctl list-seats | grep seat0")
    unit = lab.a.sh("systemctl show -p ActiveState -p NRestarts "
                    "systemd-logind").stdout
    assert set(unit.split()) == {"ActiveState=active", "NRestarts=0"}
    assert system == "running\n", lab.a.sh("systemctl --failed").stdout
    assert_names_differ(lab)


@pytest.mark.long
class TestDisruptions:
    @pytest.mark.parametrize("surprise", [False, True])
    def test_adapter_is_unplugged_and_plugged(self, lab, surprise):
        assert "already plugged" in refusal("plug", "a0")
        assert "no adapter 'a1'" in refusal("unplug", "a1")
        lab.unplug("a0", surprise)
        assert not lab.a.sh("echo 1 > /sys/bus/pci/rescan; "
                            "lspci -d 1d0f:").stdout
        assert adapter_state(lab, "a0")["faults"] == ["unplugged"]
        # Only a driver that is told first can destroy its objects.
        assert surprise == any(
            lab.sim("objects")["adapters"]["a0"]["at_last_reset"].values())
        assert "already unplugged" in refusal("unplug", "a0")
        lab.plug("a0")
        assert rdma_devices(lab.a) == ["efa_0"]
        assert_adapters_talk(lab)

    def test_frozen_guest_stands_still_and_its_adapter_does_not(self, lab):
        def keep_alives():
            return lab.counters()["adapters"]["b0"]["admin_interrupts"]

        lab.b.freeze()
        job = lab.b.start("echo awake")
        before = keep_alives()
        assert lab.a.sh(f"ping -c 1 -W 3 {lab.b.address}",
                        check=False).returncode == 1
        assert job.running()
        assert keep_alives() > before
        assert "frozen" in refusal("unplug", "b0")
        assert not lab.take_problems()
        lab.b.thaw()
        assert job.wait().stdout == "awake\n"

    @pytest.mark.parametrize("name", ["a", "b"])
    def test_guest_is_powered_off_and_on(self, lab, name):
        guest = getattr(lab, name)
        other, = set(lab.guests) - {guest}
        changes = carrier_changes(other)
        assert "already running" in refusal("power-on", name)
        job = guest.start("echo first boot > /dev/kmsg; touch /old; sleep 999")
        guest.wait_until("test -e /old")
        assert "first boot" in guest.dmesg()
        guest.power_off()
        assert job.wait(check=False).returncode == STATUS_LAB_FAILURE
        assert not adapter_state(lab, f"{name}0")["attached"]
        assert "powered off" in refusal("sh", name, "true")
        assert "not running" in refusal("power-off", name)
        guest.power_on()
        guest.sh("test ! -e /old && test -d /sys/module/efa_rc")
        assert "first boot" in guest.dmesg()
        assert_adapters_talk(lab)
        assert carrier_changes(other) == changes

    @pytest.mark.parametrize("method", ["flr", "pm", "bus"])
    def test_pci_reset_cures_a_dead_adapter(self, lab, method):
        path = lab.a.sh("realpath /sys/bus/pci/drivers/efa/0000:*").stdout
        function = Path(path.strip())
        lab.a.sh(f"echo {function.name} > {function}/driver/unbind")
        lab.sim("fault dead a0")
        lab.a.sh(f"""
            set -e
            cd {function}
            echo {method} > reset_method
            echo 1 > reset
            echo default > reset_method
        """)
        assert not adapter_state(lab, "a0")["faults"]
        lab.a.sh(f"echo {function.name} > /sys/bus/pci/drivers/efa/bind")
        assert_adapters_talk(lab)

    def test_injected_fatal_error_resets_the_adapter(self, lab):
        name = lab.a.sh("cd /sys/bus/pci/drivers/efa; echo 0000:*").stdout
        name, bus = name.strip(), int(name.split(":")[1], 16)
        lab.a.sh(f"echo {name} > /sys/bus/pci/drivers/efa/unbind")
        before = resets(lab, "a0")
        malformed_packet = struct.pack("<4B7I", bus, 0, 0, 0, 1 << 18,
                                       *[0] * 6)
        lab.a.sh("modprobe aer_inject && dd of=/dev/aer_inject",
                 input=malformed_packet)
        lab.a.wait_until("dmesg | grep -q 'AER: device recovery'")
        assert "MalfTLP" in lab.a.dmesg()
        assert resets(lab, "a0") > before
        # With no driver to ask, the kernel has given the function up.
        lab.unplug("a0")
        lab.plug("a0")
        assert_adapters_talk(lab)

    def test_down_accepts_a_guest_that_is_off_or_frozen(self, lab):
        lab.a.power_off()
        lab.b.freeze()
        lab.retire()
        assert not lab.take_problems()


@pytest.mark.parametrize("arguments, complaint", [
    ("up --kernel none", "--kernel"),
    ("up --cpus 0", "--cpus"),
    ("up --adapters -1", "--adapters"),
    ("up --profile old,old,old", "--profile"),
    ("up --driver ours,theirs", "--driver"),
    ("up --driver ours,ours,ours", "--driver"),
    ("up --hosts 1", "--hosts"),
    ("up --hosts 7", "--hosts"),
    ("up --hosts 3 --profile old,new", "each of the 3 guests"),
    ("up --arch x86_64,arm64,arm64", "--arch"),
    ("sh g true", "guest"),
    ("sh a true", "not up"),
    ("sim counters", "not up"),
    ("driver theirs", "driver"),
    ("driver in-tree", "not up"),
    ("unplug a0", "not up"),
    ("plug", "adapter"),
    ("freeze g", "guest"),
    ("thaw a", "not up"),
    ("power-off a", "not up"),
    ("power-on a", "not up"),
    ("down", "not up"),
])
def test_bad_arguments_are_named(arguments, complaint):
    result = run(*arguments.split())
    assert result.returncode
    assert complaint in result.stderr.splitlines()[-1]


def test_failed_up_leaves_nothing():
    result = run("up", "--profile=default,unheard-of", timeout=UP_SECONDS)
    assert result.returncode and "unheard-of" in result.stderr
    assert subprocess.run(["pgrep", "-f", "efalab.supervisor|^qemu-system"]
                          ).returncode == 1
    assert not state.CONFIG.exists()


@pytest.mark.wrecks_lab
@pytest.mark.lab(kernel="debug")
def test_down_reports_a_leak_and_a_warning(lab):
    leaker = lab.a.sh("echo $$; exec modprobe kmemleak-test").stdout.strip()
    lab.a.sh("rmmod kmemleak-test")
    lab.b.sh("modprobe lkdtm && "
             "echo WARNING > /sys/kernel/debug/provoke-crash/DIRECT")
    assert len(lab.take_problems()) == 1
    result = run("down", timeout=DOWN_SECONDS)
    assert result.returncode == 1
    assert "guest a leaked" in result.stderr
    assert "guest b warned" in result.stderr
    assert "guest a warned" not in result.stderr
    assert "lkdtm_WARNING" in checks.console_text("b")
    # This was the only scan of the lab, so it answers for earlier tests too.
    assert "guest b leaked" not in result.stderr, result.stderr
    leaks = state.process_log("a.kmemleak").read_text()
    assert set(re.findall(r'comm ".*", pid (\d+)', leaks)) == {leaker}, leaks


@pytest.mark.wrecks_lab
def test_down_reports_a_violation_and_a_dead_guest(lab):
    # The adapter's registers are never to be loaded from.
    lab.b.sh("""
        set -e
        cd -P /sys/bus/pci/drivers/efa/0000:*
        echo ${PWD##*/} > driver/unbind
        read -r registers _ < resource
        busybox devmem $registers
    """)
    result = lab.a.sh("echo c > /proc/sysrq-trigger", check=False)
    assert result.returncode == STATUS_LAB_FAILURE
    assert "has died" in result.stderr
    assert lab.a.sh("true", check=False).returncode == STATUS_LAB_FAILURE
    problems = "".join(lab.take_problems())
    result = run("down")
    assert result.returncode == 1
    for report in problems, result.stderr:
        assert "Kernel panic" in report and "bar_read" in report
