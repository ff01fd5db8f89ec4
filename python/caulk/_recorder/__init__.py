"""The flight recorder of `caulk run`. Nothing that goes wrong in it may harm the job."""

from .files import file_stem
from .recorder import Recorder
from .settings import Settings

__all__ = ["Recorder", "Settings", "file_stem"]
