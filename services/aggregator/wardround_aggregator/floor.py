"""The exchange with one study's sites: what each is asked now, and what their replies change."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import Literal

import numpy as np

from wardround.errors import InputError, RefusedError, StudyError
from wardround.federation.attest import check_joining, check_survivors
from wardround.federation.charter import Charter, digest_of
from wardround.federation.status import REASONS, Reason
from wardround.rpc.v1.federation_pb2 import Confirm, Contribute, Joining, Noted, Order, Place, Reply
from wardround_aggregator.links import Links
from wardround_aggregator.opening import Opening
from wardround_aggregator.record import Closing, Record

Phase = Literal["idle", "join", "contribute", "sign", "reveal"]
_BUSY = ("offered", "downloading", "computing", "uploading")
_FINAL = ("range", "absent")
"""The site will give nothing for this step, so waiting cannot help."""


class Floor:
    def __init__(self, record: Record, links: Links) -> None:
        self.text = record.charter()
        self.charter = Charter.model_validate_json(self.text)
        self.digest = digest_of(self.text)
        self.roster = {joining.site: joining for joining in record.roster()}
        self.closing = record.closing()
        self.opening: Opening | None = None
        self.phase: Phase = "idle"
        self._record, self._links = record, links
        self._joinings: dict[str, Joining] = {}
        self._standings: dict[str, tuple[Reason, float]] = {}
        self.left: set[str] = set()
        self._dropped: set[str] = set()
        self._failure: str | None = None
        self.changed = asyncio.Event()

    async def gather(self) -> None:
        """Wait until every site has checked, approved and joined the study."""
        if not self.roster:
            await self._await("join")
            roster = dict(sorted(self._joinings.items()))
            await asyncio.to_thread(self._record.save_roster, list(roster.values()))
            self.roster = roster

    async def collect(self, opening: Opening) -> None:
        """Wait until the opening holds all that its total needs."""
        self.opening, self._standings = opening, {}
        step = opening.step
        await self._await("contribute", self._may_close)
        opening.close()
        self._dropped = (self._dropped | {*step.sites}) - opening.complete
        if step.may_drop:
            counted = self.closing.counted | dict.fromkeys(opening.survivors, step.name)
            self.closing = Closing(step=step.name, survivors=opening.survivors, counted=counted)
            await asyncio.to_thread(self._record.save_closing, self.closing)
            if step.masked:
                await self._await("sign")
                await self._await("reveal")

    def lose(self, site: str, why: str) -> None:
        """The cohort is frozen and the last steps need all of it, so the study cannot finish without the site."""
        self.left.add(site)
        self._fail(f"{site} {why}")

    def _fail(self, reason: str) -> None:
        self._failure = self._failure or reason
        self.changed.set()

    async def _await(self, phase: Phase, enough: Callable[[], bool] = lambda: False) -> None:
        self.phase = phase
        self._links.ring(self.awaited())
        try:
            while not self._failure and self.awaited() and not enough():
                self.changed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._time_left() or None):
                        await self.changed.wait()
        finally:
            self.phase = "idle"
        if self._failure:
            raise StudyError(self._failure)

    def _time_left(self) -> float:
        opened = self.opening.opened if self.opening else -np.inf
        return max(0, opened + self.charter.study.federation.deadline - time.monotonic())

    def _may_close(self) -> bool:
        """A site that missed the last round and is still away or at fault does not hold this one to its deadline."""
        if not self.opening or len(self.opening.complete) < self.opening.needs:
            return False
        return not self._time_left() or all(
            why in _FINAL or (site in self._dropped and why not in _BUSY) for site, why in self.waiting().items()
        )

    def short_of_quorum(self) -> bool:
        return (
            self.phase == "contribute" and bool(self.opening and self.opening.step.may_drop) and not self._time_left()
        )

    def awaited(self) -> list[str]:
        if self.phase == "join":
            return [site for site in self.charter.members if site not in self._joinings]
        if self.phase == "idle" or not (opening := self.opening):
            return []
        if self.phase == "contribute":
            return [site for site in opening.received if site not in opening.complete]
        answered = opening.signatures if self.phase == "sign" else opening.seeds
        return [site for site in opening.survivors if site not in answered]

    def waiting(self) -> dict[str, Reason]:
        usual: Reason = (
            "offered" if self.phase == "join" else "computing" if self.phase == "contribute" else "unmasking"
        )
        said = {site: self._standings.get(site, (usual, 0))[0] for site in self.awaited()}
        return {site: why if site in self._links or why == "version" else "offline" for site, why in said.items()}

    def share_done(self) -> float:
        if not (opening := self.opening) or not opening.received:
            return 0
        shares = [1 if site in opening.complete else self._standings.get(site, ("", 0))[1] for site in opening.received]
        return sum(shares) / len(shares)

    def note(self, site: str, reason: Reason, done: float = 0) -> None:
        self._standings[site] = reason, done
        self.changed.set()

    def ask(self, site: str, order: Order) -> None:
        """Fill in what an awaited site has to do."""
        if self.phase == "join" or not (opening := self.opening):
            order.join.CopyFrom(Noted())
            return
        place = Place(study=self.charter.id, ticket=opening.ticket, offset=opening.received[site])
        if self.phase == "contribute":
            order.contribute.CopyFrom(
                Contribute(
                    step=opening.text,
                    place=place,
                    input_bytes=opening.inputs.size,
                    inputs=opening.inline,
                    counted=self.closing.counted.get(site, ""),
                )
            )
        else:
            signatures = opening.signatures if self.phase == "reveal" else {}
            order.confirm.CopyFrom(
                Confirm(place=place, step=opening.text, survivors=opening.survivors, signatures=signatures)
            )

    def opened(self, place: Place) -> Opening:
        if not self.opening or self.opening.ticket != place.ticket:
            raise RefusedError("that step is no longer open")
        return self.opening

    def hear(self, site: str, reply: Reply) -> None:
        match reply.WhichOneof("content"):
            case "standing":
                self._hear_standing(site, reply)
            case "joining" if reply.joining.site == site:
                check_joining(reply.joining, self.digest, self.charter.members)
                self._joinings[site] = reply.joining
            case "contribution":
                self.opened(reply.place).take(site, 0, np.frombuffer(reply.contribution, np.uint8))
            case "signature" if site in (opening := self.opened(reply.place)).survivors:
                check_survivors(self.roster[site], reply.signature, opening.digest, opening.survivors)
                opening.signatures[site] = reply.signature
            case "seeds" if site in (opening := self.opened(reply.place)).survivors:
                opening.take_seeds(site, reply.seeds.keys)
            case _:
                raise InputError("the hub did not ask for this reply")
        self.changed.set()

    def _hear_standing(self, site: str, reply: Reply) -> None:
        if reply.standing.reason not in REASONS or not 0 <= reply.standing.done <= 1:
            raise InputError("a standing needs a known reason, and a share from 0 to 1")
        reason = reply.standing.reason
        opening = self.opened(reply.place) if reply.place.ticket else None
        self.note(site, reason, reply.standing.done)
        if reason == "withdrawn":
            self.lose(site, REASONS[reason])
        elif reason in _FINAL and opening:
            stuck = sum(why in _FINAL for why, _ in self._standings.values())
            if len(opening.received) - stuck < opening.needs:
                self._fail(f"at {opening.step.name}, {site} {REASONS[reason]}")
