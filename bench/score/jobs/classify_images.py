"""`classify_images.py CASES`: timm's models at inference in mixed precision, each in a process.

The processes are forked, for the cost of one set of imports. It prints each one's pid and status.
"""

import json
import multiprocessing
import sys
from pathlib import Path

import timm
import timm.utils
import torch

# The tables' batches each ran this often.
CALLS = 60


def classify(name: str, size: int, batch: int, has_fast_norm: bool) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    timm.layers.set_fast_norm(has_fast_norm)
    model = timm.utils.reparameterize_model(timm.create_model(name), inplace=True).cuda().eval()
    with torch.inference_mode():
        images = torch.randn(batch, 3, size, size, device="cuda")
        for _ in range(CALLS):
            with torch.autocast("cuda", torch.float16):
                model(images)


if __name__ == "__main__":
    for case in json.loads(Path(sys.argv[1]).read_text()):
        child = multiprocessing.get_context("fork").Process(target=classify, args=case)
        child.start()
        child.join()
        print(f"\nended {child.pid} {child.exitcode}", flush=True)
