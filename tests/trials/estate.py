"""A hub, three sites, and one site's inference and clinic, each started by its own command and kept busy."""

import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil

from tests.clinic.ward import WELL, monitors
from tests.commands import command, succeed
from tests.inference.replica import eventually
from tests.registry.trials import phantoms, traffic
from wardround.errors import UnavailableError
from wardround.home import Home
from wardround.study.phantom import phantom_file
from wardround_cli import local
from wardround_cli.studies import studies_of

MODEL, SITES = "pneumonia-synthetic", ("north", "south", "west")


class Estate(ExitStack):
    """Homes and logs are in `disk`, and the datasets in `data`."""

    def __init__(self, disk, data, variables=None):
        super().__init__()
        self.disk, self.data, self.environment = disk, data, os.environ | (variables or {})
        self.processes, self._commands, self.readings = {}, {}, 0

    def open(self):
        with ExitStack() as held:
            hub, self.http, self.clinic = (
                held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)
            )
        self.start("hub", "hub", "hub", "run", "--port", hub)
        for index, site in enumerate(SITES):
            for number in range(index * 100, index * 100 + 80):
                (folder := self.data / site / ("normal", "pneumonia")[number % 2]).mkdir(parents=True, exist_ok=True)
                (folder / f"P{number}.jpeg").write_bytes(phantom_file(number, number % 2 == 1, 96))
            self.run(site, "site", "join", self.run("hub", "hub", "invite", site)["token"])
            self.run(site, "site", "add-dataset", "chest-phantoms", self.data / site, "--patient-pattern", r"P\d+")
            self.start(site, site, "site", "run")
        [self._device] = monitors(self.disk / "north", 1)
        self.start("inference", "north", "serve", "--http-port", self.http, "--grpc-port", 0)
        self.start("clinic", "north", "clinic", "run", "--port", self.clinic, "--inference-url", self.url)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.http}"

    def run(self, home, *arguments):
        return succeed(*arguments, home=self.disk / home, env=self.environment)

    def start(self, name, home=None, *arguments):
        """With only a name, as it was started before."""
        line = self._commands[name] = (
            command(*arguments, "--json", home=self.disk / home) if home else self._commands[name]
        )
        with (self.disk / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=log, env=self.environment)
        self.processes[name] = self.enter_context(process)
        self.callback(process.kill)
        assert process.stdout.readline(), self.log(name)

    def log(self, name):
        return (self.disk / f"{name}.log").read_text(errors="replace")

    def family(self, name):
        assert self.processes[name].poll() is None, f"{name} has stopped:\n{self.log(name)[-3000:]}"
        return [parent := psutil.Process(self.processes[name].pid), *parent.children(recursive=True)]

    def submit(self, rounds, rate=3e-3):
        changes = "--set", f"training.rounds={rounds}", "--set", f"training.learning_rate={rate}"
        study = self.run("hub", "study", "submit", MODEL, *changes)["id"]
        for site in SITES:
            eventually((self.disk / site / "site" / "studies" / study / "charter.json").exists, 120)
            self.run(site, "site", "approve", study)
        return study

    def until(self, study, wanted):
        def status():
            time.sleep(0.1)
            for name in self.processes:
                self.family(name)
            with suppress(UnavailableError):
                found = studies_of(Home(self.disk / "hub")).status(study)
                assert wanted(found) or not found.ended, found
                return wanted(found) and found

        return eventually(status, 600)

    def published(self, study):
        return self.until(study, lambda status: status.version).version

    def until_served(self, wanted):
        """Waits on the rollout at the site that serves."""

        def check():
            time.sleep(1)
            with suppress(httpx.HTTPStatusError):
                served = httpx.get(f"{self.url}/api/v1/models/{MODEL}", trust_env=False).raise_for_status().json()
                return wanted(served)

        try:
            eventually(check, 300)
        except AssertionError:
            raise AssertionError(self.run("north", "model", "show", MODEL)["deployment"]) from None

    def ship(self, version):
        """Whether the site took it. Its rollout may rightly find a version worse."""
        self.run("hub", "model", "promote", MODEL, version)
        with local.registry(self.disk / "north") as registry:

            def rejected():
                return version in (one.version for one in registry.status(MODEL).deployment.rejected)

            self.until_served(lambda served: served["version"] == version or rejected())
            return not rejected()

    @contextmanager
    def busy(self, outcomes=0):
        """Diagnoses that are never retried, and a bedside monitor. `readings` counts those that got a receipt."""
        done = threading.Event()

        def monitor():
            with httpx.Client(headers={"authorization": f"Bearer {self._device}"}, trust_env=False, timeout=60) as http:
                while not done.wait(0.2):
                    with suppress(httpx.HTTPError):
                        receipt = http.post(f"http://127.0.0.1:{self.clinic}/api/v1/vitals", json=WELL)
                        self.readings += receipt.raise_for_status().json()["stored"]

        (thread := threading.Thread(target=monitor)).start()
        try:
            with traffic(self.url, MODEL, phantoms(), pause=0.015, outcomes=outcomes) as seen:
                yield seen
        finally:
            done.set()
            thread.join()
