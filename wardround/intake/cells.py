"""What the text in a cell means: the usual spellings of names, words and numbers."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, TypeVar

from wardround.errors import InputError

T = TypeVar("T")

MISSING = {"", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null"}
MISSING |= {"none", "missing", "unknown", "\\n", "#nv", "#n/d"}
YES = {"yes", "y", "true", "t", "ja", "wahr", "oui", "vrai", "si", "sí", "sì", "verdadero", "vero", "sim", "waar"}
YES |= {"verdadeiro", "истина", "positive", "pos"}
NO = {"no", "n", "false", "f", "nein", "falsch", "non", "faux", "falso", "não", "nee", "onwaar", "ложь"}
NO |= {"negative", "neg"}
SEXES = {
    "f": "female",
    "female": "female",
    "w": "female",
    "woman": "female",
    "m": "male",
    "male": "male",
    "man": "male",
}

_NUMBER = r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+)?"
_WRITTEN = {
    "point": re.compile(_NUMBER.format(mark=r"\.", group="[, '\u2019]"), re.ASCII),
    "comma": re.compile(_NUMBER.format(mark=",", group="[. '\u2019]"), re.ASCII),
}
_COMMON = re.compile(r"(-?[1-9]\d{0,2}[.,]\d{3})|-?\d{1,20}(?:[.,]\d{1,30})?", re.ASCII)
"""Most cells, which need no folding. The group is the one form whose mark is in doubt."""
_PLAIN = {"point": str.maketrans("", "", ", '\u2019"), "comma": str.maketrans(",", ".", ". '\u2019")}


def fold(text: str) -> str:
    """Without what people do not see as a difference: letter case, width, composed accents, outer spaces."""
    return unicodedata.normalize("NFKC", text).casefold().strip(" \t\r\n\0\ufeff\u200b")


def fold_name(text: str) -> str:
    """`Patient ID`, `patient_id` and `PatientID` are one name. A sign at either end counts, as in `HER2-`."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W\d_])|(?<=[^\W\d_])[\s_-]+(?=\d)", "", fold(text))


def readings(folded: str) -> dict[str, float]:
    """The number that the text is with a decimal point, and with a decimal comma, wherever it is one."""
    text = folded.replace("\N{MINUS SIGN}", "-")
    if len(text) > 64:
        return {}
    return {mark: float(text.translate(_PLAIN[mark])) for mark, form in _WRITTEN.items() if form.fullmatch(text)}


def point_only(text: str) -> str:
    """Settles `1.234` and `1,234` where no file shows which mark is the decimal one."""
    if "," in text:
        raise InputError(f"{text!r} could have a decimal comma or a thousands comma; write it with a decimal point")
    return "point"


def number(text: str, settle: Callable[[str], str] = point_only) -> float | None:
    """Yes is 1 and no is 0. `settle` names the decimal mark when the text alone does not."""
    if common := _COMMON.fullmatch(text):
        thousands = common[1] and settle(text) != ("point" if "." in text else "comma")
        return float(re.sub("[.,]", "", text) if thousands else text.replace(",", "."))
    if any(letter.isnumeric() and not letter.isdecimal() for letter in text):
        return None  # Folding would turn ten squared into 102.
    folded = fold(text)
    found = readings(folded)
    if len(set(found.values())) == 2:
        return found[settle(folded)]
    return next(iter(found.values()), 1.0 if folded in YES else 0.0 if folded in NO else None)


class Vocabulary(Generic[T]):
    """Finds a word as it is spelt or, failing that, by its one meaning: `1.0` and `yes` for `1`, `F` for `female`."""

    def __init__(self, words: Mapping[str, T]) -> None:
        self._tiers: list[tuple[Callable[[str], Iterable[object]], dict[object, set[T]]]] = []
        for spell in (lambda text: [text.strip()], lambda text: [fold_name(text)], _meanings):
            table: dict[object, set[T]] = {}
            for word, value in words.items():
                for spelling in spell(word):
                    table.setdefault(spelling, set()).add(value)
            self._tiers.append((spell, table))

    def find(self, text: str) -> T | None:
        for spell, table in self._tiers:
            found = {value for spelling in spell(text) for value in table.get(spelling, ())}
            if found:
                return found.pop() if len(found) == 1 else None
        return None


def _meanings(text: str) -> Iterable[object]:
    folded = fold(text)
    if folded in SEXES:
        # Never `F` for false here: in a column of sexes coded 0 and 1, that would be a guess.
        return [SEXES[folded]]
    found = set(readings(folded).values())
    return found if len(found) == 1 else [1.0] if folded in YES - {"t"} else [0.0] if folded in NO else []


def quoted(text: str) -> str:
    """A user's text in a message, with the cause if its bytes were not in the expected encoding."""
    shown = repr(text if len(text) <= 60 else text[:57] + "...")
    if re.search(r"\\x[89a-f][0-9a-f]", text):
        return f"{shown} (not UTF-8: save the table as 'CSV UTF-8' or xlsx, or set reading.encoding)"
    return shown
