# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""efa.ko on the simulator: probe, removal, and the kernel's fast path."""

import contextlib
import dataclasses
import re
from collections import Counter
from ipaddress import IPv6Address

import pytest

from storage import OLD_LAB, STRICT_LAB
from test_kunit import run_suites

DRIVER = "/sys/bus/pci/drivers/efa"
DEVICE = "/sys/class/infiniband/efa_0"
# As in tests/verbs/srd.
QUEUE_DEPTH = 64
CHAINS = 10


@dataclasses.dataclass
class Profile:
    device_id: int
    # Parameters of efa_srd_test.
    features: str = "events fast_reg read write"
    # Send requests that one doorbell may announce, of a chain.
    batch: int = 16
    # Of a guest with two CPUs.
    event_queues: int = 2
    gbps: int = 100


PROFILES = {
    "default": Profile(0xefa1),
    "old": Profile(0xefa0, "", batch=QUEUE_DEPTH, event_queues=0),
    "read-only": Profile(0xefa2, "events fast_reg read"),
    "new": Profile(0xefa3, gbps=400),
    "tight": Profile(0xefa1, batch=2, event_queues=1),
}

# Only the debug kernel has KUnit, which tests/verbs/srd needs.
pytestmark = pytest.mark.lab(kernel="debug")

# Where each profile is found, in labs that other tests boot too.
PLACES = {
    "default": ({}, "a"),
    "old": (OLD_LAB, "a"),
    "read-only": (OLD_LAB, "b"),
    "new": (STRICT_LAB, "b"),
    "tight": (STRICT_LAB, "a"),
}


def each_profile(short):
    """Run on every profile, those outside `short` as long tests."""
    return pytest.mark.parametrize("lab, adapter", [
        pytest.param(*place, id=name,
                     marks=[] if name in short else pytest.mark.long)
        for name, place in PLACES.items()], indirect=True)


class Adapter:
    """A guest's only adapter, from the guest's side and the simulator's."""

    def __init__(self, lab, guest):
        self.lab = lab
        self.guest = guest
        [self.name] = lab.config.adapters_of(guest.name)
        self.profile = PROFILES[lab.config.profile_of(guest.name)]
        self.slot = self.output(f"basename $(realpath {DEVICE}/device)")

    def output(self, command):
        return self.guest.sh(command).stdout.strip()

    def sim(self, report):
        return self.lab.sim(report)["adapters"][self.name]

    def counters(self):
        counters = self.sim("counters")
        counters["errors"] = sum(counters["errors"].values())
        return Counter(counters)

    @contextlib.contextmanager
    def setting(self, name, value):
        before = self.sim("settings")[name]
        self.lab.sim(f"set {name} {value} {self.name}")
        yield
        self.lab.sim(f"set {name} {before} {self.name}")

    def run_cases(self, pattern):
        """Run part of tests/verbs/srd; return what the counters gained."""
        objects = self.sim("objects")
        before = self.counters()
        run_suites(self.guest, "efa_srd_test", self.profile.features, pattern)
        assert self.sim("objects") == objects
        return self.counters() - before

    def run_case(self, name):
        return self.run_cases(f"efa_srd_*.{name}")

    def assert_released(self, before):
        """A reset drops every object, so look at what it found as well."""
        objects = self.sim("objects")
        assert not any(objects["live"].values())
        assert objects["at_any_reset"] == before["at_any_reset"]
        assert not self.output("""
            ls /sys/class/infiniband
            grep -h efa /proc/interrupts /proc/iomem || true
        """)


@pytest.fixture
def adapter(lab, request):
    return Adapter(lab, getattr(lab, getattr(request, "param", "a")))


@each_profile(short=["default"])
def test_probe_describes_the_adapter(adapter):
    profile = adapter.profile
    device_id, state, rate, gid, interrupts = adapter.output(f"""
        cd {DEVICE}
        cat device/device ports/1/{{state,rate,gids/0}}
        grep -c efa-comp /proc/interrupts || true
    """).splitlines()
    assert int(device_id, 16) == profile.device_id
    assert state == "4: ACTIVE"
    assert rate.startswith(f"{profile.gbps} Gb/sec")
    assert IPv6Address(gid) == IPv6Address(adapter.sim("adapters")["gid"])
    assert int(interrupts) == profile.event_queues


@pytest.mark.lab(kernel="stock")
def test_module_claims_each_device_id(lab):
    aliases = lab.a.sh("modinfo -F alias efa").stdout
    assert sorted(re.findall(r"pci:v00001D0Fd0000(\w{4})", aliases)) == \
        ["EFA0", "EFA1", "EFA2", "EFA3", "EFA4"]


@each_profile(short=["default", "new", "tight"])
def test_fast_path(adapter):
    gained = adapter.run_cases("efa_srd_*")
    # No case may pass by skipping what the adapter has.
    for feature, counter in [("fast_reg", "fast_regs"),
                             ("fast_reg", "fast_invs"),
                             ("read", "rdma_reads"),
                             ("write", "rdma_writes"),
                             ("events", "cq_doorbells")]:
        assert bool(gained[counter]) == \
            (feature in adapter.profile.features.split()), counter
    assert gained["reordered_completions"]
    assert not gained["resets"]


@each_profile(short=["tight"])
def test_chain_takes_the_fewest_doorbells(adapter):
    gained = adapter.run_case("full_chains_lap_every_ring")
    assert gained["sends"] == gained["receives"] == CHAINS * QUEUE_DEPTH
    assert gained["send_doorbells"] == gained["sends"] / adapter.profile.batch
    assert gained["recv_doorbells"] == CHAINS


@pytest.mark.long
def test_dereg_waits_for_slow_requests(adapter):
    with adapter.setting("fast_reg_delay_us", 200_000):
        gained = adapter.run_case("dereg_waits_for_queued_requests")
    assert (gained["fast_regs"], gained["fast_invs"]) == (2, 1)
    assert not gained["errors"]


@pytest.mark.long
def test_mr_is_freed_though_its_registration_never_ran(adapter):
    with adapter.setting("fast_reg_delay_us", 60_000_000):
        gained = adapter.run_case("dereg_follows_a_cancelled_registration")
    assert gained["fast_regs"] == 1
    assert gained["completions"] == gained["errors"]
    assert not gained["admin_errors"]


def test_admin_queue_needs_no_interrupt(adapter):
    with adapter.setting("lost_admin_interrupt_percent", 100):
        gained = adapter.run_case("send_gathers_and_scatters")
    assert gained["admin_commands"]
    assert not gained["admin_interrupts"]


@each_profile(short=["default"])
def test_unbind_leaves_nothing(adapter):
    before = adapter.sim("objects")
    assert any(before["live"].values())

    adapter.guest.sh(f"echo {adapter.slot} > {DRIVER}/unbind")
    adapter.assert_released(before)

    adapter.guest.sh(f"echo {adapter.slot} > {DRIVER}/bind")
    assert adapter.run_case("inline_data_is_copied_at_post")["sends"] == 1


@pytest.mark.long
def test_unload_leaves_nothing(adapter):
    before = adapter.sim("objects")

    adapter.guest.sh("rmmod efa")
    adapter.assert_released(before)

    adapter.guest.sh("modprobe efa")
    assert adapter.run_case("inline_data_is_copied_at_post")["sends"] == 1


@pytest.mark.parametrize("setting, value, message", [
    ("max_uars", 0, "failed with error -12"),
    pytest.param("max_sq_depth", 1, "feature 4 has unusable values",
                 marks=pytest.mark.long),
], ids=["no-doorbell-area", "bad-limits"])
def test_failed_probe_leaves_nothing(adapter, setting, value, message):
    before = adapter.sim("objects")
    bind = f"echo {adapter.slot} > {DRIVER}/bind"
    adapter.guest.sh(f"echo {adapter.slot} > {DRIVER}/unbind")

    with adapter.setting(setting, value):
        assert adapter.guest.sh(bind, check=False).returncode
    assert message in adapter.guest.dmesg()
    adapter.assert_released(before)

    adapter.guest.sh(bind)
    assert adapter.sim("objects")["live"] == before["live"]


@pytest.mark.lab(kernel="stock")
@pytest.mark.parametrize("bus_master, function_reset", [
    pytest.param(True, True, id="crash"),
    pytest.param(False, True, id="kexec"),
    pytest.param(True, False, id="crash-without-function-reset",
                 marks=pytest.mark.long),
])
def test_probe_lets_no_old_dma_in(adapter, bus_master, function_reset):
    """The simulator reports a violation if it does."""
    device = f"/sys/bus/pci/devices/{adapter.slot}"
    adapter.guest.sh(f"""
        set -e
        echo {adapter.slot} > {DRIVER}/unbind
        printf '\\{6 if bus_master else 2}' |
            dd of={device}/config bs=1 seek=4 conv=notrunc
        echo {"default" if function_reset else ""} > {device}/reset_method
    """)
    adapter.lab.sim(f"fault inherited {adapter.name}")
    adapter.guest.sh(f"""
        set -e
        echo {adapter.slot} > {DRIVER}/bind
        echo default > {device}/reset_method
        ibv_devinfo
    """)
    assert not adapter.sim("adapters")["faults"]
