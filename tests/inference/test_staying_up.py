"""Overload, callers who leave, crashing decoders, and SIGTERM."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest

from tests.bundles import image_bundle, xray
from tests.inference.replica import DIAGNOSE, bundle_options, eventually, noise, png, serve
from wardround.client import Client
from wardround.errors import UnavailableError
from wardround.rpc.v1.diagnosis_pb2 import DiagnoseRequest
from wardround.rpc.v1.diagnosis_pb2_grpc import DiagnosisStub

FILE = xray(True)
THREADS, QUEUE = 2, 6
CRASHING_DECODER = """
import ctypes, sys
if "wardround_inference.worker" in sys.orig_argv:
    from wardround.intake import image
    read = image.read_image
    faults = {b"poison": lambda *_: ctypes.string_at(0), b"fault": lambda *_: 1 / 0}
    image.read_image = lambda data, intake: faults.get(data, read)(data, intake)
"""


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staying-up")
    (folder / "sitecustomize.py").write_text(CRASHING_DECODER)
    options = [*bundle_options(folder, image_bundle()), "--threads", THREADS, "--queue", QUEUE, "--linger", 2]
    options += ["--grpc-connection-seconds", 1]
    with serve(folder, *options, env={"PYTHONPATH": str(folder)}) as running:
        yield running


@contextmanager
def stalled(replica, files):
    """Sends the files, in order, while the worker is stopped, and yields their futures."""
    [worker] = replica.workers
    with ThreadPoolExecutor(len(files)) as callers:
        worker.suspend()
        try:
            replies, before = [], replica.metric("wardround_stage_seconds_count", stage="receive")
            for file in files:
                replies.append(callers.submit(replica.diagnose, file))
                eventually(
                    lambda: replica.metric("wardround_stage_seconds_count", stage="receive") == before + len(replies)
                )
            yield replies
        finally:
            worker.resume()


def test_a_full_queue_refuses_at_once_and_answers_what_it_took(replica):
    with stalled(replica, [FILE] * (THREADS + QUEUE)) as replies, grpc.insecure_channel(replica.grpc) as channel:
        assert replica.metric("wardround_queue_depth") == QUEUE
        for path in (DIAGNOSE, "/v1/models/pneumonia:predict", "/v2/models/pneumonia/infer"):
            refused = replica.http.post(path, content=FILE)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        with pytest.raises(grpc.RpcError) as caught:
            DiagnosisStub(channel).Diagnose(DiagnoseRequest(model="pneumonia", file=FILE))
        assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        with Client(replica.url, deadline=1) as client, pytest.raises(UnavailableError, match="queue is full"):
            client.diagnose("pneumonia", FILE)
    assert {reply.result().status_code for reply in replies} == {200}


def test_the_client_comes_back_when_there_is_room(replica):
    with Client(replica.url) as client, ThreadPoolExecutor() as thread:
        with stalled(replica, [FILE] * (THREADS + QUEUE)):
            before = replica.metric("wardround_requests_total", code="503")
            answer = thread.submit(client.diagnose, "pneumonia", FILE)
            eventually(lambda: replica.metric("wardround_requests_total", code="503") > before)
        assert answer.result().label == "pneumonia"


def test_work_whose_caller_has_gone_is_dropped(replica):
    with stalled(replica, [FILE] * THREADS), grpc.insecure_channel(replica.grpc) as channel:
        with Client(replica.url, deadline=1) as client, pytest.raises(UnavailableError, match="no answer"):
            client.diagnose("pneumonia", b"poison")
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            DiagnosisStub(channel).Diagnose(DiagnoseRequest(model="pneumonia", file=b"poison"), timeout=1)
        eventually(lambda: replica.metric("wardround_requests_total", code="499") == 2)
        assert replica.metric("wardround_queue_depth") == 0
        [worker] = replica.workers
    # Had either file been decoded, it would have killed the worker.
    assert replica.diagnose(FILE).is_success
    assert replica.workers == [worker]


def test_files_that_wait_together_each_get_the_answer_that_they_get_alone(replica):
    files = [
        FILE,
        FILE,
        xray(False),
        b"no image",
        noise(),
        xray(True, 1),
        png(np.zeros((9, 9), np.uint8)),
        xray(False, 2),
    ]
    with stalled(replica, files) as replies:
        pass
    for file, reply in zip(files, replies, strict=True):
        alone, together = replica.diagnose(file).json(), reply.result().json()
        assert together.get("confidence") == pytest.approx(alone.get("confidence"), abs=1e-5)
        assert [together.get(key) for key in ("status", "label", "reason", "detail")] == [
            alone.get(key) for key in ("status", "label", "reason", "detail")
        ]


@pytest.mark.parametrize(
    ("bad", "status", "cause"), [(b"poison", 400, "crashed its decoder"), (b"fault", 500, "ZeroDivision")]
)
def test_a_fault_among_files_that_run_together_fails_only_its_own(replica, bad, status, cause):
    with stalled(replica, [FILE, FILE, FILE, bad, FILE, FILE, FILE, FILE]) as replies:
        pass
    assert [reply.result().status_code for reply in replies] == [200, 200, 200, status, 200, 200, 200, 200]
    assert cause in replies[3].result().text


def test_a_worker_that_is_killed_costs_no_request(replica):
    before = replica.metric("wardround_worker_restarts_total")
    replica.workers[0].kill()
    assert replica.diagnose(FILE).is_success
    assert replica.metric("wardround_worker_restarts_total") == before + 1


def test_grpc_clients_are_made_to_reconnect_and_lose_no_call(replica):
    ports = set()

    def connections():
        assert DiagnosisStub(channel).Diagnose(DiagnoseRequest(model="pneumonia", file=FILE)).status == "ok"
        ours = psutil.Process().net_connections("tcp")
        ports.update(one.laddr.port for one in ours if one.raddr and replica.grpc.endswith(f":{one.raddr.port}"))
        return len(ports)

    with grpc.insecure_channel(replica.grpc) as channel:
        first = connections()
        eventually(lambda: connections() > first)


def test_sigterm_finishes_what_is_under_way_and_leaves_no_process(replica):
    [worker] = replica.workers

    def closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", replica.port))

    with grpc.insecure_channel(replica.grpc) as channel:
        with stalled(replica, [FILE] * 3) as replies:
            call = DiagnosisStub(channel).Diagnose.future(DiagnoseRequest(model="pneumonia", file=FILE))
            eventually(lambda: replica.metric("wardround_queue_depth") == 2)
            replica.process.send_signal(signal.SIGTERM)
            eventually(lambda: replica.http.get("/readyz").status_code == 503)
            assert replica.http.get("/healthz").headers["connection"] == "close"
            eventually(closed)
        assert call.result().status == "ok"
    assert {reply.result().status_code for reply in replies} == {200}
    assert replica.process.wait(10) == 0
    assert not worker.is_running()


def test_workers_do_not_outlive_a_killed_server(tmp_path):
    with serve(tmp_path, *bundle_options(tmp_path, image_bundle()), "--threads", 5) as replica:
        workers = replica.workers
        assert len(workers) == 2
        replica.process.kill()

        def gone(worker):
            try:
                return worker.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        eventually(lambda: all(map(gone, workers)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_log_that_cannot_be_written_stops_no_work():
    program = (
        "import structlog, wardround.logs as l; l.configure_logs('x'); structlog.get_logger().error('x'); print('on')"
    )
    with Path("/dev/full").open("wb") as full:
        assert subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=full).stdout == b"on\n"
