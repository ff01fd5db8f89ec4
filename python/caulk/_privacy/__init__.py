"""Which of a job's strings and numbers may leave its process. docs/holders.md states the rule.

No test of its looks can tell a password from a word, so a text is private unless all its words are
on one short list. tools/trace/privacy/public_text.cpp has the same rule, for files that are read.
"""

import re
from pathlib import Path

PLACEHOLDER = "…"

_WORDS = frozenset(Path(__file__).with_name("words.txt").read_text(encoding="ascii").split())
# Enough to number a layer or a GPU, and too few for a person's id.
_MOST_DIGITS_IN_KEY = 2
# Enough for a dimension or a vocabulary, and too few for a telephone or an account.
_MOST_DIGITS = 6
# A longer number with only so many digits besides its zeros is a round one, such as 25_000_000.
_MOST_DIGITS_IF_ROUND = 2

_KEY = re.compile(r"[A-Za-z0-9_./ -]*")
# A weak password is a common word too, so the list does not apply to an argument.
_ARGUMENT = re.compile(r"(cpu|cuda(:[0-9]{1,2})?|meta|mean|sum|none)?")
_PYTORCHS_ANNOTATION = re.compile(
    r"(Optimizer\.\w+|enumerate\(DataLoader\))#\w+\.\w+|ProfilerStep#\d+", re.ASCII
)


def is_public_key(key: str) -> bool:
    """An integer is given by its digits."""
    digits = sum(map(str.isdigit, key))
    return bool(_KEY.fullmatch(key)) and digits <= _MOST_DIGITS_IN_KEY and _has_listed_words(key)


def is_public_string(text: str) -> bool:
    """For one that is not a key."""
    return bool(_ARGUMENT.fullmatch(text))


def is_public_number(literal: str) -> bool:
    """For one that is not a key. Letters count as digits, since they may be hexadecimal."""
    digits = [each for each in literal if each.isalnum()]
    return len(digits) <= _MOST_DIGITS or len(digits) - digits.count("0") <= _MOST_DIGITS_IF_ROUND


def is_pytorchs_annotation(text: str) -> bool:
    """The annotations that mark steps hold only the names of classes, and a count."""
    return bool(_PYTORCHS_ANNOTATION.fullmatch(text))


def public_annotation(text: str) -> str:
    """It has placeholders for its numbers, and is empty if a word of it is not listed."""
    if is_pytorchs_annotation(text):
        return text
    is_plain = re.fullmatch(f"[ -~{PLACEHOLDER}]*", text) and _has_listed_words(text)
    return re.sub("[0-9]+", PLACEHOLDER, text) if is_plain else ""


def _has_listed_words(text: str) -> bool:
    return _WORDS.issuperset(re.findall("[a-z]+", text.lower()))
