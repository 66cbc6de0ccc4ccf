"""What one request may hold. Each limit is above real use, and docs/api.md states them."""

from typing import Any

from pydantic_core import from_json

from wardround.errors import InputError, TooLargeError

BODY_BYTES = 192 << 20
"""As sent, and again once decompressed. A 140 MB radiograph fits, even in base64."""
HELD_BYTES = 4 * BODY_BYTES
"""All requests under way, together."""
SPARE_BYTES = 64 << 20
"""Inputs that are kept for a rollout's other version."""
IMAGES = 256
ROWS = 10_000
VALUES = 8_000_000
"""Numbers or strings written one by one, in JSON or a protobuf list. Each costs tens of bytes once parsed."""
FIELDS = 500_000
"""JSON objects, or protobuf fields, each of which costs hundreds."""
DIMENSIONS = 4
QUEUE_PER_THREAD = 64
TOGETHER, TOGETHER_PIXELS, TOGETHER_BYTES = 8, 1 << 17, 8 << 20
"""The files that one thread takes from the queue at once: how many, their pixels at the model's size, their bytes."""
JOB_SECONDS = 120
GRPC_READ_SECONDS = 120


def parse_json(body: bytes) -> dict[str, Any]:
    """NaN is allowed, as TF Serving allows it. The parser itself stops at 200 levels of nesting."""
    if len(body) > 2 * FIELDS and (body.count(b",") + 2 * body.count(b"[") > VALUES or body.count(b"{") > FIELDS):
        raise TooLargeError(
            f"the JSON holds over {VALUES:,} values or {FIELDS:,} objects; send files or binary tensors"
        )
    try:
        document = from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys")
    except ValueError as error:
        raise InputError(f"the body is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise InputError("the body must be a JSON object")
    return document


def check_batch(count: int, limit: int) -> None:
    if count < 1:
        raise InputError("the request holds no cases")
    if count > limit:
        raise TooLargeError(f"the request holds over {limit:,} cases; send them in several")
