import ctypes
import gc
import itertools
import subprocess
import threading

import pytest
from conftest import BUILD, GIB, MIB
from harness import (
    CAULKS_WAYS,
    MINOR,
    PATIENCE,
    as_native,
    card_in_use,
    caulk,
    in_child,
    mib,
    plain_allocator,
    python,
    script,
    torch,
)

SOURCE = """
#include <stddef.h>
int cudaMalloc(void**, size_t), cudaFree(void*);
int segments;
void* take(size_t size, int device, void* stream) {
  void* pointer = NULL;
  segments += cudaMalloc(&pointer, size) == 0;
  return pointer;
}
void give(void* pointer, size_t size, int device, void* stream) { segments -= !cudaFree(pointer); }
"""


@pytest.fixture
def source(tmp_path):
    """Another library's allocator, as NCCL has."""
    path = tmp_path / "source.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=SOURCE, text=True, check=True, timeout=PATIENCE)
    return str(path)


def pool_of(tensor):
    for segment in torch.cuda.memory_snapshot():
        if 0 <= tensor.data_ptr() - segment["address"] < segment["total_size"]:
            return tuple(segment["segment_pool_id"])
    raise AssertionError("the tensor is in no segment")


@pytest.mark.parametrize("way_in", ["native", *CAULKS_WAYS])
@in_child()
def test_a_graph_keeps_its_memory_until_it_is_gone(way_in):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scratch = mib(1024).fill_(1).data_ptr()
    graph.replay()
    torch.cuda.empty_cache()
    assert abs(mib(1024).data_ptr() - scratch) >= GIB
    with pytest.raises(torch.OutOfMemoryError):
        mib(7680)
    del graph
    mib(7680)
    torch.cuda.empty_cache()
    assert card_in_use() <= 2 * MIB


@pytest.mark.parametrize("way_in", ["native", *CAULKS_WAYS])
@in_child()
def test_graphs_share_a_pool_and_fork_streams(way_in):
    first, second, side = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(first):
        address = mib(100).fill_(1).data_ptr()
    with torch.cuda.graph(second, pool=first.pool()):
        shared = mib(100)
        assert shared.data_ptr() == address
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            result = shared + 1
        shared.record_stream(side)
        del shared
        torch.cuda.current_stream().wait_stream(side)
    if way_in not in ("hooks", "plain"):
        assert pool_of(result) == first.pool()
    del first, result
    torch.cuda.empty_cache()
    assert abs(mib(100).data_ptr() - address) >= 100 * MIB
    second.replay()


@pytest.mark.parametrize("way_in", ["native", "caulk"])
@in_child()
def test_a_pool_takes_only_its_own_threads_requests(way_in):
    pool, others = torch.cuda.MemPool(), []
    with torch.cuda.use_mem_pool(pool):
        inside = mib(8)
        thread = threading.Thread(target=lambda: others.append(mib(8)))
        thread.start()
        thread.join()
        assert pool.use_count() == 2
    assert [pool_of(each) for each in (inside, *others, mib(8))] == [pool.id, (0, 0), (0, 0)]
    assert sum(segment["allocated_size"] for segment in pool.snapshot()) == 8 * MIB


@in_child()
def test_weights_in_a_pool_are_replaced_by_larger_ones():
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        weights = [mib(123) for _ in range(40)]
        for index in range(40):
            weights[index] = mib(129.15)
    del weights, pool
    assert card_in_use() == 0


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@in_child()
def test_a_pool_over_another_allocator_frees_through_it(source, order):
    allocator = torch.cuda.memory.CUDAPluggableAllocator(source, "take", "give")
    segments = ctypes.c_int.in_dll(ctypes.CDLL(source), "segments")
    pool = torch.cuda.MemPool(allocator.allocator())
    with torch.cuda.use_mem_pool(pool):
        parts = [allocator, pool, mib(1024)]
    del allocator, pool
    assert segments.value == 1
    for index in order:
        parts[index] = None
        gc.collect()
    torch.cuda.empty_cache()
    assert (segments.value, card_in_use()) == (0, 0)


def test_pools_and_tensors_may_outlive_the_program(source, tmp_path):
    job = f"""
        import caulk, torch
        caulk.install()
        allocator = torch.cuda.memory.CUDAPluggableAllocator("{source}", "take", "give")
        pool, graph = torch.cuda.MemPool(allocator.allocator()), torch.cuda.CUDAGraph()
        with torch.cuda.use_mem_pool(pool):
            pooled = torch.ones(1 << 22, device="cuda")
        with torch.cuda.graph(graph):
            captured = pooled + 1
        torch.kept_to_the_end = pooled * 2
        torch.kept_to_the_end.record_stream(torch.cuda.Stream())
    """
    run = python(script(tmp_path, job))
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize("way_in", ["native", "caulk"])
@pytest.mark.parametrize("make", [caulk.pluggable_allocator, plain_allocator])
@in_child()
def test_caulk_as_a_pools_allocator(way_in, make):
    allocator = make()
    pool = torch.cuda.MemPool(allocator.allocator())
    with torch.cuda.use_mem_pool(pool):
        tensor = mib(1024)
        with pytest.raises(torch.OutOfMemoryError):
            mib(8000)
    assert pool_of(tensor) == pool.id
    del tensor, pool
    torch.cuda.empty_cache()
    assert card_in_use() == 0


@in_child("native")
def test_a_pool_that_caulk_feeds_is_refused_as_cudamalloc_would():
    allocator = plain_allocator()
    pool = torch.cuda.MemPool(allocator.allocator())
    with torch.cuda.use_mem_pool(pool), pytest.raises(torch.OutOfMemoryError) as refusal:
        mib(9000)
    # Only a null pointer lets PyTorch go on to its own remedies, and then to its own error.
    assert "allocated by PyTorch" in str(refusal.value)


def test_a_live_pool_keeps_its_memory_and_a_dead_one_takes_only_its_own():
    def program():
        mib(512)
        pool = torch.cuda.MemPool()
        with torch.cuda.use_mem_pool(pool):
            mib(64)
        torch.cuda.empty_cache()
        seen = [card_in_use()]
        mib(512)
        del pool
        return [*seen, card_in_use()]

    assert as_native(program) == [64 * MIB, 512 * MIB]


@pytest.mark.skipif(MINOR < 10, reason="no_split came in 2.10")
@pytest.mark.parametrize("has_allocator", [False, True])
def test_no_split_gives_each_tensor_a_segment(source, has_allocator):
    def program():
        allocator = torch.cuda.memory.CUDAPluggableAllocator(source, "take", "give")
        pool = torch.cuda.MemPool(allocator.allocator() if has_allocator else None, no_split=True)
        with torch.cuda.use_mem_pool(pool):
            tensors = [mib(size) for size in (0.01, 0.01, 2, 2, 30)]
        starts = {segment["address"] for segment in pool.snapshot()}
        return starts == {tensor.data_ptr() for tensor in tensors}, card_in_use()

    assert as_native(program) == (True, 74 * MIB)


@pytest.mark.skipif(MINOR < 11, reason="older versions do not number segments")
def test_nccl_can_list_a_pools_segments_in_the_order_of_their_making(source):
    def program():
        allocator = torch.cuda.memory.CUDAPluggableAllocator(source, "take", "give")
        pool, sizes = torch.cuda.MemPool(allocator.allocator()), (ctypes.c_size_t * 3)()
        with torch.cuda.use_mem_pool(pool):
            held = [mib(size) for size in (40, 80, 60)]
        trackers = ctypes.CDLL(str(BUILD / "lib/libtrackers.so"))
        assert trackers.list_as_nccl_does(*map(ctypes.c_ulonglong, pool.id), sizes) == len(held)
        return [size // MIB for size in sizes]

    assert as_native(program) == [40, 80, 60]


def test_five_steps_of_reduce_overhead():
    # What the mode adds to torch.compile, without Triton, which needs a real GPU.
    def program():
        from torch._inductor import cudagraph_trees

        def model(inputs):
            (x,) = inputs
            inputs.clear()
            return [(x + 1) * 2, x - 1]

        def graphed():
            example = [torch.zeros(1 << 20, device="cuda")]
            return cudagraph_trees.cudagraphify_impl(
                model,
                example,
                (),
                device_index=0,
                is_backward=False,
                is_inference=True,
                stack_traces=[None, None],
            )

        trunk, branches, addresses = graphed(), [graphed(), graphed()], []
        for step in range(8):
            torch.compiler.cudagraph_mark_step_begin()
            kept, dropped = trunk([torch.zeros(1 << 20, device="cuda")])
            del dropped
            # A branch first taken after the trunk is replayed needs the pool's checkpoint.
            outputs = branches[step >= 4]([kept])
            addresses.append([each.data_ptr() for each in (kept, *outputs)])
            del kept, outputs
        manager = cudagraph_trees.get_container(0).tree_manager
        is_apart = all(len(set(each)) == 3 for each in addresses)
        return manager.debug_checkpointing_counter, is_apart, addresses[-1] == addresses[-2]

    checkpoints, is_apart, is_steady = as_native(program)
    assert checkpoints > 0 and is_apart and is_steady
