"""What libraries other than PyTorch ask of the simulated GPU, and what it says when it refuses."""

import ctypes
import resource

import pytest
from conftest import BUILD, GIB, MIB
from harness import in_child, torch
from simulation import simulate

SIMULATED_GPU = BUILD / "simulated_gpu/libcuda.so.1"
INVALID_VALUE, MANAGED = 1, 3


class PointerAttributes(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("device", ctypes.c_int), ("rest", ctypes.c_void_p * 10))


@in_child("native", CAULK_SIMULATED_GPU_CAPACITY=GIB, CAULK_SIMULATED_GPU_DEVICES=2)
def test_managed_memory_takes_no_room_on_the_card_or_the_host():
    cuda = ctypes.CDLL(str(SIMULATED_GPU))
    cuda.caulk_simulated_gpu_managed_peak.restype = ctypes.c_uint64
    torch.cuda.set_device(1)
    free, resident = torch.cuda.mem_get_info()[0], resource.getrusage(0).ru_maxrss
    size, pointer = ctypes.c_size_t(64 * GIB), ctypes.c_void_p()
    for allocate, release in (
        ("cudaMallocManaged", "cudaFree"),
        ("cuMemAllocManaged", "cuMemFree_v2"),
    ):
        assert cuda[allocate](ctypes.byref(pointer), size, 1) == 0
        assert cuda.cudaMemset(pointer, 1, size) == 0
        assert cuda.cudaMemPrefetchAsync(pointer, size, 0, 0, None) == 0
        assert cuda.cudaMemAdvise(pointer, ctypes.c_size_t(65 * GIB), 1, 0) == INVALID_VALUE
        # As bitsandbytes does, which makes a tensor on the CPU of it.
        last = ctypes.c_int.from_address(pointer.value + size.value - 4)
        last.value = 7
        found = PointerAttributes()
        cuda.cudaPointerGetAttributes(ctypes.byref(found), ctypes.byref(last))
        assert (found.type, found.device, last.value) == (MANAGED, 1, 7)
        assert torch.cuda.mem_get_info()[0] == free
        assert cuda[release](pointer) == 0
    assert list(map(cuda.caulk_simulated_gpu_managed_peak, (0, 1))) == [0, 64 * GIB]
    assert resource.getrusage(0).ru_maxrss - resident < 64 * MIB // 1024


def test_the_python_bindings_reach_the_simulated_runtime(tmp_path):
    pytest.importorskip("cuda.bindings", minversion="13")
    job = """
        from cuda.bindings import runtime
        runtime.cudaMalloc(100 << 20)
        print(runtime.cudaGetDeviceCount()[1], runtime.cudaMemGetInfo()[1] >> 20)
    """
    run = simulate(tmp_path, job, "--gpus=3")
    assert run.stdout == "3 924\n" and "not support" not in run.stderr, run.stderr


@pytest.mark.parametrize("ending", ["pass", "ctypes.string_at(0)"])
def test_the_last_line_names_what_was_refused_with_no_pytorch_and_after_a_crash(tmp_path, ending):
    job = f"""
        import ctypes, glob, importlib.util
        cuda = ctypes.CDLL("libcuda.so.1")
        cuda.cuArrayCreate_v2()
        cuda.cudaMallocArray()
        # By its own handle, as JAX and TensorFlow open it.
        (nvidia,) = importlib.util.find_spec("nvidia").submodule_search_locations
        real = ctypes.CDLL(glob.glob(f"{{nvidia}}/*/lib/libcudart.so.*")[0])
        real.cudaGetDeviceCount(ctypes.byref(ctypes.c_int()))
        {ending}
    """
    last = simulate(tmp_path, job).stderr.splitlines()[-1]
    names = ("cuArrayCreate_v2", "cudaMallocArray", "NVIDIA's own CUDA runtime (in libcudart)")
    assert all(name in last for name in names), last


def test_what_a_program_does_without_is_named_too(tmp_path):
    job = """
        import ctypes, torch
        ctypes.CDLL("libcuda.so.1").cuArrayCreate_v2()
        # NVRTC compiles this kernel, and needs nothing that is refused.
        torch.special.i1e(torch.ones(9, device="cuda"))
    """
    run = simulate(tmp_path, job)
    assert run.returncode == 0, run.stderr
    assert "refused: a function of CUDA (cuArrayCreate_v2).\n" in run.stderr


def test_deepspeed_compiles_no_optimizer_but_all_else(tmp_path):
    (package := tmp_path / "deepspeed/ops/op_builder").mkdir(parents=True)
    (package / "builder.py").write_text("class OpBuilder:\n def load(self): return 'compiled'")
    job = """
        from deepspeed.ops.op_builder.builder import OpBuilder
        adam, quantizer = OpBuilder(), OpBuilder()
        adam.name, quantizer.name = "fused_adam", "quantizer"
        print(adam.load().multi_tensor_adam([]), quantizer.load())
    """
    assert simulate(tmp_path, job).stdout == "0 compiled\n"
