"""Records the snapshots in this folder, from PyTorch's own allocator on the simulated GPU.

After ./dev test, run it with the Python in .deps/torch-*/ and
PYTHONPATH=python:tests:tests/pytorch:tests/programs. It prints the figures that
tests/cli/test_recorded_snapshots.py expects.
"""

import gzip
import pickle
import random
from pathlib import Path

from harness import keep_busy, torch, under
from networks import Transformer, learn, on_gpu, tokens


def training():
    model = on_gpu(Transformer, 256, 1)
    optimizer = torch.optim.Adam(model.parameters())
    for length in (200, 700, 350):
        learn(model.loss(tokens(8, length)), optimizer)


def churn(shares=False, largest=28):
    """Blocks of every band on two streams. With the largest ones, the card fills up."""
    generator, held = random.Random(1), {}
    streams = [torch.cuda.current_stream(), torch.cuda.Stream()]
    for step in range(600):
        size = int(2 ** generator.uniform(8, largest))
        slot = generator.randrange(24)
        held.pop(slot, None)
        with torch.cuda.stream(generator.choice(streams)):
            held[slot] = torch.empty(size, dtype=torch.uint8, device="cuda")
        if shares and step % 9 == 0:
            keep_busy(streams[1])
            held[slot].record_stream(streams[1])


RECORDINGS = {
    "training": (training, ""),
    "training_expandable": (training, "expandable_segments:True"),
    # A snapshot does not say which frees finished only for a retry, so here the card never fills.
    "sharing": (lambda: churn(shares=True, largest=25), ""),
    "churn": (churn, ""),
    "churn_expandable": (churn, "expandable_segments:True"),
    "churn_max_split": (churn, "max_split_size_mb:32"),
    "churn_divisions": (churn, "roundup_power2_divisions:4"),
}


def record(program, settings):
    torch._C._accelerator_setAllocatorSettings(settings)
    # With no stacks, the files are small and name no path.
    torch.cuda.memory._record_memory_history(context=None)
    program()
    stats = torch.cuda.memory_stats()
    peaks = stats["active_bytes.all.peak"], stats["reserved_bytes.all.peak"]
    return torch.cuda.memory._snapshot(), peaks


if __name__ == "__main__":
    for name, recording in RECORDINGS.items():
        snapshot, peaks = under(
            "native",
            lambda recording=recording: record(*recording),
            CAULK_SIMULATED_GPU_CAPACITY="1500MiB",
            # Handles that can be shared need NVML, which the simulated GPU lacks.
            TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC=0,
        )
        path = Path(__file__).with_name(f"{name}.pickle.gz")
        path.write_bytes(gzip.compress(pickle.dumps(snapshot), mtime=0))
        print(name, *peaks)
