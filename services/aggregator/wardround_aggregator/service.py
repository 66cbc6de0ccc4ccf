"""The aggregator's gRPC calls: who may make each, and its messages as typed values."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import grpc
import structlog
from google.protobuf.message import DecodeError
from pydantic import ValidationError

from wardround.errors import InputError, RefusedError, StudyError, UnavailableError, WardroundError
from wardround.federation import wire
from wardround.federation.attest import fingerprint, public_bytes
from wardround.federation.status import Status
from wardround.rpc.certificates import caller, peer_certificate
from wardround.rpc.identity import PEOPLE, Identity, Role
from wardround.rpc.registry import Registry
from wardround.rpc.status import status_of
from wardround.rpc.v1 import federation_pb2 as pb
from wardround.rpc.v1.federation_pb2_grpc import StudiesServicer
from wardround.study.schema import Study
from wardround.study.shelf import fix_salt
from wardround_aggregator import metrics
from wardround_aggregator.members import Members
from wardround_aggregator.studies import Studies
from wardround_aggregator.turns import Turns

log = structlog.get_logger()

Context = grpc.aio.ServicerContext[Any, Any]
_LEADS = (Role.LEAD, Role.ADMIN)


@contextlib.asynccontextmanager
async def _answering(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except WardroundError as error:
        await context.abort(*status_of(error))


class SiteCalls:
    def __init__(self, studies: Studies) -> None:
        self._studies, self._turns = studies, Turns()

    def handler(self) -> grpc.GenericRpcHandler:
        """Listed by hand, so that chunks stay bytes."""
        noted = pb.Noted.SerializeToString
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Attend": grpc.unary_stream_rpc_method_handler(
                self._attend, pb.AttendRequest.FromString, pb.Order.SerializeToString
            ),
            "Tell": grpc.unary_unary_rpc_method_handler(self._tell, pb.Reply.FromString, noted),
            "Download": grpc.unary_stream_rpc_method_handler(self._download, pb.Place.FromString),
            "Upload": grpc.stream_unary_rpc_method_handler(self._upload, None, noted),
        }
        return grpc.method_handlers_generic_handler(wire.SERVICE, methods)

    def _site(self, context: Context) -> tuple[str, str]:
        site = caller(context, Role.SITE).name
        key = fingerprint(public_bytes(peer_certificate(context).public_key()))
        self._studies.check_member(site, key)
        return site, key

    async def _attend(self, request: pb.AttendRequest, context: Context) -> None:
        async with _answering(context):
            site, key = self._site(context)
            if request.protocol != wire.PROTOCOL:
                self._studies.mismatch(site)
                raise RefusedError(
                    f"the hub speaks protocol {wire.PROTOCOL}, not {request.protocol}; upgrade the older"
                )
            await context.send_initial_metadata(((wire.WELCOME, site),))
            async with contextlib.aclosing(self._studies.orders(site, key, set(request.studies))) as orders:
                async for order in orders:
                    await context.write(order)

    async def _tell(self, reply: pb.Reply, context: Context) -> pb.Noted:
        async with _answering(context):
            site, _ = self._site(context)
            self._studies.floor(reply.place.study, site).hear(site, reply)
            metrics.BYTES.labels(site, "received").inc(len(reply.contribution))
        return pb.Noted()

    async def _download(self, place: pb.Place, context: Context) -> None:
        async with _answering(context):
            site, key = self._site(context)
            floor, sent = self._studies.floor(place.study, site), metrics.BYTES.labels(site, "sent")
            opening = floor.opened(place)
            if site not in opening.received:
                raise RefusedError(f"{opening.step.name} is not open to {site}")
            floor.note(site, "downloading")
            async with self._turns.turn(opening.inputs.size - place.offset):
                for parts in opening.inputs.chunks(place.offset, wire.CHUNK):
                    self._studies.check_member(site, key)
                    floor.opened(place)
                    await context.write(wire.frame(parts))
                    sent.inc(sum(map(len, parts)))
            floor.note(site, "computing")

    async def _upload(self, _chunks: object, context: Context) -> pb.Noted:
        async with _answering(context):
            site, key = self._site(context)
            try:
                place = pb.Place.FromString(dict(context.invocation_metadata() or ())[wire.PLACE])  # type: ignore[arg-type]
            except (KeyError, DecodeError):
                raise InputError(f"an upload needs its place in {wire.PLACE}") from None
            floor, received = self._studies.floor(place.study, site), metrics.BYTES.labels(site, "received")
            opening, offset = floor.opened(place), place.offset
            floor.note(site, "uploading", 1)
            async with self._turns.turn(opening.layout.size - offset):
                await context.send_initial_metadata(())
                while site not in opening.complete and (message := await context.read()) is not grpc.aio.EOF:
                    self._studies.check_member(site, key)
                    opening.take(site, offset, piece := wire.unframe(message))
                    offset += len(piece)
                    received.inc(len(piece))
            floor.changed.set()
        return pb.Noted()


class LeadCalls(StudiesServicer):
    def __init__(self, studies: Studies, members: Members, registry: Registry) -> None:
        self._studies, self._members, self._registry = studies, members, registry

    async def _person(self, context: Context, *roles: Role) -> Identity:
        person = caller(context, *(roles or sorted(PEOPLE)))
        await self._members.check_person(person)
        return person

    async def SubmitStudy(self, request: pb.SubmitStudyRequest, context: Context) -> pb.StudyStatus:
        async with _answering(context):
            person = await self._person(context, *_LEADS)
            await self._members.refresh()
            if request.study or not request.continues:
                study = _study(request.study)
            else:
                study = self._studies.remainder(request.continues)
            self._studies.cohort(study)
            salt = await asyncio.to_thread(fix_salt, study, self._registry, request.salt)
            status = self._studies.submit(study, salt, request.continues or None)
            await self._audit("study.submit", status, person)
        return _message(status)

    async def FollowStudy(self, request: pb.StudyName, context: Context) -> AsyncIterator[pb.StudyStatus]:
        async with _answering(context):
            shown = None
            while not (shown and shown.ended):
                await self._person(context)
                if (status := self._studies.status(request.id)) != shown:
                    yield _message(shown := status)
                if run := self._studies.run(request.id):
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(run.ended.wait(), 0.2)

    async def ListStudies(self, request: pb.ListStudiesRequest, context: Context) -> pb.StudyStatuses:
        async with _answering(context):
            await self._person(context)
            brief = [status.model_copy(update={"history": (), "result": None}) for status in self._studies.statuses()]
        return pb.StudyStatuses(studies=map(_message, brief))

    async def GetCharter(self, request: pb.StudyName, context: Context) -> pb.Charter:
        async with _answering(context):
            await self._person(context)
            charter = self._studies.charter_text(request.id)
        return pb.Charter(charter=charter)

    async def CancelStudy(self, request: pb.StudyName, context: Context) -> pb.StudyStatus:
        async with _answering(context):
            person = await self._person(context, *_LEADS)
            if not (run := self._studies.run(request.id)):
                raise RefusedError(f"{request.id} has already ended: it is {self._studies.status(request.id).state}")
            await run.cancel()
            await self._audit("study.cancel", status := run.status(), person)
        return _message(status)

    async def _audit(self, action: str, status: Status, person: Identity) -> None:
        """The change has been made, so the caller is not told that it failed."""
        try:
            await asyncio.to_thread(self._registry.append_audit, action, status.id, f"by {person.name}")
        except UnavailableError as error:
            log.error("not in the audit log", action=action, study=status.id, by=person.name, cause=str(error))


def _study(text: str) -> Study:
    try:
        return Study.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise StudyError(
            f"the hub cannot take this study ({place}: {first['msg']}); are the versions the same?"
        ) from None


def _message(status: Status) -> pb.StudyStatus:
    return pb.StudyStatus(status=status.model_dump_json())
