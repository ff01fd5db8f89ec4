"""What NCCL takes of a simulated card."""

import json
import subprocess
import sys

import pytest
from caulk._simulate.cards import parse_card
from caulk._simulate.machine import simulated_machine
from simulation import simulate

# It needs no PyTorch, and so is quick.
CALLS_NCCL = """
import ctypes, json, sys
gpu = ctypes.CDLL("libcuda.so.1")
ranks, calls = int(sys.argv[1]), sys.argv[2:]
group = ctypes.c_void_p()
gpu.ncclCommInitRankScalable(ctypes.byref(group), ranks, 0)
arguments = {"Bcast": 4, "AllGather": 4, "AllReduce": 5, "AllReduceConfig": 5, "AlltoAll": 4}
for call in calls * 2:
    before = [None] * arguments[call] if call in arguments else [None, None, None, 1]
    assert getattr(gpu, f"nccl{call}")(*before, group, None) == 0
gpu.ncclCommDestroy(group)
free, total = ctypes.c_size_t(), ctypes.c_size_t()
gpu.cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
peaks = gpu.caulk_simulated_gpu_nccl_peak, gpu.caulk_simulated_gpu_peak
for peak in peaks:
    peak.restype = ctypes.c_uint64
print(json.dumps([free.value, *(peak(0) >> 20 for peak in peaks)]))
"""


@pytest.mark.parametrize(
    ("name", "ranks", "calls", "mebibytes"),
    [
        ("h100", 1, "AllReduce AlltoAll", 0),
        ("a100-80gb", 8, "Bcast AllGather", 2 + 288),
        ("24GiB", 8, "AllReduceConfig", 2 + 288 + 288),
        ("h100", 2, "AllReduce", 2 + 288 + 288),
        ("h100", 8, "AllReduce AllGather", 2 + 288 + 288 + 256),
        ("b200", 16, "AllGather", 2 + 384 + 512),
        ("h100", 8, "Send Recv", 2 + 384),
        ("h100", 8, "Send AlltoAll", 2 + 7 * 384),
        ("h100", 64, "AlltoAll", 2 + 63 * 24),
        ("l40s", 4, "AllReduce AlltoAll", 2 + 48 + 48 + 3 * 24),
        ("rtx4090", 8, "AllReduce AlltoAll", 2),
    ],
)
def test_a_group_pays_once_for_each_algorithm_until_it_is_destroyed(name, ranks, calls, mebibytes):
    card = parse_card(name)
    with simulated_machine(card) as machine:
        command = [sys.executable, "-c", CALLS_NCCL, str(ranks), *calls.split()]
        output = subprocess.check_output(command, env=machine.environment, timeout=60)
    free, of_nccl, of_all = json.loads(output)
    assert of_nccl == of_all == mebibytes
    assert free >> 21 == card.room >> 21


def test_with_no_room_the_job_gets_nccls_error(tmp_path):
    job = """
        import ctypes, torch, torch.distributed as dist
        dist.init_process_group("nccl")
        kept = torch.empty(700 << 20, dtype=torch.uint8, device="cuda")
        dist.broadcast(kept, 0)
        try:
            dist.all_reduce(kept)
        finally:
            print(ctypes.CDLL(None).caulk_simulated_gpu_nccl_failures())
    """
    run = simulate(tmp_path, job, "--gpus=2")
    assert run.returncode != 0 and run.stdout == "1\n", run.stderr
    assert "unhandled cuda error" in run.stderr
    assert "Cuda failure 2 'out of memory'" in run.stderr
