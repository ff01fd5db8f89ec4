import gzip
import os
import pickle
import random

import pytest
from conftest import MIB, caulk, refusal, results

BASE = 0x7F00_0000_0000


def event(action, offset, size):
    return {"action": action, "addr": BASE + offset * MIB, "size": size * MIB, "stream": 2**63}


def segment(offset, *blocks):
    """Blocks are sizes in MiB, negative if free."""
    return {
        "device": 0,
        "address": BASE + offset * MIB,
        "total_size": sum(map(abs, blocks)) * MIB,
        "stream": 2**63,
        "segment_type": "large",
        "blocks": [
            {"size": abs(size) * MIB, "state": "active_allocated" if size > 0 else "inactive"}
            for size in blocks
        ],
    }


def mid_run():
    """The history opens with blocks of 10 and 30 MiB live, in a segment of 100."""
    events = [
        event("free_requested", 10, 30),
        event("alloc", 40, 20),
        event("free_completed", 10, 30),
        event("alloc", 10, 25),
        {"action": "oom", "size": 90 * MIB, "device_free": 8 * MIB, "stream": 0},
    ]
    return {"segments": [segment(0, 10, 25, -5, 20, -40)], "device_traces": [events]}


def replay(path, *options):
    return results("replay", path, *options)[0]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_starting_state_is_rebuilt(write, protocol, pack):
    snapshot = mid_run() | {"extra": [None, True, -1, 1.5, 2**70, (1, 2), (), "x" * 300]}
    result = replay(write(pack(pickle.dumps(snapshot, protocol))))
    assert (result["operations"], result["peak_requested"]) == (7, 145 * MIB)
    assert (result["capacity"], result["fits"]) == (108 * MIB, False)


def test_verify_counts_the_placements_that_match(write):
    snapshot = mid_run()
    result = replay(write(pickle.dumps(snapshot)), "--verify")
    assert (result["placements_matched"], result["placements_total"]) == (2, 2)

    snapshot["device_traces"][0][3] = event("alloc", 60, 25)
    snapshot["segments"] = [segment(0, 10, -30, 20, 25, -15)]
    path = write(pickle.dumps(snapshot))
    assert replay(path, "--verify")["placements_matched"] == 1
    assert "does not match" in caulk("replay", path, "--verify").stdout
    assert "checks the pytorch policy" in refusal("replay", path, "--verify", "--policy", "caulk")


def test_verify_knows_that_newer_versions_prefer_the_oldest_segment(write):
    events = [event(kind, at, 20) for at in (50, 0) for kind in ("segment_alloc", "alloc")]
    events += [event("free_completed", at, 20) for at in (0, 50)] + [event("alloc", 50, 20)]
    snapshot = {"segments": [segment(0, -20), segment(50, 20)], "device_traces": [events]}
    assert replay(write(pickle.dumps(snapshot)), "--verify")["placements_matched"] == 3


def test_the_recorded_settings_are_the_first_policy(write):
    settings = {
        "PYTORCH_CUDA_ALLOC_CONF": "max_non_split_rounding_mb: 64,backend:native",
        "max_split_size": 128 * MIB,
        "expandable_segments": True,
        "garbage_collection_threshold": 0.5,
        "roundup_power2_divisions": {str(1 << i): 4 for i in range(16)},
    }
    assert replay(write(pickle.dumps(mid_run() | {"allocator_settings": settings})))["policy"] == (
        "pytorch:max_split_size_mb:128,garbage_collection_threshold:0.5,roundup_power2_divisions:4,"
        "max_non_split_rounding_mb:64,expandable_segments:True"
    )


def test_a_bare_list_of_old_segments_opens(write):
    old = segment(0, 10, -10)
    old["blocks"][0]["history"] = [{"real_size": 12345, "frames": []}]
    assert replay(write(pickle.dumps([old])))["peak_requested"] == 12345


@pytest.mark.parametrize(("next_size", "reserved"), [(100, 100), (120, 220)])
def test_keep_infers_empty_cache_but_not_from_a_retry(write, next_size, reserved):
    events = [event(kind, 0, 100) for kind in ("segment_alloc", "alloc", "free_completed")]
    events += [event("segment_free", 0, 100), event("segment_alloc", 200, next_size)]
    events += [event("alloc", 200, next_size) | {"stream": 5}]
    path = write(pickle.dumps({"segments": [segment(200, next_size)], "device_traces": [events]}))
    assert replay(path)["peak_reserved"] == (100 + next_size) * MIB
    assert replay(path, "--empty-cache", "keep")["peak_reserved"] == reserved * MIB


@pytest.mark.parametrize("protocol", [2, 5])
def test_nothing_in_a_pickle_is_run(write, tmp_path, protocol):
    class MakesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = write(pickle.dumps({"segments": [MakesDirectory()]}, protocol))
    assert "asks to run Python code" in refusal("replay", path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pickle.dumps(mid_run())[:-20], "cut short"),
        (gzip.compress(pickle.dumps(mid_run()), mtime=0)[:-20], "gzip data is cut short"),
        (pickle.dumps({"weights": [1.0]}), "no 'segments'"),
        (pickle.dumps({"segments": [7]}), "segment 0 is not a dict"),
        (pickle.dumps([{"address": "low"}]), "'address' of segment 0 has the wrong type"),
        (pickle.dumps([{"address": 0, "total_size": -1}]), "'total_size' of segment 0 is out of"),
        (pickle.dumps({"segments": [], "device_traces": [[{}]]}), "'action' of event 0 is missing"),
        (
            pickle.dumps(mid_run() | {"caulk": {"process": {"occasion": "eclipse"}}}),
            "'occasion' is 'eclipse', which is none of failure, ",
        ),
        (pickle.dumps([segment(0, *[1] * 500)] * 100_000), "repeats the same records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_snapshot_is_named(write, content, words):
    assert words in refusal("replay", write(content))


def test_a_damaged_snapshot_never_crashes(write):
    whole = pickle.dumps(mid_run())
    chance = random.Random(1)
    statuses = set()
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.randrange(2, len(whole))] = chance.randrange(256)
        for options in (["--verify"], ["--policy", "pytorch"]):
            statuses.add(caulk("replay", write(bytes(damaged)), *options).returncode)
    assert statuses == {0, 2}
