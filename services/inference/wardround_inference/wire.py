"""What the server and its workers say to each other: two lengths, a JSON header, then raw bytes. Never pickle."""

import struct
from typing import Any, Literal, NotRequired, TypedDict

from pydantic_core import to_json

LENGTHS = struct.Struct("<IQ")


class Order(TypedDict):
    """Files, rows, or one array. Files and arrays travel as the raw bytes."""

    digest: str
    kind: Literal["file", "pixels", "rows", "tensors"]
    explain: bool
    alone: NotRequired[bool]
    """Nothing else is being scored, so this may use several cores."""
    sizes: NotRequired[list[int]]
    """Of each file, where the bytes hold several."""
    rows: NotRequired[list[dict[str, Any]]]
    shape: NotRequired[tuple[int, ...]]
    dtype: NotRequired[str]


class Score(TypedDict, total=False):
    """For one case: an `error` and its HTTP status, a `reason` to abstain, or `probabilities` and `positive`."""

    error: tuple[int, str]
    reason: str
    probabilities: list[float]
    positive: list[bool]
    unfamiliarity: float
    explanation: dict[str, Any]
    outputs: dict[str, Any]
    """An imported network's own outputs."""


class Reply(TypedDict):
    scores: list[Score]
    decode: float
    network: float


def frame(header: object, payload_bytes: int = 0) -> bytes:
    text = to_json(header, inf_nan_mode="constants")
    return LENGTHS.pack(len(text), payload_bytes) + text
