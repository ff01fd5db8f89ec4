import ctypes

import pytest
from conftest import MIB
from harness import CAULKS_WAYS, card_in_use, in_child, keep_busy, mib, simulated_gpu, torch, under

EVERY_WAY = pytest.mark.parametrize("way_in", CAULKS_WAYS)


def refusal(size):
    with pytest.raises(torch.OutOfMemoryError) as caught:
        mib(size)
    return str(caught.value)


@EVERY_WAY
@in_child()
def test_the_error_is_one_that_libraries_retry_on(way_in):
    with pytest.raises(torch.OutOfMemoryError) as caught:
        mib(16384)
    (text,) = caught.value.args
    # What accelerate and Lightning look for.
    assert " out of memory." in text and "CUDA" in text
    assert "Verdict: oversized_request" in text
    assert mib(1).fill_(1).data_ptr() != 0


@in_child()
def test_the_error_names_the_largest_holders():
    held = [mib(1000) for _ in range(8)]
    lines = refusal(1000).splitlines()
    assert lines[1].startswith("Verdict: the card is full.")
    assert lines[2:] == ["Largest holders: 8 x 1000.0 MiB."]
    assert torch.cuda.memory_stats()["num_ooms"] == 1
    held.pop()
    mib(1000)


@in_child()
def test_memory_outside_the_allocator_is_named():
    torch.cuda.init()
    assert (
        simulated_gpu.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(6000 * MIB)) == 0
    )
    assert "Verdict: external. 5.86 GiB" in refusal(3000)


@in_child()
def test_an_absurd_size():
    assert "probably a mistake" in refusal(1 << 41)


@EVERY_WAY
@in_child()
def test_from_backward(way_in):
    weight = torch.ones(8, device="cuda", requires_grad=True)
    hook = weight.register_hook(lambda _: mib(9000))
    with pytest.raises(torch.OutOfMemoryError):
        weight.sum().backward()
    hook.remove()
    weight.sum().backward()
    assert weight.grad is not None


@in_child()
def test_an_observer_may_use_the_allocator():
    seen = []
    torch.cuda.init()
    torch._C._cuda_attach_out_of_memory_observer(
        lambda device, size, *_: seen.append((device, size, len(torch.cuda.memory_snapshot())))
    )
    held = mib(5000)
    refusal(4000)
    assert (seen, held.numel()) == ([(0, 4000 * MIB, 1)], 5000 * MIB)


@in_child("segments")
def test_recovered_retries_are_counted_and_silent(capfd):
    for step in range(1001):
        mib(4200 + 2 * step).fill_(1)
    assert torch.cuda.memory_stats()["num_alloc_retries"] == 1000
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("way_in", ["caulk", "segments"])
@in_child()
def test_a_block_that_waits_for_a_stream_is_waited_for(way_in):
    mib(8000)
    pin, waiting = mib(2000), mib(6000)
    side = torch.cuda.Stream()
    keep_busy(side)
    waiting.record_stream(side)
    del waiting
    assert mib(6000).data_ptr() != pin.data_ptr()


@in_child()
def test_a_new_stream_for_every_call():
    for step in range(100):
        with torch.cuda.stream(torch.cuda.Stream()):
            mib(1000 + 20 * step).fill_(1)
    assert torch.cuda.memory_stats()["num_ooms"] == 0


@pytest.mark.parametrize("call", ["cuMemCreate", "cuMemMap", "cuMemSetAccess"])
@in_child()
def test_a_driver_error_is_raised_and_loses_nothing(call):
    mib(0.1)
    simulated_gpu.caulk_simulated_gpu_fail(0, call.encode(), ctypes.c_uint64(0))
    with pytest.raises(RuntimeError, match=call):
        mib(100)
    mib(100).fill_(1)
    torch.cuda.empty_cache()
    assert card_in_use() == 0


def test_a_small_survivor_does_not_strand_a_large_block():
    def program():
        mib(5000)
        survivor = mib(4)
        try:
            return mib(5000).numel() > survivor.numel()
        except torch.OutOfMemoryError:
            return False

    ways = ("native", "caulk", "hooks")
    assert [under(way_in, program) for way_in in ways] == [False, True, True]
