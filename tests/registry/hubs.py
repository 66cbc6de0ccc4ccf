"""Real registries for tests: in this process, or as `wardround registry run`."""

import json
import re
import secrets
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from tests import bundles
from tests.inference.replica import COMMAND
from wardround.bundle.archive import pack
from wardround.rpc.identity import Role
from wardround.rpc.registry import Registry
from wardround.rpc.tokens import enrol
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli import local
from wardround_cli.main import build
from wardround_registry.server import Server


@dataclass
class Hub:
    home: Path
    server: Server
    admin: Registry

    def join(self, role, name=None, **lives):
        return Registry(enrol(self.admin.invite(name or f"{role}-{secrets.token_hex(3)}", role, **lives)))

    def model(self, versions=2, stable=1):
        """A new table model, so that tests can share a registry."""
        name = f"heart-{secrets.token_hex(3)}"
        for _ in range(versions):
            publish(self.admin, name)
        if stable:
            self.admin.promote(name, stable)
        return name

    def sql(self, statement):
        with self.server.store.database.write() as db:
            db.exec_driver_sql(statement)

    def replica(self):
        return Registry(self.admin.issue(Role.INFERENCE, "replica"))


@contextmanager
def running(home, **options):
    with local.hosted(home, **options) as server, local.registry(home) as admin:
        server.advertise(server.address, server.enrolment_address)
        yield Hub(home, server, admin)


@contextmanager
def process(home, port=0, *arguments, prefix=(), **popen):
    """The process, with the `port` on which it listens."""
    command = [*prefix, *COMMAND, "registry", "run", "--home", home, "--port", port, "--enrolment-port", 0, *arguments]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **popen) as child:
        try:
            child.said = ""
            while not (found := re.search(r"registry is at \S+:(\d+),", child.said)):
                child.said += (line := child.stdout.readline())
                assert line, "the registry did not start"
            child.port = int(found[1])
            yield child
        finally:
            child.kill()


def publish(registry, model, base=None, **fields):
    fields = {"description": secrets.token_hex(8), **fields}
    return registry.publish(pack(bundles.changed(base or bundles.table_bundle(), model=model, **fields)))


def deployed(registry, model):
    return registry.status(model).deployment


def observe(replica, model, cases, stable=("healthy", "disease"), candidate=("healthy", "disease"), **fields):
    """Reports `cases` inputs to which the two versions gave these answers in turn."""
    rollout = deployed(replica, model).rollout
    seen = [
        pb.Observation(
            id=secrets.token_hex(8),
            model=model,
            rollout=rollout.id,
            stage=rollout.stage,
            stable=pb.Answer(labels=[stable[case % len(stable)]], seconds=0.01),
            candidate=pb.Answer(labels=[candidate[case % len(candidate)]], seconds=0.01),
            **fields,
        )
        for case in range(cases)
    ]
    replica.record(observations=seen)
    return seen


def command(home, *arguments, code=0, **options):
    """Runs a command in this process, raising the error that it would print. With --json, gives the value."""
    arguments = [*map(str, arguments), "--home", str(home)]
    result = CliRunner().invoke(build(arguments[0]), arguments, catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout
