# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's state, in Prometheus's text format."""

import json
from collections import Counter
from typing import NamedTuple

from . import exports, fabrics, nvmet, rdma, volumes

COUNTERS = {
    "tx_bytes": "Bytes of data that left this host, by either path",
    "rx_bytes": "Bytes of data that reached this host, by either path",
    "tx_messages": "Messages sent, such as commands and replies",
    "rx_messages": "Messages received",
    "direct_bytes": "Bytes of this end's requests that the adapter moved",
    "relayed_bytes": "Bytes of this end's requests that went in packets",
    "grants": "Grants made to peers",
    "stale_grants": "Direct operations that the peer's adapter refused",
    "early_packets": "Packets that overtook an earlier request",
    "grant_hits": "Direct operations that this end started",
    "grant_misses": "Large requests that had no grant",
    "credit_stalls": "Times that requests waited for the peer's window",
    "resets": "Connections that failed",
    "failovers": "Paths that connections had in use, and have dropped",
    "resent_packets": "Packets that went again, as they may have been lost",
    "retries": "Requests posted again, on any link",
    "drops": "Packets that were faulty, repeated or stray, on any link",
    "lane_resets": "Lanes whose queue pair was replaced, on any link",
    "refusals": "Incoming handshakes that were refused, on any link",
}


class Family(NamedTuple):
    name: str
    kind: str
    help: str
    samples: list[tuple[dict[str, str], int]]


def path_families(connections: list[rdma.Connection]) -> list[Family]:
    def labels(each: rdma.Connection) -> dict[str, str]:
        return {"link": each.link, "peer": each.peer, "qp": str(each.qp)}

    paths = [(labels(each) | {"adapter": path.adapter,
                              "peer_adapter": path.peer_adapter}, path)
             for each in connections for path in each.paths]
    return [
        Family("efa_rc_connection_paths", "gauge",
               "Its paths that answer. With none, it waits for one",
               [(labels(each), sum(path.up for path in each.paths))
                for each in connections]),
        Family("efa_rc_connection_failovers_total", "counter",
               "Paths that it had in use, and has dropped",
               [(labels(each), each.failovers) for each in connections]),
        Family("efa_rc_path_bytes_total", "counter",
               "Bytes that this end has sent, fetched and received by it",
               [(names, path.bytes) for names, path in paths]),
        Family("efa_rc_path_round_trip_microseconds", "gauge",
               "Until the peer's adapter acknowledges a packet",
               [(names, path.round_trip_us) for names, path in paths]),
    ]


def families() -> list[Family]:
    links = rdma.links()
    counters = {link: rdma.counters_of(link) for link in links}
    connections = rdma.connections()
    peers = Counter((each.link, each.peer) for each in connections)
    return [
        Family("efa_rc_adapter_in_use", "gauge", "Whether links use it",
               [({"adapter": name}, int(rdma.is_in_use(name)))
                for name in rdma.adapters()]),
        Family("efa_rc_link_active", "gauge", "Whether its port is up",
               [({"link": link}, int(rdma.is_active(link)))
                for link in links]),
        Family("efa_rc_connections", "gauge", "Queue pairs that are connected",
               [({"link": link, "peer": peer}, count)
                for (link, peer), count in peers.items()]),
        *path_families(connections),
        Family("efa_rc_export_served", "gauge", "Whether it is on offer",
               [({"nqn": each.nqn}, int(nvmet.is_served(each)))
                for each in exports.load()]),
        Family("efa_rc_volume_live", "gauge", "Whether it can take I/O",
               [({"nqn": each.nqn, "address": each.address,
                  "port": str(each.port)}, int(fabrics.state(each) == "live"))
                for each in volumes.load()]),
        *(Family(f"efa_rc_{name}_total", "counter", meaning,
                 [({"link": link}, values[name])
                  for link, values in counters.items() if name in values])
          for name, meaning in COUNTERS.items()),
    ]


def as_text(found: list[Family]) -> str:
    lines = []
    for name, kind, meaning, samples in found:
        lines += [f"# HELP {name} {meaning}.", f"# TYPE {name} {kind}"]
        for labels, value in samples:
            # For printable text, JSON's escapes are the format's.
            pairs = (f"{label}={json.dumps(text, ensure_ascii=False)}"
                     for label, text in labels.items())
            lines.append(f"{name}{{{','.join(pairs)}}} {value}")
    return "\n".join(lines)
