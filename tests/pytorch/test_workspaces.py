"""Under overflow, a convolution whose workspace does not fit takes a leaner plan."""

import ctypes

import pytest
from conftest import GIB, MIB
from harness import ON_PAGES, caulk, in_child, mib, simulated_gpu, torch

pytestmark = pytest.mark.parametrize("way_in", ON_PAGES)
with_overflow = in_child(CAULK_CONF="overflow=8GiB")


def forward(images, weights):
    return torch.conv2d(images, weights)


def transposed(images, weights):
    return torch.conv_transpose2d(images, weights)


def fused(images, weights):
    return torch.cudnn_convolution_relu(images, weights, None, (1, 1), (0, 0), (1, 1), 1)


def backward(images, weights):
    shape = (1, 1), (0, 0), (1, 1), False, (0, 0), 1
    wanted = True, True, False
    return torch.ops.aten.convolution_backward(images, images, weights, None, *shape, wanted)


EVERY_PASS = pytest.mark.parametrize("convolve", [forward, transposed, fused, backward])


def operands(workspace):
    """The images take 64 MiB, and so does each result."""
    torch.backends.cudnn.enabled = True
    simulated_gpu.caulk_simulated_gpu_set_cudnn_workspace(ctypes.c_size_t(workspace))
    return torch.empty(16, 16, 256, 256, device="cuda"), torch.empty(16, 16, 1, 1, device="cuda")


@EVERY_PASS
@with_overflow
def test_a_workspace_is_used_if_it_fits_and_never_overflows(way_in, convolve):
    images, weights = operands(workspace=2 * GIB)
    simulated_gpu.caulk_simulated_gpu_peak.restype = ctypes.c_uint64
    convolve(images, weights)
    assert simulated_gpu.caulk_simulated_gpu_peak(0) > 2 * GIB
    _held = mib(7000)
    convolve(images, weights)
    assert caulk.overflow_stats().requests == 0


@EVERY_PASS
@with_overflow
def test_its_result_still_overflows(way_in, convolve):
    images, weights = operands(workspace=2 * GIB)
    _held = mib(8192 - 96)
    _result = convolve(images, weights)
    assert 0 < caulk.overflow_stats().peak < 256 * MIB
