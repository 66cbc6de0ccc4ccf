"""Runs one of `jobs` in a short-lived child, so that the caller never holds TensorFlow."""

import asyncio
import importlib.util
import signal
import sys
from asyncio.subprocess import PIPE

import safetensors.numpy

from wardround.arrays import Array, Arrays
from wardround.errors import StudyError

PRETRAINED, PARENT, ERROR = "pretrained", "parent", "error"


def require_tensorflow() -> None:
    if not importlib.util.find_spec("tensorflow"):
        raise ModuleNotFoundError("No module named 'tensorflow'", name="tensorflow")


async def in_child(job: str, settings: str, inputs: Arrays) -> dict[str, Array]:
    require_tensorflow()
    request = safetensors.numpy.save(dict(inputs))
    command = sys.executable, "-P", "-m", "wardround.learning.jobs", job, settings, str(len(request))
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE, limit=1 << 24)
    assert child.stdin and child.stdout and child.stderr  # noqa: PT018
    try:
        # Standard input stays open: when it closes, the child knows that its parent has died.
        child.stdin.write(request)
        answer, log, _ = await asyncio.gather(child.stdout.read(), child.stderr.read(), child.wait())
    finally:
        if child.returncode is None:
            child.kill()
            await child.wait()
        child.stdin.close()
    if child.returncode == -signal.SIGKILL:
        raise StudyError(f"TensorFlow was killed in the {job} step, perhaps for lack of memory")
    if child.returncode:
        last = "\n".join(log.decode(errors="replace").strip().splitlines()[-8:])
        raise StudyError(f"TensorFlow stopped with status {child.returncode} in the {job} step:\n{last}")
    outputs = safetensors.numpy.load(answer)
    if ERROR in outputs:
        raise StudyError(outputs[ERROR].tobytes().decode())
    return outputs
