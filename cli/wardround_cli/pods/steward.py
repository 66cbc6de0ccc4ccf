"""Beside a registry, makes true what the chart's values say: each service's Secret, and each model's version."""

import time
from collections.abc import Callable
from functools import partial

import structlog
from prometheus_client import CollectorRegistry, Gauge

from wardround.document import Document
from wardround.errors import InputError, WardroundError
from wardround.kubernetes import Namespace
from wardround.rpc.identity import Credentials, Role
from wardround.rpc.registry import Registry
from wardround.rpc.tokens import secret_digest
from wardround.rpc.v1 import registry_pb2 as pb

log = structlog.get_logger()
POLL_SECONDS, RECHECK_SECONDS = 2, 30

METRICS = CollectorRegistry()
UNAPPLIED = Gauge("wardround_values_unapplied", "One while this is not as the values say.", ["what"], registry=METRICS)


class Grant(Document):
    """What goes in one Secret, beside the authority's certificate."""

    role: Role | None = None
    key: str = ""
    """The name of a key for the diagnostic API."""


class Declared(Document):
    version: int
    attempt: int = 0
    steps: tuple[float, ...] = (10, 50)
    """Percentages."""
    cases: int = 0
    seconds: float = 0
    maxDisagreement: float = 0
    maxSlowdown: float = 0

    @property
    def plan(self) -> pb.Plan:
        return pb.Plan(
            steps=[step / 100 for step in self.steps],
            cases=self.cases,
            seconds=self.seconds,
            max_disagreement=self.maxDisagreement / 100,
            max_slowdown=self.maxSlowdown,
        )


class Wishes(Document):
    secrets: dict[str, Grant]
    models: dict[str, Declared]


class Steward:
    def __init__(self, registry: Registry, namespace: Namespace) -> None:
        self._registry, self._namespace = registry, namespace
        self._problems: dict[str, str] = {}

    def keep(self, config_map: str) -> None:
        """The ConfigMap is read from the API, since a mounted one shows a change only a minute later."""
        applied, due = "", 0.0

        def look() -> None:
            nonlocal applied, due
            text = self._namespace.config_map(config_map)["wishes.json"]
            if text != applied or self._problems or time.monotonic() > due:
                self.apply(Wishes.model_validate_json(text))
                applied, due = text, time.monotonic() + RECHECK_SECONDS

        while True:
            self._attempt("the values", look)
            time.sleep(POLL_SECONDS)

    def apply(self, wishes: Wishes) -> None:
        tasks = {f"secret {name}": partial(self._fill, name, grant) for name, grant in wishes.secrets.items()}
        for model in {version.model for version in self._registry.versions(limit=1)} | wishes.models.keys():
            tasks[f"model {model}"] = partial(self._declare, model, wishes.models.get(model, Declared(version=0)))
        for what in self._problems.keys() - tasks.keys() - {"the values"}:
            del self._problems[what]
            UNAPPLIED.remove(what)
        for what, task in tasks.items():
            self._attempt(what, task)

    def _attempt(self, what: str, task: Callable[[], None]) -> None:
        try:
            task()
            if self._problems.pop(what, None):
                log.info("applied", what=what)
        except WardroundError as error:
            if self._problems.get(what) != str(error):
                log.warning("cannot apply; trying again", what=what, cause=str(error))
            self._problems[what] = str(error)
        UNAPPLIED.labels(what).set(what in self._problems)

    def _declare(self, model: str, wish: Declared) -> None:
        self._registry.declare(model, wish.version, wish.plan, wish.attempt)

    def _fill(self, name: str, grant: Grant) -> None:
        registry, held = self._registry, self._namespace.secret(name)
        wanted = {"authority.pem": registry.credentials.authority}
        if grant.role and not self._good(held.get("credentials.json", ""), grant.role):
            wanted["credentials.json"] = registry.issue(grant.role, name).text()
        if grant.key:
            known = registry.keys()
            key = next((key for key in known if key.name == grant.key and not key.revoked), None)
            if not key or key.digest != secret_digest(held.get("key", "")):
                if key:  # its secret went with an earlier installation
                    registry.revoke_key(grant.key)
                wanted["key"] = registry.create_key(grant.key)
        if not wanted.items() <= held.items():
            self._namespace.fill_secret(name, wanted)
            log.info("filled", secret=name)

    def _good(self, text: str, role: Role) -> bool:
        try:
            held = Credentials.parse(text, "the Secret")
        except InputError:
            return False
        return (held.authority, held.identity.role) == (self._registry.credentials.authority, role) and not held.due
