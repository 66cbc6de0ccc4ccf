"""From the named tensors of TF Serving and the Open Inference Protocol to cases."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pybase64

from wardround.arrays import Array
from wardround.errors import InputError, TooLargeError
from wardround.intake.row import tensor_shape
from wardround_inference import limits
from wardround_inference.catalog import Version
from wardround_inference.handler import Cases

Values = Array | list[Any]
"""Numbers in their shape, or a list: of byte strings from a binary tensor, or of whatever the JSON held."""
SMALLEST_SIDE = 8
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def checked_shape(shape: object, most: int) -> tuple[int, ...]:
    """A shape that a caller claims, checked before anything is made from it."""
    if not isinstance(shape, Sequence) or len(shape) > limits.DIMENSIONS:
        raise InputError(f"a tensor's shape must be a list of at most {limits.DIMENSIONS} sizes")
    if not all(type(size) is int and size > 0 for size in shape):
        raise InputError("each size in a tensor's shape must be a whole number above zero")
    if math.prod(shape) > most:
        raise TooLargeError(f"a tensor of shape {list(shape)} is over the limit of {most:,} values")
    return tuple(shape)


def from_raw(raw: bytes, dtype: str, shape: object) -> Array:
    sizes = checked_shape(shape, limits.BODY_BYTES)
    if len(raw) != (needed := math.prod(sizes) * np.dtype(dtype).itemsize):
        raise InputError(f"a tensor of shape {list(sizes)} and that type has {needed} bytes, not {len(raw)}")
    return np.frombuffer(raw, dtype).reshape(sizes)


def numbers(values: object, dtype: str = "f4") -> Array:
    """Nested lists as an array. A number that the type cannot hold is refused, never wrapped."""
    try:
        exact = np.array(values, np.float64)
    except (ValueError, TypeError, OverflowError):
        raise InputError("a tensor must hold only numbers, in lists of equal length") from None
    with np.errstate(all="ignore"):
        array = exact.astype(dtype)
    if array.dtype.kind != "f" and not np.array_equal(array, exact):
        raise InputError(f"the tensor holds a value that is not a {array.dtype.name}")
    return array


def decode_base64(value: object) -> bytes:
    """Takes `{"b64": text}` or the bare text, in either alphabet, wrapped or not."""
    text = value.get("b64") if isinstance(value, dict) else value
    if not isinstance(text, str):
        raise InputError('a file must be given in base64, as {"b64": "..."}')
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:
        plain = text.encode().translate(_URL_SAFE, b" \r\n")
    try:
        return pybase64.b64decode(plain + b"=" * (-len(plain) % 4), validate=True)
    except ValueError:
        raise InputError("a file is not valid base64") from None


def cases_from(version: Version, inputs: Mapping[str, Values], original: bool = True) -> Cases:
    """`original` lets an imported model take its own tensors. An unnamed input has the name ""."""
    signature = version.manifest.signature if original else None
    if not version.takes_images and not (signature and inputs.keys() <= {"", signature.input}):
        return Cases(_rows(version, inputs))
    if len(inputs) != 1:
        raise InputError(f"{version.model} takes one input, under any name, and this request has {len(inputs)}")
    [(name, values)] = inputs.items()
    if isinstance(values, list):
        first: Any = values
        while isinstance(first, list) and first:
            first = first[0]
        if isinstance(first, bytes | str | dict) and version.takes_images:
            limits.check_batch(len(values), version.batch_limit)
            files = map(_single, values)
            return Cases([file if isinstance(file, bytes) else decode_base64(file) for file in files])
        values = numbers(values)
    if values.dtype == np.uint8 and values.shape in ((values.size,), (1, values.size)):
        return Cases([values.tobytes()])  # one encoded file, as Triton's image pipelines take it
    if signature and (values.dtype != np.uint8 or name == signature.input):
        if values.shape[1:] != (shape := tensor_shape(version.manifest.intake)):
            raise InputError(f"{signature.input} must have the shape {[-1, *shape]}, not {list(values.shape)}")
        limits.check_batch(len(values), version.batch_limit)
        return Cases(list(values), original=True)
    return Cases(_pictures(version, values))


def _pictures(version: Version, pixels: Array) -> list[Array]:
    shape = pixels.shape
    if pixels.ndim == 2 or (pixels.ndim == 3 and shape[2] <= 4):
        pixels = pixels[None]
    if pixels.ndim not in (3, 4) or sorted(pixels.shape[1:])[-2] < SMALLEST_SIDE:
        raise InputError(f"pixels must be [cases, height, width] or have channels too; {list(shape)} is not that")
    limits.check_batch(len(pixels), version.batch_limit)
    return list(pixels)


def _rows(version: Version, inputs: Mapping[str, Values]) -> list[dict[str, Any]]:
    if "" in inputs or not inputs:
        raise InputError(f"{version.model} takes one named input for each of its columns")
    columns = {}
    for name, values in inputs.items():
        if not isinstance(values, list):
            limits.check_batch(values.size, version.batch_limit)
            # By way of text, so that a 32-bit 0.1 or a code of 3.0 reads as the value that was meant.
            values = [float(str(value)) if values.dtype.kind == "f" else value.item() for value in values.ravel()]
        limits.check_batch(len(values), version.batch_limit)
        columns[name] = [_cell(_single(value)) for value in values]
    if len({len(values) for values in columns.values()}) > 1:
        raise InputError("every column must have the same number of rows")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _single(value: Any) -> Any:
    """Columns and files often come with the shape [cases, 1]."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        value = decode_base64(value)
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        raise InputError("a column's text is not UTF-8") from None
