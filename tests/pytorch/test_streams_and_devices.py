import ctypes
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from conftest import MIB
from harness import calls, card_in_use, caulk, double, in_child, keep_busy, mib, torch

EVERY_WAY = pytest.mark.parametrize("way_in", ["native", "caulk", "segments", "hooks"])


def can_access(tensor, accessor):
    pointer, size = ctypes.c_void_p(tensor.data_ptr()), ctypes.c_size_t(tensor.nbytes)
    return double.caulk_double_can_access(tensor.device.index, pointer, size, accessor) == 1


def assert_held_back_by(stream):
    tensor = mib(64, "cuda:0")
    address = tensor.data_ptr()
    keep_busy(stream)
    tensor[100:].record_stream(stream)
    del tensor
    other = mib(64, "cuda:0")
    assert abs(other.data_ptr() - address) >= 64 * MIB
    for device in (stream.device, 0):
        torch.cuda.synchronize(device)
    assert mib(64, "cuda:0").data_ptr() == address


@EVERY_WAY
@in_child()
def test_record_stream_holds_a_block_back(way_in):
    assert_held_back_by(torch.cuda.Stream())
    mib(0).record_stream(torch.cuda.Stream())


@pytest.mark.parametrize("is_default", [False, True])
@in_child(CAULK_DOUBLE_DEVICES=2)
def test_record_stream_of_another_gpu(is_default):
    assert_held_back_by(torch.cuda.default_stream(1) if is_default else torch.cuda.Stream(1))


@EVERY_WAY
@in_child(CAULK_DOUBLE_DEVICES=2)
def test_a_free_while_another_gpu_is_current(way_in):
    side = torch.cuda.Stream(1)
    with torch.cuda.stream(side):
        tensor = mib(64, "cuda:1")
    address = tensor.data_ptr()
    assert torch.cuda.current_device() == 0
    del tensor
    with torch.cuda.stream(side):
        assert mib(64, "cuda:1").data_ptr() == address


@pytest.mark.parametrize("way_in", ["caulk", "hooks"])
@in_child(CAULK_DOUBLE_DEVICES=2)
def test_peer_access_covers_old_and_new_memory(way_in):
    old = mib(64, "cuda:1")
    mib(64, "cuda:0").copy_(old)
    old.copy_(mib(64, "cuda:0"))
    assert can_access(old, 0)
    assert can_access(mib(512, "cuda:1"), 0) and can_access(mib(512, "cuda:0"), 1)


@in_child(CAULK_DOUBLE_DEVICES=2)
def test_peer_access_that_another_library_enabled_needs_one_call():
    old = mib(64, "cuda:1")
    assert not can_access(old, 0)
    caulk.enable_peer_access(1, peer=0)
    assert can_access(old, 0) and can_access(mib(512, "cuda:1"), 0)


@pytest.mark.parametrize("way_in", ["caulk", "segments", "hooks"])
@pytest.mark.parametrize("dies_first", [False, True])
@in_child()
def test_another_librarys_stream_may_be_destroyed_at_any_time(way_in, dies_first):
    shared, handle = mib(1000), ctypes.c_void_p()
    double.cudaStreamCreate(ctypes.byref(handle))
    stream = torch.cuda.ExternalStream(handle.value)
    with torch.cuda.stream(stream):
        held = [shared, mib(6000)]
    shared.record_stream(stream)
    del shared
    steps = [held.clear, lambda: double.cudaStreamDestroy(handle)]
    for step in reversed(steps) if dies_first else steps:
        step()
    mib(8000)
    torch.cuda.empty_cache()
    assert card_in_use() == 0


@in_child()
def test_pytorchs_own_streams_trade_pages_without_a_wait_for_the_device():
    for priority in (0, -1):
        for _ in range(33):
            with torch.cuda.stream(torch.cuda.Stream(priority=priority)):
                mib(5000)
    assert calls("cuCtxSynchronize") == 0


@pytest.mark.parametrize("way_in", ["caulk", "segments", "hooks"])
@in_child()
def test_empty_cache_waits_for_a_stream_that_nobody_recorded(way_in):
    tensor, side = mib(64), torch.cuda.Stream()
    double.caulk_double_use_block(0, *map(ctypes.c_void_p, (tensor.data_ptr(), side.cuda_stream)))
    del tensor
    torch.cuda.empty_cache()
    assert card_in_use() == 0


@in_child(CAULK_DOUBLE_DEVICES=2, CAULK_DOUBLE_NO_PEERS=1)
def test_a_copy_between_gpus_that_are_not_peers():
    source = mib(64, "cuda:1")
    assert source.to("cuda:0").device.index == 0
    assert not can_access(source, 0)


@in_child(CAULK_DOUBLE_DEVICES=2)
def test_threads_never_get_the_same_memory():
    def work(seed):
        generator = random.Random(seed)
        held = []
        with torch.cuda.stream(torch.cuda.Stream(seed % 2)):
            for _ in range(2000):
                held.append(mib(generator.choice([0.01, 0.7, 3, 30])))
                if len(held) > 40:
                    held.pop(generator.randrange(40))
                if generator.random() < 0.005:
                    torch.cuda.empty_cache()
        return held

    torch.cuda.init()
    with ThreadPoolExecutor(6) as pool:
        held = [tensor for each in pool.map(work, range(6)) for tensor in each]
    extents = sorted((tensor.data_ptr(), tensor.nbytes) for tensor in held)
    assert all(a + size <= b for (a, size), (b, _) in pairwise(extents))
    assert all(can_access(tensor, tensor.device.index) for tensor in held)
    held.clear()
    assert [torch.cuda.memory_allocated(device) for device in (0, 1)] == [0, 0]
