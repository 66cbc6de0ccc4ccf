"""Diagnoses that a registry records in a second of CPU, and the disk for each: python -m loadtests.recording"""

import json
import tempfile
import time
from pathlib import Path

from wardround.rpc.identity import Role
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli import local
from wardround_inference.answer import new_id

BATCH, BATCHES = 100, 300
"""A busy replica sends about this many at a time."""


def main() -> None:
    version, answer = pb.Reference(model="pneumonia", version=1, digest="0" * 64), pb.Answer(labels=["normal"])
    batches = [
        [pb.Diagnosis(id=new_id(), version=version, answer=answer) for _ in range(BATCH)] for _ in range(BATCHES)
    ]
    with tempfile.TemporaryDirectory() as home:
        with local.registry(Path(home), Role.INFERENCE) as registry:
            began = time.process_time()
            for batch in batches:
                registry.record(batch)
            seconds = time.process_time() - began
        stored = sum(file.stat().st_size for file in Path(home).glob("registry/registry.db*"))
    print(json.dumps({"per_cpu_second": round(BATCH * BATCHES / seconds), "bytes_each": stored // (BATCH * BATCHES)}))


if __name__ == "__main__":
    main()
