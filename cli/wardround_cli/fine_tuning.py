"""Runs `model fine-tune` on a clinic's confirmed cases: in a child, one run at a time."""

import importlib.util
import json
import threading
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from wardround.errors import RefusedError
from wardround.federation.status import Point
from wardround.files import write_atomically
from wardround.home import Home
from wardround.study.local import local_name
from wardround.study.reading import Reading
from wardround_cli.tethered import Child, child
from wardround_clinic.site import SiteStudy

SHOWN = 10


class FineTuning:
    def __init__(self, home: Path, credentials: Path | None) -> None:
        """`credentials` are a trainer's, for a clinic whose own may not publish."""
        self._home, self._runs = home, Home(home).folder("clinic") / "fine-tuning"
        self._variables = {"WARDROUND_CREDENTIALS": str(credentials)} if credentials else {}
        self._starting, self._watcher = threading.Lock(), threading.Thread()
        self._process: Child | None = None
        self.current: str | None = None

    def start(self, model: str, version: int, data: Path, reading: Reading) -> None:
        with self._starting, ExitStack() as stack:
            if self.current:
                raise RefusedError("a model is already being fine-tuned; wait for it, or stop it")
            if not importlib.util.find_spec("tensorflow"):
                raise RefusedError(
                    "this clinic cannot fine-tune, since it has no TensorFlow. Its operator can install the train "
                    "extra or, on Kubernetes, set clinic.fineTuning"
                )
            run = self._runs / f"local-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
            run.mkdir(parents=True)
            write_atomically(run / "parent", f"{model}:{version}".encode())
            command = "model", "fine-tune", model, version, "--data", data, "--home", self._home
            options = "--set", f"reading={reading.model_dump_json()}", "--progress", run / "progress.jsonl"
            log = stack.enter_context((run / "log").open("wb"))
            self._process = stack.enter_context(child(*command, *options, log=log, variables=self._variables))
            self.current = run.name
            self._watcher = threading.Thread(
                target=self._watch, args=(run, self._process, stack.pop_all()), daemon=True
            )
            self._watcher.start()

    def stop(self) -> None:
        if self._process and self.current:
            self._process.terminate()
            self._watcher.join()

    def studies(self) -> list[SiteStudy]:
        return [self._shown(file.parent) for file in sorted(self._runs.glob("*/parent"), reverse=True)[:SHOWN]]

    def _watch(self, run: Path, process: Child, stack: ExitStack) -> None:
        try:
            with stack:
                if process.stdout and (result := process.stdout.read()):
                    write_atomically(run / "result.json", result)
        finally:
            self.current = None

    def _shown(self, run: Path) -> SiteStudy:
        running = run.name == self.current
        parent = (run / "parent").read_text()
        name = local_name(parent.partition(":")[0])
        steps = [json.loads(line) for line in _lines(run / "progress.jsonl")]
        errors = [line.removeprefix("Error: ") for line in _lines(run / "log") if line.startswith("Error: ")]
        if (run / "result.json").exists():
            result = json.loads((run / "result.json").read_bytes())
            tested = "accuracy {accuracy:.3f} on {n}".format(**result["test"]) if result["test"] else "no"
            state = (
                f"published here as version {result['version']}, with {tested} held-out cases. "
                f"It does not serve until an operator promotes it "
                f"(wardround model promote {name} {result['version']})"
            )
        elif running:
            state = steps[-1]["stage"] if steps else "starting"
        else:
            state = f"failed: {errors[-1]}" if errors else "stopped before it finished"
        history = {step["stage"]: Point(stage=step["stage"], scores=step["scores"]) for step in steps if step["scores"]}
        return SiteStudy(
            id=run.name,
            model=name,
            description=f"Starts from {parent}, on the confirmed cases. Nothing leaves the site.",
            state=state,
            local=True,
            done=steps[-1]["done"] if steps else 0,
            history=list(history.values()),
            running=running,
        )


def _lines(path: Path) -> list[str]:
    """Those that are complete, of a file that may still be growing."""
    return path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []
