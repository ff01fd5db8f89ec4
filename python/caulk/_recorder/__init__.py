"""The flight recorder of `caulk run`. Nothing that goes wrong in it may harm the job."""

from .recorder import Recorder
from .settings import Settings

__all__ = ["Recorder", "Settings"]
