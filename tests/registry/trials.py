"""What the registry's long trials share: how often they repeat, and callers who keep a replica busy."""

import os
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

import httpx
import pytest

from tests import bundles

PROVE = os.environ.get("WARDROUND_TEST_PROVE") == "1"
trial = pytest.mark.skipif(
    not PROVE and os.environ.get("WARDROUND_TEST_TRIALS") != "1", reason="WARDROUND_TEST_TRIALS is not set"
)


def repeats(full):
    return full if PROVE else 3


def phantoms(cases=200):
    """Requests in turn, each with its true label."""
    files = [bundles.xray(case % 2 == 1, case, 96) for case in range(cases)]
    return lambda number: ({"content": files[number % cases]}, ("normal", "pneumonia")[number % cases % 2])


@dataclass
class Traffic:
    failures: list = field(default_factory=list)
    versions: Counter = field(default_factory=Counter)
    latest: dict = field(default_factory=dict)


@contextmanager
def traffic(url, model, case, callers=1, pause=0.002, outcomes=0):
    """Calls without retries until the block ends, and reports the outcome of one case in `outcomes`."""
    seen, done, numbers = Traffic(), threading.Event(), count()

    def call():
        with httpx.Client(base_url=f"{url}/api/v1", trust_env=False, timeout=30) as http:
            while not done.is_set():
                request, truth = case(number := next(numbers))
                try:
                    seen.latest = answer = http.post(f"/models/{model}/diagnose", **request).raise_for_status().json()
                    seen.versions[answer["version"]] += 1
                    if outcomes and number % outcomes == 0:
                        http.post(f"/diagnoses/{answer['id']}/outcome", json={"label": truth}).raise_for_status()
                except httpx.HTTPError as error:
                    seen.failures.append(error)
                time.sleep(pause)

    threads = [threading.Thread(target=call) for _ in range(callers)]
    for thread in threads:
        thread.start()
    try:
        yield seen
    finally:
        done.set()
        for thread in threads:
            thread.join()
