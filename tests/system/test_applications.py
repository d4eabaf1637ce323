# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What an application gets of a link, and what it cannot do to others."""

import json
import random
import re
from collections import Counter

import pytest

from adapter_losses import faults_for
from applications import (OPT_IN, CheckedLoad, Rounds, as_user,
                          load_user_modules, open_links, opening_new_links,
                          run_pair)
from conformance import links
from counts import ONE_WAY_US, delayed
from efalab.paths import BUILD, CHECKOUT
from faults import CONTROLLER, queue_pairs, unbroken
from protocol_loads import EndlessLoad
from protocols import Nvme
from stock import PERFTEST_PORT, listening, run_rdma_core
from storage import (PARAMETERS, STOCK_AND_LONG_DEBUG, counting, link_counter,
                     on_each)
from user_programs import pinned_pages

LONG = pytest.mark.long
CHECK = "/src/tools/efa-rc/efa-rc check"
PROVIDER = "/usr/lib/*/libibverbs/libefa_rc-rdmav*.so"
# Tests that make an address handle, or a UD or UC queue pair.
BEYOND_RC = (r"_(ud|uc|udp)(_|\b)|test_addr\.|multicast|"
             "data_in_order|resize_cq|qp_state_bad_flow|full_rq|larger_sgl")
# This needs rdma_establish(), which cma_accept_iw() refuses for any driver.
BEYOND_IWARP = "test_rdmacm_async_traffic_external_qp$"

stock_and_debug = pytest.mark.parametrize("lab", STOCK_AND_LONG_DEBUG,
                                          indirect=True)


@pytest.mark.lab(kernel="stock")
def test_a_link_is_hidden_until_both_ask(lab):
    def seen(variable=""):
        result = lab.a.sh(f"{variable} ibv_devices")
        return result.stdout + result.stderr

    without = seen()
    with links([lab.a], "efa_rc"):
        assert seen() == seen(OPT_IN) == without
        assert "efarc0" not in lab.a.sh(
            "cat /sys/class/infiniband_verbs/uverbs*/ibdev").stdout
    with open_links([lab.a]):
        assert seen() == without
        assert "efarc0" in seen(OPT_IN)


@pytest.mark.lab(kernel="stock")
def test_the_manual_has_what_programs_say_of_a_hidden_link(lab):
    manual = (CHECKOUT / "Documentation/troubleshooting.rst").read_text()
    with open_links(lab.guests):
        results = [lab.a.sh(command, check=False) for command in (
            f"rping -s -a {lab.a.address}", f"rping -c -a {lab.b.address}",
            "ib_write_bw -d efarc0")]
    said = [(result.stdout + result.stderr).strip().splitlines()
            for result in results]
    print(said)
    for lines in said:
        assert any(f"``{line.strip().replace('efarc0', 'NAME')}``" in manual
                   for line in lines)


@pytest.mark.lab(kernel="stock")
def test_gid_0_follows_the_address(lab):
    def becomes(ending):
        lab.a.wait_until(f"grep {ending}$ "
                         "/sys/class/infiniband/efarc0/ports/1/gids/0")

    def replace(old, new):
        lab.a.sh(f"ip address del {old}/24 dev eth0 && "
                 f"ip address add {new}/24 dev eth0")

    with open_links([lab.a]):
        replace(lab.a.address, "192.0.2.77")
        becomes("ffff:c000:024d")
        replace("192.0.2.77", lab.a.address)
        becomes("ffff:c000:0201")


@pytest.mark.lab(kernel="stock")
def test_check_reports_the_provider(lab):
    def last_step(change):
        return lab.a.sh(f"""
            provider=$(echo {PROVIDER})
            cp $provider /tmp/provider
            {change}
            {CHECK}
            mv /tmp/provider $provider
        """).stdout.partition("modules")[2]

    with open_links([lab.a]):
        assert re.search(r"ok +provider +efarc0", last_step(""))
        assert re.search(r"FAILED +provider .* no provider",
                         last_step("rm $provider"))
        assert "built for rdma-core 44, and this host has" in last_step(
            "sed -i 's/for rdma-core ../for rdma-core 44/' $provider")


@stock_and_debug
def test_the_verbs(lab, programs):
    before = pinned_pages(lab.a)
    with open_links([lab.a]):
        lab.a.sh("echo 2 > /proc/sys/vm/nr_hugepages\n"
                 f"{OPT_IN} {programs}/rc_cases", timeout=600)
    assert pinned_pages(lab.a) == before


@pytest.mark.lab(kernel="stock")
@pytest.mark.parametrize("verb", ["send", "write", "read"])
def test_long_transfers_are_not_copied(lab, verb):
    command = f"ib_{verb}_bw -d efarc0 -F -n 16 -t 8 -s {1 << 20}"
    with open_links(lab.guests), counting(lab) as growth:
        run_pair(lab, command, command + " {peer}", listening(PERFTEST_PORT))
    assert growth["read_bytes"] > 15 << 20 and not growth["write_bytes"]
    assert growth["send_bytes"] < 1 << 20


@LONG
@pytest.mark.lab(kernel="stock")
@pytest.mark.parametrize("verb", ["send", "write"])
def test_a_short_request_goes_one_way(lab, verb):
    command = f"ib_{verb}_lat -d efarc0 -F -n 6 -s 64"
    with open_links(lab.guests), delayed(lab):
        report = run_pair(lab, command, command + " {peer}",
                          listening(PERFTEST_PORT))
    least = float(re.search(r"(?m)^ *64 +6 +([\d.]+)", report)[1])
    assert round(least / ONE_WAY_US) == 1


@pytest.mark.lab(kernel="stock")
@pytest.mark.parametrize("verb", ["send", "write"])
def test_a_short_request_is_one_packet(lab, verb):
    def sends():
        return [adapter["sends"]
                for adapter in lab.counters()["adapters"].values()]

    command = f"ib_{verb}_bw -d efarc0 -F -n 500 -t 1 -Q 1 -s 64"
    with open_links(lab.guests):
        before = sends()
        run_pair(lab, command, command + " {peer}", listening(PERFTEST_PORT))
        # The other way it is the acknowledgment. A connect takes a few more.
        for first, last in zip(before, sends(), strict=True):
            assert 500 <= last - first < 520


@pytest.mark.parametrize("lab", [
    {"kernel": "stock", "adapters": 2},
    *(pytest.param(lab, marks=LONG) for lab in ({}, {"adapters": 2}))],
    indirect=True)
def test_a_checking_program_outlives_adapters(lab, programs):
    with open_links(lab.guests):
        load = CheckedLoad(lab, programs)
        with unbroken(lab):
            faults_for(lab)(lab, load.wait_for_progress)
        load.finish()
        assert link_counter(lab.a, "failovers")


@LONG
@pytest.mark.lab(kernel="stock")
@pytest.mark.parametrize("lab", [{}, {"adapters": 2}], indirect=True)
def test_perftest_outlives_adapters(lab):
    def goes_on():
        received = "/sys/class/infiniband/efarc0/ports/1/hw_counters/rx_bytes"
        goal = link_counter(lab.b, "rx_bytes") + (4 << 20)
        lab.b.wait_until(f"(($(< {received}) > {goal}))", timeout=90)
        assert client.running() and not client.errors_so_far()

    command = "ib_write_bw -d efarc0 -F -s 262144 -t 8 --run_infinitely"
    with open_links(lab.guests):
        lab.b.start(as_user(command))
        lab.b.wait_until(listening(PERFTEST_PORT))
        client = lab.a.start(as_user(f"{command} {lab.b.address}"))
        goes_on()
        with unbroken(lab):
            faults_for(lab)(lab, goes_on)
        for guest in lab.guests:
            guest.kill_jobs()


@stock_and_debug
def test_a_program_may_be_killed_or_lose_its_link(lab, programs):
    before = [*map(pinned_pages, lab.guests)]
    with open_links(lab.guests):
        for end in "client", "server":
            load = CheckedLoad(lab, programs)
            getattr(load, end).kill()
            for guest in lab.guests:
                guest.kill_jobs()
        load = CheckedLoad(lab, programs)
    for program in load.client, load.server:
        with pytest.raises(AssertionError, match="exit status 134"):
            program.wait()
    assert [*map(pinned_pages, lab.guests)] == before


@stock_and_debug
def test_stray_calls_of_rdma_cm_harm_no_one(lab, programs):
    with open_links([lab.a]):
        lab.a.sh(as_user(f"{programs}/rc_stray {lab.a.address}"))


@stock_and_debug
def test_nonsense_harms_no_volume(lab, programs):
    seed = random.getrandbits(31)
    print("seed", seed)
    with opening_new_links(lab.guests), Nvme(lab) as service:
        load_user_modules(lab.guests)
        load = EndlessLoad(service)
        vandals = [Rounds(guest, f"{programs}/rc_nonsense {seed}")
                   for guest in lab.guests]
        for _ in range(5):
            for vandal in vandals:
                vandal.wait_for_progress(4)
            load.wait_for_progress()
        for vandal in vandals:
            vandal.kill()
        load.finish()
        for guest in lab.guests:
            assert not link_counter(guest, "resets")
        assert "resetting controller" not in lab.a.dmesg()


@stock_and_debug
def test_storage_reconnects_beside_a_hoarder(lab, programs):
    limit = f"{PARAMETERS}/max_connections"
    default = lab.a.sh(f"cat {limit}").stdout.strip()
    with opening_new_links(lab.guests), Nvme(lab) as service:
        load_user_modules(lab.guests)
        on_each(lab.guests, f"echo 64 > {limit}")
        hoarders = [Rounds(guest, f"{programs}/rc_hoard 24")
                    for guest in lab.guests]
        for hoarder in hoarders:
            assert hoarder.wait_for("full") == ["32", "full"]

        load = EndlessLoad(service)
        old = queue_pairs(lab.a)
        lab.a.sh(f"echo 1 > {CONTROLLER}/reset_controller")
        new = queue_pairs(lab.a)
        assert len(new - old) == len(old - new) > 0
        direct = link_counter(lab.b, "direct_bytes")
        load.wait_for_progress()
        assert link_counter(lab.b, "direct_bytes") > direct
        load.finish()
        for hoarder in hoarders:
            hoarder.kill()
        on_each(lab.guests, f"echo {default} > {limit}")


@LONG
@pytest.mark.lab(kernel="lean")
def test_rdma_core_passes_as_on_rxe(lab):
    def outcomes(kind):
        name = f"{kind.replace('_', '')}0"
        with links([lab.a], kind, user_verbs=1):
            load_user_modules([lab.a])
            found = json.loads(lab.a.sh(
                f"export {OPT_IN}\n" + run_rdma_core(name), timeout=3000
            ).stdout)
        return {name: outcome for name, outcome in found.items()
                if not re.search(r"test_(mlx5|efa|cuda)", name)}

    lab.a.sh("modprobe -a rdma_rxe siw")
    results = {kind: outcomes(kind) for kind in ("efa_rc", "rxe", "siw")}
    lab.retire()
    counts = {kind: Counter(outcome for outcome, _ in found.values())
              for kind, found in results.items()}
    print(counts)
    (BUILD / "rdma-core.json").write_text(json.dumps(results, indent=1))
    assert not {name: reason for name, (outcome, reason)
                in results["efa_rc"].items()
                if outcome != "pass" and results["rxe"][name][0] == "pass"
                and not re.search(f"{BEYOND_RC}|{BEYOND_IWARP}", name)}
    manual = (CHECKOUT / "Documentation/applications.rst").read_text()
    assert re.search(r"(?m)^efa_rc +{pass} +{skip} +{fail}$".format_map(
        counts["efa_rc"]), manual)
