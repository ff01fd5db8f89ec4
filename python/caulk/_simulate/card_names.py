"""Reads a card's name as nvidia-smi prints it and as people type it.

It drops only the words that tell no two cards apart. All the rest must match, so a word that it
has never met, such as "Laptop", makes a card unknown.
"""

import difflib
import re
import unicodedata
from dataclasses import dataclass

from .._base.sizes import MIB

_NEXT_FIELD = r"[,;\t]\W*"
# What `nvidia-smi -L` and `--query-gpu` put around a name: its index, its UUID, the driver's
# version and the capability.
_AROUND_A_NAME = re.compile(
    rf"^\W*(gpu\s*\d+\s*:|\d\d?\W*?(?={_NEXT_FIELD}))|(uuid:\s*)?gpu-[\da-f-]{{8,}}"
    rf"|{_NEXT_FIELD}(\d{{3}}(\.\d+)+|\d\d?\.\d)(?![\w.])"
)
# With its unit, or in a field of its own. A bare number that comes first may be the name.
_MEBIBYTES = re.compile(
    rf"(?<![a-z\d])(\d{{4,6}})(?:\s*mib|(?={_NEXT_FIELD}(?:nvidia|tesla)))"
    rf"|{_NEXT_FIELD}(\d{{4,6}})(?!\s*\w)"
)
_HEADER = re.compile(r"\bname\b", re.IGNORECASE)
_SAYS_NOTHING = re.compile(
    r"nvidia|geforce|tesla|rtx|blackwell|generation|edition|\(tm\)|sxm([2-7](?!\d))?|hbm\de?"
)
_ECC = re.compile(r"(no|non|without)?\W*(with\W*)?ecc\W*(on|off)?")
# These may come before the size or after it.
_FORM = re.compile(r"pci\W?e|nvl")
_SIZE_IN_NAME = re.compile(r"-\d+gb$")
# By difflib's measure, one wrong letter in four.
_LEAST_LIKENESS = 0.75


@dataclass(frozen=True)
class Spelling:
    # As it was given.
    text: str
    # The model and any size, in letters and digits alone.
    stem: str
    # "pcie", "nvl" or nothing.
    form: str
    has_ecc: bool | None
    # The bytes that nvidia-smi shows for it.
    shown: int | None


@dataclass(frozen=True)
class Model:
    # Its own comes first.
    names: tuple[Spelling, ...]
    # In GB.
    box: int
    has_ecc: bool
    has_size_in_name: bool

    @property
    def stem(self) -> str:
        return self.names[0].stem

    def is_spelled(self, spelling: Spelling) -> bool:
        return spelling.has_ecc in (None, self.has_ecc) and any(
            name.form == spelling.form
            and re.fullmatch(f"{name.stem}({self.box}(g|gb|gib)?)?", spelling.stem)
            for name in self.names
        )

    def is_near(self, spelling: Spelling) -> bool:
        if self.stem in spelling.stem or (spelling.stem and self.stem.startswith(spelling.stem)):
            return True
        return difflib.SequenceMatcher(None, self.stem, spelling.stem).ratio() >= _LEAST_LIKENESS


def model_of(name: str, box: int, other_names: str, has_ecc: bool) -> Model:
    names = [_SIZE_IN_NAME.sub("", name), *filter(None, other_names.split(","))]
    return Model(tuple(map(_spelling_of, names)), box, has_ecc, names[0] != name)


def spellings_in(text: str) -> list[Spelling]:
    """One for each line but a table's header, and at least one."""
    lines = [line for line in text.splitlines() if line.strip() and not _HEADER.search(line)]
    return [_spelling_of(line.strip()) for line in lines or [text.strip()]]


def _spelling_of(text: str) -> Spelling:
    rest = unicodedata.normalize("NFKC", text.replace("™", "")).lower().replace("_", " ")
    rest = _AROUND_A_NAME.sub(" ", rest)
    # A line may have the memory in use and the free memory too.
    shown = max((int("".join(each)) * MIB for each in _MEBIBYTES.findall(rest)), default=None)
    rest = _SAYS_NOTHING.sub(" ", _MEBIBYTES.sub(" ", rest))
    ecc = _ECC.search(rest)
    has_ecc = None if ecc is None else not (ecc[1] or ecc[3] == "off")
    form = "".join(_FORM.findall(rest))
    stem = _FORM.sub("", _ECC.sub("", rest))
    return Spelling(text, re.sub(r"\W", "", stem), re.sub(r"\W", "", form), has_ecc, shown)
