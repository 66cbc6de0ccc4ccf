"""How bulk bytes cross gRPC: as `Chunk` messages that are framed by hand, since protobuf would copy each one twice."""

from collections.abc import Sequence

import numpy as np

from wardround.arrays import Array
from wardround.errors import InputError

PROTOCOL = 1
SERVICE = "wardround.v1.Federation"
PLACE = "place-bin"
WELCOME = "wardround-site"
CHUNK = (2 << 20) - (1 << 16)
"""As large as a three-byte length allows, in whole blocks."""
INLINE = 1 << 16
"""Inputs and contributions up to this size need no stream of their own."""
OPTIONS = (
    ("grpc.max_receive_message_length", 16 << 20),
    # A fixed window bounds what a transfer can have in memory. This one fills a gigabit link with 60 ms of delay.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 8 << 20),
    ("grpc.http2.max_frame_size", 1 << 20),
    # gRPC would otherwise keep what it has sent, in case it had to send it again.
    ("grpc.enable_retries", 0),
)


def frame(parts: Sequence[memoryview]) -> bytes:
    """Field 1, with its length as a three-byte varint, which leaves the data aligned for 32-bit integers."""
    size = sum(map(len, parts))
    return b"".join([bytes([0x0A, size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14]), *parts])


def unframe(message: bytes) -> Array:
    size = 0
    for place, byte in enumerate(message[1:4] if message[:1] == b"\x0a" else b""):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            if place + 2 + size == len(message):
                return np.frombuffer(message, np.uint8, offset=place + 2)
            break
    raise InputError("a chunk is empty, malformed or too long")
