"""Input past a limit is refused quickly, by a service whose memory is capped, and which goes on answering."""

import io
import resource
import socket
import struct
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from PIL import Image

from tests.bundles import ILL, image_bundle, table_bundle, xray
from tests.inference.replica import DIAGNOSE, bundle_options, serve
from wardround.rpc.outside import tf_serving_pb2
from wardround_inference import limits

PREDICT, INFER = "/v1/models/pneumonia:predict", "/v2/models/pneumonia/infer"
HEAD = f"POST {DIAGNOSE} HTTP/1.1\r\nHost: x\r\n".encode()
CAP = 1200 << 20


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    cap = (lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))) if sys.platform == "linux" else None
    options = bundle_options(folder, image_bundle(), table_bundle())
    with serve(folder, *options, "--threads", 2, preexec_fn=cap) as running:
        yield running
        assert running.diagnose(xray(True)).is_success
        assert running.metric("wardround_worker_restarts_total") == 0


def raw(replica, *pieces, pause=0):
    with socket.create_connection(("127.0.0.1", replica.port), timeout=30) as connection:
        for piece in pieces:
            connection.sendall(piece)
            time.sleep(pause)
        return connection.recv(4096)


def bomb():
    """Four gigabytes of zeros. Each block stands alone, so one is made and repeated."""
    deflater = zlib.compressobj()
    first, block = (deflater.compress(bytes(1 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * 4000


def png_claiming(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(bytes(999))) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize(
    ("path", "sent", "status", "cause"),
    [
        (DIAGNOSE, lambda: {"content": png_claiming(60_000)}, 413, "megapixels"),
        (DIAGNOSE, lambda: {"content": bomb(), "headers": {"content-encoding": "deflate"}}, 413, "192 MiB"),
        (DIAGNOSE, lambda: {"content": (bytes(1 << 20) for _ in range(200))}, 413, "192 MiB"),
        (DIAGNOSE, lambda: {"content": b"x", "headers": {"content-encoding": "br"}}, 415, "gzip"),
        ("/api/v1/models/pneumonia/batch", lambda: {"files": [("file", b"x")] * 257}, 413, "256"),
        ("/api/v1/models/heart/batch", lambda: {"json": {"features": [ILL] * 10_001}}, 413, "10,000"),
        (PREDICT, lambda: {"content": b'{"instances": ' + b"[" * 100_000}, 400, "recursion"),
        (PREDICT, lambda: {"content": b'{"instances": [' + b"[]," * 20_000_000 + b"[]]}"}, 413, "values"),
        (INFER, lambda: {"json": {"inputs": [{"name": "x", "datatype": "FP32", "shape": [10**5] * 3}]}}, 413, "shape"),
    ],
    ids=["pixels", "inflated", "chunked", "encoding", "images", "rows", "depth", "values", "shape"],
)
def test_past_a_limit_comes_a_refusal_that_names_it(replica, path, sent, status, cause):
    response = replica.http.post(path, **sent())
    assert response.status_code == status
    assert cause in response.text


def test_a_declared_length_is_refused_before_the_body_is_sent(replica):
    assert raw(replica, HEAD + b"Content-Length: 99999999999\r\n\r\n").startswith(b"HTTP/1.1 413")


def test_endless_headers_are_refused(replica):
    assert raw(replica, HEAD + b"Cookie: " + b"x" * 70_000).startswith(b"HTTP/1.1 431")


def test_a_hundred_megabyte_radiograph_is_diagnosed(replica):

    small = np.asarray(Image.open(io.BytesIO(xray(True, form="PNG")))).astype(np.uint16) * 257
    file = io.BytesIO()
    Image.fromarray(small.repeat(28, axis=0).repeat(28, axis=1)).save(file, "TIFF")
    assert file.tell() > 100e6
    assert replica.diagnose(file.getvalue()).json()["label"] == "pneumonia"


def test_slow_senders_are_cut_off_and_hold_up_nobody(replica):
    begun = HEAD + b"Content-Length: 9999\r\n\r\n"
    with ThreadPoolExecutor() as senders:
        slow = [senders.submit(raw, replica, *pieces, pause=1) for pieces in ([HEAD], [begun], [begun, *[b"x"] * 8])]
        silent = senders.submit(raw, replica)
        assert replica.diagnose(xray(True)).is_success
        assert not slow[-1].done()
    assert [one.result()[:12] for one in slow] == [b"HTTP/1.1 408"] * 3
    assert silent.result() == b""


def predict_request(**tensor):
    return tf_serving_pb2.PredictRequest(model_spec={"name": "pneumonia"}, inputs={"x": tensor}).SerializeToString()


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda: predict_request(dtype=1, tensor_shape={"dim": [{"size": 10**4}] * 3}, float_val=[1]), {}, "shape"),
        (lambda: b"\x1a\x00" * 30_000_000, {}, "fields"),
        (lambda: bytes(limits.BODY_BYTES + 1), {"compression": grpc.Compression.Gzip}, "larger|no request"),
        (lambda: b"\xff\xff", {}, "not a valid PredictRequest"),
    ],
    ids=["filled", "fields", "inflated", "garbled"],
)
def test_grpc_has_the_same_limits(replica, make, options, cause):
    with grpc.insecure_channel(replica.grpc) as channel, pytest.raises(grpc.RpcError, match=cause):
        channel.unary_unary("/tensorflow.serving.PredictionService/Predict")(make(), **options)
