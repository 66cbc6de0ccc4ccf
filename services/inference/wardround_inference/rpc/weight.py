"""Refuses a protobuf message that would swell when parsed: two bytes can stand for a whole nested message."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from wardround.errors import InputError, TooLargeError
from wardround_inference import limits

HARMLESS_BYTES = 4 << 20
_BYTES_PER_VALUE = {FieldDescriptor.TYPE_FLOAT: 4, FieldDescriptor.TYPE_DOUBLE: 8}
_OPAQUE = (FieldDescriptor.TYPE_BYTES, FieldDescriptor.TYPE_STRING)


def check_weight(data: bytes, descriptor: Any) -> None:
    """Walks the fields without copying them. A large file or raw tensor is one step."""
    if len(data) <= HARMLESS_BYTES:
        return
    pending, fields, values = [(0, len(data), descriptor)], 0, 0
    while pending:
        at, end, message = pending.pop()
        while at < end:
            tag, at = _varint(data, at)
            size = {1: 8, 5: 4}.get(tag & 7, 0)
            if tag & 7 == 0:
                _, at = _varint(data, at)
            elif tag & 7 == 2:
                size, at = _varint(data, at)
                field = message.fields_by_number.get(tag >> 3)
                if field and field.message_type:
                    pending.append((at, at + size, field.message_type))
                elif field and field.type not in _OPAQUE:
                    values += size // _BYTES_PER_VALUE.get(field.type, 1)
            at, fields = at + size, fields + 1
            if fields > limits.FIELDS or values > limits.VALUES:
                raise TooLargeError(
                    f"the request lists over {limits.VALUES:,} values or {limits.FIELDS:,} fields; send raw tensors"
                )


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, at + place + 1
    raise InputError("the request is not a valid protobuf message")
