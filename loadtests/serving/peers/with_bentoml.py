"""The pipeline as a BentoML service, which takes a file as a multipart upload."""

from pathlib import Path

import bentoml
from pipeline import BATCH, PROCESSES, THREADS, Pipeline


@bentoml.service(workers=PROCESSES, threads=THREADS, logging={"access": {"enabled": False}})
class Pneumonia:
    def __init__(self) -> None:
        self.pipeline = Pipeline()

    if BATCH == 1:

        @bentoml.api
        def diagnose(self, file: Path) -> dict:
            return self.pipeline(file.read_bytes())

    else:

        @bentoml.api(batchable=True, max_batch_size=BATCH)
        def diagnose(self, file: list[Path]) -> list[dict]:
            return self.pipeline.several([each.read_bytes() for each in file])
