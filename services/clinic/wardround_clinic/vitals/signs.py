"""The signs that the clinic knows: their names, codes, units and possible values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from wardround.errors import InputError

Conversion = tuple[float, float]
"""A value in the sign's own unit is value * scale + offset."""
SAME: Conversion = (1, 0)


@dataclass(frozen=True)
class Sign:
    name: str
    title: str
    unit: str
    possible: tuple[float, float]
    units: Mapping[str, Conversion]
    """By lower-case spelling: UCUM's, SenML's and the everyday ones."""
    aliases: tuple[str, ...] = ()
    """Other names, and LOINC codes."""
    decimals: int = 0
    words: Mapping[str, float] = field(default_factory=dict)
    """The values of a sign that is observed and not measured."""

    def charted(self, value: float) -> float:
        """As it is written on a chart: a half rounds up."""
        steps: int = 10**self.decimals
        return math.floor(value * steps + 0.5) / steps

    def shown(self, value: float) -> str:
        if self.words:
            return next(word for word, number in self.words.items() if number == value).capitalize()
        return f"{self.charted(value):.{self.decimals}f}{'' if self.unit[0] in '%/' else ' '}{self.unit}"


def _rate(*spellings: str) -> dict[str, Conversion]:
    return dict.fromkeys(("/min", "1/min", *spellings), SAME) | dict.fromkeys(("hz", "1/s", "/s"), (60, 0))


_PRESSURE = {"mmhg": SAME, "mm[hg]": SAME, "mm hg": SAME, "kpa": (7.50062, 0), "pa": (0.00750062, 0)}
_TEMPERATURE = (
    dict.fromkeys(("cel", "c", "°c", "degc", "celsius"), SAME)
    | dict.fromkeys(("[degf]", "f", "°f", "degf", "fahrenheit"), (5 / 9, -160 / 9))
    | {"k": (1, -273.15)}
)

SIGNS = {
    sign.name: sign
    for sign in (
        Sign(
            "spo2",
            "Oxygen saturation",
            "%",
            (30, 100),
            {"%": SAME, "/100": SAME, "percent": SAME, "/": (100, 0), "1": (100, 0)},
            ("oxygen_saturation", "59408-5", "2708-6"),
        ),
        Sign(
            "breathing_rate",
            "Breathing rate",
            "/min",
            (0, 120),
            _rate("breaths/min", "breaths/minute", "{breaths}/min", "bpm", "rpm"),
            ("respiratory_rate", "respiration_rate", "9279-1"),
        ),
        Sign(
            "pulse",
            "Pulse",
            "/min",
            (10, 350),
            _rate("beat/min", "beats/min", "beats/minute", "{beats}/min", "bpm"),
            ("heart_rate", "pulse_rate", "8867-4", "8889-8"),
        ),
        Sign("temperature", "Temperature", "°C", (24, 46), _TEMPERATURE, ("body_temperature", "temp", "8310-5"), 1),
        Sign("systolic", "Systolic pressure", "mmHg", (30, 350), _PRESSURE, ("systolic_bp", "8480-6")),
        Sign("diastolic", "Diastolic pressure", "mmHg", (10, 250), _PRESSURE, ("diastolic_bp", "8462-4")),
        Sign(
            "activity",
            "Activity",
            "steps",
            (0, 200_000),
            dict.fromkeys(("steps", "{steps}", "count", "1"), SAME),
            ("steps", "55423-8"),
        ),
        Sign("on_oxygen", "Oxygen therapy", "", (0, 1), {}, words={"no": 0, "yes": 1, "false": 0, "true": 1}),
        Sign(
            "consciousness",
            "Consciousness",
            "",
            (0, 4),
            {},
            ("acvpu",),
            words={"alert": 0, "confused": 1, "voice": 2, "pain": 3, "unresponsive": 4}
            | {"a": 0, "c": 1, "v": 2, "p": 3, "u": 4},
        ),
    )
}
BY_ALIAS = {alias: sign for sign in SIGNS.values() for alias in (sign.name, *sign.aliases)}


class Reading(NamedTuple):
    at: float
    """Seconds since 1970, to the millisecond."""
    sign: str
    value: float


def find_sign(name: object) -> Sign:
    if sign := BY_ALIAS.get(str(name).strip().lower().replace(" ", "_")):
        return sign
    raise InputError(f"{name!r:.60} is not one of {', '.join(SIGNS)}")


def convert(sign: Sign, value: object, unit: object = None) -> float:
    """The value in the sign's own unit, which is also the one assumed when none is given."""
    if sign.words:
        if (word := str(value).strip().lower()) not in sign.words:
            raise InputError(f"{sign.name} {value!r:.60} is not one of {', '.join(sign.words)}")
        return sign.words[word]
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{sign.name} needs a number, not {value!r:.60}")
    conversion = SAME if unit is None else sign.units.get(str(unit).strip().lower())
    if conversion is None:
        raise InputError(f"{sign.name} cannot be in {unit!r:.60}: use one of {', '.join(sign.units)}")
    converted = round(value * conversion[0] + conversion[1], 3)
    low, high = sign.possible
    if not low <= converted <= high:
        hint = "; if it is in another unit, say which" if unit is None else ""
        raise InputError(f"{sign.name} of {converted:g} {sign.unit} is impossible (outside {low} to {high}){hint}")
    return converted
