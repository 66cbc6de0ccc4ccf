"""Health and Prometheus metrics over plain HTTP, for a registry that runs alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from wardround.errors import UnavailableError, WardroundError
from wardround_registry import models, replicas
from wardround_registry.store import Store


class Monitor(Collector):
    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        self._calls = prometheus.Counter(
            "wardround_registry_calls", "Calls, by how they ended.", ["call", "status"], registry=self.registry
        )
        self._seconds = prometheus.Histogram(
            "wardround_registry_call_seconds", "How long calls took.", ["call"], registry=self.registry
        )
        self._store: Store | None = None

    def observe(self, call: str, status: str, seconds: float) -> None:
        self._calls.labels(call, status).inc()
        if call != "Watch":
            self._seconds.labels(call).observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def gauge(name: str, meaning: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"wardround_registry_{name}", meaning, labels=["model"])

        stable, candidate = gauge("stable_version", "The stable version."), gauge("candidate_version", "Zero if none.")
        share = gauge("canary_share", "The share of callers that the candidate answers.")
        undone = gauge("rolled_back", "One if the latest rollout was rolled back.")
        behind = gauge("replicas_behind", "Replicas that do not run the stable version.")
        alert = gauge("alert", "One if this site is pinned to a version that the hub rolled back.")
        assert self._store is not None
        with self._store.read() as tx:
            for each in models.deployments(tx):
                others = [
                    replica
                    for replica in replicas.running(tx, each.model)
                    if not replica.site and replica.models and replica.models[0].stable.digest != each.stable.digest
                ]
                stable.add_metric([each.model], each.stable.version)
                candidate.add_metric([each.model], each.candidate.version)
                share.add_metric([each.model], each.share)
                undone.add_metric([each.model], each.rollout.verdict == "rolled back")
                behind.add_metric([each.model], len(others))
                alert.add_metric([each.model], bool(each.alert))
        yield from (stable, candidate, share, undone, behind, alert)

    @contextmanager
    def serving(self, store: Store, host: str, port: int) -> Iterator[int]:
        self._store = store
        self.registry.register(self)
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, body = answer(store, self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_arguments: object) -> None:
                """Probes come every few seconds."""

        try:
            server = ThreadingHTTPServer((host, port), Handler)
        except OSError as error:
            raise UnavailableError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        with server:
            try:
                yield server.server_port
            finally:
                server.shutdown()

    def _answer(self, store: Store, path: str) -> tuple[int, bytes]:
        try:
            if path == "/metrics":
                return 200, prometheus.generate_latest(self.registry)
            if path == "/readyz":
                with store.read() as tx:
                    models.deployments(tx, rolling=True)
        except WardroundError:
            return 503, b"the database cannot be read\n"
        return (200, b"ok\n") if path in ("/healthz", "/readyz") else (404, b"try /healthz, /readyz or /metrics\n")
