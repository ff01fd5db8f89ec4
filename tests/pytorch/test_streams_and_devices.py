import ctypes
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from conftest import MIB
from harness import (
    CAULKS_WAYS,
    ON_PAGES,
    calls,
    card_in_use,
    caulk,
    in_child,
    keep_busy,
    mib,
    simulated_gpu,
    torch,
)

EVERY_WAY = pytest.mark.parametrize("way_in", ["native", *CAULKS_WAYS])
EVERY_WAY_TO_PAGES = pytest.mark.parametrize("way_in", ON_PAGES)


def can_access(tensor, accessor):
    pointer, size = ctypes.c_void_p(tensor.data_ptr()), ctypes.c_size_t(tensor.nbytes)
    return (
        simulated_gpu.caulk_simulated_gpu_can_access(tensor.device.index, pointer, size, accessor)
        == 1
    )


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


@pytest.mark.parametrize("way_in", CAULKS_WAYS)
@pytest.mark.parametrize("is_default", [False, True])
@in_child(CAULK_SIMULATED_GPU_DEVICES=2)
def test_record_stream_of_another_gpu(way_in, is_default):
    mib(1, "cuda:1")
    assert_held_back_by(torch.cuda.default_stream(1) if is_default else torch.cuda.Stream(1))


def while_gpu_0_is_locked(action):
    """As it is while a request there waits for the device."""
    outcomes = []

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    def inspector(*_):
        if not outcomes:
            outcomes.append(action())

    # An action that takes the lock would wait for ever, so this ends the process.
    signal.alarm(60)
    caulk._base.library.library().caulk_inspect(0, inspector, None)
    signal.alarm(0)
    (outcome,) = outcomes
    return outcome


@pytest.mark.parametrize(
    ("way_in", "has_history"), [*((way_in, False) for way_in in CAULKS_WAYS), ("caulk", True)]
)
@in_child(CAULK_SIMULATED_GPU_DEVICES=2)
def test_one_gpus_tensors_do_not_wait_for_anothers_lock(way_in, has_history):
    if has_history:
        torch.cuda.memory._record_memory_history(stacks="python")
    mib(1, "cuda:0")
    held, side = [mib(64, "cuda:1") for _ in range(3)], torch.cuda.Stream(1)

    def record_and_free():
        held[0].record_stream(side)
        held[1].record_stream(torch.cuda.default_stream(1))
        mib(0, "cuda:1").record_stream(side)
        held.clear()
        with pytest.raises(torch.OutOfMemoryError):
            mib(9000, "cuda:1")
        return mib(8000, "cuda:1").numel()

    assert while_gpu_0_is_locked(record_and_free) == 8000 * MIB


@EVERY_WAY
@in_child(CAULK_SIMULATED_GPU_DEVICES=2)
def test_a_free_while_another_gpu_is_current(way_in):
    side = torch.cuda.Stream(1)
    with torch.cuda.stream(side):
        tensor = mib(64, "cuda:1")
    address = tensor.data_ptr()
    assert torch.cuda.current_device() == 0
    del tensor
    with torch.cuda.stream(side):
        assert mib(64, "cuda:1").data_ptr() == address


@EVERY_WAY_TO_PAGES
@in_child(CAULK_SIMULATED_GPU_DEVICES=2)
def test_peer_access_covers_old_and_new_memory(way_in):
    old = mib(64, "cuda:1")
    mib(64, "cuda:0").copy_(old)
    old.copy_(mib(64, "cuda:0"))
    assert can_access(old, 0)
    assert can_access(mib(512, "cuda:1"), 0) and can_access(mib(512, "cuda:0"), 1)


@pytest.mark.parametrize("way_in", ["hooks", "plain"])
@in_child(CAULK_SIMULATED_GPU_DEVICES=2)
def test_a_gpu_whose_first_use_is_a_memory_fraction_is_opened_too(way_in):
    first = mib(64, "cuda:0")
    torch.cuda.set_per_process_memory_fraction(0.9, 1)
    assert can_access(first, 1) and can_access(mib(64, "cuda:1"), 0)


@EVERY_WAY_TO_PAGES
@in_child(CAULK_SIMULATED_GPU_DEVICES=2, CAULK_SIMULATED_GPU_NO_PEERS=1)
def test_gpus_that_are_not_peers_serve_on(way_in):
    mib(1, "cuda:0")
    torch.cuda.empty_cache()
    for device in (1, 0, 1):
        assert can_access(mib(16, f"cuda:{device}"), device)


@in_child(CAULK_SIMULATED_GPU_DEVICES=2)
def test_peer_access_that_another_library_enabled_needs_one_call():
    old = mib(64, "cuda:1")
    assert not can_access(old, 0)
    caulk.enable_peer_access(1, peer=0)
    assert can_access(old, 0) and can_access(mib(512, "cuda:1"), 0)


@pytest.mark.parametrize("way_in", CAULKS_WAYS)
@pytest.mark.parametrize("dies_first", [False, True])
@in_child()
def test_another_librarys_stream_may_be_destroyed_at_any_time(way_in, dies_first):
    shared, handle = mib(1000), ctypes.c_void_p()
    simulated_gpu.cudaStreamCreate(ctypes.byref(handle))
    stream = torch.cuda.ExternalStream(handle.value)
    with torch.cuda.stream(stream):
        held = [shared, mib(6000)]
    shared.record_stream(stream)
    del shared
    steps = [held.clear, lambda: simulated_gpu.cudaStreamDestroy(handle)]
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


@pytest.mark.parametrize("way_in", CAULKS_WAYS)
@in_child()
def test_empty_cache_waits_for_a_stream_that_nobody_recorded(way_in):
    tensor, side = mib(64), torch.cuda.Stream()
    simulated_gpu.caulk_simulated_gpu_use_block(
        0, *map(ctypes.c_void_p, (tensor.data_ptr(), side.cuda_stream))
    )
    del tensor
    torch.cuda.empty_cache()
    assert card_in_use() == 0


@in_child(CAULK_SIMULATED_GPU_DEVICES=2, CAULK_SIMULATED_GPU_NO_PEERS=1)
def test_a_copy_between_gpus_that_are_not_peers():
    source = mib(64, "cuda:1")
    assert source.to("cuda:0").device.index == 0
    assert not can_access(source, 0)


@EVERY_WAY_TO_PAGES
@in_child(CAULK_SIMULATED_GPU_DEVICES=2)
def test_threads_never_get_the_same_memory(way_in):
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
    torch.cuda.empty_cache()
    assert [card_in_use(device) for device in (0, 1)] == [0, 0]
