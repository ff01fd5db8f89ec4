"""The time of `caulk.holders()` on a large heap, beside a full collection of the same heap."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable

from common import ON_SIMULATED_GPU, print_table

OBJECTS = (0, 2_000_000)
TENSORS = 2000
REPETITIONS = 3


class Sample:
    """Two objects that the collector tracks, as in a data set that is kept in memory."""

    def __init__(self, index: int) -> None:
        self.tokens = [index]


def fastest(call: Callable[[], object]) -> float:
    times = []
    for _ in range(REPETITIONS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(objects: int) -> list[str]:
    import caulk
    import torch

    samples: list[object] = [Sample(index) for index in range(objects // 2)]
    samples += ({"logits": torch.empty(1024, device="cuda")} for _ in range(TENSORS))
    search = fastest(lambda: caulk.holders(seconds=600))
    collection = fastest(gc.collect)
    count = len(gc.get_objects())
    return [f"{count:,}", f"{search:.2f} s", f"{collection:.2f} s", f"{search / collection:.1f}x"]


if __name__ == "__main__":
    if sys.argv[1:] == ["--on-simulated-gpu"]:
        header = ["Objects", "`caulk.holders()`", "`gc.collect()`", "Ratio"]
        print_table(f"The search for {TENSORS:,} tensors:", header, map(measure, OBJECTS))
    else:
        command = [sys.executable, __file__, "--on-simulated-gpu"]
        subprocess.run(command, env=os.environ | ON_SIMULATED_GPU, check=True)
