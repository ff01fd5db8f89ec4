import collections
import pickle

import pytest
from conftest import GIB, MIB, ROOT, caulk, diagnosis, lead, refusal, screen
from recording import TORCH, Recording, layer, line, optimizer, weights

DEMO = ROOT / "examples/sudden_request.trace"


def leaking(steps=20, mib=3, stack=None, first_lines=()):
    run = Recording(*first_lines)
    for _ in range(steps):
        run.step()
        run.alloc(mib, stack or line(30))
    return run


def pinning(*first_lines, file="/work/train.py"):
    run = Recording(*first_lines)
    run.free(run.alloc(4000, line(5, file)))
    run.alloc(4, line(6, file))
    run.oom(4000, line(5, file), 6000)
    return run


def test_a_leak_has_its_line_its_rate_and_the_time_left(save):
    (leak,) = lead(save(leaking()), "--capacity", "1GiB")["findings"]
    assert (leak["kind"], leak["site"]) == ("leak", ["/work/train.py:30"])
    assert (leak["bytes_per_step"], leak["steps_left"]) == (3 * MIB, (1024 - 57 - 56) // 3)
    assert "each free GiB lasts about 341 steps" in screen("diagnose", save(leaking()))


def test_the_line_that_keeps_is_told_from_the_line_that_allocates(save):
    run = Recording()
    for _ in range(10):
        run.step()
        run.alloc(16, layer(40, line(31)))
        run.alloc(4 / MIB, line(32))
    (leak,) = lead(save(run))["findings"]
    assert leak["allocated_at"] == ["/work/model.py:40", "/work/train.py:31"]
    assert leak["site"] == leak["kept_at"] == ["/work/train.py:32"]
    assert "detach" in leak["advice"]


@pytest.mark.parametrize("length", [3, 20, 36])
def test_a_queue_is_no_leak(save, length):
    run, queue = Recording(), collections.deque()
    for _ in range(40):
        run.step()
        queue.append(run.alloc(4, line(30)))
        if len(queue) > length:
            run.free(queue.popleft())
    assert lead(save(run))["verdict"] == "healthy"


def test_nor_is_a_queue_that_is_longer_than_the_history(save):
    run = Recording()
    queue = collections.deque(run.alloc(4, verb="live") for _ in range(100))
    for _ in range(40):
        run.step()
        queue.append(run.alloc(4, line(30)))
        run.free(queue.popleft())
    assert lead(save(run))["verdict"] == "healthy"


@pytest.mark.parametrize(
    "keeps", [lambda step: step < 10, lambda step: step in (0, 1, 2, 3, 5, 8, 14, 33)]
)
def test_nor_is_a_cache_that_fills(save, keeps):
    run = Recording()
    for step in range(40):
        run.step()
        if keeps(step):
            run.alloc(4, line(30))
    assert lead(save(run))["verdict"] == "healthy"


def test_a_leak_that_starts_late_or_comes_once_an_epoch(save):
    late, rare = Recording(), Recording()
    for step in range(60):
        for run, keeps in ((late, step >= 35), (rare, step % 10 == 9)):
            run.step()
            if keeps:
                run.alloc(4, line(30))
    for run in (late, rare):
        assert lead(save(run))["findings"][0]["bytes_per_step"] == 4 * MIB


def test_steps_are_found_with_no_stacks_or_from_marks(trace):
    steps = [f"alloc t {60 + i % 7}MiB;alloc k{i} 2MiB;free t" for i in range(30)]
    assert lead(trace(";".join(steps)))["findings"][0]["bytes_per_step"] == 2 * MIB
    marked = [f"mark step_{i};{steps[2 * i]};{steps[2 * i + 1]}" for i in range(15)]
    assert lead(trace(";".join(marked)))["findings"][0]["bytes_per_step"] == 4 * MIB


@pytest.mark.parametrize(
    "outer",
    [
        [("/usr/lib/python3.12/runpy.py", 88, "_run_code")],
        [("/work/start.py", 3, "<module>")],
    ],
)
def test_the_users_code_may_be_an_installed_package(save, outer):
    package = "/env/lib/python3.12/site-packages"
    own = f"{package}/trainer/loop.py"
    run = Recording()
    for _ in range(10):
        run.free(run.alloc(50, line(8, own) + outer))
        run.alloc(3, line(7, f"{package}/einops/ops.py") + line(9, own) + outer)
    assert lead(save(run))["findings"][0]["site"][0] == f"{own}:9"


def test_a_folder_named_torch_is_still_the_users(save):
    stack = [(f"{TORCH}/functional.py", 1, "einsum"), ("/home/me/torch/train.py", 30, "main")]
    assert lead(save(leaking(stack=stack)))["findings"][0]["site"] == ["/home/me/torch/train.py:30"]


def test_fragmentation_names_the_pin_and_a_tested_setting(save):
    device = lead(save(pinning()))
    finding = device["findings"][0]
    assert (finding["kind"], finding["bytes"]) == ("fragmentation", 3996 * MIB)
    assert (finding["site"], device["failure"]["site"]) == (
        ["/work/train.py:6"],
        ["/work/train.py:5"],
    )
    assert "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True" in finding["advice"]
    trials = {trial["policy"]: trial for trial in device["trials"]}
    assert (trials["pytorch"]["fits"], trials["pytorch"]["needs"]) == (False, 8000 * MIB)
    assert trials["caulk"]["cures"]


@pytest.mark.parametrize(
    ("first_lines", "file", "advice"),
    [
        ((), r"C:\me\train.py", "set PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128"),
        (("pytorch 2.0.1",), "/work/train.py", "CONF=max_split_size_mb:128"),
        ((), "/tmp/ipykernel_7/123.py", "%env PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"),
    ],
)
def test_advice_fits_the_version_and_the_shell(save, first_lines, file, advice):
    assert advice in lead(save(pinning(*first_lines, file=file)))["findings"][0]["advice"]


def test_a_failure_that_does_not_replay_is_promised_nothing(save):
    run = Recording("layout", "segment 0x10000000000 4000MiB", "live 0x10000000000 4MiB")
    run.oom(4000, line(5), 6000)
    device = lead(save(run))
    assert device["verdict"] == "fragmentation"
    assert "does not reproduce" in device["findings"][0]["advice"]
    assert "ALLOC_CONF" not in device["findings"][0]["advice"]
    assert not any(trial["cures"] for trial in device["trials"])


def test_a_first_step_is_not_cured_by_getting_past_one_request(save):
    run = Recording()
    run.alloc(2000, weights(line(1)))
    run.free(run.alloc(1000, layer(10, line(2))))
    run.alloc(4, layer(11, line(2)))
    run.alloc(2000)
    run.oom(1000, optimizer(line(3)), 5900)
    device = lead(save(run))
    too_large = device["findings"][0]
    assert (too_large["kind"], too_large["estimated_need"]) == ("too_large", 8004 * MIB)
    assert any(trial["fits"] for trial in device["trials"])
    assert not any(trial["cures"] for trial in device["trials"])


def test_steps_without_an_optimizer_await_no_state(save):
    run = Recording()
    run.alloc(1000, weights(line(1)))
    for _ in range(3):
        run.step()
    run.free(run.alloc(3000, line(5)))
    run.alloc(30, line(6))
    run.oom(3000, line(5), 5000)
    assert any(trial["cures"] for trial in lead(save(run))["trials"])


def test_the_parts_of_reserved_memory(write):
    def segment(index, *blocks, **fields):
        return {
            "address": (index + 1) << 32,
            "total_size": sum(size for size, _ in blocks) * MIB,
            "blocks": [
                {"size": size * MIB, "requested_size": size * MIB - 100, "state": state}
                for size, state in blocks
            ],
            **fields,
        }

    live, free = "active_allocated", "inactive"
    segments = [
        segment(0, (10, live), (11, free)),
        segment(1, (2000, free)),
        segment(2, (10, live), (13, free), stream=7),
        segment(3, (14, free), segment_pool_id=(1, 0)),
        segment(4, (15, "active_pending_free")),
        segment(5, (5, live), (55, free), is_expandable=True),
    ]
    path = write(pickle.dumps({"segments": segments}))
    device = lead(path)
    assert device["breakdown"] == {
        "reserved": 2133 * MIB,
        "requested": 25 * MIB - 300,
        "rounding": 300,
        "pinned": (11 + 15) * MIB,
        "other_streams": 13 * MIB,
        "private_pools": 14 * MIB,
        "pending_frees": 15 * MIB,
        "releasable": 2040 * MIB,
    }
    # Releasable cache is no fragmentation, and with no history nothing more can be said.
    assert device["verdict"] == "unknown"
    assert "caulk run" in screen("diagnose", path)


@pytest.mark.parametrize(
    ("events", "options", "verdict"),
    [
        ("alloc a 1GiB;oom 20GiB room=7GiB", [], "oversized_request"),
        ("alloc a 6GiB;oom 2GiB room=7GiB", [], "too_large"),
        ("alloc a 6GiB;oom 2GiB room=7GiB", ["--capacity", "8GiB"], "too_large"),
        ("alloc a 6GiB;oom 2GiB room=7GiB", ["--capacity", "24GiB"], "external"),
        ("limit 2GiB;alloc a 1GiB;oom 2GiB room=7GiB", [], "limit"),
        ("alloc a 1GiB;oom 2GiB room=7GiB", [], "unexplained"),
        ("alloc a 1GiB;oom 2GiB", [], "unknown"),
        ("alloc a 6GiB;oom 2GiB room=7GiB;free a;alloc b 2GiB", [], "recovered"),
        ("alloc a 6GiB;alloc b 3GiB", [], "healthy"),
        ("alloc a 6GiB;alloc b 3GiB", ["--capacity", "8GiB"], "too_large"),
    ],
)
def test_the_verdict_of_one_moment(trace, events, options, verdict):
    assert lead(trace(events), *options)["verdict"] == verdict


def test_a_failure_that_is_only_predicted_says_so():
    assert lead(DEMO)["failure"]["predicted"]
    assert screen("diagnose", DEMO).startswith("In a replay, GPU 0 ran out of memory through FRAG")


def test_a_spike_but_not_steady_growth(save):
    def verdict(scales):
        run = Recording()
        for scale in scales[:-1]:
            run.step(scale)
        run.alloc(8 * scales[-1], layer(10, line(20)))
        run.oom(40 * scales[-1], layer(11, line(20)), 47 * scales[-1])
        return lead(save(run))["verdict"]

    assert verdict([1, 2, 1, 1, 2, 1, 20]) == "spike"
    assert verdict(list(range(10, 21))) == "too_large"


def test_a_folder_gets_one_answer_that_names_the_odd_rank(save, tmp_path):
    for rank in range(12):
        save(leaking(mib=3 if rank == 10 else 1 / MIB), f"rank{rank}")
    (tmp_path / "notes.txt").write_text("not a trace")
    found = diagnosis(tmp_path)
    assert (found["verdict"], found["lead"], found["odd"]) == ("leak", 10, [10])
    run = caulk("diagnose", tmp_path)
    assert "The odd one out: GPU 0 of rank10." in run.stdout
    assert "left out" in run.stderr and "notes.txt" in run.stderr


def test_checks_for_a_ci_job(save):
    path = save(leaking())

    def status(*options):
        return caulk("diagnose", path, *options).returncode

    assert [status("--fail-on", kinds) for kinds in ("leak", "spike,oom", "spike,leak")] == [
        1,
        0,
        1,
    ]
    assert [status("--budget", size) for size in ("100MiB", "1 GiB")] == [1, 0]
    assert "'leek' is not oom" in refusal("diagnose", path, "--fail-on", "leek")


def test_a_baseline_shows_what_changed_though_lines_have_moved(save):
    def version(shift, mib):
        run = Recording()
        for number, size in ((5, 100), (6, mib)):
            run.alloc(size, line(number + shift))
        return run

    found = diagnosis(save(version(3, 1024)), "--baseline", save(version(0, 24), "old"))
    (change,) = found["baseline"]["changes"]
    assert (change["site"], change["before"], change["after"]) == (
        ["/work/train.py:9"],
        24 * MIB,
        GIB,
    )


def test_text_from_a_trace_cannot_steer_the_terminal(save):
    name = "/work/\x1b[2Jx\ny\u202e\udcff\u4e2d.py"
    path = save(leaking(stack=line(30, name), first_lines=["caveat %1B[31m"]))
    for options in ([], ["--json"]):
        output = caulk("diagnose", path, *options).stdout
        assert "\x1b" not in output and "\u202e" not in output
    assert "\\x1b[2Jx\\x0ay\\xe2\\x80\\xae\\xff\u4e2d.py:30" in screen("diagnose", path)


def test_nothing_to_diagnose(tmp_path, write):
    assert "holds no recording" in refusal("diagnose", tmp_path)
    assert "no GPU memory" in refusal("diagnose", write(pickle.dumps({"segments": []})))
    assert "on device 5" in refusal("diagnose", DEMO, "--device", 5)
