"""A worker process. Every decoder and network runs here, so one that crashes cannot take the server with it."""

import ctypes
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from wardround.bundle.archive import Bundle, unpack
from wardround.bundle.model import Model
from wardround.cores import usable_cores
from wardround.errors import BundleError, WardroundError
from wardround_inference.scoring import score, warm
from wardround_inference.wire import LENGTHS, Order, Reply, frame

WIDE_BYTES = range(1 << 20, 32 << 20)
"""A network of this size is loaded twice: a smaller one is not worth waking threads for, nor a larger its memory."""
models: dict[str, list[Model]] = {}
"""Each model on one thread, which gives the most answers a second; then, perhaps, on all, which gives one soonest."""
checked: dict[str, Bundle | BundleError] = {}
"""The files named at launch, of which the server reads only the index. It checks any other file whole."""


def manage(threads: int, order: dict[str, Any], _payload: bytes) -> dict[str, Any]:
    """Loads or unloads a model."""
    digest = order["digest"]
    if "path" not in order:
        models.pop(digest, None)
        _trim()
        return {}
    # The server checked the seal over this digest; the file must still be that bundle.
    bundle = checked.pop(order["path"], None) or unpack(Path(order["path"]), thorough=False)
    if isinstance(bundle, BundleError):
        raise bundle
    if bundle.digest != digest:
        raise BundleError("the bundle changed after its signature was checked")
    model = Model(bundle, runtime=order["runtime"])
    warm(model)
    copies = models[digest] = [model]

    def widen() -> None:
        if threads > 1 and order["runtime"] == "onnx" and model.size in WIDE_BYTES:
            copies.append(Model(bundle, threads))
        _trim()

    threading.Thread(target=widen, daemon=True).start()
    return {"network": model.file, "shapes": model.shapes}


def _trim() -> None:
    """Loading makes copies of the weights, which glibc would otherwise keep for good."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def work(order: Order, payload: bytes) -> Reply:
    return score(models[order["digest"]][-1 if order.get("alone") else 0], order, payload)


def answer(connection: socket.socket, handle: Callable[[Any, bytes], object]) -> None:
    """Answers orders until the server closes the socket, or dies."""

    def read(count: int) -> bytes:
        data = b""
        while len(data) < count:
            more = connection.recv(count - len(data), socket.MSG_WAITALL)
            if not more:
                raise ConnectionResetError
            data += more
        return data

    try:
        while True:
            header, payload = LENGTHS.unpack(read(LENGTHS.size))
            connection.sendall(frame(_attempt(handle, from_json(read(header)), read(payload))))
    except ConnectionError:
        os._exit(0)
    finally:
        os._exit(1)


def _attempt(handle: Callable[[Any, bytes], object], order: Any, payload: bytes) -> object:
    try:
        return handle(order, payload)
    except WardroundError as error:
        return {"error": (error.http_status, str(error))}
    except MemoryError:
        return {"error": (413, "there is not enough memory for this input")}
    except Exception as error:  # noqa: BLE001 (a fault in one job is that job's failure alone)
        # The message is left out, since it may quote the input.
        return {
            "error": (500, f"internal error: {type(error).__name__}"),
            "at": traceback.format_tb(error.__traceback__),
        }


def main() -> None:
    # A service manager may signal every process at once, and the server needs its workers while it drains.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    control, *lanes = (socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1].split(","))
    for path in sys.argv[2:]:
        try:
            checked[path] = unpack(Path(path))
        except BundleError as error:
            checked[path] = error
    for lane in lanes:
        threading.Thread(target=answer, args=(lane, work), daemon=True).start()
    answer(control, partial(manage, min(len(lanes), usable_cores())))


if __name__ == "__main__":
    main()
