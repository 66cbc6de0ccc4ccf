"""Lengths of time as people type them: 90s, 15m, 12h or 30d."""

import re

from wardround.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_FORM = re.compile(
    r"(\d{1,9}(?:\.\d+)?) ?(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?|(d)(?:ays?)?|(w)(?:eeks?)?)?"
)


def seconds(text: str, option: str, bare: str = "") -> float:
    """A number alone has the unit `bare`; where that is empty, it could mean days or seconds, and is refused."""
    found = _FORM.fullmatch(text.strip().lower())
    unit = next(filter(None, found.groups()[1:]), bare) if found else ""
    if not found or not unit:
        raise InputError(f"{option} takes a length of time with its unit, such as 90s, 15m, 12h or 30d, not {text!r}")
    return float(found[1]) * _UNITS[unit]
