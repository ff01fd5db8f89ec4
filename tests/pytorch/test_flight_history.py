"""The history that libcaulk keeps under `caulk run`, beside the one that PyTorch would."""

import ast
import pickle

import pytest
from conftest import MIB, lead
from harness import MINOR

pytest_plugins = ["recorded_jobs"]
AT_EXIT = ("caulk", "--dump-at-exit")

EVERY_KIND_OF_CALLER = """
        import asyncio, pickle, threading
        torch.cuda.memory._record_memory_history(context="alloc", stacks="python")
        class Twice(torch.autograd.Function):
            forward = staticmethod(lambda context, x: x * 2)
            backward = staticmethod(lambda context, gradient: gradient * 2)
        def generated():
            while True: yield gib(0.01)
        async def awaited(): return gib(0.02)
        def compiled(x):
            x = x.sin()
            torch._dynamo.graph_break()
            return x.cos()
        weight, running = torch.ones(1 << 20, device="cuda", requires_grad=True), generated()
        side, pool = torch.cuda.Stream(), torch.cuda.MemPool()
        for turn in range(3):
            Twice.apply(weight).sum().backward()
            kept = next(running), asyncio.run(awaited())
            thread = threading.Thread(target=next, args=[running])
            thread.start(), thread.join()
            torch.compile(compiled, backend="aot_eager")(weight)
            torch._dynamo.reset()
            exec(compile("\\n" * turn + "gib(0.03)", f"made{turn}.py", "exec"))
            with torch.cuda.stream(side): gib(0.04)
            with torch.cuda.use_mem_pool(pool): gib(0.05)
            gib(0.06).record_stream(side)
            torch.cuda.synchronize(), torch.cuda.empty_cache()
        fail()
        with open(__file__ + ".own", "wb") as file: pickle.dump(torch.cuda.memory._snapshot(), file)
        signal.raise_signal(signal.SIGUSR2)
"""


def places(record):
    return [(each["filename"], each["line"], each["name"]) for each in record.get("frames", ())]


def test_it_has_the_events_stacks_and_segments_that_pytorchs_capture_gives(run, tmp_path):
    result = run(EVERY_KIND_OF_CALLER)
    assert result.status == 0, result.errors
    ours = result.snapshots["signal1"]
    theirs = pickle.loads(next(tmp_path.glob("*.own")).read_bytes())

    events, expected = ours["device_traces"][0], theirs["device_traces"][0]
    assert len(events) == len(expected) > 100
    for event, other in zip(events, expected, strict=True):
        assert places(event) == places(other)
        assert abs(event.pop("time_us") - other["time_us"]) < 10**7
        assert all(
            value == other.get(key, value) for key, value in event.items() if key != "frames"
        )

    def outline(snapshot):
        keys = ("address", "size", "requested_size", "state")
        return [
            {key: each[key] for key in ours["segments"][0] if key not in ("blocks", "frames")}
            | {"blocks": [[*map(block.get, keys), places(block)] for block in each["blocks"]]}
            for each in snapshot["segments"]
        ]

    assert outline(ours) == outline(theirs)


def test_the_programs_own_history_and_the_recorders_leave_each_other_alone(run):
    job = """
        def own():
            return [each["action"] for each in torch.cuda.memory._snapshot()["device_traces"][0]]
        kept = gib(0.001)
        seen = [own()]
        torch.cuda.memory._record_memory_history(max_entries=1, stacks="python")
        gib(0.0005)
        seen.append(own())
        torch.cuda.memory._record_memory_history(None)
        with torch.profiler.record_function("forward"): gib(0.0005)
        print(seen)
    """
    result = run(job, *AT_EXIT)

    assert ast.literal_eval(result.output) == [[], ["free_completed"]]
    snapshot = result.snapshots["exit"]
    requests = [each for each in snapshot["device_traces"][0] if each["action"] == "alloc"]
    assert [each["frames"][0]["name"] for each in requests] == ["gib"] * 3
    assert [each["stage"] for each in snapshot["external_annotations"]] == ["START", "END"]


def test_a_short_history_still_has_every_step_and_shows_a_slow_leak(run, write):
    job = """
        weight = torch.zeros(1 << 18, device="cuda", requires_grad=True)
        optimizer, samples = torch.optim.SGD([weight]), []
        for step in range(200):
            gib(2 if step == 30 else 1)
            if step % 20 == 0:
                samples.append(gib(1 / 16))
            optimizer.step()
    """
    result = run(job, *AT_EXIT, "--history=40")

    snapshot, device = result.snapshots["exit"], result.notes("exit", "device")
    assert device["has_wrapped"]
    assert len(snapshot["device_traces"][0]) + len(snapshot["external_annotations"]) == 40
    kept = [MIB + 64 * MIB * ((step + 19) // 20) for step in range(200)]
    assert device["steps"] == {
        "stride": 1,
        "least": [0, *kept[1:]],
        "greatest": [each + (2048 if step == 30 else 1024) * MIB for step, each in enumerate(kept)],
    }
    (leak,) = lead(write(pickle.dumps(snapshot)))["findings"]
    assert (leak["kind"], leak["held_by"][0]["name"]) == ("leak", "samples[…]")


@pytest.mark.skipif(MINOR < 10, reason="user metadata came in 2.10")
def test_a_text_of_any_length_and_any_bytes_is_kept_only_if_public(run):
    job = """
        gib(0.001)
        for text in ("forward", "é" * 250 + "x", "x" + "é" * 9999, ""):
            torch.cuda.memory._set_memory_metadata(text)
            with torch.profiler.record_function(text): gib(0.001)
    """
    snapshot = run(job, *AT_EXIT).snapshots["exit"]

    requests = [each for each in snapshot["device_traces"][0] if each["action"] == "alloc"]
    assert [each.get("user_metadata") for each in requests] == [None, "forward", None, None, None]
    assert {each["name"] for each in snapshot["external_annotations"]} == {"forward"}


def test_a_disk_that_fills_among_the_events_leaves_no_file_and_a_running_job(run):
    job = """
        import resource
        for _ in range(20_000): gib(0.001)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        fail()
        gib(1)
    """
    result = run(job)

    assert (result.status, result.snapshots) == (0, {})
    assert "could not write" in result.errors and "File too large" in result.errors
