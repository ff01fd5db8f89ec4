"""The model's rules, one at a time. test_shared_traces.py checks them against PyTorch itself."""

import pytest
from conftest import KIB, MIB, results


@pytest.fixture
def run(trace):
    def replay(events, settings="", capacity="unlimited"):
        policies = [f"pytorch:{settings}"]
        return results("replay", trace(events), "--capacity", capacity, policies=policies)[0]

    return replay


@pytest.mark.parametrize(
    ("size", "settings", "allocated", "reserved"),
    [
        (1, "", 512, 2 * MIB),
        (MIB, "", MIB, 2 * MIB),
        (MIB + 1, "", MIB + 512, 20 * MIB),
        (10 * MIB + 1, "", 10 * MIB + 512, 12 * MIB),
        (11 * MIB, "", 12 * MIB, 12 * MIB),
        (11 * MIB, "expandable_segments:True", 11 * MIB, 20 * MIB),
        (2 * MIB, "large_segment_size_mb:64", 2 * MIB, 64 * MIB),
        (17 * KIB, "roundup_power2_divisions:4", 20 * KIB, 2 * MIB),
        (33 * MIB, "roundup_power2_divisions:[64:8, 256:4, >:2]", 36 * MIB, 36 * MIB),
        (130 * MIB, "roundup_power2_divisions:[64:8,256:4,>:2]", 130 * MIB, 130 * MIB),
        (514 * MIB, "roundup_power2_divisions:[64:8,256:4,>:2]", 768 * MIB, 768 * MIB),
    ],
)
def test_sizes(run, size, settings, allocated, reserved):
    result = run(f"alloc a {size}", settings)
    assert (result["peak_allocated"], result["peak_reserved"]) == (allocated, reserved)


@pytest.mark.parametrize(("size", "reserved"), [(100, 300), (182, 200), (180, 380)])
def test_an_oversize_block_serves_only_a_close_request(run, size, reserved):
    result = run(f"alloc a 200MiB;free a;alloc b {size}MiB", "max_split_size_mb:128")
    assert result["peak_reserved"] == reserved * MIB


def test_a_block_that_comes_back_during_a_retry_is_not_searched_for(run):
    events = "alloc all 64MiB;free all;alloc pin 4MiB;alloc a 60MiB;record_stream a 1;free a"
    assert not run(events + ";alloc b 60MiB", capacity="64MiB")["fits"]


def test_collection_needs_a_memory_fraction(run):
    def frees(settings):
        result = run("alloc a 60MiB;free a;alloc b 70MiB", settings, "200MiB")
        return result["driver_calls"]["cuMemFree"]

    assert frees("garbage_collection_threshold:0.2") == 0
    assert frees("garbage_collection_threshold:0.2,per_process_memory_fraction:0.9") == 1


def test_a_private_pool_keeps_its_segments_until_released(run):
    events = "pool 1 private;alloc a 60MiB pool=1;free a;{};alloc b 60MiB"
    assert not run(events.format("empty_cache"), capacity="100MiB")["fits"]
    assert run(events.format("release_pool 1"), capacity="100MiB")["fits"]


def test_expandable_segments_unmap_whole_free_pages_on_a_full_card(run):
    events = "alloc a 50MiB;alloc b 10MiB;free a;alloc c 60MiB"
    result = run(events, "expandable_segments:True", "80MiB")
    calls = result["driver_calls"]
    assert (result["fits"], calls["cuMemMap"], calls["cuMemUnmap"]) == (True, 6, 2)
    assert result["host_waits"] == 1
