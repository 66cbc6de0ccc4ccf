"""What a request's names and numbers must be like."""

import math
import re

from wardround.errors import InputError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
_WEIGHTS = re.compile(r"([A-Za-z0-9][A-Za-z0-9._-]{0,95}/)?[A-Za-z0-9][A-Za-z0-9._-]{0,95}")
_PERSON = re.compile(r"\w[\w.@+' -]*")
_DIGEST = re.compile(r"[0-9a-f]{64}")


def name(text: str, of: str) -> str:
    if not _NAME.fullmatch(text):
        raise InputError(f"{text[:80]!r} cannot name {of}: use up to 63 letters, digits, dots, dashes and underscores")
    return text


def weights(text: str) -> str:
    if not _WEIGHTS.fullmatch(text):
        raise InputError(f"{text[:80]!r} cannot name weights: use a name like resnet18, or timm/resnet18.tv_in1k")
    return text


def person(text: str) -> str:
    if not _PERSON.fullmatch(text) or len(text.encode()) > 64 or text != text.strip():
        raise InputError(f"{text[:80]!r} cannot name a person: use a name or an email address of up to 64 bytes")
    return text


def digest(text: str) -> str:
    if not _DIGEST.fullmatch(text):
        raise InputError("a digest is a SHA-256, in 64 lower-case hexadecimal digits")
    return text


def between(value: float, low: float, high: float, what: str) -> float:
    if not (math.isfinite(value) and low <= value <= high):
        raise InputError(f"{what} must be between {low:,.10g} and {high:,.10g}, not {value:,.10g}")
    return value


def text(value: str, longest: int, what: str) -> str:
    if len(value) > longest or "\0" in value:
        raise InputError(f"{what} must be text of at most {longest:,} characters")
    return value
