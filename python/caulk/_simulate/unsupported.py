"""What the simulated GPU refused, in any process: it need not have Python, or have ended well."""

from pathlib import Path

_FILE = "unsupported"


def unsupported_environment(folder: Path) -> dict[str, str]:
    return {"CAULK_SIMULATED_GPU_UNSUPPORTED": str(folder / _FILE)}


def unsupported(folder: Path) -> list[str]:
    """Each feature once, in the order that they were met."""
    path = folder / _FILE
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    return list(dict.fromkeys(lines))
