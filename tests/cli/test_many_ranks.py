"""A folder of many ranks, which are read at once and share their replays."""

import os
import pickle
import random
import re
import resource

import pytest
from conftest import GIB, MIB, caulk, diagnosis, refusal, results
from recording import Recording, line

# More than a folder may have and still be held whole, on the two CPUs that these tests allow.
RANKS = 6


def on_cpus(count):
    cpus = sorted(os.sched_getaffinity(0))[:count]
    return {"preexec_fn": lambda: os.sched_setaffinity(0, cpus)}


@pytest.fixture(autouse=True)
def two_cpus():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    yield
    os.sched_setaffinity(0, allowed)


def write_rank(path, rank, *, extra_mib=0, free_mib=100, side_stream=True, last_mib=600):
    """Each rank has addresses, times, a device and a side stream of its own."""
    chance = random.Random(1)
    events, segments = [], []
    base = 0x7F00_0000_0000 - (rank << 36)

    def add(action, address, size, stream, number, **more):
        frames = [{"filename": "train.py", "name": "main", "line": number}]
        event = {"action": action, "addr": address, "size": size, "stream": stream}
        events.append(event | {"time_us": rank + len(events), "frames": frames} | more)

    for index in range(24):
        size = (2 * chance.randrange(20, 60) + (extra_mib if index == 7 else 0)) * MIB
        stream = 0x5500_0000 + rank * 64 if side_stream and index % 3 == 0 else 0
        address = base + index * GIB
        add("segment_alloc", address, size, stream, index)
        add("alloc", address, size, stream, index)
        add("free_completed", address, size, stream, index)
        add("alloc", address, 2 * MIB, stream, 50)
        block = {"address": address, "size": 2 * MIB, "state": "active_allocated"}
        segment = {"device": rank, "address": address, "total_size": size, "stream": stream}
        segments.append(segment | {"blocks": [block]})
    add("oom", 0, last_mib * MIB, 0, 60, device_free=free_mib * MIB)
    traces = [[] for _ in range(rank)] + [events]
    path.write_bytes(pickle.dumps({"segments": segments, "device_traces": traces}))


@pytest.mark.parametrize(
    "oddity",
    [{}, {"extra_mib": 90}, {"free_mib": 590}, {"side_stream": False}, {"last_mib": 602}],
    ids=lambda oddity: next(iter(oddity), "none"),
)
def test_each_rank_gets_the_answer_that_it_would_alone(oddity, tmp_path):
    for rank in range(RANKS):
        write_rank(tmp_path / f"rank{rank}", rank, **(oddity if rank == 4 else {}))
    together = diagnosis(tmp_path)["devices"]
    assert [each["device"] for each in together] == list(range(RANKS))
    for each in together[3:]:
        assert each == diagnosis(each["trace"])["devices"][0]
    assert together[0]["trials"] == together[5]["trials"] != []
    assert (together[4] | {"trace": "", "device": 0} == together[0] | {"trace": ""}) == (not oddity)


@pytest.mark.parametrize("seed", range(3))
def test_a_trial_that_skips_replays_finds_the_edge_that_a_replay_does(seed, tmp_path):
    chance = random.Random(seed)
    run = Recording("card 80GiB")
    live = []
    for _ in range(300):
        live.append(run.alloc(chance.choice([0.3, 3, 30, 90]) * chance.uniform(1, 2), line(3)))
        if len(live) > 40:
            run.free(live.pop(chance.randrange(len(live))))
    run.oom(300, line(4), 1500)
    path = run.save(tmp_path / "run")
    trials = diagnosis(path)["devices"][0]["trials"]
    assert len(trials) > 4
    for trial in trials:
        for less, fits in [(0, True), (2 * MIB, False)]:
            options = ["--capacity", trial["needs"] - less]
            (result,) = results("replay", path, *options, policies=[trial["policy"]])
            assert result["fits"] == fits, trial


def write_ranks_with_a_spike(folder):
    for rank in range(RANKS):
        run = Recording("card 8GiB")
        run.alloc(1000, line(3))
        run.alloc(3000 if rank == 4 else 100 + rank, line(4))
        run.save(folder / f"rank{rank}")


def test_a_rank_that_only_its_peers_give_away_is_found(tmp_path):
    write_ranks_with_a_spike(tmp_path)
    assert diagnosis(tmp_path / "rank4")["verdict"] == "healthy"
    found = diagnosis(tmp_path)
    assert (found["verdict"], found["lead"], found["odd"]) == ("spike", 4, [4])
    assert found["devices"][4]["findings"][0]["usual_bytes"] == 102 * MIB


def test_the_page_of_many_ranks_has_the_chart_of_each(tmp_path):
    (folder := tmp_path / "job").mkdir()
    write_ranks_with_a_spike(folder)

    def maps_in(path):
        assert caulk("report", path, "-o", tmp_path / "page").returncode == 0
        return re.findall(r'"map":\{.*?"is_partial"', (tmp_path / "page").read_text())

    alone = [maps_in(folder / f"rank{rank}")[0] for rank in (4, 0, 1, 2, 3, 5)]
    assert maps_in(folder) == alone and len(set(alone)) == RANKS


def test_what_is_said_does_not_depend_on_the_order_of_reading(tmp_path):
    write_ranks_with_a_spike(tmp_path)
    # The larger a file, the later it fails, and the largest is read first.
    for number, length in enumerate([20_000, 1, 40_000, 2]):
        (tmp_path / f"bad{number}").write_text("caulk-trace 1\n" + "mark a\n" * length + "what\n")
    one, two = (caulk("diagnose", tmp_path, "--json", **on_cpus(count)) for count in (1, 2))
    assert (one.stdout, one.stderr) == (two.stdout, two.stderr)
    assert re.findall(r"left out \S+/bad(\d)", two.stderr) == list("0123")
    assert "bad0: line 20002" in refusal("diagnose", tmp_path, "--fail-on", "oom")


def test_a_folder_takes_little_more_memory_than_its_readers(tmp_path, is_sanitized):
    if is_sanitized:
        pytest.skip("the sanitizers hold on to freed memory")
    text = "caulk-trace 1\nlayout\n" + "alloc 4096 512\nfree 4096\n" * 50_000
    for rank in range(24):
        (tmp_path / f"rank{rank}").write_text(text)

    # Whole, the histories would take 200 MiB.
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (100 * MIB, 100 * MIB))

    assert caulk("diagnose", tmp_path, preexec_fn=cap).returncode == 0
