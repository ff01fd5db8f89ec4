"""What `caulk check` prints."""

import textwrap
from dataclasses import asdict
from typing import Any

from .plan import Check
from .process import Outcome

Results = list[tuple[Check, Outcome]]
_WORDS = {"ok": "ok", "failed": "FAILED", "skipped": "skipped"}


def line_for(check: Check, outcome: Outcome) -> str:
    first, _, rest = outcome.text.partition("\n")
    line = f"{_WORDS[outcome.status]:<8}{check.title}: {first}"
    return f"{line}\n{textwrap.indent(rest, ' ' * 10)}" if rest else line


def _with(status: str, results: Results) -> list[Check]:
    return [check for check, outcome in results if outcome.status == status]


def has_failed(results: Results) -> bool:
    return bool(_with("failed", results))


def _is_inconclusive(results: Results) -> bool:
    return not has_failed(results) and any(each.is_vital for each in _with("skipped", results))


def _advice(results: Results) -> str | None:
    """An option is named only if it avoids every failure."""
    failed = _with("failed", results)
    # Segments turn overflow off too, and their checks come first.
    advice = next(filter(None, (check.advice for check in failed)), None)
    # A fault of pages is the likely cause of any that training shows with it.
    are_pages_faulty = any(each.advice and not each.is_of_overflow for each in failed)
    explained = all(each.advice or (each.uses_pytorch and are_pages_faulty) for each in failed)
    return advice if explained else None


def verdict(results: Results, is_double: bool) -> str:
    passed, failed, skipped = (len(_with(each, results)) for each in _WORDS)
    counts = f"{passed} checks passed, {failed} failed, {skipped} skipped."
    if failed and all(check.is_of_overflow for check in _with("failed", results)):
        advice = _advice(results)
        return f"Only overflow is not safe here: {counts} {advice} Please report the block above."
    if failed:
        advice = _advice(results) or "Do not use it until this is understood."
        return f"Caulk is not safe here as it is: {counts} {advice} Please report the block above."
    if is_double:
        return f"This is the test double, so no value or time above is a GPU's: {counts}"
    if _is_inconclusive(results):
        return f"Cannot tell whether Caulk works here, since a vital check did not run: {counts}"
    if any(check.name == "training" for check in _with("skipped", results)):
        return f"Caulk works on this GPU, but was not tried with PyTorch: {counts}"
    return f"Caulk works on this GPU: {counts}"


def as_text(machine: dict[str, Any], results: Results) -> str:
    facts = [f"{key}: {value}" for key, value in machine.items() if value]
    block = "\n".join([*facts, "", *(line_for(*each) for each in results)])
    return f"```\n{block}\n```\n\n{verdict(results, machine['test_double'])}"


def as_json(machine: dict[str, Any], results: Results) -> dict[str, Any]:
    is_unknown = _is_inconclusive(results) and not machine["test_double"]
    return {
        "passed": None if is_unknown else not has_failed(results),
        "verdict": verdict(results, machine["test_double"]),
        "advice": _advice(results),
        "machine": machine,
        "checks": [
            {"name": check.name, "title": check.title, **asdict(outcome)}
            for check, outcome in results
        ],
    }
