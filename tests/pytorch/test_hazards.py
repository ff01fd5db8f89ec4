"""Unsafe programs, one for each kind of hazard. They prove that the other tests would notice."""

import ctypes

import pytest
from harness import CAULKS_WAYS, mib, simulated_gpu, torch, under


def pointer(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


def use_on(stream, tensor):
    """What a kernel on that stream would do."""
    simulated_gpu.caulk_simulated_gpu_use_block(
        0, pointer(tensor), ctypes.c_void_p(stream.cuda_stream)
    )


def writes_through_a_stale_pointer():
    stale = pointer(mib(40))
    simulated_gpu.caulk_simulated_gpu_begin_block(0, stale, ctypes.c_size_t(512), None)
    mib(40)


def shares_a_tensor(records_stream=False):
    side, shared = torch.cuda.Stream(), mib(40)
    use_on(side, shared)
    if records_stream:
        shared.record_stream(side)
    del shared
    mib(40)


def frees_a_live_tensor_itself():
    live = mib(40)
    simulated_gpu.cudaFree(pointer(live))


def frees_the_cache_itself():
    simulated_gpu.cudaFree(pointer(mib(40)))
    mib(40)


def destroys_one_of_pytorchs_streams():
    shared, side = mib(40), torch.cuda.Stream()
    shared.record_stream(side)
    simulated_gpu.cudaStreamDestroy(ctypes.c_void_p(side.cuda_stream))


@pytest.mark.parametrize(
    ("way_in", "program", "hazard"),
    [
        ("caulk", writes_through_a_stale_pointer, "overlap"),
        ("caulk", shares_a_tensor, "unordered reuse"),
        ("hooks", shares_a_tensor, "unordered reuse"),
        ("plain", shares_a_tensor, "unordered reuse"),
        ("segments", frees_a_live_tensor_itself, "released in use"),
        ("segments", frees_the_cache_itself, "unbacked"),
        ("caulk", destroys_one_of_pytorchs_streams, "illegal call"),
    ],
)
def test_an_unsafe_program_fails(way_in, program, hazard):
    with pytest.raises(AssertionError, match=f"hazards on the simulated GPU: .*{hazard}"):
        under(way_in, program)


@pytest.mark.parametrize("way_in", CAULKS_WAYS)
def test_record_stream_makes_sharing_safe(way_in):
    under(way_in, lambda: shares_a_tensor(records_stream=True))
