"""Every study of this hub: submitting one, finding one, and carrying on after a restart."""

import asyncio
import difflib
import re
import secrets
from collections.abc import AsyncGenerator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from wardround.errors import ForbiddenError, NotFoundError, RefusedError, StudyError
from wardround.federation.charter import STUDY_ID, Charter
from wardround.federation.status import State, Status
from wardround.rpc.v1.federation_pb2 import Noted, Order
from wardround.study.federation import MAX_SITES
from wardround.study.schema import Study
from wardround_aggregator import metrics
from wardround_aggregator.floor import Floor
from wardround_aggregator.links import Links
from wardround_aggregator.record import Record
from wardround_aggregator.run import Conduct, Run, Told, news


class Studies:
    def __init__(self, folder: Path, conduct: Conduct, members: Mapping[str, str]) -> None:
        """`members` gives the fingerprint of each site that may connect."""
        self.links, self.members = Links(), members
        self._folder, self._conduct = folder, conduct
        self._runs: dict[str, Run] = {}
        folder.mkdir(exist_ok=True)
        for status in self.statuses():
            if not status.ended:
                self._runs[status.id] = Run(Record(folder / status.id), status, self.links, conduct)
        self.admit(members)
        for state in get_args(State)[:2]:
            metrics.STUDIES.labels(state).set_function(lambda state=state: self._count(state))  # type: ignore[misc]
        metrics.STALLED.set_function(lambda: sum(status.stalled for status in self._open()))

    def _open(self) -> list[Status]:
        return [run.status() for run in list(self._runs.values())]

    def _count(self, state: str) -> int:
        return sum(status.state == state for status in self._open())

    def admit(self, members: Mapping[str, str]) -> None:
        """Take a new list of members, cut off whoever has left it, and end their studies."""
        before, self.members = self.members, members
        self.links.ring(before)
        for run in self._runs.values():
            for site, key in run.floor.charter.members.items():
                if members.get(site) != key:
                    run.floor.lose(site, "is no longer a member of this hub")

    def check_member(self, site: str, key: str) -> None:
        if self.members.get(site) != key:
            raise ForbiddenError(f"{site} is not a member of this hub, or has been revoked")

    def mismatch(self, site: str) -> None:
        for run in self._runs.values():
            run.floor.note(site, "version")

    def cohort(self, study: Study) -> dict[str, str]:
        sites, federation = sorted(study.federation.sites or self.members), study.federation
        if not sites:
            raise RefusedError("this hub has no members yet; invite sites with: wardround hub invite")
        if strangers := [site for site in sites if site not in self.members]:
            raise StudyError(
                f"{', '.join(strangers)}: not among this hub's members ({', '.join(sorted(self.members))})"
            )
        if len(sites) > MAX_SITES:
            raise StudyError(f"a study takes at most {MAX_SITES} sites; name them in federation.sites")
        if study.hold_out and study.hold_out not in sites:
            raise StudyError(f"hold_out is {study.hold_out}, which is not one of the sites ({', '.join(sites)})")
        for key, count in (("quorum", federation.quorum), ("sample", federation.sample)):
            if count and count > len(sites):
                raise StudyError(f"federation.{key} is {count}, but the study has only {len(sites)} sites")
        return {site: self.members[site] for site in sites}

    def submit(self, study: Study, salt: bytes, continues: str | None = None) -> Status:
        members, earlier = self.cohort(study), self._continued(continues, study) if continues else None
        name = f"{study.name}-{secrets.token_hex(3)}"
        charter = Charter(id=name, study=study, members=members, salt=salt.hex(), continues=continues)
        status = Status(id=name, model=study.name, submitted=datetime.now(UTC), sites=tuple(members))
        record = Record(self._folder / name)
        record.create(charter.model_dump_json(), status, earlier)
        self._runs = {name: run for name, run in self._runs.items() if not run.ended.is_set()}
        self._runs[name] = Run(record, status, self.links, self._conduct)
        self.links.ring(members)
        return status

    def remainder(self, name: str) -> Study:
        """An ended study's document, for the sites that have not left it."""
        study, status = self.charter(name).study, self.status(name)
        sites = tuple(site for site in status.sites if site in self.members and site not in status.left)
        if not sites:
            raise RefusedError(f"every site has left {name}")
        counts = {
            key: min(count, len(sites)) for key in ("quorum", "sample") if (count := getattr(study.federation, key))
        }
        return study.model_copy(update={"federation": study.federation.model_copy(update={"sites": sites, **counts})})

    def _continued(self, name: str, study: Study) -> Record:
        if not self.status(name).ended:
            raise RefusedError(f"{name} is still open; cancel it before starting from its checkpoint")
        earlier = self.charter(name).study
        if changed := [
            key for key, value in study if key not in ("federation", "description") and value != getattr(earlier, key)
        ]:
            raise StudyError(
                f"to start from the checkpoint of {name}, change only federation, not {', '.join(changed)}"
            )
        return Record(self._folder / name)

    def charter(self, name: str) -> Charter:
        return Charter.model_validate_json(self.charter_text(name))

    def charter_text(self, name: str) -> str:
        return Record(self._folder / self.status(name).id).charter()

    def statuses(self) -> list[Status]:
        found = filter(None, (self._find(folder.name) for folder in self._folder.iterdir()))
        return sorted(found, key=lambda status: status.submitted)

    def _find(self, name: str) -> Status | None:
        if name in self._runs:
            return self._runs[name].status()
        return Record(self._folder / name).status() if re.fullmatch(STUDY_ID, name) else None

    def status(self, name: str) -> Status:
        if status := self._find(name):
            return status
        nearest = difflib.get_close_matches(name, [folder.name for folder in self._folder.iterdir()], 1)
        raise NotFoundError(f"there is no study {name!r}" + "".join(f"; did you mean {near}?" for near in nearest))

    def run(self, name: str) -> Run | None:
        run = self._runs.get(name)
        return run if run and not run.ended.is_set() else None

    def floor(self, name: str, site: str) -> Floor:
        if not (run := self.run(name)) or site not in run.floor.charter.members:
            raise RefusedError(f"{site} is in no open study of that name")
        return run.floor

    async def orders(self, site: str, key: str, believed_open: set[str]) -> AsyncGenerator[Order]:
        told = {name: Told() for name in believed_open}
        with self.links.attach(site) as bell:
            try:
                while True:
                    bell.clear()
                    self.check_member(site, key)
                    for name in dict.fromkeys([*told, *self._runs]):
                        if (run := self.run(name)) and site in run.floor.charter.members:
                            if order := run.order(site, told.setdefault(name, Told())):
                                yield order
                        elif name in told:
                            yield self._ending(name, site, told.pop(name))
                    await bell.wait()
            finally:
                # A round may have been waiting only to see whether this site would stay.
                for run in self._runs.values():
                    run.floor.changed.set()

    def _ending(self, name: str, site: str, told: Told) -> Order:
        status = self._find(name)
        return Order(study=name, end=Noted(), news=news(status, told) if status and site in status.sites else "")

    async def pause(self) -> None:
        await asyncio.gather(*(run.pause() for run in self._runs.values()))
