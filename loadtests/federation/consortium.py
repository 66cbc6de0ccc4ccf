"""A hub and its sites as real processes, which run real studies or one that the caller supplies."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path

from wardround.errors import UnavailableError
from wardround.federation.stored import store
from wardround.home import Home
from wardround.intake.dataset import Case, Dataset, write_dataset
from wardround.logs import configure_logs
from wardround.rpc.identity import Role
from wardround.study.schema import Study
from wardround_cli import local, parties
from wardround_cli.foreground import run_until_stopped
from wardround_cli.studies import studies_of
from wardround_trainer.folder import Settings, SiteFolder, Source
from wardround_trainer.joining import join
from wardround_trainer.policy import OPEN

DATASET = "numbers"


def study(rounds, description="", **more):
    return Study.model_validate(
        {
            "name": "numbers",
            "description": description,
            "dataset": DATASET,
            "input": {"kind": "table", "columns": [{"name": "x", "mean": 0, "std": 1}]},
            "labels": {"classes": ["no", "yes"]},
            "model": {"network": "linear"},
            "training": {"rounds": rounds},
        }
        | more
    )


def furnish(home, policy=OPEN, patients=20):
    """A site's folder, with a list of cases that nothing reads."""
    folder = SiteFolder(Home(home).folder("site"))
    write_dataset(Dataset([Case(f"c{n}", f"p{n}", (n % 2,)) for n in range(patients)]), home / "cases")
    store(
        folder.settings_file, Settings(policy=policy, datasets={DATASET: Source(path=str(home / "cases"), listed=True)})
    )
    return folder


def invite(hub_home, name):
    with local.registry(hub_home) as registry:
        return registry.invite(name, Role.SITE)


class Consortium:
    """`program` is a module that calls `main`."""

    def __init__(self, folder, program, host="127.0.0.1"):
        self.folder, self.home, self.host, self.port = folder, folder / "hub", host, 0
        self.processes, self._program, self._commands = {}, program, {}
        self._stack = ExitStack()

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, name, *arguments, prefix=()):
        """With no arguments, as it was started before."""
        arguments, prefix = self._commands[name] = (arguments, prefix) if arguments else self._commands[name]
        log = self._stack.enter_context((self.folder / f"{name}.log").open("ab"))
        self.processes[name] = self._stack.enter_context(parties.party(self._program, arguments, log, prefix=prefix))

    def ready(self, name):
        if not (line := self.processes[name].stdout.readline()):
            raise RuntimeError(f"{name} did not start:\n{(self.folder / f'{name}.log').read_text()}")
        return line.decode().strip()

    def kill(self, name):
        parties.kill(self.processes[name])
        self.processes[name].wait()

    def start_hub(self, prefix=()):
        self.start("hub", "hub", self.home, self.host, self.port, prefix=prefix)
        self.port = int(self.ready("hub").rpartition(":")[2])

    def add_sites(self, names, processes=None):
        """Each as `site run` would run it or, given a number of processes, as trainers that host several."""
        folders = [furnish(self.folder / name) for name in names]
        for name, folder in zip(names, folders, strict=True):
            join(folder, invite(self.home, name))
        for index in range(processes or 0):
            self.start(f"{names[index]}-and-more", "trainer", *[folder.path for folder in folders[index::processes]])
        for name in () if processes else names:
            self.start(name, "site", self.folder / name)
        for name in () if processes else names:
            self.ready(name)

    @property
    def studies(self):
        return studies_of(Home(self.home))

    def finish(self, name, watch=lambda status: None):
        while True:
            try:
                for status in self.studies.follow(name):
                    watch(status)
                return status
            except UnavailableError:
                if self.processes["hub"].poll() is not None:
                    raise
                time.sleep(0.1)


def main(conduct=None, make_work=None):
    """`hub HOME HOST PORT` and `site HOME` are `hub run` and `site run`. The other roles are those of `simulate`."""
    role, home, *rest = sys.argv[1:]
    if role not in ("hub", "site"):
        return parties.main(lambda _registry: conduct, make_work)
    output = parties.follow_parent()
    configure_logs(role)

    def ready(line="ready"):
        print(line, file=output, flush=True)

    if role == "hub":
        from wardround_aggregator.conduct import conduct_with
        from wardround_cli.hub import run_hub

        chosen = (lambda _registry: conduct) if conduct else conduct_with
        run_until_stopped(run_hub(Home(Path(home)), rest[0], int(rest[1]), None, ready, conduct_with=chosen))
    else:
        from wardround_cli.site import run_site
        from wardround_trainer.work import study_work

        run_until_stopped(run_site(Home(Path(home)), ready, make_work=make_work or study_work))


if __name__ == "__main__":
    main()
