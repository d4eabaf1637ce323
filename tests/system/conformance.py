# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running tests/verbs/rc, and judging it by the table in its manual page."""

import contextlib
import csv
import fnmatch
import re
import textwrap
import time

from efalab.paths import CHECKOUT
from storage import PARAMETERS, on_each

MANUAL = CHECKOUT / "Documentation/conformance.rst"
ANSWER = "/sys/module/rc_conformance/parameters/answered"
SUITE_SECONDS = 1200
ORDINARY = "*,-scale.gibibyte_*,-scale.thousand_*,-timeout.*,-fault.*"


@contextlib.contextmanager
def links(guests, kind, netdev="eth0", number=0, **parameters):
    """Give each guest the link efarc0, rxe0 or siw0."""
    name = f"{kind.replace('_', '')}{number}"
    on_each(guests, "\n".join([
        *(f"echo $(< {PARAMETERS}/{key}) > /tmp/{key}\n"
          f"echo {value} > {PARAMETERS}/{key}"
          for key, value in parameters.items()),
        f"rdma link add {name} type {kind} netdev {netdev}"]))
    yield
    on_each(guests, "\n".join([
        f"rdma link delete {name}",
        *(f"echo $(< /tmp/{key}) > {PARAMETERS}/{key}"
          for key in parameters)]))


def parse(log):
    """Return {case: (result, reason)} of the last KTAP report in the log."""
    report = re.sub(r"(?m)^(\[[^]]*\])+ ?", "",
                    log[log.rindex("KTAP version 1"):])
    results, notes = {}, []
    for line in report.splitlines():
        if line.startswith(("# client", "# server", "# the other")):
            notes.append(line[2:])
        elif match := re.match(r"(not )?ok \d+ (\S+)(?: # SKIP (.*))?", line):
            failed, case, skipped = match.groups()
            results[case] = ("fail", "; ".join(notes)) if failed else \
                ("skip", skipped) if skipped else ("pass", "")
            notes = []
    assert 0 < len(results) == int(re.search(r"(?m)^1\.\.(\d+)", report)[1])
    return results


def operate(jobs, favours):
    """Do what the ends ask for, each time that all of them have."""
    number = 1
    deadline = time.monotonic() + SUITE_SECONDS
    while all(job.running() for job in jobs.values()):
        assert time.monotonic() < deadline
        asked = [re.search(rf"# request {number}: (.*)", guest.console())
                 for guest in jobs]
        # A line may be half written.
        if all(match and match[1] in favours for match in asked):
            favours[asked[0][1]]()
            on_each(jobs, f"echo {number} > {ANSWER}")
            number += 1
        time.sleep(0.05)


def run_suite(client, server, cases, address=None, favours=None, **options):
    """Return the results, as from parse(). The two may be one guest."""
    options |= {"address": address or server.address, "cases": cases}
    if favours:
        options["answered"] = 0

    def start(guest, role):
        words = " ".join(f"'{key}={value}'" for key, value in options.items())
        return guest.start(f"modprobe rc_conformance {words} role={role} && "
                           "rmmod rc_conformance")

    if client is server:
        jobs = {client: start(client, "both")}
    else:
        jobs = {server: start(server, "server")}
        server.wait_until("rdma resource show cm_id | grep -q LISTEN")
        jobs[client] = start(client, "client")
    if favours:
        operate(jobs, favours)
    for job in jobs.values():
        job.wait(timeout=SUITE_SECONDS)
    return parse(client.dmesg())


def documented(kind, case):
    """Return the results that the table allows. Its last match counts."""
    header, rows = re.search(r":header: (.*?)\n.*?\n\n(.*?)\n(?:\n|\Z)",
                             MANUAL.read_text(), re.DOTALL).groups()
    table = csv.DictReader([header, *textwrap.dedent(rows).splitlines(True)],
                           skipinitialspace=True)
    cells = [row[kind] for row in table
             if any(fnmatch.fnmatch(case, glob)
                    for glob in re.findall(r"``(.*?)``", row["Cases"]))]
    return cells[-1].split(" or ")


def surprises(kind, results):
    return {case: outcome for case, outcome in results.items()
            if outcome[0] not in documented(kind, case)}


def expect_conformance(*arguments, **options):
    __tracebackhide__ = True
    assert not surprises("efa_rc", run_suite(*arguments, **options))
