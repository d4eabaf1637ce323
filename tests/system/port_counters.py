# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An adapter's port counters, and what the simulator says that they are."""

# Each counter, in order, and the simulator's counters that add up to it.
IN_TREE = {
    "tx_bytes": ["send_bytes", "write_bytes", "served_read_bytes"],
    "tx_pkts": ["sends", "rdma_reads", "rdma_writes"],
    "rx_bytes": ["receive_bytes", "read_bytes", "accepted_write_bytes"],
    "rx_pkts": ["receives"],
    "rx_drops": ["receive_drops"],
    "send_bytes": ["send_bytes"],
    "send_wrs": ["sends"],
    "recv_bytes": ["receive_bytes"],
    "recv_wrs": ["receives"],
    "rdma_read_wrs": ["rdma_reads"],
    "rdma_read_bytes": ["read_bytes"],
    "rdma_read_wr_err": ["failed_reads"],
    "rdma_read_resp_bytes": ["served_read_bytes"],
    "rdma_write_wrs": ["rdma_writes"],
    "rdma_write_bytes": ["write_bytes"],
    "rdma_write_wr_err": ["failed_writes"],
    "rdma_write_recv_bytes": ["accepted_write_bytes"],
}
NETWORK = {
    "retrans_bytes": [],
    "retrans_pkts": [],
    "retrans_timeout_events": [],
    "unresponsive_remote_events": ["timeouts"],
    "impaired_remote_conn_events": [],
}


def expected_counters(lab, guest):
    [adapter] = lab.config.adapters_of(guest.name)
    counted = lab.counters()["adapters"][adapter]
    sums = dict(IN_TREE)
    if guest in lab.guests_with("ours"):
        is_new = lab.config.profile_of(guest.name) == "new"
        sums |= NETWORK if is_new else dict.fromkeys(NETWORK, [])
    return {name: sum(counted[term] for term in terms)
            for name, terms in sums.items()}


def check_port_counters(lab):
    """The adapters must be idle. Returns each guest's counters."""
    jobs = {guest: guest.start("cd /sys/class/infiniband/efa_0/ports/1/"
                               "hw_counters && grep --exclude=lifespan . *")
            for guest in lab.guests}
    shown = {}
    for guest, job in jobs.items():
        lines = (line.split(":") for line in job.wait().stdout.split())
        shown[guest] = {name: int(value) for name, value in lines}
        assert shown[guest] == expected_counters(lab, guest), guest.name
    return shown
