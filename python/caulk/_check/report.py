"""What `caulk check` concludes, and prints."""

import textwrap
from dataclasses import dataclass
from typing import Any

from .plan import CHECKS, TRAINING, Check
from .result import Result, Status

_WORDS = {
    "ok": "ok",
    "failed": "FAILED",
    "skipped": "skipped",
    "cut_short": "CUT",
    "not_run": "not run",
}
_USE_SEGMENTS = "Set CAULK_CONF=backing=segments, which maps no pages."


def _lines_for(check: Check, result: Result) -> str:
    first, *rest = result.text.split("\n")
    if result.status in ("failed", "cut_short"):
        rest += [f"| {line}" for line in result.stderr.splitlines()]
    line = f"{_WORDS[result.status]:<8}{check.title}: {first}"
    return "\n".join([line, *(textwrap.indent(each, " " * 10) for each in rest)])


def _entry_for(check: Check, result: Result) -> dict[str, Any]:
    return {
        "name": check.name,
        "title": check.title,
        "status": result.status,
        "text": result.text,
        "figures": result.figures | ({"stderr": result.stderr} if result.stderr else {}),
    }


@dataclass(frozen=True)
class Report:
    machine: dict[str, Any]
    results: dict[Check, Result]

    def _with(self, *statuses: Status) -> list[Check]:
        return [check for check, result in self.results.items() if result.status in statuses]

    @property
    def _is_selection(self) -> bool:
        return len(self.results) < len(CHECKS)

    @property
    def has_failed(self) -> bool:
        return bool(self._with("failed"))

    @property
    def is_unfinished(self) -> bool:
        """What was cut short may have hung. What did not start counts if it is vital or chosen."""
        missed = [each for each in self._with("not_run") if each.is_vital or self._is_selection]
        return bool(self._with("cut_short") or missed)

    def _doubt(self) -> str | None:
        """Why the lack of a failure proves too little."""
        if self.is_unfinished:
            return "a check did not finish"
        if self.machine["is_simulated"]:
            return None
        if any(each.is_vital for each in self._with("skipped")):
            return "a vital check did not run"
        return None if self._with("ok") else "no check ran"

    def _advice(self) -> str | None:
        """It is given only if it avoids every failure."""
        failed = self._with("failed")
        if failed and all(each.feature for each in failed):
            return " ".join(dict.fromkeys(each.feature.advice for each in failed if each.feature))
        # A fault of pages is the likely cause of any that PyTorch shows with it.
        are_pages_faulty = any(each.needs_pages and not each.feature for each in failed)
        is_explained = all(each.needs_pages or each.uses_pytorch for each in failed)
        return _USE_SEGMENTS if are_pages_faulty and is_explained else None

    def _headline(self) -> str:
        failed = self._with("failed")
        if not all(each.feature for each in failed):
            return "Caulk is not safe here as it is"
        if features := list(dict.fromkeys(each.feature.name for each in failed if each.feature)):
            fault = f"{' and '.join(features)} {'are' if features[1:] else 'is'} not safe here"
            is_rest_sound = not self._is_selection and self._doubt() is None
            return f"Only {fault}" if is_rest_sound else fault.capitalize()
        if doubt := self._doubt():
            return f"Cannot tell whether Caulk works here, since {doubt}"
        if self.machine["is_simulated"]:
            return "This is the simulated GPU, so no value or time above is a GPU's"
        if self._is_selection:
            return "The chosen checks found no fault, and the others were not tried"
        if self.results[TRAINING].status != "ok":
            return "Caulk works on this GPU, but training was not tried with PyTorch"
        return "Caulk works on this GPU"

    def _loose_ends(self) -> list[str]:
        labels: dict[Status, str] = {"cut_short": "Cut short", "not_run": "Not run"}
        sentences = [
            f"{label}: {', '.join(each.name for each in checks)}."
            for status, label in labels.items()
            if (checks := self._with(status))
        ]
        if sentences:
            names = " ".join(each.name for each in self._with(*labels))
            sentences.append(f"To finish, give more --time to: caulk check --only {names}")
        return sentences

    def verdict(self) -> str:
        passed, failed, skipped = (len(self._with(each)) for each in ("ok", "failed", "skipped"))
        checks = "check" if passed == 1 else "checks"
        verdict = (
            f"{self._headline()}: {passed} {checks} passed, {failed} failed, {skipped} skipped."
        )
        if failed:
            advice = self._advice() or "Do not use it until this is understood."
            verdict += f" {advice} Please report the block above."
        return "\n".join([verdict, *self._loose_ends()])

    def as_text(self) -> str:
        facts = [f"{key}: {value}" for key, value in self.machine.items() if value]
        block = "\n".join([*facts, "", *(_lines_for(*each) for each in self.results.items())])
        return f"```\n{block}\n```\n\n{self.verdict()}"

    def as_json(self) -> dict[str, Any]:
        is_unknown = not self.has_failed and self._doubt() is not None
        return {
            "passed": None if is_unknown else not self.has_failed,
            "verdict": self.verdict(),
            "advice": self._advice(),
            "machine": self.machine,
            "checks": [_entry_for(*each) for each in self.results.items()],
        }
