"""Folders that hold several runs, and the names of ranks."""

import json

import pytest
from conftest import caulk, diagnosis, refusal, screen
from recording import Recording, line
from test_report import evaluate, needs_browser

# 2026-03-01 09:30:00 UTC
EPOCH = 1_772_357_400


@pytest.fixture
def record(tmp_path):
    def record_process(name, start, end, host="a", fails=True, launch=None, **place):
        """The times are seconds by the host's own clock."""
        run = Recording("card 8GiB")
        run.alloc(7000, line(3))
        if fails:
            run.oom(2000, line(4), 8192)
        run.note(
            "process",
            id=name,
            occasion="fatal_failure" if fails else "exit",
            failures=int(fails),
            launch=launch or name,
            launched_at_us=round((EPOCH + start) * 1e6),
            written_at_us=round((EPOCH + end) * 1e6),
            host=host,
            **place,
        )
        run.save(tmp_path / name)

    return record_process


def files_of(folder, *options):
    devices = diagnosis(folder, *options)["devices"]
    return " ".join(sorted(each["trace"].rpartition("/")[2] for each in devices))


def runs_in(folder):
    count = len(diagnosis(folder)["runs"])
    return [files_of(folder, "--run", number + 1) for number in range(count)]


# Each process has its own `caulk run`, and is (start, end, host, rank of two). Its name has its
# rank's letter, and its run's number.
FOLDERS = {
    "a lone job, again at once": {"a1": (0, 5, "a", None), "a2": (5.01, 9, "a", None)},
    "a lone job on another host": {"a1": (0, 5, "a", None), "a2": (90, 95, "b", None)},
    "lone jobs side by side": {"a1": (0, 5, "a", None), "b1": (4, 90, "a", None)},
    "workers with no rank, and skew": {"a1": (0, 5, "a", None), "b1": (30, 35, "b", None)},
    "ranks that fail hours apart": {"a1": (0, 5, "a", 0), "b1": (1, 9000, "b", 1)},
    "a rank that starts late": {"a1": (0, 5, "a", 0), "b1": (300, 305, "a", 1)},
    "another rank, the next day": {"a1": (0, 5, "a", 0), "b2": (86400, 86405, "b", 1)},
    "a clock that is ahead by more than a run": {
        "a1": (0, 5, "a", 0),
        "b1": (30, 35, "b", 1),
        "a2": (5.5, 10, "a", 0),
        "b2": (35.5, 40, "b", 1),
    },
    "a clock that is behind, on a rank that is new to the folder": {
        "a1": (0, 20, "a", 0),
        "a2": (21, 25, "a", 0),
        "b2": (11, 15, "b", 1),
    },
    "ranks that change hosts": {
        "a1": (0, 5, "a", 0),
        "b1": (0, 5, "b", 1),
        "a2": (6, 9, "c", 0),
        "b2": (6, 9, "d", 1),
    },
    "a rank that fails only the first time": {
        "a1": (0, 200, "a", 0),
        "b1": (2, 202, "b", 1),
        "a2": (210, 400, "a", 0),
    },
    "the same, among tasks of one host": {
        "a1": (0, 5, "a", 0),
        "b1": (0.1, 5.1, "a", 1),
        "a2": (6, 11, "a", 0),
        "b2": (6.1, 11, "a", 1),
        "a3": (12, 17, "a", 0),
    },
}


@pytest.mark.parametrize("case", FOLDERS)
def test_launches_fall_into_their_runs(record, tmp_path, case):
    expected = {}
    for name, (start, end, host, rank) in sorted(FOLDERS[case].items()):
        record(name, start, end, host, **({} if rank is None else {"rank": rank, "ranks": 2}))
        expected.setdefault(name[1], []).append(name)
    assert runs_in(tmp_path) == [" ".join(expected[run]) for run in sorted(expected)]


def test_one_launch_is_one_run_through_restarts_and_later_programs(record, tmp_path):
    record("first", 0, 5, launch="a", rank=0, ranks=2)
    record("restarted", 0, 5000, launch="a", rank=0, ranks=2)
    record("evaluation", 0, 9000, launch="a", fails=False)
    # A restart may deal out the ranks anew.
    record("swapped", 20, 7000, "b", rank=0, ranks=2)
    assert runs_in(tmp_path) == ["evaluation first restarted swapped"]
    assert "runs" not in screen("diagnose", tmp_path).replace(str(tmp_path), "")


@pytest.fixture
def mended(record, tmp_path):
    record("old", 0, 5)
    record("newer", 6, 9, fails=False)
    record("newest", 120, 125, fails=False)
    return tmp_path


SAID = (
    "The folder holds 3 runs. This is the latest, started 2026-03-01 09:32:00 UTC. "
    "To see run 1, which ran out of memory, add --run=1."
)


def test_the_latest_run_answers_and_says_so(mended):
    found = diagnosis(mended, "--fail-on", "oom")
    assert (found["run"], found["devices"][0]["failure"]) == (3, None)
    assert found["runs"][0] == {"started": "2026-03-01T09:30:00Z", "recordings": 1, "ran_out": True}
    assert SAID in screen("diagnose", mended) and SAID in screen("diagnose", mended, "--brief")
    assert diagnosis(mended / "old", "--baseline", mended)["baseline"]["trace"].endswith("newest")


def test_an_earlier_run_can_be_asked_for(mended):
    said = screen("diagnose", mended, "--run=1")
    assert "This is run 1" in said and said.endswith("--run 1 -o report.html")
    every = caulk("diagnose", mended, "--run", "all", "--fail-on", "oom", "--json")
    assert (every.returncode, len(json.loads(every.stdout)["devices"])) == (1, 3)
    assert "there is no run 4; the latest is run 3" in refusal("diagnose", mended, "--run=4")
    for word in ("0", "-1", "first", ""):
        assert "--run" in refusal("diagnose", mended, "--run", word)


def test_a_recording_of_no_known_run_is_kept(mended):
    Recording("alloc a 1MiB").save(mended / "plain")
    assert runs_in(mended) == ["old plain", "newer plain", "newest plain"]
    assert "It includes 1 recording of no known run." in screen("diagnose", mended)


def test_a_run_that_has_only_started_is_no_pass_and_no_failure(mended):
    started = Recording()
    started.note("process", launch="last", host="a", launched_at_us=(EPOCH + 200) * 10**6)
    started.save(mended / "started")
    assert "has recorded no failure" in refusal("diagnose", mended, "--fail-on", "oom")
    assert "add --run=1" in refusal("report", mended, "-o", mended / "page.html")


def test_a_time_that_no_calendar_has_does_no_harm(record, tmp_path):
    record("a", 0, 5)
    record("b", 1e13, 1e13)
    assert runs_in(tmp_path) == ["a", "b"]


def test_the_page_never_replaces_an_earlier_runs_file(mended):
    before = (mended / "old").read_text()
    refusal("report", mended, "-o", mended / "old")
    assert (mended / "old").read_text() == before


@needs_browser
def test_the_page_names_the_run_the_rank_and_the_host(record, mended):
    record("newest", 120, 125, "<b>node7", rank=3, ranks=8)
    page = mended / ".page/report.html"
    page.parent.mkdir()
    screen("report", mended, "-o", page)
    runs, headline = evaluate(page, '[text("runs"), text("headline")]')
    assert runs == SAID and headline.startswith("GPU 0 of rank 3 on <b>node7 ran out")


def test_ranks_go_by_rank_and_host_and_by_file_where_that_is_not_enough(record, tmp_path):
    record("x", 0, 5, "node1", launch="a", rank=0, ranks=4)
    assert screen("diagnose", tmp_path / "x").startswith("GPU 0 of rank 0 on node1 ran out")
    for name, place in {"y": {"rank": 2}, "z": {"rank": 2}, "helper": {}}.items():
        record(name, 0, 5, "node2", fails=False, launch="a", **place)
    said = screen("diagnose", tmp_path)
    assert said.startswith("GPU 0 of rank 0 on node1 ran out")
    others = ("rank 2 on node2 (y)", "rank 2 on node2 (z)", "helper on node2")
    assert ", ".join(f"GPU 0 of {each}" for each in others) in said
    named = [(each["rank"], each["host"]) for each in diagnosis(tmp_path)["devices"]]
    assert named == [(0, "node1"), (2, "node2"), (2, "node2"), (None, "node2")]


def test_a_lone_process_has_no_rank_or_host(record, tmp_path):
    record("x", 0, 5, rank=0, ranks=1)
    assert screen("diagnose", tmp_path).startswith("GPU 0 ran out")
