"""`wardround demo`: the whole path, from three sites' data to a served diagnosis."""

import shlex
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import UnavailableError
from wardround_cli.main import EXTRAS
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption
from wardround_cli.terminal import answer

app = typer.Typer()


@app.command()
def demo(
    data: Annotated[Path | None, typer.Option(help="Kermany's chest_xray folder, in place of the phantoms.")] = None,
    leave: Annotated[bool, typer.Option("--exit", help="Stop after the first diagnosis.")] = False,
    home: HomeOption = DEFAULT_HOME,
    json: JsonOption = False,
) -> None:
    """Train at three sites, publish, serve and diagnose. Each run starts afresh, in the home's `demo` folder."""
    from wardround.client import Client
    from wardround.study.dealing import Deal, deal
    from wardround.study.loading import load_study
    from wardround.study.phantom import phantom_file
    from wardround_cli import datasets, simulation
    from wardround_cli.clinic_story import clinic_story
    from wardround_cli.figures import evaluation_lines
    from wardround_cli.tethered import child, ready

    def tell(*lines: str) -> None:
        print(*lines, sep="\n", file=sys.stderr if json else sys.stdout, flush=True)

    study = load_study("pneumonia" if data else "pneumonia-synthetic")
    with simulation.apart(), _afresh(home / "demo") as home, ExitStack() as stack:
        tell(f"Training {study.name} at three sites, on {data or 'synthetic phantoms: drawn shapes, not patients'}.")
        with datasets.reading(study, data) as dataset:
            result = simulation.simulate(home, study, deal(dataset, Deal.EVEN, 3, study.seed))
            tested = (case.file for case in dataset.cases if data and case.split == "test" and case.labels == (1,))
            picture = next(tested, None) or (dataset.cases[0].file if data else None) or home / "synthetic-xray.jpeg"
        if not data:
            picture.write_bytes(phantom_file(10**9, pneumonia=True))
        tell(*evaluation_lines(result.evaluation))
        log = stack.enter_context((home / "services.log").open("wb"))
        ports = "--http-port", _usual_or_any(8501), "--grpc-port", _usual_or_any(8500)
        server = stack.enter_context(child("serve", "--home", home, "--host", "127.0.0.1", *ports, log=log))
        url = ready(server, f"inference, which logs to {log.name},")["http"]
        with Client(url) as client:
            diagnosis = client.diagnose(study.name, picture)
        story = None
        if not data and all(map(find_spec, EXTRAS["clinic"])):
            story = stack.enter_context(clinic_story(home, url, study.name, _usual_or_any(8080), log))
        curl = f"curl --data-binary {shlex.quote(f'@{picture.resolve()}')} {url}/api/v1/models/{study.name}/diagnose"
        found = f"{diagnosis.label}, confidence {diagnosis.confidence:.2f}" if diagnosis.label else diagnosis.reason
        clinic = story and {"url": story.url, "setup_token": story.setup_token, "alerts": story.alerts}
        shown = {"diagnosis": diagnosis.model_dump(mode="json"), "url": url, "curl": curl, "clinic": clinic}
        answer(
            json,
            result.as_json() | shown,
            "",
            f"{picture.name}: {found}",
            *([] if data else ["This model has seen only synthetic phantoms. It cannot diagnose a patient."]),
            *(["", *story.lines] if story else []),
            "",
            f"The model is served at {url} (see {url}/docs). Try:",
            f"  {curl}",
        )
        if leave:
            tell(f"The demo has stopped. To serve its model again: wardround serve --home {shlex.quote(str(home))}")
        else:
            tell("Ctrl-C stops the demo.")
            with suppress(KeyboardInterrupt):
                server.wait()


@contextmanager
def _afresh(home: Path) -> Iterator[Path]:
    """Empties the demo's home, unless another demo has it or it is somebody's own folder."""
    from filelock import FileLock, Timeout

    marker = home / "made-by-demo"
    if home.exists() and any(home.iterdir()) and not marker.exists():
        raise UnavailableError(f"{home} holds files that the demo did not make; choose another --home")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    marker.touch()
    try:
        lock = FileLock(home / "demo.lock", timeout=0).acquire()
    except Timeout:
        raise UnavailableError(f"another demo is running in {home}; stop it, or choose another --home") from None
    with lock:
        for folder in filter(Path.is_dir, home.iterdir()):
            shutil.rmtree(folder)
        yield home


def _usual_or_any(port: int) -> int:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return 0
    return port
