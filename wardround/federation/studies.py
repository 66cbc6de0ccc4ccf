"""The calls with which a study's lead reaches the aggregator."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from wardround.federation.status import Status
from wardround.rpc import tls
from wardround.rpc.identity import Credentials
from wardround.rpc.status import error_from
from wardround.rpc.v1 import federation_pb2 as pb
from wardround.rpc.v1.federation_pb2_grpc import StudiesStub
from wardround.study.schema import Study

_SECONDS = 60


class Studies:
    def __init__(self, address: str, credentials: Credentials) -> None:
        self._address, self._credentials = address, credentials

    @contextmanager
    def _stub(self) -> Iterator[StudiesStub]:
        options = [("grpc.max_receive_message_length", 64 << 20)]
        with tls.channel(self._address, "aggregator", self._credentials, options) as channel:
            try:
                yield StudiesStub(channel)
            except grpc.RpcError as failure:
                raise error_from(failure, f"the aggregator at {self._address}") from None

    def submit(self, study: Study | None, salt: bytes = b"", continues: str = "") -> Status:
        """With no study, the one that is continued runs again without the sites that left it."""
        request = pb.SubmitStudyRequest(study=study.model_dump_json() if study else "", salt=salt, continues=continues)
        with self._stub() as stub:
            return _status(stub.SubmitStudy(request, timeout=_SECONDS))

    def follow(self, name: str) -> Iterator[Status]:
        """The status now, and at each change until the study ends."""
        with self._stub() as stub:
            yield from map(_status, stub.FollowStudy(pb.StudyName(id=name)))

    def status(self, name: str) -> Status:
        with self._stub() as stub:
            return _status(next(stub.FollowStudy(pb.StudyName(id=name), timeout=_SECONDS)))

    def statuses(self) -> list[Status]:
        with self._stub() as stub:
            return list(map(_status, stub.ListStudies(pb.ListStudiesRequest(), timeout=_SECONDS).studies))

    def charter(self, name: str) -> str:
        """As text, since approvals name its digest."""
        with self._stub() as stub:
            return stub.GetCharter(pb.StudyName(id=name), timeout=_SECONDS).charter

    def cancel(self, name: str) -> Status:
        with self._stub() as stub:
            return _status(stub.CancelStudy(pb.StudyName(id=name), timeout=_SECONDS))


def _status(message: pb.StudyStatus) -> Status:
    return Status.model_validate_json(message.status)
