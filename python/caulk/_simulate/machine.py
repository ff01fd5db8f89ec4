"""The environment in which a process finds the simulated GPU, and cannot find a real one."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .._base.environment import put_first
from .._base.library import PREFIX
from .cards import Card

SIMULATED_GPU = PREFIX / "simulated_gpu/libcuda.so.1"
# Whoever opens the driver or NVML by name gets the simulated GPU, so nothing reaches a real card.
_DRIVER_NAMES = ("libcuda.so", "libcuda.so.1", "libnvidia-ml.so", "libnvidia-ml.so.1")


@dataclass(frozen=True)
class SimulatedMachine:
    environment: dict[str, str]
    # For whatever the run leaves behind. It is removed with the machine.
    folder: Path


def real_gpu_files() -> list[Path]:
    """The files without which no driver finds a card, on Linux, under WSL2 or on a Jetson."""
    patterns = ("nvidia*", "dxg", "nvgpu", "nvhost*", "nvmap")
    return [path for pattern in patterns for path in Path("/dev").glob(pattern)]


@contextlib.contextmanager
def simulated_machine(card: Card, gpus: int = 1) -> Iterator[SimulatedMachine]:
    # The name is short, since the path of a socket in it may have only 107 bytes.
    with tempfile.TemporaryDirectory(prefix="caulk-") as temporary:
        folder = Path(temporary)
        driver = folder / "driver"
        driver.mkdir()
        for name in _DRIVER_NAMES:
            (driver / name).symlink_to(SIMULATED_GPU)
        # LD_PRELOAD cannot hold a path with a space in it. The link is to the whole folder, since
        # a wheel's copy finds its own libraries from there.
        (folder / "simulated_gpu").symlink_to(SIMULATED_GPU.parent)
        environment = os.environ | {
            "CAULK_SIMULATED_GPU_DEVICES": str(gpus),
            "CAULK_SIMULATED_GPU_NAME": f"Simulated {card.name}",
            "CAULK_SIMULATED_GPU_CAPACITY": str(card.total),
            "CAULK_SIMULATED_GPU_CONTEXT": str(card.context),
            "CAULK_SIMULATED_GPU_CAPABILITY": card.capability,
            "CAULK_SIMULATED_GPU_PROCESSORS": str(card.processors),
            "CAULK_SIMULATED_GPU_LINK": card.link,
            # Kernels that were tuned where none runs must not reach the caches of real runs.
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
            "TRITON_CACHE_DIR": str(folder / "triton"),
            "PYTORCH_KERNEL_CACHE_PATH": str(folder),
            "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
            "TORCHINDUCTOR_AUTOTUNE_REMOTE_CACHE": "0",
            "TORCHINDUCTOR_BUNDLED_AUTOTUNE_REMOTE_CACHE": "0",
            "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
            "CUPY_CACHE_DIR": str(folder / "cupy"),
            # CuPy's CUB has NVIDIA's own runtime built in. Its other kernels give the same arrays.
            "CUPY_ACCELERATORS": "",
            # Or Triton would prefer a driver that is installed.
            "TRITON_LIBCUDA_PATH": str(driver),
        }
        put_first("LD_PRELOAD", folder / "simulated_gpu" / SIMULATED_GPU.name, environment)
        put_first("LD_LIBRARY_PATH", driver, environment)
        # It chooses among the real cards.
        environment.pop("CUDA_VISIBLE_DEVICES", None)
        yield SimulatedMachine(environment, folder)
