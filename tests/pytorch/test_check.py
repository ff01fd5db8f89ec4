"""`caulk check`: its options, its checks without PyTorch, its processes and its verdict."""

import json
import os
import subprocess
import sys
import time

import pytest
from caulk._check import runner
from caulk._check.plan import CHECKS, COMPILED, choose
from caulk._check.process import CheckProcess, run_steps
from caulk._check.report import Report
from caulk._check.result import OUT_OF_TIME, Result, summarise
from checking import FOR_EVER, check
from conftest import BUILD, ROOT, cached, refusal
from harness import PATIENCE, finish, launch, next_line

MEASUREMENTS = ["driver-calls", "latency", "remapping-time", "limits"]
PASSES = """echo '{"status": "ok", "text": ""}'"""


def statuses(report):
    return {name: each["status"] for name, each in report["checks"].items()}


def test_with_no_gpu_it_says_so():
    run = finish(launch(BUILD / "bin/caulk", "check", CAULK_SIMULATED_GPU_DEVICES=0))
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert "there is no GPU" in run.stderr


@pytest.mark.parametrize("names", [["pages", "sean"], ["pages,sean"], [], [""]])
def test_a_bad_name_gets_the_list_of_names(names):
    assert ", ".join(each.name for each in CHECKS) in refusal("check", "--only", *names)


@pytest.mark.parametrize("seconds", ["0", "-1", "soon", "1.5", "nan", "99999999999", ""])
def test_a_bad_time_is_refused(seconds):
    assert "--time" in refusal("check", "--time", seconds)


def test_only_the_chosen_checks_run_and_a_python_may_lack_pytorch(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True, timeout=PATIENCE
    )
    options = ["--only", "seam", "pages,seam", "--only", "plain", "--time", FOR_EVER, "--json"]
    run = finish(launch(BUILD / "bin/caulk", "check", *options, PATH=tmp_path / "bin"))
    pages, plain, seam = json.loads(run.stdout)["checks"]
    assert (run.returncode, pages["name"], pages["status"]) == (0, "pages", "ok")
    assert plain["text"] == seam["text"] == "no PyTorch was found"


def test_time_ends_a_run_whose_driver_hangs(tmp_path):
    # Opening it blocks until there is a writer, and there never is.
    os.mkfifo(tmp_path / "libcuda.so.1")
    options = {"LD_PRELOAD": "", "LD_LIBRARY_PATH": tmp_path}
    run = finish(launch(BUILD / "bin/caulk", "check", "--time", 1, **options))
    assert run.returncode == 1 and "did not answer: it was cut short after" in run.stderr


@pytest.mark.parametrize(("fault", "name"), [("unmap", "remapping"), ("alias", "pointer-query")])
def test_a_faulty_driver_is_caught_and_the_option_named(fault, name):
    status, report = check(has_pytorch=False, CAULK_SIMULATED_GPU_FAULT=fault)
    found = statuses(report)
    assert (status, found[name], found["pressure-segments"]) == (1, "failed", "ok")
    assert "backing=segments" in report["verdict"]
    segments = {"CAULK_SIMULATED_GPU_FAULT": fault, "CAULK_CONF": "backing=segments"}
    status, report = check(has_pytorch=False, **segments)
    assert (status, statuses(report)["driver-calls"]) == (0, "skipped")


def test_it_ends_with_a_block_to_paste_and_a_verdict():
    status, output = check(form="text", has_pytorch=False, CAULK_SIMULATED_GPU_CAPABILITY="9.0")
    before, block, after = output.split("```")
    assert (status, before) == (0, "")
    assert "skipped Training: no PyTorch was found" in block and "cuMemSetAccess" in block
    assert block.index("Remapping beside") < block.index("Triton") < block.index("Training")
    # Only the planted fault needs a kernel that runs.
    assert block.count("\nok ") == sum(not each.uses_pytorch for each in CHECKS) - 1
    assert "simulated GPU" in after


@pytest.mark.parametrize(
    "machine", [{"CAULK_SIMULATED_GPU_CAPACITY": "300MiB"}, {"CAULK_SIMULATED_GPU_NO_VMM": 1}]
)
def test_what_the_gpu_cannot_do_is_skipped(machine):
    status, report = check(has_pytorch=False, **machine)
    assert (status, statuses(report)["remapping"]) == (0, "skipped"), report


def test_a_peer_follows_moves():
    run = finish(launch(BUILD / "bin/caulk-check", "peers", CAULK_SIMULATED_GPU_DEVICES=2))
    assert json.loads(run.stdout)["status"] == "ok"


def test_a_measurement_that_breaks_fails_nothing_and_keeps_its_words(monkeypatch):
    def start(command):
        breaks = ["sh", "-c", "echo last words >&2; kill -SEGV $$"]
        return CheckProcess(command if command[1] == "pages" else breaks)

    monkeypatch.setattr(runner, "CheckProcess", start)
    status, report = check("pages", *MEASUREMENTS)
    assert (status, report["passed"]) == (0, True)
    for each in map(report["checks"].get, MEASUREMENTS):
        assert (each["status"], each["figures"]) == ("skipped", {"stderr": "last words"})
        assert "SIGSEGV" in each["text"]
    status, output = check("graphs", form="text")
    assert status == 1 and "SIGSEGV\n          | last words" in output


def test_a_check_does_not_start_without_the_time_that_it_needs():
    gpu = Result("ok", "", {"has_pages": 1, "is_simulated": 0, "free": 1 << 33})
    for chosen, seconds in [(CHECKS[0], 0), (COMPILED, COMPILED.least_time)]:
        with runner.Runner(gpu, [], soak=1, end_of_run=time.monotonic() + seconds) as late:
            assert late.run(chosen) == OUT_OF_TIME


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("kill -SEGV $$", "it was ended by SIGSEGV"),
        ("kill -40 $$", "it was ended by signal 40"),
        ("echo 1; exit 3", "it exited with 3"),
        ("echo {}", "it exited with no answer"),
        (f"{PASSES}; kill -ABRT $$", "on its way out, it was ended by SIGABRT"),
        ("""echo '{"status": "failed", "text": "its own"}'; kill -ABRT $$""", "its own"),
    ],
)
def test_a_check_that_dies_keeps_its_last_words(program, words):
    process = CheckProcess(["sh", "-c", f"seq 100000 >&2; {program}"])
    result = process.wait(FOR_EVER, time.monotonic() + FOR_EVER)
    assert (result.status, result.text) == ("failed", words)
    assert result.stderr.split() == [str(each) for each in range(99971, 100001)]


def hung_after(program, folder):
    os.mkfifo(folder / "reached")
    process = CheckProcess(
        ["sh", "-c", f"{program}; echo stuck >&2; echo >{folder}/reached; sleep 1d"]
    )
    # For writing too, or the opening itself would wait with no limit.
    with open(folder / "reached", "r+b", buffering=0) as reached:
        next_line(reached)
    return process


@pytest.mark.parametrize("program", [":", PASSES])
@pytest.mark.parametrize(
    ("deadline", "time_left", "status", "words"),
    [(0, FOR_EVER, "failed", "did not finish"), (FOR_EVER, 0, "cut_short", "cut short after")],
)
def test_a_hang_is_never_a_skip_or_a_success(program, deadline, time_left, status, words, tmp_path):
    result = hung_after(program, tmp_path).wait(deadline, time.monotonic() + time_left)
    assert (result.status, result.stderr) == (status, "stuck") and words in result.text
    assert result.excused("as a measurement").status == "cut_short"


def test_a_hang_is_laid_to_its_step_and_the_later_steps_still_run(tmp_path):
    first, second, third = "first", "second", "third"
    started = []

    def start(steps):
        started.append(steps)
        return hung_after(PASSES, tmp_path) if first in steps else CheckProcess(["true"])

    steps = run_steps(start, [first, second, third], 0, time.monotonic() + FOR_EVER)
    assert started == [[first, second, third], [third]]
    assert (steps[first].status, steps[second].has_hung) == ("ok", True)


def test_a_check_whose_time_ends_between_steps_is_cut_short():
    steps = {"first": Result("ok", "")} | run_steps(None, ["second"], FOR_EVER, end_of_run=0)
    result = summarise(steps, "all is well")
    assert (result.status, result.text) == ("cut_short", "second: there was no time left for it")


def report_of(others, only=(), is_simulated=False):
    results = {each: Result(others.get(each.name, "ok"), "") for each in choose(only)}
    return Report({"is_simulated": is_simulated}, results)


@pytest.mark.parametrize(
    ("others", "passed", "words"),
    [
        ({}, True, "Caulk works on this GPU:"),
        ({"training": "skipped"}, True, "not tried with PyTorch"),
        ({"simulation": "skipped"}, True, "Caulk works on this GPU:"),
        ({"compiled": "not_run"}, True, "Not run: compiled."),
        ({"pressure-segments": "skipped"}, None, "Cannot tell"),
        ({"pressure-segments": "not_run"}, None, "Cannot tell"),
        ({"limits": "cut_short"}, None, "Cannot tell"),
        ({"seam": "cut_short", "moves": "not_run"}, None, "Cut short: seam.\nNot run: moves."),
        ({"seam": "cut_short", "moves": "not_run"}, None, "caulk check --only seam moves"),
        ({"remapping": "failed", "training": "failed"}, False, "backing=segments"),
        ({"remapping": "failed", "pressure-segments": "failed"}, False, "Do not use it"),
        ({"overflow": "failed", "seam": "failed"}, False, "Only overflow is not safe"),
        ({"seam": "failed", "moves": "cut_short"}, False, "Overflow is not safe"),
        ({"seam": "failed", "plain": "failed"}, False, "Only the plain route and overflow are"),
        ({"plain": "failed"}, False, "Use caulk.install()"),
        ({"remapping": "failed", "seam": "failed"}, False, "backing=segments"),
        ({"training": "failed", "seam": "failed"}, False, "Do not use it"),
    ],
)
def test_the_verdict_says_no_more_than_is_known(others, passed, words):
    report = report_of(others).as_json()
    assert report["passed"] is passed and words in report["verdict"]


@pytest.mark.parametrize(
    ("others", "passed", "words"),
    [
        ({}, True, "the others were not tried"),
        ({"seam": "not_run"}, None, "Cannot tell"),
        ({"pages": "skipped", "seam": "skipped"}, None, "no check ran"),
        ({"seam": "failed"}, False, "Overflow is not safe"),
    ],
)
def test_the_verdict_on_chosen_checks_is_only_about_them(others, passed, words):
    report = report_of(others, only=["pages", "seam"]).as_json()
    assert report["passed"] is passed and words in report["verdict"]


def test_the_simulated_gpu_does_not_excuse_a_check_that_was_cut_short():
    report = report_of({"seam": "cut_short"}, is_simulated=True)
    assert report.is_unfinished and report.as_json()["passed"] is None


@pytest.mark.parametrize(
    ("version", "target", "mark"), [("7.0", "sm_50", "?"), ("7.8", "sm_90", "//sm_90")]
)
def test_the_kernels_assemble(version, target, mark, tmp_path):
    text = (ROOT / "tools/gpu_check/kernels.ptx").read_text().replace(mark, "")
    (tmp_path / "kernels.ptx").write_text(f".version {version}\n.target {target}\n{text}")
    ptxas = os.path.join(os.path.dirname(cached("CMAKE_CUDA_COMPILER")), "ptxas")
    subprocess.run(
        [ptxas, "-arch=sm_90", "kernels.ptx"], cwd=tmp_path, check=True, timeout=PATIENCE
    )
