"""The diagnosis says no more than the recording shows, and no less."""

import re

import pytest
from conftest import MIB, diagnosis, lead, screen
from recording import Recording, layer, line, optimizer, weights
from test_diagnose import leaking, pinning


@pytest.fixture
def save(tmp_path):
    return lambda recording, name="run": recording.save(tmp_path / name)


def training(batch):
    run = Recording()
    run.alloc(301, weights(line(1)))
    for _ in range(4):
        run.step(batch)
        run.add("mark Optimizer.step%23SGD.step")
    return run


@pytest.mark.parametrize("card", ["1GiB", "2GiB", "4GiB"])
def test_the_advised_share_of_the_batch_fits(save, card):
    share = lead(save(training(100)), "--capacity", card)["findings"][0]["scale"]

    def fits(batch):
        path = save(training(batch), "smaller")
        return lead(path, "--capacity", card)["failure"] is None

    assert fits(100 * share) and not fits(200 * share)


def test_a_smaller_card_is_judged_by_the_whole_recording(save):
    run = pinning()
    run.lines.pop()
    run.free(run.alloc(4000, line(5)))
    run.alloc(16000, line(7))
    device = lead(save(run), "--capacity", "6000MiB")
    assert (device["verdict"], device["findings"][0]["shortfall"]) == ("too_large", 10004 * MIB)
    assert not any(trial["fits"] or trial["cures"] for trial in device["trials"])


def test_a_smaller_card_loses_no_finding(save):
    run = training(1)
    run.free(*[run.alloc(40, layer(10 + i % 3, line(60))) for i in range(30)])
    run.step()
    path = save(run)
    assert lead(path)["verdict"] == lead(path, "--capacity", "1GiB")["verdict"] == "retained"


def test_layers_are_not_steps(save):
    run = Recording()
    for _ in range(24):
        run.free(run.alloc(10, layer(10, line(20))))
        run.alloc(40, layer(11, line(20)))
    run.oom(80, layer(10, line(20)), 1000)
    device = lead(save(run))
    assert (device["verdict"], device["steps"]) == ("too_large", 0)


def test_state_for_unfrozen_weights_is_no_leak(save):
    run = Recording()
    for _ in range(12):
        run.step()
        run.alloc(20, optimizer(line(25)))
    assert lead(save(run))["verdict"] == "healthy"


def test_old_results_with_no_name_leave_a_doubt(save):
    run = Recording()
    for cell in range(6):
        run.alloc(150, layer(10, line(1, f"/tmp/ipykernel_7/{cell}.py")))
    run.oom(150, layer(10, line(1, "/tmp/ipykernel_7/6.py")), 1000)
    finding = lead(save(run))["findings"][0]
    assert finding["kind"] == "unknown" and "caulk.holders()" in finding["advice"]


@pytest.mark.parametrize("has_wrapped", [True, False])
def test_a_wrapped_history_says_so(save, has_wrapped):
    path = save(leaking(first_lines=["wrapped"] * has_wrapped))
    assert ("history has wrapped" in screen("diagnose", path)) == has_wrapped


@pytest.mark.parametrize(
    "tool",
    [
        "/home/me/.vscode/extensions/debugpy/_vendored/pydevd/pydevd.py",
        "/env/lib/python3.12/site-packages/IPython/core/interactiveshell.py",
        "/usr/lib/python3.12/bdb.py",
    ],
)
def test_a_tools_frames_are_not_the_users(save, tool):
    path = save(leaking(stack=line(30) + line(900, tool)))
    assert lead(path)["findings"][0]["site"] == ["/work/train.py:30"]


def test_stranded_memory_is_not_called_pinned(save):
    text = screen("diagnose", save(pinning()))
    assert "stranded" in text and not re.search(r"\bpin(s|ned|ning)?\b", text)


def test_the_failure_that_ended_the_job_leads(save, tmp_path):
    probe = ["card 2GiB", "oom 4GiB room=2GiB"]
    first, last = Recording(*probe), leaking(mib=100, first_lines=probe)
    first.note("process", id="job", order=0, occasion="failure")
    last.oom(100, line(30), 2048)
    last.note("process", id="job", order=1, occasion="fatal_failure")
    save(first, "a"), save(last, "b")
    found = diagnosis(tmp_path)
    assert (found["verdict"], found["odd"]) == ("leak", [])
    assert [each["superseded"] for each in found["devices"]] == [True, False]
    assert "recovered and went on" in screen("diagnose", tmp_path)


@pytest.mark.parametrize(
    ("occasion", "verdict"), [("exit", "recovered"), ("fatal_failure", "too_large")]
)
def test_a_job_that_went_on_has_recovered(trace, occasion, verdict):
    path = trace(f"alloc a 6GiB;oom 2GiB room=7GiB;process id=job occasion={occasion}")
    assert lead(path)["verdict"] == verdict


HOLES = ";".join(f"alloc k{i} 2MiB;alloc t{i} 14MiB" for i in range(60))
HOLES += "".join(f";free t{i}" for i in range(60))


@pytest.mark.parametrize(
    ("events", "verdict"),
    [
        (f"card 1GiB;policy caulk:page_size=16MiB;{HOLES};oom 512MiB room=1GiB", "fragmentation"),
        ("card 8GiB;policy caulk:headroom=4GiB;alloc a 3GiB;oom 2GiB room=8GiB", "limit"),
    ],
    ids=["pages", "headroom"],
)
def test_a_failure_under_caulk_is_judged_by_its_options(trace, events, verdict):
    assert lead(trace(events))["verdict"] == verdict
