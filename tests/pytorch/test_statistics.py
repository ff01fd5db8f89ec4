import pytest
from conftest import GIB, MIB
from harness import MINOR, as_native, card_in_use, in_child, keep_busy, mib, torch, under


def test_allocated_memory_and_its_peak():
    def program():
        small, large = mib(0.3), mib(64)
        del large
        seen = [torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()]
        torch.cuda.reset_peak_memory_stats()
        return [*seen, torch.cuda.max_memory_allocated(), small.numel()]

    assert as_native(program) == [314880, 314880 + 64 * MIB, 314880, 314572]


def test_every_statistic_of_blocks_is_the_native_one():
    def program():
        def blocks():
            kinds = ("allocation.", "allocated_bytes.", "active.", "active_bytes.", "requested_")
            stats = torch.cuda.memory_stats()
            return {key: stats[key] for key in stats if key.startswith(kinds)}, sorted(stats)

        held = [mib(size) for size in (0.001, 0.5, 1, 2, 40, 100)]
        del held[1::2]
        before = blocks()
        torch.cuda.reset_accumulated_memory_stats()
        return before, blocks()

    (before, _), (after, _) = as_native(program)
    assert (before["allocation.all.allocated"], before["allocation.large_pool.freed"]) == (6, 2)
    assert (after["allocation.all.allocated"], after["allocation.all.current"]) == (0, 3)


@pytest.mark.parametrize("way_in", ["caulk", "segments"])
@in_child()
def test_reserved_memory_is_what_the_driver_gave(way_in):
    held = [mib(0.1), mib(300)]
    assert torch.cuda.memory_reserved() == card_in_use() > 300 * MIB
    stats = torch.cuda.memory_stats()
    by_pool = [stats[f"reserved_bytes.{pool}_pool.current"] for pool in ("small", "large")]
    assert by_pool == [2 * MIB, card_in_use() - 2 * MIB]

    peak = card_in_use()
    del held
    torch.cuda.empty_cache()
    assert (torch.cuda.memory_reserved(), card_in_use()) == (0, 0)
    assert torch.cuda.max_memory_reserved() == peak
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.max_memory_reserved() == 0


def test_peaks_by_pool_are_the_native_ones_with_frees_pending():
    def program():
        side = torch.cuda.Stream()
        seen = []
        for sizes in [(0.5, 40), (0.25, 0.25, 60), (20,)]:
            held = [mib(size) for size in sizes]
            held[-1].record_stream(side)
            keep_busy(side)
            del held
            kinds = ("allocation.", "allocated_bytes.")
            stats = torch.cuda.memory_stats()
            seen.append({key: stats[key] for key in stats if key.startswith(kinds)})
            seen.append(stats["active_bytes.large_pool.current"])
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        return seen

    assert as_native(program)[1::2] == [40 * MIB, 60 * MIB, 20 * MIB]


def test_the_summary():
    def program():
        held = mib(64)
        lines = torch.cuda.memory_summary().splitlines()
        return [line for line in lines if "Allocated memory" in line], held.numel()

    assert "65536 KiB" in as_native(program)[0][0]


@pytest.mark.skipif(MINOR < 9, reason="this PyTorch has no such functions")
@in_child()
def test_the_accelerator_forms():
    held = mib(64)
    assert torch.accelerator.memory_allocated() == 64 * MIB
    assert torch.accelerator.memory_reserved() == torch.cuda.memory_reserved()
    del held
    torch.accelerator.empty_cache()
    torch.accelerator.reset_peak_memory_stats()
    assert (torch.accelerator.max_memory_allocated(), card_in_use()) == (0, 0)


def test_empty_tensors_take_no_memory():
    assert as_native(lambda: (mib(0).data_ptr(), torch.cuda.memory_allocated())) == (0, 0)


def test_the_memory_fraction():
    def program():
        torch.cuda.set_per_process_memory_fraction(0.25)
        held = mib(1500)
        with pytest.raises(torch.OutOfMemoryError):
            mib(1500)
        fraction = torch.cuda.get_per_process_memory_fraction()
        torch.cuda.set_per_process_memory_fraction(1.0)
        return fraction, held.numel() + mib(1500).numel()

    assert as_native(program) == (0.25, 3000 * MIB)


@in_child()
def test_the_raw_interface():
    pointer = torch.cuda.caching_allocator_alloc(GIB)
    assert torch.cuda.memory_allocated() == GIB
    torch.cuda.caching_allocator_delete(pointer)
    with pytest.raises(RuntimeError, match="not a live block"):
        torch.cuda.caching_allocator_delete(pointer)


def test_the_profiler_sees_memory_events():
    def program():
        torch.cuda.init()
        activities = [torch.profiler.ProfilerActivity.CPU]
        with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
            mib(40)
        events = profile.profiler.kineto_results.events()
        return [event.nbytes() for event in events if event.name() == "[memory]"]

    assert as_native(program) == [40 * MIB, -40 * MIB]


def test_asking_about_a_gpu_reserves_nothing_on_it():
    def program():
        mib(1, "cuda:0")
        return torch.cuda.memory_reserved(1), card_in_use(1)

    assert under("caulk", program, CAULK_SIMULATED_GPU_DEVICES=2) == (0, 0)
