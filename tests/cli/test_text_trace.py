import gzip

import pytest
from conftest import GIB, MIB, caulk, refusal, results

# A trace as a person might write it. tests/released has those that releases wrote.
VERSION_1 = """caulk-trace 1
device 0
card 1GiB room=900MiB
policy caulk:backing=segments
live early 30MiB  # a comment
record_stream early 1
free_pending early
alloc a 30MiB stream=1
free_done early
empty_cache
limit 4GiB
pool 1 graph
pool 2 private
pool 3 registered
begin_capture 1
alloc b 12MiB stream=1 pool=1
end_capture 1
free b
release_pool 1
retire_stream 1
free a
oom 2GiB stream=2 pool=2 room=800MiB
"""


def summary(path):
    keys = ["policy", "operations", "capacity", "peak_requested", "peak_reserved", "fits"]
    return [[result[key] for key in keys] for result in results("replay", path)]


def test_pool_kinds_and_changes_of_backing_replay_and_convert(write, tmp_path):
    lines = """caulk-trace 1;pool 1 sticky;pool 2 unsplit;alloc a 40MiB pool=1;free a;empty_cache
        alloc b 1 pool=2;alloc c 1 pool=2;use_segments;alloc d 3MiB;free d;use_pages;alloc e 3MiB
        release_pool 1;empty_released_pools;alloc f 39MiB;"""
    path = write(lines.replace(";", "\n"))
    copies = [tmp_path / "again.trace", tmp_path / "again.pickle"]
    assert all(caulk("convert", path, copy).returncode == 0 for copy in copies)
    for each in (path, *copies):
        assert results("replay", each, policies=["caulk"])[0]["peak_reserved"] == 68 * MIB
    assert all(each["fits"] for each in results("compare", path))


def test_version_1_opens_whole(write):
    expected = ["caulk:backing=segments", 8, 800 * MIB, 2 * GIB, 60 * MIB, False]
    assert summary(write(VERSION_1))[0] == expected
    assert all(each["fits"] for each in results("compare", write(VERSION_1), "--capacity", "3GiB"))


@pytest.mark.parametrize(
    "content",
    [
        VERSION_1.replace("\n", "\r\n"),
        VERSION_1.replace("\n", "\r"),
        "\ufeff# a title\n\n" + VERSION_1.replace(" ", " \t").rstrip(),
        gzip.compress(VERSION_1.encode(), mtime=0),
    ],
    ids=["crlf", "cr", "mark-title-tabs", "gzip"],
)
def test_the_way_a_file_was_saved_changes_nothing(write, content):
    assert summary(write(content, "saved")) == summary(write(VERSION_1))


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ("alloc a 1;alloc a 1", "line 3: block 'a' is already live"),
        ("alloc a 1;free a;free a", "line 4: block 'a' is not live"),
        ("alloc a 1;free_done a", "is not pending"),
        ("alloc a", "the size is missing"),
        ("alloc a 0", "a size of 0"),
        ("alloc a 4 apples", "'apples' does not belong"),
        ("alloc a 1 steam=1", "'steam=1' does not belong"),
        ("alloc a 1 stream=x", "whole number"),
        ("alloc a 3EiB;alloc b 3EiB", "over 2 TiB are live"),
        ("alloc a 1;oom 4EiB", "too large"),
        ("alloc a 1 pool=1", "pool 1 was not declared"),
        ("pool 1 deep", "'deep', which is none of private, graph, "),
        ("pool 1 graph;pool 1 graph", "already exists"),
        ("pool 1 graph;begin_capture 1;release_pool 1", "has not ended"),
        ("retire_stream 1;alloc a 1 stream=1", "has been retired"),
        ("malloc a 1", "'malloc' is not an event"),
        ("holder 0 through=wormhole", "line 2: 'through' is 'wormhole', which is none of tensor, "),
    ],
)
def test_a_bad_line_is_named(trace, events, words):
    assert words in refusal("replay", trace(events))


def test_a_later_version_is_refused(write):
    assert "format version 2" in refusal("replay", write("caulk-trace 2\n"))


def test_an_unknown_option_of_the_recorded_policy_is_named(trace):
    path = trace("policy caulk:novelty=1;layout;segment 0x200000 2MiB;alloc 0x200000 5")
    for command in ("diagnose", "replay"):
        assert "novelty" in refusal(command, path)


def test_record_stream_holds_a_block_unless_the_trace_says_when_it_came_back(trace):
    def reserved(free):
        path = trace(f"alloc a 32MiB;record_stream a 1;{free};alloc b 32MiB")
        return [each["peak_reserved"] // MIB for each in results("replay", path)]

    assert reserved("free a") == [64, 64]
    assert reserved("free_pending a;free_done a") == [32, 32]


def test_a_recorded_empty_cache_is_kept_unless_ignored(trace):
    path = trace("alloc a 32MiB;free a;empty_cache;alloc b 32MiB stream=1")
    assert results("replay", path)[0]["peak_reserved"] == 32 * MIB
    assert results("replay", path, "--empty-cache", "ignore")[0]["peak_reserved"] == 64 * MIB


@pytest.mark.parametrize("last", ["alloc b 3TiB", "alloc b 2GiB strem=1", "oom 2GiB x", "free a x"])
def test_a_bad_last_line_leaves_no_mark(write, last):
    result, _ = results("replay", write(f"caulk-trace 1\npolicy pytorch\nalloc a 5\n{last}"))
    assert (result["operations"], result["peak_requested"]) == (1, 5)
