"""Gathers the messages that arrive together, by REST or MQTT, so that they share one write to disk."""

import queue
from concurrent.futures import Future

from sqlalchemy import select

from wardround.errors import InputError, UnauthenticatedError, UnavailableError
from wardround.rpc.tokens import secret_digest
from wardround.web.problems import OverloadedError
from wardround_clinic.clinic import Clinic
from wardround_clinic.tables import devices
from wardround_clinic.vitals.formats import MAX_READINGS, read_message
from wardround_clinic.vitals.store import UNKNOWN_KEY, Arrival, Receipt, store

MAX_WAITING = 5000
"""Messages."""


class Inbox:
    def __init__(self, clinic: Clinic) -> None:
        self._clinic = clinic
        self._waiting: queue.Queue[tuple[Arrival, Future[Receipt]]] = queue.Queue(MAX_WAITING)
        self._seen: set[str] = set()

    def knows(self, key: str) -> bool:
        return secret_digest(key) in self._seen

    def admit(self, key: str) -> None:
        """Turns a stranger away before its message is read. Storing checks the key again, so revoking is immediate."""
        if not self.knows(key):
            with self._clinic.reading() as db:
                if not db.scalar(select(devices.c.id).where(devices.c.key == secret_digest(key))):
                    raise UnauthenticatedError(UNKNOWN_KEY)
            self._seen.add(secret_digest(key))

    def submit(self, key: str, document: object, device: str | None = None) -> Future[Receipt]:
        """The future is done once the message is on disk."""
        future: Future[Receipt] = Future()
        # It can no longer be cancelled: a sender that hangs up does not unsay its readings.
        future.set_running_or_notify_cancel()
        try:
            arrival = Arrival(secret_digest(key), read_message(document, self._clinic.now()), device)
            self._waiting.put_nowait((arrival, future))
        except RecursionError:
            raise InputError("the message is nested too deeply") from None
        except queue.Full:
            raise OverloadedError("too many readings are waiting to be stored; send these again") from None
        return future

    def store_waiting(self) -> None:
        batch: list[tuple[Arrival, Future[Receipt]]] = []
        size = 0
        try:
            while size < MAX_READINGS:
                batch.append(self._waiting.get(block=not batch, timeout=0.2))
                size += 1 + len(batch[-1][0].message.readings)
        except queue.Empty:
            if not batch:
                return
        try:
            answers = store(self._clinic, [arrival for arrival, _ in batch])
        except BaseException:
            for _, future in batch:
                future.set_exception(UnavailableError("the readings could not be stored; send them again"))
            raise
        for (arrival, future), answer in zip(batch, answers, strict=True):
            if isinstance(answer, Receipt):
                future.set_result(answer)
            else:
                self._seen.discard(arrival.key_hash)
                future.set_exception(answer)
