"""The command, on a machine that runs out of memory."""

import resource

import pytest
from conftest import MIB, caulk


@pytest.mark.parametrize("command", ["replay", "diagnose", "convert"])
def test_it_exits_with_2_wherever_memory_runs_out(command, trace, tmp_path, is_sanitized):
    if is_sanitized:
        pytest.skip("the sanitizers cannot start under a limit on memory")
    path = trace(";".join(f"alloc b{i} {1 + i % 5000}" for i in range(60_000)))
    output = ["-o", tmp_path / "out.pickle"] if command == "convert" else []
    statuses = []
    for limit in range(4 * MIB, 512 * MIB, 3 * MIB):

        def cap(limit=limit):
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))

        run = caulk(command, path, *output, preexec_fn=cap)
        statuses.append(run.returncode)
        if run.returncode == 0:
            break
        assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1), run.stderr
        assert "too little memory" in run.stderr
        assert list(tmp_path.iterdir()) == [path]
    assert (statuses[0], statuses[-1]) == (2, 0)
