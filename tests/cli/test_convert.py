import gzip
import pickle
import pickletools
import resource
import signal
import subprocess

import pytest
from conftest import BUILD, MIB, ROOT, caulk, diagnosis, refusal, results
from test_snapshot import event, mid_run, segment
from test_text_trace import VERSION_1

DEMO = ROOT / "examples/sudden_request.trace"
WAITING = segment(0, 10) | {"blocks": [{"size": 5 * MIB, "state": "active_pending_free"}] * 2}


def convert(source, target, *options):
    run = caulk("convert", source, target, *options)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr
    return target


def answers(path):
    found = results("replay", path) + results("replay", path, "--empty-cache", "keep")
    return [each | {"trace": ""} for each in found + diagnosis(path)["devices"]]


def assert_round_trips(path, folder):
    expected = answers(path)
    for name in ("a.trace.zst", "b.pickle.gz", "c.trace"):
        path = convert(path, folder / name)
        assert answers(path) == expected, name


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(mid_run()),
        pickle.dumps({"segments": [WAITING], "device_traces": [[event("free_requested", 0, 5)]]}),
        VERSION_1,
        DEMO.read_text(),
        "caulk-trace 1\ndevice 2\nalloc a 32MiB\nrecord_stream a 1\nfree a\nalloc b 32MiB\n",
    ],
    ids=["snapshot", "pending", "every event", "demo", "record_stream"],
)
def test_a_round_trip_changes_no_result(write, tmp_path, content):
    assert_round_trips(write(content), tmp_path)


@pytest.mark.parametrize(("policy", "fails"), [("pytorch", True), ("caulk", False), ("bfc", False)])
def test_a_replay_becomes_a_snapshot_that_the_viewer_can_rewind(tmp_path, policy, fails):
    path = convert(DEMO, tmp_path / "out.pickle.gz", "--policy", policy, "--capacity", "8500MiB")
    content = gzip.decompress(path.read_bytes())
    assert max(opcode.proto for opcode, _, _ in pickletools.genops(content)) <= 4
    snapshot = pickle.loads(content)
    (events,) = snapshot["device_traces"]
    assert (events[-1]["action"] == "oom") == fails

    held, live = set(), {}
    for each in events:
        first = each.get("addr", 0) // MIB
        pages = set(range(first, first + each["size"] // MIB))
        if each["action"] in ("segment_alloc", "segment_map"):
            held |= pages
        elif each["action"] in ("segment_free", "segment_unmap"):
            held -= pages
        elif each["action"] == "alloc":
            assert pages <= held and each["addr"] < 2**53
            live[each["addr"]] = each["size"]
        elif each["action"] == "free_completed":
            del live[each["addr"]]
    assert len(held) == sum(each["total_size"] for each in snapshot["segments"]) // MIB
    blocks = [block for each in snapshot["segments"] for block in each["blocks"]]
    assert live == {b["address"]: b["requested_size"] for b in blocks if b["state"] != "inactive"}


def test_it_never_replaces_its_input(trace, tmp_path):
    path = trace("alloc a 1")
    (tmp_path / "link").symlink_to(path)
    (tmp_path / "twin").hardlink_to(path)
    for name in (path.name, "link", "twin"):
        assert "is the input" in refusal("convert", path, tmp_path / name)


@pytest.mark.parametrize("on_limit", [signal.SIG_IGN, signal.SIG_DFL], ids=["fails", "is killed"])
def test_it_never_leaves_half_a_file(write, tmp_path, on_limit):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, on_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    earlier = write("earlier", "out.trace")
    assert caulk("convert", DEMO, earlier, preexec_fn=fill_the_disk).returncode != 0
    assert earlier.read_text() == "earlier"
    if on_limit == signal.SIG_IGN:
        assert list(tmp_path.iterdir()) == [earlier]


def test_bad_usage(tmp_path):
    assert "No such file" in refusal("convert", DEMO, tmp_path / "absent/out")
    assert "convert writes a snapshot" in refusal("convert", DEMO, tmp_path / "out.json")
    assert not list(tmp_path.iterdir())
    assert caulk("convert", DEMO, "-").stdout.startswith("caulk-trace 1")


def test_each_device_keeps_its_policy(trace, tmp_path):
    assert_round_trips(
        trace("policy bfc;alloc a 1GiB;device 1;policy caulk;alloc a 1GiB"), tmp_path
    )


def test_a_replay_records_the_card_that_it_ran_on(trace, tmp_path):
    failed = trace("card 8GiB;alloc a 7GiB;oom 2GiB room=8GiB")
    larger = convert(failed, tmp_path / "out", "--policy", "caulk", "--capacity", "24GiB")
    assert [(each["fits"], each["capacity"]) for each in results("replay", larger)] == [
        (True, 24 << 30)
    ]


def test_a_replay_that_ends_early_says_so(trace):
    path = trace("alloc a 1GiB;oom 1GiB;alloc b 8GiB;free a")
    run = caulk("convert", path, "-", "--policy", "caulk", "--capacity", "4GiB")
    assert "its history ends there" in run.stderr


def test_standard_output_is_never_replaced(write):
    path = write("earlier\n", "log")
    with path.open("a") as log:
        subprocess.run(
            [BUILD / "bin/caulk", "convert", DEMO, "/dev/stdout"], stdout=log, check=True
        )
    assert path.read_text().startswith("earlier\ncaulk-trace 1")


def test_no_batch_of_a_long_list_is_more_than_memory_viz_can_take(trace, tmp_path):
    events = 3000
    source = trace("".join(f"alloc b{i} 512\n" for i in range(events)))
    assert caulk("convert", source, tmp_path / "long.pickle").returncode == 0

    data = (tmp_path / "long.pickle").read_bytes()
    batches = [0]
    for opcode, _, _ in pickletools.genops(data):
        if opcode.name == "MARK":
            batches.append(0)
        elif opcode.name in ("APPENDS", "SETITEMS"):
            assert batches.pop() <= 1000
        batches[-1] += opcode.name == "EMPTY_DICT"
    assert (
        sum(each["action"] == "alloc" for each in pickle.loads(data)["device_traces"][0]) == events
    )
