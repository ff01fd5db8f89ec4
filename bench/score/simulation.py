"""Runs a job of jobs/ through `caulk run --simulate`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import CAULK, Result

ENVIRONMENT = {
    # Otherwise transformers goes to the network.
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "USE_HUB_KERNELS": "NO",
    # Otherwise a library that looks for a GPU at its import starts CUDA, which no fork survives.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    # The tables come from older versions of PyTorch, which keep cuBLAS's workspaces.
    "TORCH_CUBLAS_WORKSPACE_CACHE": "1",
    # Otherwise PEFT spends minutes compiling an optional kernel, where it finds a toolkit.
    "CUDA_HOME": os.devnull,
}


def simulate(job: str, card: str, cases: list[Result]) -> list[Result]:
    """What the job measured for each case. One that it could not run has only a `failure`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cases.json").write_text(json.dumps(cases))
        program = [sys.executable, "-m", f"score.jobs.{job}", "cases.json"]
        done = subprocess.run(
            [CAULK, "run", "--simulate", card, "--allocator", "pytorch", "--", *program],
            cwd=folder,
            env=os.environ | ENVIRONMENT,
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]
