"""The command, on a machine that runs out of memory."""

import os
import resource

import pytest
from conftest import BUILD, MIB, ROOT, caulk

COMMANDS = ["compare", "diagnose", "report", "convert"]


@pytest.fixture(autouse=True)
def skip_if_sanitized(is_sanitized):
    if is_sanitized:
        pytest.skip("the sanitizers replace operator new, and cannot start under a limit")


def output_of(command, folder):
    path = folder / "out.pickle"
    return {"report": ["-o", path], "convert": [path]}.get(command, [])


def assert_clean_failure(run, folder, inputs):
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    assert "too little memory" in run.stderr or "host ran out of memory" in run.stderr
    assert list(folder.iterdir()) == inputs


@pytest.mark.parametrize("command", COMMANDS)
def test_any_one_allocation_may_fail(command, tmp_path):
    def run_failing(number):
        preload = {"LD_PRELOAD": str(BUILD / "lib/libfailing_new.so")}
        environment = os.environ | preload | {"CAULK_FAILING_NEW": str(number)}
        path = ROOT / "tests/snapshots/training.pickle.gz"
        return caulk(command, path, *output_of(command, tmp_path), env=environment)

    whole = run_failing(0)
    assert whole.returncode == 0
    calls = int(whole.stderr.split()[-1])
    failures = 0
    for number in range(1, calls, calls // int(os.environ.get("CAULK_FAILING_POINTS", "100"))):
        (tmp_path / "out.pickle").unlink(missing_ok=True)
        run = run_failing(number)
        # A sort can do without its buffer.
        if (run.returncode, run.stdout) != (0, whole.stdout):
            assert_clean_failure(run, tmp_path, [])
            failures += 1
    assert failures > 50


@pytest.mark.parametrize("command", ["replay", "convert"])
def test_under_a_limit_on_memory(command, trace, tmp_path):
    path = trace(";".join(f"alloc b{i} {1 + i % 5000}" for i in range(60_000)))
    for limit in range(4 * MIB, 512 * MIB, 3 * MIB):

        def cap(limit=limit):
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))

        run = caulk(command, path, *output_of(command, tmp_path), preexec_fn=cap)
        if run.returncode == 0:
            break
        assert_clean_failure(run, tmp_path, [path])
    assert run.returncode == 0 and limit > 4 * MIB
