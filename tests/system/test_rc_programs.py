# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian's RC programs on a link, between two guests, as an ordinary user."""

import pytest

from applications import (AS_USER, CM_LISTENING, OPT_IN, RUN_SECONDS, as_user,
                          load_user_modules, open_links, opening_new_links,
                          run_pair)
from protocol_loads import check_mixed, check_sizes
from protocols import Iser
from stock import (GUEST_SCRIPTS, LAUNCH_PORT, PERFTEST_PORT, PINGPONG_PORT,
                   MpiJob, listening)
from storage import link_counter

pytestmark = pytest.mark.lab(kernel="stock")

LONG = pytest.mark.long
QPERF_PORT, UCX_PORT = 19765, 13337
UCX = "UCX_TLS=rc_verbs,tcp UCX_NET_DEVICES=efarc0:1,eth0"


def same(command, ready):
    """For a program that is the client if it is given an address."""
    return command, f"{command} {{peer}}", ready


def perftest(name, cm):
    size = "" if "atomic" in name else "-s 64" if "lat" in name else "-s 70000"
    return same(f"{name} -d efarc0 -F -n 200 {size} {'-R' * cm}",
                CM_LISTENING if cm else listening(PERFTEST_PORT))


def qperf(test):
    return ("qperf", f"qperf {{peer}} -cm1 -t 1 {test} quit",
            listening(QPERF_PORT))


def ucx(options):
    return same(f"{UCX} ucx_perftest -P 0 -n 100 -w 10 {options}",
                listening(UCX_PORT))


def fio(verb):
    job = "fio --name=rdma --ioengine=rdma --port=8998 --bs=64k --size=4m"
    return (f"{job} --iodepth=4 --rw=read",
            f"{job} --iodepth=4 --rw=write --verb={verb} --hostname={{peer}}",
            CM_LISTENING)


PROGRAMS = {
    "rping": ("rping -s -V -C 20 -S 60000",
              "rping -c -V -C 20 -S 60000 -a {peer}", CM_LISTENING),
    "ucmatose": ("ucmatose -c 4", "ucmatose -c 4 -s {peer}", CM_LISTENING),
    "rstream": ("rstream -T v -T b -S 100000 -C 5 -I 4",
                "rstream -T v -T b -S 100000 -C 5 -I 4 -s {peer}",
                CM_LISTENING),
    **{f"pingpong{options}": same(
        f"ibv_rc_pingpong -d efarc0 -g 0 -n 50 -c {options}",
        listening(PERFTEST_PORT)) for options in ("", " -e -N -s 100000")},
    "srq_pingpong": same("ibv_srq_pingpong -d efarc0 -g 0 -n 100 -c -e",
                         listening(PERFTEST_PORT)),
    **{f"{verb}_{kind}{'-R' * cm}": perftest(f"ib_{verb}_{kind}", cm)
       for verb in ("send", "write", "read", "atomic")
       for kind in ("bw", "lat") for cm in (False, True)},
    **{test: qperf(test) for test in (
        "rc_bw", "rc_bi_bw", "rc_lat", "rc_rdma_read_bw", "rc_rdma_read_lat",
        "rc_rdma_write_bw", "rc_rdma_write_lat", "rc_rdma_write_poll_lat",
        "rc_compare_swap_mr", "rc_fetch_add_mr", "ver_rc_compare_swap",
        "ver_rc_fetch_add")},
    **{f"fi_pingpong-{size}": same(
        f"fi_pingpong -p verbs -d efarc0 -e msg -c -I 20 -S {size}",
        listening(PINGPONG_PORT)) for size in (64, 300000)},
    **{f"ucx-{test}": ucx(f"-d efarc0:1 -x rc_verbs -t {test} {options}")
       for test, options in [("am_lat", ""), ("put_bw", "-D zcopy -s 70000"),
                             ("get", "-D zcopy -s 70000"), ("fadd", "")]},
    "ucx-tag_bw": ucx("-t tag_bw -s 300000"),
    **{f"fio-{verb}": fio(verb) for verb in ("write", "read", "send")},
}
QUICK = ("rping", "pingpong -e -N -s 100000", "srq_pingpong", "write_bw",
         "atomic_lat-R")


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[] if name in QUICK else LONG)
    for name in PROGRAMS])
def test_it_runs(lab, name):
    with open_links(lab.guests):
        print(run_pair(lab, *PROGRAMS[name]))
        for guest in lab.guests:
            assert not link_counter(guest, "resets")
        assert link_counter(lab.b, "rx_bytes") + \
            link_counter(lab.b, "tx_bytes")


@LONG
def test_an_mpi_job_runs(lab):
    sizes = MpiJob.SIZES
    with open_links(lab.guests):
        agent = lab.b.start(as_user(f"socat TCP-LISTEN:{LAUNCH_PORT},"
                                    f"reuseaddr,bind={lab.b.address} "
                                    "EXEC:bash"))
        lab.b.wait_until(listening(LAUNCH_PORT))
        output = lab.a.sh(as_user(f"""
            LAUNCH_PORT={LAUNCH_PORT} mpirun --host a,b --bind-to none \
                --prtemca plm_ssh_agent {GUEST_SCRIPTS}/launch \
                --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
                {" ".join(f"-x {each}" for each in [OPT_IN, *UCX.split()])} \
                python3 {GUEST_SCRIPTS}/mpi_job.py {" ".join(map(str, sizes))}
        """), timeout=RUN_SECONDS).stdout
        agent.wait()
        assert output.splitlines() == ["a b", *map(MpiJob.answer, sizes)]
        assert link_counter(lab.b, "rx_bytes") > max(sizes)


class Tgt(Iser):
    """The target is a program, and the initiator the kernel's."""

    def serve(self):
        load_user_modules([self.server])
        self.server.sh(f"chown nobody {self.backing}; "
                       "install -d -o nobody /run/tgtd")
        self._daemon = self.server.start(
            f"echo $$ >&2; exec {AS_USER} tgtd -f --iser pool_sz_mb=128")
        self.server.wait_until(CM_LISTENING)
        # It obeys only its own user.
        self.server.sh(as_user(f"""
            set -e
            admin="tgtadm --lld iser --tid 1"
            $admin --mode target --op new -T iqn.2014-08.org.example:disk
            $admin --mode logicalunit --op new --lun 1 -b {self.backing} \
                --bsoflags direct
            # Over iSER it wants both the address and the name.
            $admin --mode target --op bind -I ALL
            $admin --mode target --op bind \
                -Q iqn.2014-08.org.example:{self.client.name}
        """))

    def stop(self):
        """It ends a session only at an event that iw_cm never raises."""
        self.server.sh(f"kill -KILL {self._daemon.errors_so_far().split()[0]}")
        self._daemon.wait(check=False)
        self.serving = False


@LONG
def test_tgt_serves_the_kernels_initiator(lab):
    with opening_new_links([lab.b]), Tgt(lab) as service:
        check_sizes(service)
        check_mixed(service)
