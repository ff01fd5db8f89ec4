"""How a check, or one step of it, ended."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

# "skipped" says that it does not apply to this machine. "cut_short" says that it started and gave
# no answer, and "not_run" that the run's time ended before it could start.
Status = Literal["ok", "failed", "skipped", "cut_short", "not_run"]


@dataclass(frozen=True)
class Result:
    status: Status
    text: str
    figures: dict[str, Any] = field(default_factory=dict)
    # The last lines of standard error, if it went wrong.
    stderr: str = ""
    has_hung: bool = False

    def excused(self, context: str) -> "Result":
        """For work whose failure says nothing against Caulk. A hang still leaves a doubt."""
        if self.status != "failed":
            return self
        status: Status = "cut_short" if self.has_hung else "skipped"
        return replace(self, status=status, text=f"{context}, {self.text}")


OUT_OF_TIME = Result("not_run", "there was no time left for it")
Steps = Mapping[str, Result]


def _worst(steps: Steps) -> Status:
    statuses = {each.status for each in steps.values()}
    if "failed" in statuses:
        return "failed"
    if statuses & {"cut_short", "not_run"}:
        return "cut_short"
    return "ok" if "ok" in statuses else "skipped"


def summarise(
    steps: Steps, success: str, table: Iterable[str] = (), figures: dict[str, Any] | None = None
) -> Result:
    """A check is as bad as its worst step, and names each step that did not pass."""
    status = _worst(steps)
    # Steps that ended for one reason share a line, and the worst reason leads.
    names_by_text: dict[str, list[str]] = {}
    for name, step in sorted(steps.items(), key=lambda item: item[1].status != status):
        if step.status != "ok":
            names_by_text.setdefault(step.text, []).append(name)
    lines = [success] if status == "ok" else []
    for text, names in names_by_text.items():
        lines.append(text if len(names) == len(steps) else f"{', '.join(names)}: {text}")
    stderr = "\n".join(f"[{name}]\n{step.stderr}" for name, step in steps.items() if step.stderr)
    return Result(status, "\n".join([*lines, *table]), figures or {}, stderr)
