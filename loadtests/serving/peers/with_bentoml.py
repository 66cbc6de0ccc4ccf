"""The pipeline as a BentoML service, which takes a file as a multipart upload."""

from pathlib import Path

import bentoml
from pipeline import PROCESSES, THREADS, Pipeline


@bentoml.service(workers=PROCESSES, threads=THREADS, logging={"access": {"enabled": False}})
class Pneumonia:
    def __init__(self) -> None:
        self.pipeline = Pipeline()

    @bentoml.api
    def diagnose(self, file: Path) -> dict:
        return self.pipeline(file.read_bytes())
