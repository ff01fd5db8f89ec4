"""Caulk beside the libraries that cannot work with mapped pages. Each test does what one does."""

import ctypes
import importlib
import itertools
import os
import subprocess
import sys

import pytest
from conftest import MIB
from harness import (
    PATIENCE,
    SIMULATED_GPU,
    caulk,
    in_child,
    mib,
    python,
    script,
    simulated_gpu,
    torch,
    under,
)

HOOK = "TORCH_NCCL_USE_TENSOR_REGISTER_ALLOCATOR_HOOK"
RANGE_START, IS_RDMA_CAPABLE = 11, 15


def query(attribute, tensor):
    answer = ctypes.c_uint64()
    address = ctypes.c_uint64(tensor.data_ptr())
    assert simulated_gpu.cuPointerGetAttribute(ctypes.byref(answer), attribute, address) == 0
    return answer.value


def can_export(tensor):
    """As the custom all-reduce of vLLM and SGLang does."""
    handle = ctypes.create_string_buffer(64)
    error = simulated_gpu.cudaIpcGetMemHandle(handle, ctypes.c_void_p(query(RANGE_START, tensor)))
    simulated_gpu.cudaGetLastError()
    return error == 0


def set_expandable(is_on):
    torch.cuda.memory._set_allocator_settings(f"expandable_segments:{is_on}")


@pytest.mark.parametrize(
    ("way_in", "environment", "expected"),
    [
        ("caulk", {}, "0"),
        ("hooks", {}, "0"),
        ("caulk", {"NCCL_GRAPH_REGISTER": 1}, "1"),
        ("segments", {}, None),
    ],
)
def test_nccl_does_not_register_pages(way_in, environment, expected):
    assert under(way_in, lambda: os.environ.get("NCCL_GRAPH_REGISTER"), **environment) == expected


@in_child("plain", NCCL_GRAPH_REGISTER="")
def test_the_first_request_sets_it_without_disturbing_a_reader_of_the_environment():
    libc = ctypes.CDLL(None)
    libc.getenv.restype = ctypes.c_char_p
    torch.cuda.init()
    environ = ctypes.POINTER(ctypes.c_char_p).in_dll(libc, "environ")
    being_read = ctypes.cast(ctypes.addressof(environ.contents), type(environ))
    count = next(index for index in itertools.count() if being_read[index] is None)
    before = being_read[: count + 1]
    mib(1)
    assert libc.getenv(b"NCCL_GRAPH_REGISTER") == b"0"
    assert being_read[: count + 1] == before
    assert set(environ[: count + 1]) ^ set(before) == {
        b"NCCL_GRAPH_REGISTER=",
        b"NCCL_GRAPH_REGISTER=0",
    }


def test_a_setting_in_nccls_file_is_the_users_too(write):
    path = write("NCCL_DEBUG=WARN\nNCCL_GRAPH_REGISTER=1\n")
    assert under("caulk", lambda: "NCCL_GRAPH_REGISTER" in os.environ, NCCL_CONF_FILE=path) is False


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({HOOK: "1"}, (True, "1")),
        ({HOOK: "0"}, (False, "0")),
        ({HOOK: "True", "CAULK_CONF": "backing=pages"}, (False, "0")),
    ],
)
def test_nccls_register_hook_never_meets_pages(environment, expected):
    assert under("caulk", lambda: (can_export(mib(8)), os.environ[HOOK]), **environment) == expected


@in_child()
def test_the_hook_may_be_asked_for_after_the_install():
    os.environ[HOOK] = "1"
    assert can_export(mib(8))


@pytest.mark.parametrize("way_in", ["caulk", "hooks", "plain"])
@pytest.mark.parametrize("make_pool", [lambda: None, torch.cuda.graph_pool_handle])
@in_child()
def test_a_graphs_buffers_can_be_exported(way_in, make_pool):
    before, graph = mib(8), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=make_pool()):
        inside = [before + 1, mib(0.01), mib(3), mib(300)]
    assert all(map(can_export, inside)) and not can_export(before)


@pytest.mark.parametrize("library", ["vllm.distributed", "sglang.srt.distributed"])
@in_child(PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
def test_so_can_those_that_a_tensor_parallel_server_made_before(library, tmp_path, capfd):
    module = f"{library}.device_communicators.custom_all_reduce"
    path = tmp_path / f"{module.replace('.', '/')}.py"
    path.parent.mkdir(parents=True)
    path.touch()
    sys.path.insert(0, str(tmp_path))
    importlib.import_module(library)
    assert not can_export(mib(8))
    importlib.import_module(module)
    assert can_export(mib(8))
    assert os.environ["PYTORCH_CUDA_ALLOC_CONF"] == "expandable_segments:False"
    assert "using backing=segments from here on" in capfd.readouterr().err


@pytest.mark.parametrize("at_start", ["", "expandable_segments:False"])
def test_expandable_segments_can_be_switched_while_running(at_start, capfd):
    def program():
        seen = []
        for is_on in (False, True, False, True):
            set_expandable(is_on)
            seen.append(can_export(mib(6000)))
        return seen, os.environ["NCCL_GRAPH_REGISTER"]

    expected = [True, False, True, False], "0"
    assert under("caulk", program, PYTORCH_CUDA_ALLOC_CONF=at_start) == expected
    assert "ignoring" not in capfd.readouterr().err


@in_child("segments")
def test_segments_that_the_user_chose_stay(capfd):
    set_expandable(True)
    assert can_export(mib(8)) and "ignoring a change" in capfd.readouterr().err


@pytest.mark.parametrize(("rdma", "expected"), [("works", 1), ("refused", 0), ("absent", 0)])
def test_pages_are_made_for_rdma_where_a_trial_passes(rdma, expected):
    def program():
        tensor = mib(64)
        return query(IS_RDMA_CAPABLE, tensor), can_export(tensor)

    assert under("caulk", program, CAULK_SIMULATED_GPU_RDMA=rdma) == (expected, False)


@in_child()
def test_registered_memory_in_a_capture_lasts_as_long_as_the_graph():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), caulk.registered_memory():
        tensor = mib(64).fill_(1)
    assert can_export(tensor)
    del tensor
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() >= 64 * MIB


@pytest.mark.skipif(not hasattr(torch.cuda, "GreenContext"), reason="it came later")
@in_child("native")
def test_a_green_context_that_is_made_current_gets_segments():
    class GreenContext:
        def set_context(self):
            self.is_current = True

    torch.cuda.GreenContext, context = GreenContext, GreenContext()
    caulk.install()
    context.set_context()
    set_expandable(True)
    assert context.is_current and can_export(mib(8))
    if hasattr(torch._C, "_CUDAGreenContext"):
        assert hasattr(torch._C._CUDAGreenContext.set_context, "__wrapped__")


def test_a_preloaded_memory_saver_sees_every_allocation(tmp_path):
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stddef.h>
        static size_t seen;
        int cudaMalloc(void** pointer, size_t size) {
          seen += size;
          return ((int (*)(void**, size_t))dlsym(RTLD_NEXT, "cudaMalloc"))(pointer, size);
        }
        int tms_pause(void) { return seen >> 20; }
    """
    saver = tmp_path / "saver.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", saver]
    subprocess.run(command, input=source, text=True, check=True, timeout=PATIENCE)
    job = """
        import caulk, ctypes, torch
        caulk.install()
        with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()), caulk.registered_memory():
            weights = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        print(ctypes.CDLL(None).tms_pause())
    """
    run = python(script(tmp_path, job), LD_PRELOAD=f"{saver} {SIMULATED_GPU}")
    assert run.stdout == "64\n" and "torch_memory_saver" in run.stderr, run.stderr
