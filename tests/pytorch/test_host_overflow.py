"""Whole jobs under `caulk run --overflow`, on a card of 8 GiB."""

import re

import pytest
from conftest import GIB, caulk, diagnosis, lead, results

pytest_plugins = ["whole_jobs"]
OVERFLOW = "--overflow=8GiB"
PRELUDE = """
    import torch, caulk
    def gib(count): return torch.empty(int(count * 2**30), dtype=torch.uint8, device="cuda")
"""
SPIKE = """
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4))).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(12):
        before = caulk.overflow_stats().requests
        rows = 500_000 if step == 9 else 20_000
        model(torch.empty(rows, 1024, device="cuda")).sum().backward()
        optimizer.step()
        print(caulk.overflow_stats().requests > before, caulk.overflow_stats().current)
    print(torch.cuda.memory_stats()["num_ooms"], torch.cuda.mem_get_info()[1])
"""


def test_a_spike_is_survived_told_of_and_diagnosed(run_job, folder):
    job = run_job(PRELUDE + SPIKE, OVERFLOW, "--trace")

    assert job.stdout.splitlines() == [f"{step == 9} 0" for step in range(12)] + [f"0 {8 * GIB}"]
    assert re.search(r"is full, so .* of a tensor from job.py:\d+ is in host memory", job.stderr)
    assert job.stderr.count("is full") == job.stderr.count("no longer uses host memory")
    (snapshot,) = folder.glob("*overflow.pickle")
    device = lead(snapshot)
    assert (device["verdict"], device["failure"]["overflowed"]) == ("spike", True)
    assert device["held_by"] and "--overflow" not in device["findings"][0]["advice"]

    (trace,) = folder.glob("*.trace")
    (replayed,) = results("replay", trace)[:1]
    assert replayed["fits"] and replayed["peak_overflow"] >= lead(trace)["peak_overflow"] > 0


def test_a_leak_still_ends_in_the_usual_error_and_diagnosis(run_job, folder):
    job = run_job(
        PRELUDE
        + """
    held = []
    while True:
        gib(0.1)
        held.append(gib(0.5))
    """,
        OVERFLOW,
        status=1,
    )
    assert "OutOfMemoryError: CUDA out of memory" in job.stderr
    assert "LEAK" in job.stderr and "gib(0.5).cpu()" in job.stderr
    found = diagnosis(folder)
    device = found["devices"][found["lead"]]
    assert (device["verdict"], device["failure"]["survived"]) == ("leak", False)
    assert device["peak_overflow"] > 7 * GIB
    assert '"too_large"' in caulk("explain", "--json", input=job.stderr).stdout


def test_garbage_goes_first(run_job):
    job = run_job(
        PRELUDE
        + """
    import gc
    gc.disable()
    for _ in range(6):
        cycle = [gib(3)]
        cycle.append(cycle)
    print(caulk.overflow_stats().requests)
    """,
        OVERFLOW,
    )
    assert job.stdout == "0\n" and "collecting garbage saved the job" in job.stderr


@pytest.mark.parametrize(
    ("machine", "reason"),
    [
        ({"CAULK_SIMULATED_GPU_HOST_PAGES": "absent"}, "cannot map the host's pages"),
        ({"CAULK_SIMULATED_GPU_HOST_PAGES": "refused"}, "cuMemCreate"),
        ({"CAULK_SIMULATED_GPU_FAULT": "seam"}, "a copy across the seam went wrong"),
        ({"CAULK_SIMULATED_GPU_HOST_PAGES": "refused_by_node"}, None),
    ],
)
def test_a_machine_that_cannot_says_why_once(run_job, machine, reason):
    source = PRELUDE + "    gib(1), gib(1), print('goes on'), gib(9)\n"
    job = run_job(source, OVERFLOW, "--history=0", status=int(reason is not None), **machine)
    assert job.stdout == "goes on\n"
    reasons = re.findall("goes on without overflow: (.*)", job.stderr)
    assert [reason in each for each in reasons] == [True] * (reason is not None)
