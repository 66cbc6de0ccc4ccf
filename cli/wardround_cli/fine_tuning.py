"""Fine-tunes a model on one site's confirmed cases: `simulate` with one site, in a child, one run at a time."""

import json
import threading
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from wardround.bundle.manifest import Manifest
from wardround.errors import RefusedError
from wardround.federation.status import Point
from wardround.files import write_atomically
from wardround.home import Home
from wardround.rpc.identity import Credentials
from wardround.study.reading import Reading
from wardround.study.schema import Study
from wardround_cli import local
from wardround_cli.tethered import Child, child
from wardround_clinic.site import SiteStudy
from wardround_trainer.folder import SiteFolder

GENTLER = 0.1
"""The share of the original learning rate, so that a few local cases do not undo what many sites taught."""
SHOWN = 10


def local_study(parent: Manifest, version: int, reading: Reading) -> Study:
    """The parent's recipe, without what only matters between sites."""
    original = Study.model_validate_json(parent.lineage.study) if parent.lineage.study else None
    if original is None or original.model is None:
        raise RefusedError(f"{parent.model} version {version} was not trained by a study, so it cannot be fine-tuned")
    kept = original.model_dump(exclude={"privacy", "federation", "per_site", "hold_out", "subgroups", "training"})
    training = original.training.model_dump(exclude={"strategy"})
    training |= {"start_from": f"{parent.model}:{version}", "learning_rate": original.training.learning_rate * GENTLER}
    # The hub numbers its model's versions, so a local one needs a name of its own.
    name = parent.model.removesuffix("-local")[:57] + "-local"
    return Study.model_validate(kept | {"name": name, "reading": reading, "training": training})


class FineTuning:
    def __init__(self, home: Path) -> None:
        self._home, self._runs = home, Home(home).folder("clinic") / "fine-tuning"
        self._site = SiteFolder(Home(home).folder("site")).credentials_file
        self._starting, self._watcher = threading.Lock(), threading.Thread()
        self._process: Child | None = None
        self.current: str | None = None

    def start(self, model: str, version: int, data: Path, reading: Reading) -> None:
        with self._starting, ExitStack() as stack:
            if self.current:
                raise RefusedError("a model is already being fine-tuned; wait for it, or stop it")
            with local.registry(self._home) as registry:
                if self._site.exists() and Credentials.load(self._site).authority == registry.credentials.authority:
                    raise RefusedError("this home is logged in to the hub, and a local model must not go there")
                study = local_study(
                    Manifest.model_validate_json(registry.version(model, version).manifest), version, reading
                )
            run = self._runs / f"local-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
            run.mkdir(parents=True)
            write_atomically(run / "study.yaml", study.model_dump_json(indent=2).encode())
            command = (
                "simulate",
                run / "study.yaml",
                "--data",
                data,
                "--sites",
                1,
                "--progress",
                run / "progress.jsonl",
            )
            log = stack.enter_context((run / "log").open("wb"))
            self._process = stack.enter_context(child(*command, "--no-promote", "--home", self._home, log=log))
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
        return [self._shown(file.parent) for file in sorted(self._runs.glob("*/study.yaml"), reverse=True)[:SHOWN]]

    def _watch(self, run: Path, process: Child, stack: ExitStack) -> None:
        try:
            with stack:
                if process.stdout and (result := process.stdout.read()):
                    write_atomically(run / "result.json", result)
        finally:
            self.current = None

    def _shown(self, run: Path) -> SiteStudy:
        running = run.name == self.current
        study = Study.model_validate_json((run / "study.yaml").read_bytes())
        steps = [json.loads(line) for line in _lines(run / "progress.jsonl")]
        errors = [line.removeprefix("Error: ") for line in _lines(run / "log") if line.startswith("Error: ")]
        if (run / "result.json").exists():
            result = json.loads((run / "result.json").read_bytes())
            state = (
                f"published here as version {result['version']}, with accuracy {result['test']['accuracy']:.3f} on "
                f"{result['test']['n']} held-out cases. It does not serve until an operator promotes it "
                f"(wardround model promote {study.name} {result['version']})"
            )
        elif running:
            state = steps[-1]["stage"] if steps else "starting"
        else:
            state = f"failed: {errors[-1]}" if errors else "stopped before it finished"
        history = {step["stage"]: Point(stage=step["stage"], scores=step["scores"]) for step in steps if step["scores"]}
        return SiteStudy(
            id=run.name,
            model=study.name,
            description=f"Starts from {study.training.start_from}, on the confirmed cases. Nothing leaves the site.",
            state=state,
            local=True,
            done=steps[-1]["done"] if steps else 0,
            history=list(history.values()),
            running=running,
        )


def _lines(path: Path) -> list[str]:
    """Those that are complete, of a file that may still be growing."""
    return path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []
