# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lab's own behaviour."""

import os
import pty
import random
import re
import subprocess

import pytest

from efalab import checks, state
from efalab.errors import STATUS_LAB_FAILURE
from efalab.paths import BUILD
from harness import COMMAND_SECONDS, DOWN_SECONDS, LAB, UP_SECONDS, Job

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


@pytest.mark.parametrize("arguments, complaint", [
    ("up --kernel none", "--kernel"),
    ("up --cpus 0", "--cpus"),
    ("up --adapters -1", "--adapters"),
    ("up --profile old,old,old", "--profile"),
    ("up --driver ours,theirs", "--driver"),
    ("up --driver ours,ours,ours", "--driver"),
    ("sh c true", "guest"),
    ("sh a true", "not up"),
    ("sim counters", "not up"),
    ("driver theirs", "driver"),
    ("driver in-tree", "not up"),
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
