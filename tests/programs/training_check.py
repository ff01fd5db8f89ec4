"""The PyTorch part of `./dev gpu-check`: the same training under both allocators.

On the test double no kernel runs, so only the calls are checked there, and not the losses.
"""

import json
import math
import os
import subprocess
import sys
import time

import caulk
import torch
from networks import Convolutional, Transformer, learn, on_gpu, tokens

IS_DOUBLE = "--double" in sys.argv
STEPS = 4 if IS_DOUBLE else 40
MIB = 1 << 20


def train(model, batch_at, empties_cache=False):
    """The first half warms up; the second repeats its shapes and is timed."""
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=1e-4), []
    for step in range(STEPS):
        if step == STEPS // 2:
            start = time.perf_counter()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model.loss(batch_at(step % (STEPS // 2)))
        learn(loss, optimizer)
        losses.append(loss.item())
        if empties_cache:
            torch.cuda.empty_cache()
    return {"losses": losses, "step_ms": (time.perf_counter() - start) / (STEPS // 2) * 1000}


def transformer(empties_cache=False):
    model = on_gpu(Transformer, 512, 6)
    return train(model, lambda step: tokens(8, 256 + step * 37 % 512), empties_cache)


def cnn(tunes=False):
    torch.backends.cudnn.benchmark = tunes
    sides = [160 + step * 64 % 288 for step in range(STEPS)]
    return train(on_gpu(Convolutional), lambda i: torch.rand(16, 3, sides[i], sides[i]).cuda())


def reduce_overhead():
    model = on_gpu(Transformer, 256, 2)
    if not IS_DOUBLE:
        model.loss = torch.compile(model.loss, mode="reduce-overhead")
    return train(model, lambda _: tokens(8, 256))


# With the relative difference allowed in a loss. Tuning picks kernels by timing them.
JOBS = {
    "transformer": (transformer, 0),
    "transformer, empty_cache": (lambda: transformer(empties_cache=True), 0),
    "cnn": (cnn, 0),
    "cnn, cudnn.benchmark": (lambda: cnn(tunes=True), 0.02),
    "reduce-overhead": (reduce_overhead, 0.02),
}


def run_job(name, allocator):
    if allocator == "caulk":
        caulk.install()
    torch.backends.cudnn.enabled = not IS_DOUBLE
    torch.use_deterministic_algorithms(JOBS[name][1] == 0)
    torch.manual_seed(0)
    result = JOBS[name][0]()
    assert (torch.cuda.get_allocator_backend() == "caulk") == (allocator == "caulk")
    peaks = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
    print(json.dumps(result | {"peaks": [peak // MIB for peak in peaks]}))


def compare(name):
    runs = {}
    # Expandable segments differ most where the cache is emptied. They need a real GPU.
    rivals = ["expandable"] if "empty_cache" in name and not IS_DOUBLE else []
    for allocator in ("native", *rivals, "caulk"):
        settings = "expandable_segments:True" if allocator == "expandable" else ""
        environment = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": settings}
        command = [sys.executable, __file__, "--job", name, allocator, *sys.argv[1:]]
        run = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment)
        if run.returncode != 0:
            print(f"FAIL {name}: it does not run under {allocator}")
            return False
        result = runs[allocator] = json.loads(run.stdout.splitlines()[-1])
        allocated, reserved = result["peaks"]
        print(
            f"     {name}, {allocator}: {result['step_ms']:.1f} ms a step, "
            f"{allocated} MiB allocated and {reserved} MiB reserved at the peak"
        )
    pairs = list(zip(runs["native"]["losses"], runs["caulk"]["losses"], strict=True))
    if IS_DOUBLE:
        print(f"ok   {name}: runs")
        return True
    agree = all(a > 0 and math.isclose(a, b, rel_tol=JOBS[name][1]) for a, b in pairs)
    print(f"ok   {name}: the same losses" if agree else f"FAIL {name}: the losses differ: {pairs}")
    return agree


if __name__ == "__main__":
    # cuBLAS is deterministic only with this.
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    if sys.argv[1:2] == ["--job"]:
        run_job(*sys.argv[2:4])
    else:
        print(f"PyTorch {torch.__version__}")
        sys.exit(sum(not compare(name) for name in JOBS))
