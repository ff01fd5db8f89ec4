"""Under Caulk, garbage cycles are collected before a request fails, where that is safe."""

import contextlib
import gc
import weakref

import pytest
from harness import in_child, mib, torch


class Cycle:
    def __init__(self, mebibytes):
        self.memory, self.itself = mib(mebibytes), self


def garbage(mebibytes, kind=Cycle):
    gc.disable()
    return weakref.ref(kind(mebibytes))


def failures():
    return torch.cuda.memory_stats()["num_ooms"]


@in_child()
def test_a_rescued_request_is_no_failure():
    observed = []
    garbage(6000)
    torch._C._cuda_attach_out_of_memory_observer(lambda *_: observed.append(True))

    mib(6000)

    assert (failures(), observed, gc.isenabled()) == (0, [], False)


@in_child()
def test_a_request_that_fails_all_the_same_counts_once():
    _kept, cycle = mib(6000), garbage(100)

    with pytest.raises(torch.OutOfMemoryError):
        mib(6000)

    assert (cycle(), failures()) == (None, 1)


@in_child()
def test_a_finalizer_may_fail_to_allocate():
    class Greedy(Cycle):
        def __del__(self):
            with contextlib.suppress(torch.OutOfMemoryError):
                mib(6000)

    garbage(6000, Greedy)

    mib(6000)

    assert failures() == 1


@in_child()
def test_nothing_is_collected_during_a_capture():
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        cycle = garbage(6000)
        with pytest.raises(torch.OutOfMemoryError):
            mib(6000)
        assert cycle() is not None


@in_child()
def test_a_backward_pass_is_rescued_too():
    loss = (torch.empty(1 << 29, device="cuda", requires_grad=True) * 2).sum()
    cycle = garbage(5000)

    loss.backward()

    assert cycle() is None


@in_child()
def test_an_interrupt_during_the_collection_reaches_the_program():
    def interrupted():
        raise KeyboardInterrupt

    gc.collect = interrupted

    with pytest.raises(KeyboardInterrupt):
        mib(100_000)
