# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What an application's request costs. perftest has no events for WRITEs."""

import sys
from typing import NamedTuple

from applications import CM_LISTENING, OPT_IN, load_user_modules
from conformance import links
from measure import KIB, Stretch
from paths import PEER_MODULES, accepting
from storage import on_each
from targets import both_ends

# What runs once for each of the client's sends.
EACH_REQUEST = {"efa_rc": "efa_rc_parse_send [efa_rc]",
                "siw": "siw_sqe_complete [siw]",
                "rxe": "rxe_post_send [rdma_rxe]"}


class Load(NamedTuple):
    verb: str
    size: int
    depth: int
    # Of the better of siw and rxe.
    goal: float
    # "lat" takes turns with the server, so that each request is two messages.
    program: str = "bw"

    def __str__(self):
        size = f"{self.size // KIB}K" if self.size > KIB else self.size
        return f"ib_{self.verb}_{self.program} {size} d{self.depth}"


LOADS = [Load(verb, *cell) for cell in [(64, 32, 0.4), (64, 1, 0.6),
                                        (1024 * KIB, 8, 0.1)]
         for verb in ("send", "read")] + [Load("send", 64, 1, 0.6, "lat")]


def measure(lab, kind, load):
    # Every transport can connect by rdma_cm, and siw in no other way. There
    # perftest sleeps for good if it ever runs out of the peer's receives.
    command = (f"{OPT_IN} exec ib_{load.verb}_{load.program} -R -e -F "
               f"-d {kind.replace('_', '')}0 -s {load.size} -n 2000000")
    if load.program == "bw":
        command += f" -N -Q 1 -t {load.depth} " + (
            f"-o {load.depth}" if load.verb == "read" else "-r 16384")
    stretch = Stretch(lab, EACH_REQUEST[kind])
    lab.b.start(f"echo $$ > /tmp/server; {command}")
    lab.b.wait_until(CM_LISTENING)
    requests = 200 if load.size > KIB else 20000 if load.depth > 1 else 3000
    with accepting(lab.b, kind):
        client = lab.a.start(f"{command} {lab.b.address}")
        stretch.mark_after(requests // 2, client)
    if load.verb == "read":
        # It has no part in them, and spins until the client says goodbye.
        lab.b.sh("kill -STOP $(< /tmp/server)")
    cost = stretch.cost(requests, client)
    for guest in lab.guests:
        guest.kill_jobs()
        # Or the next client could connect to this server as it dies.
        guest.wait_until("! rdma resource show cm_id | grep -q ib_")
    return cost


def figures(lab):
    rows = {}
    on_each(lab.guests, f"modprobe -a {' '.join(PEER_MODULES.values())}")
    for kind in EACH_REQUEST:
        with links(lab.guests, kind, user_verbs=1):
            load_user_modules(lab.guests)
            for load in LOADS:
                rows[load, kind] = measure(lab, kind, load).row()
                print(f"{load} {kind}: {both_ends(rows[load, kind])}",
                      file=sys.stderr)

    for load in LOADS:
        costs = {kind: both_ends(rows[load, kind]) for kind in EACH_REQUEST}
        thousands = ", ".join(f"{kind} {cost / 1000:.1f}"
                              for kind, cost in costs.items())
        yield (f"{load} over the best peer ({thousands})",
               costs["efa_rc"] / min(costs["siw"], costs["rxe"]), load.goal)
        if load.depth == 1 and load.program == "bw":
            # The request, and its acknowledgment or its answer.
            yield (f"{load}, packets both ways", rows[load, "efa_rc"]["sends"],
                   2.05)
