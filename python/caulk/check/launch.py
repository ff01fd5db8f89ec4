"""launch.py MODULE ARGUMENT...: runs a module of this package in a Python that may lack Caulk."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    # The package's neighbours, and this script's, must not hide the other Python's own modules.
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    importlib.import_module("caulk")
    sys.path[:] = [each for each in sys.path[1:] if Path(each) != Path(__file__).resolve().parent]
    sys.exit(importlib.import_module(f"caulk.check.{sys.argv[1]}").main(*sys.argv[2:]))
