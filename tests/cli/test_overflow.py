"""Overflow into host memory: in replays, in traces, and as advice."""

import re

import pytest
from conftest import GIB, MIB, SHARED_TRACES, caulk, lead, needs_shared, refusal, results, screen
from recording import Recording, layer, line, weights
from test_diagnose import leaking

SPIKE = "card 1GiB;alloc a 600MiB;alloc b 500MiB;free b;alloc c 100MiB"


def test_a_replay_gives_the_peak_and_the_share_of_the_run(trace):
    plain, over = results("replay", trace(SPIKE), policies=["caulk", "caulk:overflow=1GiB"])
    assert (plain["fits"], plain["peak_overflow"], plain["overflow_share"]) == (False, 0, 0)
    assert (over["fits"], over["peak_overflow"], over["overflow_share"]) == (True, 92 * MIB, 0.25)
    run = caulk("replay", trace(SPIKE), "--policy=caulk:overflow=1GiB")
    assert "up to 92.00 MiB of host memory, for 25.00%" in run.stdout and run.stderr == ""


def test_the_least_card_is_one_that_needs_no_overflow(trace):
    plain, over = results("compare", trace(SPIKE), policies=["caulk", "caulk:overflow=1GiB"])
    assert plain["min_capacity"] == over["min_capacity"]


@needs_shared
@pytest.mark.parametrize(
    ("name", "device"), [("faults/long_input", 0), ("real/qwen3-dataparallel-expandable-oom", 1)]
)
def test_a_real_spike_takes_little_more_than_its_shortfall(name, device):
    (path,) = SHARED_TRACES.glob(f"{name}.pickle*")
    (result,) = results("replay", path, "--device", device, policies=["caulk:overflow=100%"])
    shortfall = result["peak_requested"] - result["capacity"]
    assert result["fits"]
    assert 0 < result["peak_overflow"] <= shortfall + max(64 * MIB, result["capacity"] // 400)


def test_it_survives_conversion_and_reaches_the_report(trace, tmp_path):
    path = trace(
        "card 1GiB;policy caulk:overflow=1GiB;alloc a 600MiB;oom 500MiB room=1GiB;alloc b 500MiB;"
        "overflow 92MiB;overflow 0;free b"
    )
    for name in ("run.pickle", "run.trace"):
        assert caulk("convert", path, tmp_path / name).returncode == 0
        path = tmp_path / name
        device = lead(path)
        assert (device["verdict"], device["peak_overflow"]) == ("recovered", 92 * MIB)
    caulk("report", path, "-o", tmp_path / "report.html")
    assert "92.00 MiB of its tensors overflowed" in (tmp_path / "report.html").read_text()


def steps_until_failure(scales, *first_lines):
    """The last step fails halfway through its forward pass."""
    run = Recording(*first_lines)
    run.alloc(301, weights(line(1)))
    for scale in scales[:-1]:
        run.step(scale)
    for i in range(2):
        run.alloc(8 * scales[-1], layer(10 + i, line(20)))
    run.oom(8 * scales[-1], layer(12, line(20)), 301 + 20 * scales[-1])
    return run


def test_the_size_advised_for_a_spike_sees_the_whole_step_through(tmp_path):
    path = steps_until_failure([1, 2, 1, 1, 2, 1, 100]).save(tmp_path / "failed")
    finding = lead(path)["findings"][0]
    size = re.search(r"caulk run --overflow (\d+GiB) ", finding["advice"])[1]
    assert finding["kind"] == "spike" and finding["advice"].startswith("Cap or split")

    whole = Recording("card 2301MiB")
    whole.alloc(301)
    whole.step(100)
    (result,) = results("replay", whole.save(path), policies=[f"caulk:overflow={size}"])
    assert result["fits"] and result["peak_overflow"] > 3 * GIB


def test_it_is_not_advised_where_it_cannot_help_or_cannot_run(tmp_path):
    leak = leaking(mib=100)
    leak.oom(100, line(30), 2050)
    old_pytorch = steps_until_failure([1, 2, 1, 1, 2, 1, 100], "pytorch 2.4.0")
    for run, verdict in [
        (leak, "leak"),
        (steps_until_failure([100] * 7), "too_large"),
        (old_pytorch, "spike"),
    ]:
        path = run.save(tmp_path / "run")
        assert lead(path)["verdict"] == verdict and "overflow" not in screen("diagnose", path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--overflow", "4"], "at least 2MiB"),
        (["--overflow", "lots"], "option overflow"),
        (["--overflow", "1,5GiB"], "one size"),
        (["--overflow", "4GiB", "--allocator", "pytorch"], "needs --allocator caulk"),
    ],
)
def test_a_bad_flag(options, words):
    assert words in refusal("run", *options, "--", "true")


def test_the_flag_replaces_only_its_own_option():
    command = ["run", "--overflow", "4 GiB", "--", "/usr/bin/printenv", "CAULK_CONF"]
    run = caulk(*command, env={"CAULK_CONF": "limit=50%, overflow=1GiB"})
    assert run.stdout == "overflow=4 GiB,limit=50%\n"
