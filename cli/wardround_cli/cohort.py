"""Runs one study on this machine, over a real aggregator and real trainers, and then stops them all."""

import json
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from wardround.cores import usable_cores
from wardround.errors import StudyError, UnavailableError
from wardround.federation.attest import key_fingerprint
from wardround.federation.status import REASONS, Status
from wardround.federation.stored import store
from wardround.federation.studies import Studies
from wardround.home import Home
from wardround.intake.dataset import Dataset, write_dataset
from wardround.rpc.identity import Role
from wardround.study.schema import Study
from wardround_cli import local, parties
from wardround_cli.dropouts import VARIABLE, with_quorum
from wardround_trainer.folder import Settings, SiteFolder, Source
from wardround_trainer.policy import OPEN


def run_cohort(
    home: Home,
    study: Study,
    datasets: Mapping[str, Dataset],
    salt: bytes,
    watch: Callable[[Status], None],
    dropouts: int = 0,
) -> Status:
    """Gives the last status: its `version`, or the `result` of a study that only evaluates.

    `datasets` holds each site's cases. `salt` is used if the model has none yet.
    """
    study = study.model_copy(update={"federation": study.federation.model_copy(update={"sites": ()})})
    study = with_quorum(study, len(datasets), dropouts) if dropouts else study
    with ExitStack() as stack:
        registry = stack.enter_context(local.registry(home.path))
        scratch = stack.enter_context(_scratch(home.path / "simulations"))
        log_file = scratch.parent / "last.log"
        log_file.unlink(missing_ok=True)
        log = stack.enter_context(log_file.open("ab"))

        credentials = {name: registry.issue(Role.SITE, name) for name in datasets}
        (scratch / parties.MEMBERS).write_text(
            json.dumps({name: key_fingerprint(each) for name, each in credentials.items()})
        )
        aggregator = stack.enter_context(parties.party(parties.__name__, ["aggregator", home.path, scratch], log))
        sites = {name: _site(scratch / "sites" / name, study, dataset) for name, dataset in datasets.items()}
        if not (port := aggregator.stdout and aggregator.stdout.readline()):
            raise StudyError(f"the aggregator did not start; see {log_file}")
        address = f"127.0.0.1:{int(port)}"
        for name, site in sites.items():
            replace(credentials[name], address=address).save(site.credentials_file)

        count = min(len(sites), max(3, usable_cores()))
        variables = {"WARDROUND_TRAINER_THREADS": str(max(1, usable_cores() // count)), VARIABLE: str(dropouts)}
        shares = [[site.path for site in sites.values()][index::count] for index in range(count)]
        trainers = [
            stack.enter_context(parties.party(parties.__name__, ["trainer", *share], log, variables))
            for share in shares
        ]
        for trainer in trainers:
            threading.Thread(target=_stop_after, args=(trainer, aggregator), daemon=True).start()

        studies = Studies(address, registry.credentials)
        try:
            for status in studies.follow(studies.submit(study, salt).id):
                watch(status)
                _raise_faults(status, sites)
        except UnavailableError as error:
            dead = [("a trainer", each.returncode) for each in trainers if each.returncode is not None]
            with suppress(subprocess.TimeoutExpired):
                who, code = dead[0] if dead else ("the aggregator", aggregator.wait(1))
                cause = "was killed, perhaps for lack of memory" if code == -9 else f"stopped with status {code}"
                raise StudyError(f"{who} {cause}; see {log_file}") from error
            raise
        return status


def _stop_after(trainer: subprocess.Popen[bytes], aggregator: subprocess.Popen[bytes]) -> None:
    """A real study would wait for the site to come back. Here nothing would bring it back."""
    trainer.wait()
    if aggregator.poll() is None:
        parties.kill(aggregator)


def _raise_faults(status: Status, sites: Mapping[str, SiteFolder]) -> None:
    # A site that is out of range in a round with a quorum is a dropout; the hub fails the study if it must.
    for name, reason in status.faults.items():
        if status.ended or reason != "range":
            raise StudyError(f"{name}: {sites[name].record(status.id).standing().message or REASONS[reason]}")
    if status.error:
        raise StudyError(status.error)


def _site(path: Path, study: Study, dataset: Dataset) -> SiteFolder:
    path.mkdir(parents=True)
    site = SiteFolder(path)
    write_dataset(dataset, path / "cases")
    store(
        site.settings_file,
        Settings(policy=OPEN, datasets={study.dataset: Source(path=str(path / "cases"), listed=True)}),
    )
    return site


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A folder that goes when the simulation ends or, if that was killed, when the next one starts."""
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(parent / "lock"):
        for stale in parent.glob("run-*"):
            with suppress(Timeout, OSError), FileLock(stale / "owner", timeout=0):
                shutil.rmtree(stale, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(dir=parent, prefix="run-")).resolve()
        owner = FileLock(folder / "owner").acquire()
    with owner:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
