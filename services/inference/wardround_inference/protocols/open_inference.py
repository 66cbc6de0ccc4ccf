"""The Open Inference Protocol's data types, binary tensors and metadata."""

import math
from collections.abc import Iterable
from importlib.metadata import version as release
from typing import Any

from wardround.arrays import Array
from wardround.errors import InputError
from wardround_inference import limits
from wardround_inference.catalog import Route, Version
from wardround_inference.protocols.inputs import Values, checked_shape, from_raw, numbers
from wardround_inference.protocols.outputs import ports

DTYPES = {
    "BOOL": "?",
    **{f"{kind}{bits}": f"<{kind[0].lower()}{bits // 8}" for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}


def server_metadata() -> dict[str, Any]:
    return {"name": "wardround", "version": release("wardround"), "extensions": ["binary_tensor_data"]}


def model_metadata(route: Route, version: Version) -> dict[str, Any]:
    inputs, outputs = (
        [{"name": port.name, "datatype": "BYTES" if port.text else "FP32", "shape": [-1, *port.shape]} for port in side]
        for side in ports(version, True)
    )
    versions = [str(one.number) for one in route.offered]
    return {"name": version.model, "versions": versions, "platform": "wardround", "inputs": inputs, "outputs": outputs}


def read_binary(datatype: object, shape: object, raw: bytes) -> Values:
    if datatype != "BYTES":
        return from_raw(raw, _dtype(datatype), shape)
    items, start = [], 0
    for _ in range(math.prod(checked_shape(shape, limits.ROWS))):
        end = start + 4 + int.from_bytes(raw[start : start + 4], "little")
        items.append(raw[start + 4 : end])
        start = end
    if start != len(raw):
        raise InputError("a BYTES tensor must hold, for each element of its shape, a four-byte length and the bytes")
    return items


def read_listed(datatype: object, shape: object, data: object) -> Values:
    """Values that are written out one by one: flat, or nested in the tensor's shape."""
    sizes = checked_shape(shape, limits.VALUES)
    if not isinstance(data, list):
        raise InputError("a tensor's `data` must be a list")
    values = data if datatype == "BYTES" else numbers(data, _dtype(datatype))
    if (count := len(values) if isinstance(values, list) else values.size) != math.prod(sizes):
        raise InputError(f"a tensor of shape {list(sizes)} has {math.prod(sizes)} values, not {count}")
    return values if isinstance(values, list) else values.reshape(sizes)


def named(inputs: Iterable[tuple[object, Values]]) -> dict[str, Values]:
    result: dict[str, Values] = {}
    for name, values in inputs:
        if not isinstance(name, str) or name in result:
            raise InputError("each input must have a name of its own")
        result[name] = values
    return result


def describe(name: str, tensor: Array | list[str]) -> dict[str, Any]:
    if isinstance(tensor, list):
        return {"name": name, "datatype": "BYTES", "shape": [len(tensor)]}
    return {"name": name, "datatype": "FP32", "shape": list(tensor.shape)}


def write_binary(tensor: Array | list[str]) -> bytes:
    if isinstance(tensor, list):
        return b"".join(len(item).to_bytes(4, "little") + item for item in map(str.encode, tensor))
    return tensor.tobytes()


def _dtype(datatype: object) -> str:
    if not isinstance(datatype, str) or datatype not in DTYPES:
        raise InputError(f"a tensor's datatype must be BYTES or one of {', '.join(DTYPES)}")
    return DTYPES[datatype]
