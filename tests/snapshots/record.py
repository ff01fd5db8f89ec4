"""Records the snapshots in this folder, from PyTorch's own allocator on the test double.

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


def churn():
    """Blocks of every band on two streams, some of them shared, on a card that fills up."""
    generator, held = random.Random(1), {}
    streams = [torch.cuda.current_stream(), torch.cuda.Stream()]
    for step in range(600):
        size = int(2 ** generator.uniform(8, 28))
        slot = generator.randrange(24)
        held.pop(slot, None)
        with torch.cuda.stream(generator.choice(streams)):
            held[slot] = torch.empty(size, dtype=torch.uint8, device="cuda")
        if step % 9 == 0:
            keep_busy(streams[1])
            held[slot].record_stream(streams[1])
        if step == 300:
            torch.cuda.empty_cache()


RECORDINGS = {
    "training": (training, ""),
    "training_expandable": (training, "expandable_segments:True"),
    "churn": (churn, ""),
    "churn_expandable": (churn, "expandable_segments:True"),
    "churn_max_split": (churn, "max_split_size_mb:32"),
    "churn_divisions": (churn, "roundup_power2_divisions:4"),
}


def record(program, settings):
    torch.cuda.memory._set_allocator_settings(settings)
    # With no stacks, the files are small and name no path.
    torch.cuda.memory._record_memory_history(context=None)
    program()
    peaks = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
    return torch.cuda.memory._snapshot(), peaks


if __name__ == "__main__":
    for name, recording in RECORDINGS.items():
        snapshot, peaks = under(
            "native",
            lambda recording=recording: record(*recording),
            CAULK_DOUBLE_CAPACITY="1500MiB",
            # Handles that can be shared need NVML, which the test double lacks.
            TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC=0,
        )
        path = Path(__file__).with_name(f"{name}.pickle.gz")
        path.write_bytes(gzip.compress(pickle.dumps(snapshot), mtime=0))
        print(name, *peaks)
