"""Checks tensors that have overflowed, and times them beside the card's and managed memory."""

from .plan import SEAM
from .pytorch import PyTorch
from .result import Result, summarise

_TRITON = "Triton kernel"
_LARGE = ["elementwise", "matrix product", "copy from host", "copy to host", "copy on the GPU"]
_SMALL = ["item()", "cpu()", "zero_()", "copy from host"]
_TIMED_PLACES = ["card", "seam", "managed"]
# An operation and the place of its tensor. What may well fail for reasons of its own comes last,
# where that costs the others no new process.
_STEPS = [
    *((operation, place) for place in ("card", "seam") for operation in _LARGE),
    *((operation, "host") for operation in _SMALL),
    *((operation, "managed") for operation in _LARGE),
    *((_TRITON, place) for place in _TIMED_PLACES),
]


def _name(operation: str, place: str) -> str:
    return f"{operation} @ {place}"


def _table(times: dict[str, dict[str, float]]) -> list[str]:
    def cell(milliseconds: float | None) -> str:
        return "-" if milliseconds is None else f"{milliseconds:.2f}"

    rows = {"ms for 256 MiB": _TIMED_PLACES}
    rows |= {name: [cell(row.get(each)) for each in _TIMED_PLACES] for name, row in times.items()}
    return [f"{name:<18}" + "".join(f"{each:>10}" for each in row) for name, row in rows.items()]


def check_seam(pytorch: PyTorch) -> Result:
    if (adapter := pytorch.adapter()).status != "ok":
        return adapter
    names = {_name(*step): step for step in _STEPS}
    triton_on_card = _name(_TRITON, "card")
    steps = pytorch.run(
        "seam",
        [int(pytorch.has_values)],
        list(names),
        SEAM.deadline,
        prerequisites={_name(_TRITON, place): triton_on_card for place in ("seam", "managed")},
    )

    times: dict[str, dict[str, float]] = {}
    for name, step in steps.items():
        operation, place = names[name]
        # Triton needs a C compiler and Python's headers, and managed memory is only a yardstick.
        if name == triton_on_card or place == "managed":
            steps[name] = step.excused("even without overflow")
        if "ms" in step.figures:
            times.setdefault(operation, {})[place] = step.figures["ms"]
    success = "the same values" if pytorch.has_values else "it runs; there are no values to compare"
    return summarise(steps, success, _table(times) if times else [], times)
