"""Keeps the meaningless numbers of a simulated run off the network, which no shadow covers."""

from . import buckets, hub
from .loggers import logger_environment, silence_loggers
from .patching import override

__all__ = ["keep_ray_local", "logger_environment", "silence_loggers", "stop_uploads"]


def stop_uploads() -> None:
    hub.stop_uploads()
    buckets.stop_uploads()


def keep_ray_local() -> None:
    """The workers of a cluster that is already up have real GPUs and real files."""
    override("ray:init", address="local")
