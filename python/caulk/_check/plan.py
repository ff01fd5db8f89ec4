"""The checks, with the riskiest first."""

from collections.abc import Sequence
from typing import NamedTuple

from .._base.library import CaulkError


class Feature(NamedTuple):
    """A part of Caulk that a user can do without."""

    name: str
    advice: str


_OVERFLOW = Feature("overflow", "Leave the option overflow off.")
_PLAIN_ROUTE = Feature("the plain route", "Use caulk.install(), not CUDAPluggableAllocator.")


class Check(NamedTuple):
    name: str
    title: str
    # It is skipped where Caulk would use segments anyway.
    needs_pages: bool = False
    uses_pytorch: bool = False
    # If set, the check's failure concerns only the users of that feature.
    feature: Feature | None = None
    # Without a vital check, the others' passing proves too little.
    is_vital: bool = False
    # A measurement's failure says nothing about whether Caulk is safe.
    is_measurement: bool = False
    # In seconds, for each of its processes: several times what it takes on a slow card.
    deadline: float = 30
    # It does not start unless more seconds than this are left.
    least_time: float = 0


SOAK = Check("remapping", "Remapping beside long kernels", needs_pages=True)
PLAIN = Check("plain", "The plain route", uses_pytorch=True, feature=_PLAIN_ROUTE, deadline=60)
TRAINING = Check("training", "Training", uses_pytorch=True, deadline=90)
SEAM = Check(
    "seam",
    "A tensor across the seam",
    needs_pages=True,
    uses_pytorch=True,
    feature=_OVERFLOW,
    deadline=60,
)
SIMULATION = Check(
    "simulation", "The simulated GPU", uses_pytorch=True, is_measurement=True, deadline=90
)
# It compiles twice, so with less time it would be cut short on a sound machine.
COMPILED = Check(
    "compiled", "torch.compile with CUDA graphs", uses_pytorch=True, deadline=120, least_time=45
)

CHECKS = [
    SOAK,
    Check("pointer-query", "Triton's pointer query", needs_pages=True),
    Check("planted-fault", "A planted fault is found", is_vital=True),
    Check("pages", "Pages work"),
    Check("pressure-pages", "Four streams under pressure, pages", needs_pages=True),
    Check("pressure-equal-pages", "The same, equal pages", needs_pages=True),
    Check("pressure-segments", "The same, segments", is_vital=True),
    PLAIN,
    TRAINING,
    Check("overflow", "Overflow into host memory", needs_pages=True, feature=_OVERFLOW),
    SEAM,
    Check("moves", "Pages move behind running kernels", needs_pages=True),
    Check("destroyed-streams", "Streams destroyed with no notice"),
    Check("fragmented-card", "A full, fragmented card", needs_pages=True),
    Check("reserve", "Room is left for others", needs_pages=True),
    Check("graphs", "Graph capture"),
    Check("capture-query", "Events during a capture"),
    Check("dependent-launch", "Dependent launch across aliases", needs_pages=True),
    SIMULATION,
    Check("driver-calls", "Driver calls", needs_pages=True, is_measurement=True),
    Check("latency", "An allocation or a free", is_measurement=True),
    Check("remapping-time", "The time of remapping", needs_pages=True, is_measurement=True),
    Check("limits", "The driver's limits", needs_pages=True, is_measurement=True),
    # Last, since compiling takes whatever time is left.
    COMPILED,
]


def choose(names: Sequence[str]) -> list[Check]:
    """The named checks in their usual order, or all of them if there is no name."""
    known = [check.name for check in CHECKS]
    for name in names:
        if name not in known:
            fault = f"there is no check called {name!r}" if name else "it needs a check's name"
            raise CaulkError(f"--only: {fault}. The checks are {', '.join(known)}")
    return [check for check in CHECKS if check.name in names or not names]
