"""What every policy must do. A new one is tested as soon as it is listed."""

import random
import re

import pytest
from conftest import MIB, ROOT, caulk, diagnosis, refusal, results

FAMILIES = re.findall(r'POLICY\("(.+)"', (ROOT / "tools/replay/policies/list.inc").read_text())
EVERY_POLICY = pytest.mark.parametrize("policy", FAMILIES)


@pytest.fixture
def busy(trace):
    chance, live, events = random.Random(1), [], []
    for name in range(1500):
        events.append(f"alloc {name} {int(2 ** chance.uniform(5, 26))} stream={name % 3}")
        live.append(name)
        if chance.random() < 0.2:
            events.append(f"record_stream {name} {chance.randrange(3)}")
        if len(live) > 60:
            events.append(f"free {live.pop(chance.randrange(60))}")
        if name % 400 == 399:
            events.append("empty_cache")
    return trace(";".join(events))


@EVERY_POLICY
def test_it_is_safe_repeatable_and_counts_its_memory(busy, policy):
    first, second = results("compare", busy, policies=[policy, policy])
    assert first == second and first["fits"] and first["at_min_capacity"]["hazards"] == 0
    assert first["peak_requested"] <= first["peak_allocated"] <= first["peak_reserved"]
    assert first["at_min_capacity"]["peak_reserved"] <= first["min_capacity"]


@EVERY_POLICY
def test_it_keeps_to_the_card_and_the_limit(trace, policy):
    def fits(events, *options):
        return results("replay", trace(events), *options, policies=[policy])[0]["fits"]

    assert fits("alloc a 40MiB;free a;alloc b 40MiB", "--capacity", "64MiB")
    assert not fits("alloc a 40MiB;alloc b 40MiB", "--capacity", "64MiB")
    assert not fits("limit 64MiB;alloc a 40MiB;alloc b 40MiB")
    assert not fits("oom 2EiB") and not fits("oom 30TiB")


@EVERY_POLICY
def test_it_announces_all_its_memory(busy, policy, tmp_path):
    assert caulk("convert", busy, tmp_path / "out", "--policy", policy).returncode == 0
    (device,) = diagnosis(tmp_path / "out")["devices"]
    assert device["peak_reserved"] == results("replay", busy, policies=[policy])[0]["peak_reserved"]


@EVERY_POLICY
def test_it_names_an_unknown_setting(busy, policy):
    assert "colour" in refusal("replay", busy, "--policy", f"{policy}:colour=1")


@pytest.mark.parametrize(
    ("policy", "events", "allocated", "reserved"),
    [
        ("cub", "alloc a 300KiB;alloc b 5MiB", 7, 7),
        ("cub:bin_growth=2,max_bin=30", "alloc a 5MiB", 8, 8),
        ("bfc", "alloc a 5MiB;alloc b 1MiB", 9, 16),
        ("rmm-pool", "alloc a 6MiB;alloc b 2MiB", 8, 12),
        ("rmm-pool:maximum=100MiB", "alloc a 6MiB", 6, 50),
        ("rmm-pool:maximum=100MiB", "alloc a 6MiB;free a;alloc b 60MiB", 60, 60),
        ("rmm-pool:initial=75%", "card 400MiB;alloc a 6MiB", 6, 300),
        ("rmm-pool:initial=100%", "card 401MiB;alloc a 6MiB", 6, 400),
        ("bfc:initial=100%", "card 401MiB;alloc a 6MiB", 6, 400),
        ("bfc:initial=75%", "card 400MiB;alloc a 6MiB", 6, 300),
    ],
)
def test_the_peers_round_and_grow_by_their_own_rules(trace, policy, events, allocated, reserved):
    (result,) = results("replay", trace(events), policies=[policy])
    assert (result["peak_allocated"], result["peak_reserved"]) == (allocated * MIB, reserved * MIB)


@pytest.mark.parametrize("share", ["101%", "-1%", "nan%", "%"])
def test_a_bad_share_is_named(busy, share):
    assert "initial" in refusal("replay", busy, "--policy", f"bfc:initial={share}")
