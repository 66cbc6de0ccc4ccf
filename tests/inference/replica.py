"""A real `wardround serve` process, for tests."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from tests import bundles
from wardround.bundle.archive import pack
from wardround.bundle.manifest import LOGITS, Signature

COMMAND = [sys.executable, "-m", "wardround_cli"]
DIAGNOSE = "/api/v1/models/pneumonia/diagnose"


@dataclass
class Replica:
    process: subprocess.Popen
    url: str
    grpc: str
    authority: str | None
    http: httpx.Client
    log: Path

    @property
    def port(self):
        return httpx.URL(self.url).port

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def diagnose(self, file, **options):
        return self.http.post(DIAGNOSE, content=file, **options)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def events(self):
        return [json.loads(line) for line in self.log.read_text().splitlines() if line.startswith("{")]


@contextmanager
def serve(home, *arguments, env=None, verify=True, **popen):
    command = [*COMMAND, "serve", "--home", home, "--http-port", "0", "--grpc-port", "0", "--json", *arguments]
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=log, env={**os.environ, **(env or {})}, **popen
        )
        try:
            line = process.stdout.readline()
            assert line, Path(log.name).read_text()
            started = json.loads(line)
            with httpx.Client(base_url=started["http"], timeout=60, trust_env=False, verify=verify) as http:
                yield Replica(process, started["http"], started["grpc"], started["authority"], http, Path(log.name))
        finally:
            process.terminate()
            try:
                process.wait(40)
            finally:
                process.kill()
                process.stdout.close()


def bundle_options(folder, *served):
    """Writes the bundles, signed, and gives the options that serve them."""
    options = ["--trust", bundles.FINGERPRINT]
    for bundle in served:
        path = folder / f"{bundle.manifest.model}.bundle"
        path.write_bytes(pack(bundles.signed(bundle)))
        options += ["--bundle", path]
    return options


def run(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120)


def imported_bundle():
    """The image model, as if it had come with the input `pixels_in` and the output `scores`."""
    bundle = bundles.image_bundle("imported")
    signature = Signature(input="pixels_in", outputs={"scores": LOGITS})
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"signature": signature}))


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def noise():
    return png(np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8))


def eventually(check, seconds=30, pause=0.02):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(pause)
    return value
