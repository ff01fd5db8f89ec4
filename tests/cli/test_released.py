"""Files that earlier releases wrote open whole. The figures follow from the programs there."""

import pickle
import re

import pytest
from conftest import MIB, ROOT, caulk, lead, results
from test_convert import assert_round_trips, convert

RELEASED = ROOT / "tests/released"
FIRST, WITH_HOLDERS = "b46fc4b", "2d2a82d"
OF_ALLOCATOR = ["allocator.trace", "allocator.converted.pickle"]
OF_RECORDER = ["recorder.pickle", "recorder.converted.trace"]
TRAIN = "/tmp/job/train.py"
DEFAULTS = [
    ("through", "tensor"),
    ("kind", "variable"),
    ("form", "replaces"),
    ("local_ranks", 1),
    ("visible_devices", 1),
]
each_release = pytest.mark.parametrize("release", [FIRST, WITH_HOLDERS])


def as_trace(path):
    run = caulk("convert", path, "-")
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


def lines_of(text, without=()):
    """Blocks are named by their order, since a conversion may give them other names."""
    names, lines = {}, []
    for verb, *words in map(str.split, text.splitlines()):
        if verb in ("alloc", "live"):
            names[words[0]] = f"b{sum(each.startswith(('alloc ', 'live ')) for each in lines)}"
        if verb not in without:
            kept = [names.get(word, word) for word in words if not word.startswith("block=")]
            lines.append(" ".join([verb, *kept]))
    return lines


def assert_has_lines(path, expected, lost=(), added=()):
    """Declarations may move, but events keep their order."""
    declaration = re.compile("(card|policy|pool) ")
    ours, theirs = lines_of(as_trace(path), added), lines_of(expected, lost)
    for lines in (ours, theirs):
        lines.sort(key=lambda line: line if declaration.match(line) else "")
    assert ours == theirs


def test_every_stored_file_is_tested():
    stored = {path.relative_to(RELEASED).parts for path in RELEASED.glob("[0-9a-f]*/*")}
    names = OF_ALLOCATOR + OF_RECORDER
    assert stored == {(release, name) for release in (FIRST, WITH_HOLDERS) for name in names}


@each_release
@pytest.mark.parametrize("name", OF_ALLOCATOR + OF_RECORDER)
def test_a_round_trip_changes_no_result(tmp_path, release, name):
    assert_round_trips(RELEASED / release / name, tmp_path)


@pytest.mark.parametrize("name", OF_ALLOCATOR)
@pytest.mark.parametrize(
    ("release", "policy", "operations", "overflow"),
    [
        (FIRST, "caulk:backing=pages,page_size=2MiB", 14, 0),
        (WITH_HOLDERS, "caulk:backing=pages,overflow=64MiB", 24, 36 * MIB),
    ],
)
def test_the_allocators_trace_ends_in_its_refusal(name, release, policy, operations, overflow):
    path = RELEASED / release / name
    replay = results("replay", path)[0]
    assert (replay["policy"], replay["operations"]) == (policy, operations)
    assert (replay["capacity"], replay["peak_requested"]) == (256 * MIB, 300 * MIB)
    failure = replay["failure"]
    assert failure["operation"] == operations - 1
    assert (failure["request"], failure["allocated"]) == (120 * MIB, 180 * MIB)

    device = lead(path)
    assert (device["verdict"], device["failure"]["request"]) == ("too_large", 120 * MIB)
    assert (device["room"], device["peak_overflow"]) == (256 * MIB, overflow)
    assert device["findings"][0]["shortfall"] == 44 * MIB


@each_release
def test_every_line_of_the_allocators_trace_is_read_and_kept(tmp_path, release):
    path = RELEASED / release / "allocator.trace"
    # The trace says when the shared block came back, which makes its `record_stream` needless.
    assert_has_lines(path, path.read_text(), lost=["record_stream"], added=["peak_overflow"])
    # A snapshot has a layout, and keeps only the peak of the overflow.
    assert_has_lines(
        convert(path, tmp_path / "copy.pickle"),
        path.read_text(),
        lost=["record_stream", "overflow"],
        added=["peak_overflow", "layout", "obtain", "release"],
    )


@each_release
@pytest.mark.parametrize("name", OF_RECORDER)
def test_the_recorders_snapshot_shows_its_leak(release, name):
    path = RELEASED / release / name
    replay = results("replay", path)[0]
    assert (replay["policy"], replay["operations"]) == ("caulk:backing=pages", 37)
    assert (replay["capacity"], replay["peak_requested"]) == (256 * MIB, 264 * MIB)
    assert (replay["failure"]["request"], replay["failure"]["allocated"]) == (16 * MIB, 248 * MIB)

    device = lead(path)
    leak = device["findings"][0]
    assert (device["verdict"], leak["bytes_per_step"]) == ("leak", 16 * MIB)
    assert leak["allocated_at"] == device["failure"]["site"] == [f"{TRAIN}:13", f"{TRAIN}:18"]
    named = [
        ("outputs[…]", 176 * MIB, [4, MIB], "float32", f"{TRAIN}:13"),
        ("weights", 64 * MIB, [64 * MIB], "uint8", f"{TRAIN}:9"),
        ("batch", 8 * MIB, [8 * MIB], "uint8", f"{TRAIN}:12"),
    ]
    keys = ["name", "bytes", "shape", "dtype", "kept_at"]
    holders = [tuple(holder[key] for key in keys) for holder in device["held_by"]]
    assert holders == (named if release == WITH_HOLDERS else [])


@each_release
def test_every_line_of_a_converted_snapshot_is_read_and_kept(tmp_path, release):
    path = RELEASED / release / "recorder.converted.trace"
    assert as_trace(path) == path.read_text()
    assert as_trace(convert(path, tmp_path / "copy.pickle")) == path.read_text()


def assert_within(stored, found):
    """A converted file leaves out the notes that have their defaults."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            if key == "addresses":
                assert sorted(value) == sorted(found[key])
            elif key in found:
                assert_within(value, found[key])
            else:
                assert (key, value) in DEFAULTS or not value, key
    elif stored and isinstance(stored, list) and isinstance(stored[0], dict):
        for pair in zip(stored, found, strict=True):
            assert_within(*pair)
    else:
        assert stored == found


@each_release
def test_every_note_of_the_recorder_is_read_and_kept(tmp_path, release):
    path = RELEASED / release / "recorder.pickle"
    copy = convert(convert(path, tmp_path / "copy.trace"), tmp_path / "copy.pickle")
    stored, found = (pickle.loads(each.read_bytes())["caulk"] for each in (path, copy))
    # A converted file gives each device its own policy.
    stored["devices"][0]["policy"] = stored.pop("policy")
    assert_within(stored, found)
