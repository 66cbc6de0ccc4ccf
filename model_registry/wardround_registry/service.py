"""Turns each gRPC call into a checked caller, a transaction and a handler. No handler is reached any other way."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
import sqlalchemy as sa
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from wardround.errors import WardroundError
from wardround.rpc.certificates import caller, peer_certificate
from wardround.rpc.identity import Identity
from wardround.rpc.status import abort
from wardround.rpc.v1 import enrolment_pb2
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import audit, deploying, keys, members, models, replicas, traffic, versions, weights
from wardround_registry.access import ALLOWED
from wardround_registry.feed import Feed
from wardround_registry.log import warn
from wardround_registry.store import Store, Transaction
from wardround_registry.tables import replies

Observer = Callable[[str, str, float], None]
"""Told of each call: its name, its status and its seconds."""

_READS: dict[str, Callable[[Transaction, Any], Message]] = {
    "GetVersion": versions.get,
    "ListVersions": versions.listing,
    "ListWeights": weights.listing,
    "GetStatus": replicas.status,
    "ListKeys": keys.listing,
    "ListMembers": members.listing,
    "ListAudit": audit.listing,
}
_WRITES: dict[str, Callable[[Transaction, Any], Message]] = {
    "Archive": versions.archive,
    "FixSalt": models.fix_salt,
    "Promote": deploying.promote,
    "Rollback": deploying.rollback,
    "Pin": deploying.pin,
    "Unpin": deploying.unpin,
    "StartRollout": deploying.start_rollout,
    "AdvanceRollout": deploying.advance_rollout,
    "AbortRollout": deploying.abort_rollout,
    "Declare": deploying.declare,
    "Report": replicas.report,
    "Record": traffic.record,
    "RecordOutcome": traffic.record_outcome,
    "CreateKey": keys.create,
    "RevokeKey": keys.revoke,
    "Invite": members.invite,
    "Revoke": members.revoke,
    "Issue": members.issue,
    "Renew": members.renew,
    "IssueForHosts": members.issue_for_hosts,
    "AppendAudit": audit.append,
}
# These move files, and so open their own short transactions.
_TRANSFERS: dict[str, Callable[[Store, Identity, Any], Any]] = {
    "Publish": versions.publish,
    "Fetch": versions.fetch,
    "PutWeights": weights.put,
    "FetchWeights": weights.fetch,
    "VerifyAudit": audit.verify,
}


class Service:
    def __init__(self, store: Store, feed: Feed, observe: Observer) -> None:
        self._store, self._feed, self._observe = store, feed, observe
        self._open = True

    def end_watches(self) -> None:
        self._open = False
        self._feed.wake()

    def registry(self) -> grpc.GenericRpcHandler:
        service = pb.DESCRIPTOR.services_by_name["Registry"]
        return grpc.method_handlers_generic_handler(
            service.full_name, {method.name: self._handler(method) for method in service.methods}
        )

    def enrolment(self) -> grpc.GenericRpcHandler:
        def enrol(request: enrolment_pb2.EnrolRequest, context: grpc.ServicerContext) -> pb.Certificate:
            with self._answering("Enrol", context), self._store.write() as tx:
                return members.enrol(tx, request)

        handler = grpc.unary_unary_rpc_method_handler(
            enrol, enrolment_pb2.EnrolRequest.FromString, pb.Certificate.SerializeToString
        )
        service = enrolment_pb2.DESCRIPTOR.services_by_name["Enrolment"]
        return grpc.method_handlers_generic_handler(service.full_name, {"Enrol": handler})

    def _handler(self, method: Any) -> "grpc.RpcMethodHandler[Any, Any]":
        reply = GetMessageClass(method.output_type)

        def one(request: Any, context: grpc.ServicerContext) -> Any:
            with self._answering(method.name, context):
                return self._call(method.name, request, reply, context)

        def many(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._answering(method.name, context):
                yield from self._call(method.name, request, reply, context)

        codecs = GetMessageClass(method.input_type).FromString, reply.SerializeToString
        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(many, *codecs)
        if method.client_streaming:
            return grpc.stream_unary_rpc_method_handler(one, *codecs)
        return grpc.unary_unary_rpc_method_handler(one, *codecs)

    def _call(self, name: str, request: Any, reply: type[Message], context: grpc.ServicerContext) -> Any:
        who = caller(context, *ALLOWED[name])
        if name in _WRITES:
            with self._store.write(who) as tx:
                members.admit(tx)
                subject = peer_certificate(context).public_key() if name == "Renew" else request
                return _once(tx, name, subject, reply, context)
        with self._store.read(who) as tx:
            members.admit(tx)
            if name in _READS:
                return _READS[name](tx, request)
        if name == "Watch":
            context.add_callback(self._feed.wake)
            return self._feed.watch(who, lambda: self._open and context.is_active())
        return _TRANSFERS[name](self._store, who, request)

    @contextmanager
    def _answering(self, name: str, context: grpc.ServicerContext) -> Iterator[None]:
        start, status = time.monotonic(), "OK"
        try:
            yield
        except WardroundError as error:
            status = error.grpc_code
            abort(context, error)
        except grpc.RpcError:  # the caller left in the middle of an upload
            status = "CANCELLED"
            raise
        except Exception:  # noqa: BLE001
            status = "INTERNAL"
            warn("call failed", call=name, exc_info=True)
            context.abort(grpc.StatusCode.INTERNAL, "a fault in the registry; its log has the details")
        finally:
            self._observe(name, status, time.monotonic() - start)


def _once(tx: Transaction, name: str, request: Any, reply: type[Message], context: grpc.ServicerContext) -> Message:
    """A rollback whose answer was lost, and which is sent again, must not go back twice."""
    given = dict(context.invocation_metadata()).get("request-id")
    key = f"{tx.who.role} {tx.who.name} {name} {given!s:.64}"
    if given and (stored := tx.db.scalar(sa.select(replies.c.reply).where(replies.c.request == key))) is not None:
        return reply.FromString(stored)
    answer = _WRITES[name](tx, request)
    if given and tx.audited:
        tx.db.execute(replies.insert().values(request=key, at=tx.now, reply=answer.SerializeToString()))
    return answer
