"""Steady load on an inference Service, over REST and gRPC at once. Nothing is retried, so every failure is counted."""

import itertools
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import grpc
import httpx
import numpy as np

from wardround.rpc.v1.diagnosis_pb2 import DiagnoseRequest
from wardround.rpc.v1.diagnosis_pb2_grpc import DiagnosisStub

DEADLINE_SECONDS = 30
Ask = Callable[[bytes], tuple[str, int]]
"""Sends a file, and gives the answer's status and version."""


@dataclass(frozen=True)
class Target:
    url: str
    grpc_address: str
    key: str
    authority: Path | None
    model: str
    version: int


@dataclass
class Tally:
    answers: list[tuple[str, int, float]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def summary(self, seconds: float) -> dict[str, object]:
        times = [1000 * answer[2] for answer in self.answers]
        return {
            "answered": len(times),
            "failed": len(self.failures),
            "per_second": round(len(times) / seconds, 1),
            "milliseconds": {f"p{at}": round(float(np.percentile(times, at)), 1) for at in (50, 99) if times},
            "statuses": Counter(answer[0] for answer in self.answers),
            "versions": Counter(answer[1] for answer in self.answers),
            "failures": dict(Counter(self.failures).most_common(5)),
        }


def over_rest(target: Target) -> Ask:
    http = httpx.Client(
        base_url=target.url,
        headers={"authorization": f"Bearer {target.key}"},
        params={"version": target.version} if target.version else None,
        verify=ssl.create_default_context(cafile=target.authority),
        timeout=DEADLINE_SECONDS,
    )

    def ask(file: bytes) -> tuple[str, int]:
        answer = http.post(f"/api/v1/models/{target.model}/diagnose", content=file).raise_for_status().json()
        return answer["status"], answer["version"]

    return ask


def over_grpc(target: Target) -> Ask:
    """Round robin over a headless Service: one connection to a cluster IP would reach one replica."""
    address = f"dns:///{target.grpc_address}"
    options = [("grpc.lb_policy_name", "round_robin"), ("grpc.dns_min_time_between_resolutions_ms", 1000)]
    if target.url.startswith("https:"):
        trust = grpc.ssl_channel_credentials(target.authority.read_bytes() if target.authority else None)
        name = ("grpc.ssl_target_name_override", httpx.URL(target.url).host)
        stub = DiagnosisStub(grpc.secure_channel(address, trust, [*options, name]))
    else:
        stub = DiagnosisStub(grpc.insecure_channel(address, options))

    def ask(file: bytes) -> tuple[str, int]:
        request = DiagnoseRequest(model=target.model, file=file, version=target.version)
        answer = stub.Diagnose(request, DEADLINE_SECONDS, (("authorization", f"Bearer {target.key}"),))
        return answer.status, answer.version

    return ask


def run_load(
    target: Target, files: Sequence[bytes], callers: int, rate: float, seconds: float, stop: threading.Event
) -> dict[str, dict[str, object]]:
    """Each protocol gets `callers` callers, who together try for `rate` requests a second."""
    began, tallies = time.monotonic(), {"rest": Tally(), "grpc": Tally()}

    def call(ask: Ask, tally: Tally, first: int) -> None:
        for turn in itertools.count(first, callers):
            if stop.wait(max(began + turn / rate - time.monotonic(), 0)) or time.monotonic() > began + seconds:
                return
            sent = time.perf_counter()
            try:
                tally.answers.append((*ask(files[turn % len(files)]), time.perf_counter() - sent))
            except httpx.HTTPStatusError as error:
                tally.failures.append(f"{error.response.status_code} {error.response.text[:200]}")
            except httpx.HTTPError as error:
                tally.failures.append(repr(error))
            except grpc.RpcError as error:
                tally.failures.append(f"{error.code().name} {error.details()}")

    with ThreadPoolExecutor(2 * callers) as pool:
        running = [
            pool.submit(call, connect(target), tallies[protocol], first)
            for protocol, connect in (("rest", over_rest), ("grpc", over_grpc))
            for first in range(callers)
        ]
        for each in running:
            each.result()
    return {protocol: tally.summary(time.monotonic() - began) for protocol, tally in tallies.items()}
