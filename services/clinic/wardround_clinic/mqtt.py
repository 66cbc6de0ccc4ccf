"""The clinic's connection to an MQTT 5 broker: readings come in, receipts and alerts go out.

A broker confirms a message before it is on disk, so neither direction relies on that. A device sends again until it
has the clinic's receipt. An alert is retained, and published again on every connection.
"""

import socket
import ssl
import threading
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson
import structlog
from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from wardround.errors import InputError, UnavailableError, WardroundError
from wardround_clinic.alerts import outbox
from wardround_clinic.clinic import Clinic
from wardround_clinic.tables import AnyRow
from wardround_clinic.vitals.formats import MAX_BYTES, decode, undated
from wardround_clinic.vitals.inbox import Inbox
from wardround_clinic.vitals.store import Receipt

CATCHING_UP_SECONDS = 10
"""In which a broker hands over what it kept while the clinic was away. It does not say how old each message is."""

log = structlog.get_logger()


def connect(url: str, authority: Path | None, name: str = "", session: Properties | None = None) -> Client:
    """A client that connects, and connects again, once its loop is started."""
    parts = urlsplit(url)
    client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTv5)
    if parts.username:
        client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
    if parts.scheme == "mqtts":
        client.tls_set_context(ssl.create_default_context(cafile=authority))
    client.on_socket_open = _without_delay
    client.reconnect_delay_set(1, 4)
    port = parts.port or (8883 if parts.scheme == "mqtts" else 1883)
    client.connect_async(parts.hostname or "", port, keepalive=20, clean_start=session is None, properties=session)
    return client


def _without_delay(_client: Client, _data: object, opened: Any) -> None:
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _properties(packet: int, **values: int) -> Properties:
    properties = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(properties, name, value)
    return properties


class Broker:
    def __init__(self, clinic: Clinic, inbox: Inbox, url: str) -> None:
        self._clinic, self._inbox, self._prefix = clinic, inbox, clinic.settings.mqtt_prefix
        # The broker keeps what arrives while the clinic is away.
        session = _properties(
            PacketTypes.CONNECT, SessionExpiryInterval=outbox.KEPT, ReceiveMaximum=1000, MaximumPacketSize=2 * MAX_BYTES
        )
        self._client = connect(url, clinic.settings.platform_authority, f"{self._prefix}-clinic", session)
        self._client.manual_ack_set(True)
        self._client.suppress_exceptions = True  # or one message could end the thread that serves every device
        self._client.on_connect, self._client.on_message = self._connected, self._received
        self._client.on_subscribe, self._client.on_publish = self._subscribed, self._published
        self._client.on_connect_fail = lambda *_: self._report("the broker cannot be reached")
        self._client.on_disconnect = lambda *_: self._report(clinic.broker_fault or "the connection was lost")
        self._fresh = threading.Event()
        self._refusal: str | None = None
        self._unanswered: deque[tuple[MQTTMessage, str | int | None, Future[Receipt]]] = deque()
        self._answering = threading.Lock()
        self._catching_up_until = 0.0
        clinic.broker_fault = "not connected yet"

    def __enter__(self) -> None:
        self._client.loop_start()

    def __exit__(self, *_: object) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def deliver(self) -> bool:
        if not self._client.is_connected():
            return False
        if self._fresh.is_set():
            self._fresh.clear()
            try:
                outbox.send_latest_again(self._clinic, "mqtt")
            except BaseException:
                self._fresh.set()
                raise
        return outbox.deliver(self._clinic, "mqtt", self._send)

    def _send(self, event: AnyRow) -> None:
        expiry = _properties(PacketTypes.PUBLISH, MessageExpiryInterval=outbox.KEPT)
        self._refusal = None
        sent = self._client.publish(f"{self._prefix}/alerts/{event.uuid}", event.body, 1, True, expiry)
        try:
            sent.wait_for_publish(2)
            confirmed = sent.is_published()
        except (RuntimeError, ValueError):
            confirmed = False
        if not confirmed:
            raise UnavailableError("the broker did not confirm the alert")
        if self._refusal is not None:
            raise UnavailableError(f"the broker refused the alert: {self._refusal}")

    def _report(self, fault: str | None) -> None:
        if fault != self._clinic.broker_fault:
            log.warning("MQTT is down", cause=fault) if fault else log.info("MQTT is connected")
        self._clinic.broker_fault = fault

    def _connected(self, client: Client, _data: object, flags: ConnectFlags, reason: ReasonCode, _more: object) -> None:
        if reason.is_failure:
            self._report(f"the broker refused the clinic: {reason}")
            return
        self._catching_up_until = time.monotonic() + CATCHING_UP_SECONDS * flags.session_present
        # A retained reading with no time of its own would otherwise be stored anew at each connection.
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        client.subscribe(f"{self._prefix}/vitals/+", options=options)
        self._fresh.set()

    def _subscribed(self, _client: Client, _data: object, _id: int, reasons: list[ReasonCode], _more: object) -> None:
        self._report(f"the broker refused the subscription: {reasons[0]}" if reasons[0].is_failure else None)

    def _published(self, _client: Client, _data: object, _id: int, reason: ReasonCode, _more: object) -> None:
        if reason.is_failure:
            self._refusal = str(reason)

    def _received(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        device, name = message.topic.rpartition("/")[2], None
        stored: Future[Receipt] = Future()
        try:
            envelope = decode(bytes(message.payload))
            if not isinstance(envelope, dict) or not isinstance(envelope.get("key"), str) or "readings" not in envelope:
                raise InputError('a message is {"key": KEY, "id": ID, "readings": READINGS}')
            name = envelope["id"] if isinstance(envelope.get("id"), str | int) else None
            self._inbox.admit(envelope["key"])
            if time.monotonic() < self._catching_up_until and undated(envelope["readings"], self._clinic.now()):
                raise UnavailableError("this may have waited at the broker, and has no time; send a new reading")
            stored = self._inbox.submit(envelope["key"], envelope["readings"], device)
        except WardroundError as error:
            stored.set_exception(error)
        with self._answering:
            self._unanswered.append((message, name, stored))
        stored.add_done_callback(self._answer)

    def _answer(self, _stored: object) -> None:
        """MQTT wants messages acknowledged in the order of their arrival, and a refusal is ready before a receipt."""
        with self._answering:
            while self._unanswered and self._unanswered[0][2].done():
                message, name, stored = self._unanswered.popleft()
                try:
                    answer = {"status": stored.result().status, **asdict(stored.result())}
                except WardroundError as error:
                    answer = {"status": error.http_status, "detail": str(error)}
                device = message.topic.rpartition("/")[2]
                self._client.publish(f"{self._prefix}/receipts/{device}", orjson.dumps({"id": name, **answer}))
                self._client.ack(message.mid, message.qos)
