"""A lasting connection to a registry: it finds the registry again, repeats calls safely, and renews its certificate."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import TracebackType
from typing import Any, Self

import grpc

from wardround.errors import UnauthenticatedError, UnavailableError, WardroundError
from wardround.rpc import tls
from wardround.rpc.identity import PEOPLE, Credentials
from wardround.rpc.status import UnreachableError, error_from
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.rpc.v1.registry_pb2_grpc import RegistryStub


class Connection:
    """Safe to share between threads. Calls block, so asyncio code makes them through `asyncio.to_thread`."""

    def __init__(
        self,
        credentials: Credentials,
        locate: Callable[[], str] | None = None,
        keep: Callable[[Credentials], None] | None = None,
        patience: float = 3,
        options: tls.Options = (),
    ) -> None:
        """`locate` gives the address, where that can change. `keep` stores renewed credentials.

        A call that gets no answer is tried again for `patience` seconds.
        """
        self.credentials = credentials
        self.address = credentials.address
        self.patience = patience
        self._locate, self._keep = locate, keep
        self._options = (("grpc.max_receive_message_length", 64 << 20), *options)
        self._lock = threading.Lock()
        self._open: tuple[grpc.Channel, RegistryStub] | None = None
        self._watches: set[Any] = set()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        """Also ends every `watch`."""
        self._closed.set()
        with self._lock:
            for watch in list(self._watches):
                watch.cancel()
            if self._open:
                self._open[0].close()

    def call(self, method: str, request: Any, timeout: float = 60) -> Any:
        """One call by name. `request` is a message, or for an upload a function that gives the chunks."""
        metadata = (("request-id", secrets.token_hex(16)),)

        def attempt(stub: RegistryStub) -> Any:
            message = request() if callable(request) else request
            reply = getattr(stub, method)(message, timeout=timeout, metadata=metadata)
            return b"".join(chunk.data for chunk in reply) if isinstance(reply, Iterator) else reply

        if method != "Renew":
            self._renew_if_due()
        deadline = time.monotonic() + self.patience
        while True:
            stub = self._stub()
            try:
                return attempt(stub)
            except (grpc.RpcError, ValueError) as failure:
                error = self._failed(stub, failure)
            if not isinstance(error, UnreachableError) or time.monotonic() > deadline or self._closed.wait(0.1):
                raise error

    def watch(self, lost: Callable[[WardroundError], None] = lambda _error: None) -> Iterator[pb.State]:
        """The state now, and after each change, until `close`. It outlasts any outage, telling `lost` of each try."""
        pause, last = 0.05, None
        while not self._closed.is_set():
            try:
                for state in self._states():
                    pause = 0.05
                    if state != last:
                        yield (last := state)
            except WardroundError as error:
                last = None
                if not self._closed.is_set():
                    lost(error)
            self._closed.wait(pause)
            pause = min(pause * 2, 1)

    def renew(self) -> Credentials:
        """A new certificate for the same key. Services and sites do this by themselves when it is due."""
        from wardround.rpc.certificates import credentials_from

        old = self.credentials
        self.credentials = credentials_from(old.key, self.call("Renew", pb.Nothing(), timeout=10), old.address)
        with self._lock:
            self._open = None
        if self._keep:
            with suppress(OSError):  # on a read-only mount, the new certificate lasts as long as the process
                self._keep(self.credentials)
        return self.credentials

    def _renew_if_due(self) -> None:
        if self.credentials.due and self.credentials.identity.role not in PEOPLE:
            with suppress(UnavailableError):  # the old certificate is still good
                self.renew()

    def _states(self) -> Iterator[pb.State]:
        stub, stream = self._stub(), None
        try:
            stream = stub.Watch(pb.Nothing())
            self._watches.add(stream)
            if self._closed.is_set():
                return
            for state in stream:
                yield state
                before = self.credentials
                self._renew_if_due()
                if self.credentials is not before:
                    return
        except (grpc.RpcError, ValueError) as failure:
            raise self._failed(stub, failure) from None
        finally:
            if stream is not None:
                stream.cancel()
                self._watches.discard(stream)

    def _stub(self) -> RegistryStub:
        with self._lock:
            if self._closed.is_set():
                raise UnavailableError("the connection to the registry is closed")
            if self.credentials.expires < time.time():
                raise UnauthenticatedError("your login or certificate has expired; ask an admin for a new token")
            if self._open is None:
                if self._locate:
                    self.address = self._locate()
                channel = tls.channel(self.address, "registry", self.credentials, self._options)
                self._open = channel, RegistryStub(channel)
            return self._open[1]

    def _failed(self, stub: RegistryStub, failure: grpc.RpcError | ValueError) -> WardroundError:
        if isinstance(failure, ValueError):  # how gRPC refuses a call on a closed channel
            return UnavailableError(f"cannot call the registry: {failure}")
        error = error_from(failure, f"the registry at {self.address}")
        with self._lock:
            if isinstance(error, UnreachableError) and self._open and self._open[1] is stub:
                self._open = None  # not closed: other threads' calls finish on it, and then it is collected
        return error
