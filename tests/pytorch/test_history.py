import ctypes
import pickle

import pytest
from conftest import BUILD, MIB, results, screen
from harness import MINOR, as_native, in_child, keep_busy, mib, torch, under


def record(**options):
    torch.cuda.memory._record_memory_history(stacks="python", **options)


def events():
    return torch.cuda.memory._snapshot()["device_traces"][0]


def test_events_and_stacks_are_the_native_ones():
    def program():
        record()
        kept, side = mib(3), torch.cuda.Stream()
        waiting = mib(0.25)
        keep_busy(side)
        waiting.record_stream(side)
        del waiting
        with pytest.raises(torch.OutOfMemoryError):
            mib(9000)
        torch.cuda.empty_cache()
        of_blocks = [each for each in events() if not each["action"].startswith("segment")]
        return kept.numel(), sorted(
            (each["action"], each["size"], each["frames"][0]["name"])
            for each in of_blocks
            if each["action"] != "free_completed"
        )

    assert as_native(program)[1] == [
        ("alloc", MIB // 4, "mib"),
        ("alloc", 3 * MIB, "mib"),
        ("free_requested", MIB // 4, "program"),
        ("oom", 9000 * MIB, "mib"),
    ]


@in_child()
def test_the_history_is_bounded_and_can_be_turned_off():
    record(max_entries=10)
    for size in range(1, 100):
        mib(size / 100)
    assert [len(events()), events()[-2]["size"]] == [10, int(0.99 * MIB)]
    torch.cuda.memory._record_memory_history(None)
    mib(1)
    assert events() == []


@pytest.mark.parametrize("way_in", ["caulk", "segments"])
def test_memory_viz_and_caulk_open_a_snapshot(way_in, tmp_path):
    path = tmp_path / "snapshot.pickle"

    def program():
        record()
        held = [mib(size) for size in (0.1, 0.2, 5, 70, 300)]
        del held[3]
        with torch.profiler.record_function("phase"):
            held.append(mib(200))
        torch.cuda.memory._dump_snapshot(str(path))
        return torch.cuda.memory_reserved(), torch.cuda.memory_allocated()

    reserved, allocated = under(way_in, program)
    snapshot = pickle.loads(path.read_bytes())
    segments = snapshot["segments"]
    assert sum(each["total_size"] for each in segments) == reserved
    assert sum(each["allocated_size"] for each in segments) == allocated
    for segment in segments:
        assert sum(block["size"] for block in segment["blocks"]) == segment["total_size"]
        assert all(block["frames"] for block in segment["blocks"] if block["state"] != "inactive")
    assert [each["stage"] for each in snapshot["external_annotations"]] == ["START", "END"]

    viewer = torch.cuda._memory_viz
    assert "total_allocated: 505.3MiB" in viewer.segsum(snapshot)
    assert "200.0MiB" in viewer.trace(snapshot)
    assert results("replay", path, policies=["caulk"])[0]["peak_allocated"] == allocated


@pytest.mark.skipif(MINOR < 10, reason="user metadata came in 2.10")
def test_events_keep_the_label_of_their_time():
    def program():
        record()
        for label in (None, "first", "second", ""):
            if label is not None:
                torch.cuda.memory._set_memory_metadata(label)
            mib(1)
        allocations = (each for each in events() if each["action"] == "alloc")
        return [(each["user_metadata"], each["compile_context"]) for each in allocations]

    assert as_native(program) == [(label, "N/A") for label in ("", "first", "second", "")]


@pytest.mark.skipif(not hasattr(torch.cuda.memory, "_annotate_tensor"), reason="it came later")
def test_a_live_tensor_can_be_annotated():
    def program():
        record()
        torch.cuda.memory._set_memory_metadata("when made")
        tensor = mib(3.0001)
        torch.cuda.memory._annotate_tensor(tensor[5:], "afterwards")
        with pytest.raises(RuntimeError, match="no live allocation"):
            torch._C._cuda_annotateMemory(tensor.data_ptr() + 512, "inside")
        (event,) = (each for each in events() if each["action"] == "annotate")
        names = [frame["name"] for frame in event["frames"]][:2]
        return event["addr"] - tensor.data_ptr(), event["size"], event["user_metadata"], names

    assert as_native(program)[2] == "afterwards"


@pytest.mark.skipif(MINOR < 10, reason="user metadata came in 2.10")
@pytest.mark.parametrize("way_in", ["native", "caulk"])
def test_a_diagnosis_shows_the_label_that_a_line_always_had(way_in, tmp_path):
    def program():
        record()
        held = []
        for step in range(2):
            torch.cuda.memory._set_memory_metadata("kv cache")
            held.append(mib(2000))
            torch.cuda.memory._set_memory_metadata(f"step {step}")
            held.append(mib(1500))
        with pytest.raises(torch.OutOfMemoryError):
            mib(1500)
        torch.cuda.memory._dump_snapshot(str(tmp_path / "job.pickle"))

    under(way_in, program)
    for name in ("job.trace", "again.pickle"):
        screen("convert", tmp_path / "job.pickle", tmp_path / name)
    for name in ("job.pickle", "job.trace", "again.pickle"):
        said = screen("diagnose", tmp_path / name)
        assert '("kv cache")' in said and '("step' not in said


def test_a_tracker_that_throws_harms_neither_the_job_nor_other_trackers(capfd):
    def program():
        torch.cuda.init()
        events = ctypes.c_int()
        ctypes.CDLL(str(BUILD / "lib/libtrackers.so")).attach_trackers(ctypes.byref(events))
        mib(40)
        return events.value, torch.cuda.max_memory_allocated()

    # The pages, the allocation, and the two halves of the free.
    assert under("caulk", program) == (4, 40 * MIB)
    assert capfd.readouterr().err.count("a trace tracker threw an exception") == 1


def test_a_block_that_was_pending_before_recording_is_not_freed_again():
    def program():
        side, shared = torch.cuda.Stream(), mib(40)
        keep_busy(side)
        shared.record_stream(side)
        del shared
        torch.cuda.memory._record_memory_history(context=None)
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        events = torch.cuda.memory._snapshot()["device_traces"][0]
        return [each["action"] for each in events if each["action"].startswith("free")]

    assert as_native(program) == ["free_completed"]


def test_the_first_event_may_be_the_free_of_a_block_that_was_shared_before():
    def program():
        side, shared, _unshared = torch.cuda.Stream(), mib(3), mib(5)
        keep_busy(side)
        shared.record_stream(side)
        record()
        del shared
        return [each["size"] for each in events() if each["action"] == "free_requested"]

    assert as_native(program) == [3 * MIB]
