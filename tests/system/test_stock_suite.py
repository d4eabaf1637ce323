# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma-core's own tests, on the kernel's driver and on ours."""

import json
import re
from collections import Counter

import pytest

from stock import run_rdma_core, sparing_in_tree

pytestmark = [pytest.mark.long,
              pytest.mark.lab(kernel="stock", driver="in-tree,ours")]

SUITE_SECONDS = 1800

# The first that matches a test's name and its reason is the kind of its skip.
SKIPS = {
    "another vendor's": r"test_mlx5_",
    "GPU": r"/dev/dri/|cuda-python",
    "Ethernet port": r"net interface|Ethernet link layer|RoCE",
    "feature": r"Device memory|Atomic|MW access|memory window|SRQ|"
               r"Resize CQ|test_(odp|parent_domain|tag_matching|mr_rereg)",
    "transport": r"_(rc|uc|xrc)(_|\b)",
    "GID": r"All gid indices populated",
    "generation": r"test_qp_ex_srd_rdma_|test_cq_events_|with_comp_channel",
}


def kind_of_skip(name, reason):
    for kind, pattern in SKIPS.items():
        if re.search(pattern, f"{name} {reason}"):
            return kind
    pytest.fail(f"{name} skips for no known reason: {reason}")


def having(outcome, outcomes):
    return {name: reason for name, (found, reason) in outcomes.items()
            if found == outcome}


# The least number of passes keeps a suite that skips everything from passing.
@pytest.mark.parametrize("lab, passes", [
    ({"profile": "default"}, 67),
    ({"profile": "old"}, 61),
    ({"profile": "new"}, 67),
], indirect=["lab"])
def test_rdma_core_passes_as_on_the_in_tree_driver(lab, passes):
    # The suite expects a write to have landed by its completion.
    with lab.settings(lab.guests, reorder="off"), \
            sparing_in_tree(lab):
        jobs = [guest.start(run_rdma_core("efa_0")) for guest in lab.guests]
        in_tree, ours = (json.loads(job.wait(timeout=SUITE_SECONDS).stdout)
                         for job in jobs)
    for driver, outcomes in ("in-tree", in_tree), ("ours", ours):
        print(driver, Counter(outcome for outcome, _ in outcomes.values()))
    assert having("fail", ours) == {}
    assert having("pass", in_tree).keys() <= having("pass", ours).keys()
    print(Counter(kind_of_skip(*skip)
                  for skip in having("skip", ours).items()))
    assert len(having("pass", in_tree)) >= passes
