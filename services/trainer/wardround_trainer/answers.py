"""A site's answer to the current step. It is computed once and stored before it is sent, so a crash replays it."""

import secrets
from datetime import UTC, datetime
from typing import NamedTuple

from wardround.arrays import Array, Arrays
from wardround.document import Document
from wardround.federation.charter import Step
from wardround.federation.parcel import Parcel, read_parcel
from wardround_trainer.policy import SiteError
from wardround_trainer.record import Record, Release


class _Note(Document):
    step: str = ""
    digest: str = ""
    inputs: str = ""
    may_drop: bool = False
    state_before: str | None = None
    state_after: str | None = None


class Answer(NamedTuple):
    buffer: Array
    state: Arrays | None
    inputs: str
    """The digest of the inputs that it was computed from."""


class Answers:
    def __init__(self, record: Record) -> None:
        self._record, self._file = record, record.live / "contribution"
        self._note = _Note.model_validate_json(read_parcel(self._file)[1]) if self._file.exists() else _Note()
        releases = record.releases.read()
        self._answered = {release.step for release in releases if release.what == "contribution"}
        self._survivors = {release.step: release.sites for release in releases if release.what == "seeds"}
        self._refused = {release.step for release in releases if release.what == "refusal"}
        for draft in record.live.glob(".*"):
            draft.unlink()

    def holds(self, step: Step, digest: bytes) -> bool:
        """False for a new step. A second answer to an old one would let the hub subtract one from the other."""
        if step.name in self._refused:
            raise SiteError("range", f"at {step.name}, a value was not finite or was too large to sum")
        if self._note.digest != digest.hex() and (step.name == self._note.step or step.name in self._answered):
            raise SiteError("policy", f"the hub asked again for {step.name}, which this site has already answered")
        return self._note.digest == digest.hex()

    def refuse(self, step: Step, site: str) -> None:
        """That a value is out of range says something about it, so the hub cannot ask again with another range."""
        self._log(what="refusal", step=step.name, sites=(site,))
        self._refused.add(step.name)

    @property
    def context(self) -> bytes:
        """What this answer's masks derive from. They cancel only among sites that got the same step and inputs."""
        return bytes.fromhex(self._note.digest + self._note.inputs)

    def replay(self, step: Step, site: str) -> Array:
        buffer = read_parcel(self._file)[0]["sum"]
        self._release(step, site, len(buffer))
        return buffer

    def state(self, counted: str) -> Arrays:
        name = self._state_name(counted)
        return read_parcel(self._record.live / name)[0] if name else {}

    def _state_name(self, counted: str) -> str | None:
        """What the site learnt in a round that closed without it is dropped, as its update was."""
        note = self._note
        return note.state_before if note.may_drop and counted != note.step else note.state_after

    def keep(self, step: Step, digest: bytes, answer: Answer, counted: str, site: str) -> None:
        buffer, state, inputs = answer
        before = after = self._state_name(counted)
        if state is not None:
            after = f"state-{secrets.token_hex(8)}"
            Parcel(state).write(self._record.live / after)
        note = _Note(
            step=step.name,
            digest=digest.hex(),
            inputs=inputs,
            may_drop=step.may_drop,
            state_before=before,
            state_after=after,
        )
        Parcel({"sum": buffer}, note.model_dump_json()).rewrite(self._file)
        self._note = note
        self._release(step, site, len(buffer))
        for file in self._record.live.glob("state-*"):
            if file.name not in (before, after):
                file.unlink()

    def _release(self, step: Step, site: str, size: int) -> None:
        if step.name not in self._answered:
            sites = step.sites if step.masked else (site,)
            self._log(
                what="contribution", step=step.name, sites=sites, masked=step.masked, size=size, arrays=len(step.slots)
            )
            self._answered.add(step.name)

    def settle(self, step: Step, digest: bytes, survivors: tuple[str, ...]) -> None:
        """Bind the site to one list of survivors. With two, the hub could have both of a site's masks removed."""
        if self._note.digest != digest.hex():
            raise SiteError(
                "policy", f"the hub asked to open {step.name}, which is not the step that this site answered"
            )
        if step.name not in self._survivors:
            self._log(what="seeds", step=step.name, sites=survivors, masked=True)
            self._survivors[step.name] = survivors
        if self._survivors[step.name] != survivors:
            raise SiteError("policy", f"the hub changed the list of sites that {step.name} covers")

    def _log(self, **fields: object) -> None:
        self._record.releases.append(
            Release.model_validate({"at": datetime.now(UTC), "study": self._record.folder.name, **fields})
        )
