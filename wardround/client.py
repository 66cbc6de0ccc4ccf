"""The typed Python client of the diagnostic API, sync and async."""

import asyncio
import json
import random
import ssl
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from wardround.addresses import is_loopback
from wardround.diagnosis import Batch, Diagnosis, Problem, ServedModel, ServedModels
from wardround.errors import InputError, UnavailableError, WardroundError

DEFAULT_URL = "http://127.0.0.1:8501"
ATTEMPTS = 4
PASSING = (429, 502, 503, 504)

Case = bytes | Path | Mapping[str, Any]
"""An image file's contents or path, or a table row by column name."""
T = TypeVar("T")


@dataclass(frozen=True)
class _Call(Generic[T]):
    method: str
    path: str
    request: dict[str, Any]
    read: Callable[[bytes], T]


class _Attempts:
    """Decides whether a call is tried again, and when. Every call is safe to repeat: none adds to what another did."""

    def __init__(self, url: str, deadline: float) -> None:
        self.url, self.deadline, self.ends, self.made = url, deadline, time.monotonic() + deadline, 0

    @property
    def left(self) -> float:
        return max(self.ends - time.monotonic(), 0.001)

    def pause_after(self, failure: httpx.Response | Exception) -> float:
        """The seconds to wait before the next attempt. Raises the failure if there is to be none."""
        self.made += 1
        pause = 0.1 * (1 << self.made) * random.uniform(0.5, 1)
        if isinstance(failure, httpx.Response):
            error, passing = _error(failure), failure.status_code in PASSING
            if (asked := failure.headers.get("retry-after", "")).isdecimal():
                pause += int(asked)
        elif isinstance(failure, httpx.TimeoutException | TimeoutError):
            error, passing = UnavailableError(f"{self.url} gave no answer within {self.deadline:g} s"), False
        else:
            error = UnavailableError(f"cannot reach {self.url} ({failure}). Is `wardround serve` running there?")
            passing = True
        if not passing or self.made == ATTEMPTS or pause >= self.left:
            raise error
        return pause


class Client:
    """`deadline` is in seconds, and covers a call with all its retries. `authority` is a PEM file to trust."""

    def __init__(
        self, url: str = DEFAULT_URL, key: str | None = None, *, authority: Path | None = None, deadline: float = 30
    ) -> None:
        self.url, self.deadline = url, deadline
        self._http = httpx.Client(**_connection(url, key, authority))

    def diagnose(
        self,
        model: str,
        case: Case,
        *,
        version: int | None = None,
        explain: bool = False,
        routing_key: str | None = None,
    ) -> Diagnosis:
        return self._send(_diagnose(model, case, _options(version, explain, routing_key)))

    def diagnose_batch(
        self,
        model: str,
        cases: Sequence[Case],
        *,
        version: int | None = None,
        explain: bool = False,
        routing_key: str | None = None,
    ) -> list[Diagnosis | Problem]:
        return self._send(_batch(model, cases, _options(version, explain, routing_key)))

    def models(self) -> list[ServedModel]:
        return self._send(_MODELS)

    def model(self, name: str, version: int | None = None) -> ServedModel:
        return self._send(_model(name, version))

    def record_outcome(self, diagnosis_id: str, label: str | Sequence[str]) -> None:
        """Reports the true label, or all the true labels of a multi-label case."""
        self._send(_outcome(diagnosis_id, label))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: _Call[T]) -> T:
        attempts = _Attempts(self.url, self.deadline)
        while True:
            try:
                response = self._http.request(call.method, call.path, timeout=attempts.left, **call.request)
            except httpx.TransportError as error:
                time.sleep(attempts.pause_after(error))
                continue
            if response.is_success:
                return _read(call, response)
            time.sleep(attempts.pause_after(response))


class AsyncClient:
    """The same calls as `Client`, to be awaited."""

    def __init__(
        self, url: str = DEFAULT_URL, key: str | None = None, *, authority: Path | None = None, deadline: float = 30
    ) -> None:
        self.url, self.deadline = url, deadline
        self._http = httpx.AsyncClient(**_connection(url, key, authority))

    async def diagnose(
        self,
        model: str,
        case: Case,
        *,
        version: int | None = None,
        explain: bool = False,
        routing_key: str | None = None,
    ) -> Diagnosis:
        return await self._send(_diagnose(model, case, _options(version, explain, routing_key)))

    async def diagnose_batch(
        self,
        model: str,
        cases: Sequence[Case],
        *,
        version: int | None = None,
        explain: bool = False,
        routing_key: str | None = None,
    ) -> list[Diagnosis | Problem]:
        return await self._send(_batch(model, cases, _options(version, explain, routing_key)))

    async def models(self) -> list[ServedModel]:
        return await self._send(_MODELS)

    async def model(self, name: str, version: int | None = None) -> ServedModel:
        return await self._send(_model(name, version))

    async def record_outcome(self, diagnosis_id: str, label: str | Sequence[str]) -> None:
        await self._send(_outcome(diagnosis_id, label))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(self, call: _Call[T]) -> T:
        attempts = _Attempts(self.url, self.deadline)
        while True:
            try:
                async with asyncio.timeout(attempts.left):
                    response = await self._http.request(call.method, call.path, timeout=None, **call.request)
            except (httpx.TransportError, TimeoutError) as error:
                await asyncio.sleep(attempts.pause_after(error))
                continue
            if response.is_success:
                return _read(call, response)
            await asyncio.sleep(attempts.pause_after(response))


def _connection(url: str, key: str | None, authority: Path | None) -> dict[str, Any]:
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InputError(f"{url!r} is not a URL: {error}") from None
    if parts.scheme not in ("http", "https"):
        raise InputError(f"{url!r} must start with http:// or https://")
    if key and not (key.isascii() and key.strip().isprintable()):
        raise InputError("the key holds characters that no key has")
    # Loading the public authorities takes longer than a diagnosis, so plain HTTP gets a context that trusts nobody.
    verify = parts.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return {
        "base_url": url,
        "headers": {"authorization": f"Bearer {key.strip()}"} if key else {},
        "verify": ssl.create_default_context(cafile=authority) if authority else verify,
        # A proxy named in the environment must not see pictures that are meant for this machine.
        "trust_env": not is_loopback(parts.host),
    }


def _options(version: int | None, explain: bool, routing_key: str | None) -> dict[str, Any]:
    query = {"version": version, "explain": "true" if explain else None}
    return {
        "params": {name: value for name, value in query.items() if value is not None},
        "headers": {"routing-key": quote(routing_key)} if routing_key else {},
    }


def _contents(case: bytes | Path) -> bytes:
    return case.read_bytes() if isinstance(case, Path) else case


def _rows(features: object, options: dict[str, Any]) -> dict[str, Any]:
    # A data frame's rows hold NumPy scalars, and NaN for a missing value, which JSON spells null.
    text = json.dumps({"features": features}, default=lambda value: value.item())
    return {"json": json.loads(text, parse_constant=lambda name: None if name == "NaN" else name), **options}


def _diagnose(model: str, case: Case, options: dict[str, Any]) -> _Call[Diagnosis]:
    request = _rows(dict(case), options) if isinstance(case, Mapping) else {"content": _contents(case), **options}
    return _Call("POST", f"/api/v1/models/{quote(model, safe='')}/diagnose", request, Diagnosis.model_validate_json)


def _batch(model: str, cases: Sequence[Case], options: dict[str, Any]) -> _Call[list[Diagnosis | Problem]]:
    rows = [dict(case) for case in cases if isinstance(case, Mapping)]
    files = [("file", ("case", _contents(case))) for case in cases if not isinstance(case, Mapping)]
    if bool(rows) == bool(files):
        raise InputError("a batch holds either files or rows, and at least one")

    def read(body: bytes) -> list[Diagnosis | Problem]:
        return [one for item in Batch.model_validate_json(body).results if (one := item.diagnosis or item.error)]

    request = _rows(rows, options) if rows else {"files": files, **options}
    return _Call("POST", f"/api/v1/models/{quote(model, safe='')}/batch", request, read)


_MODELS = _Call("GET", "/api/v1/models", {}, lambda body: ServedModels.model_validate_json(body).models)


def _model(name: str, version: int | None) -> _Call[ServedModel]:
    request = _options(version, False, None)
    return _Call("GET", f"/api/v1/models/{quote(name, safe='')}", request, ServedModel.model_validate_json)


def _outcome(diagnosis_id: str, label: str | Sequence[str]) -> _Call[None]:
    body = {"label": label} if isinstance(label, str) else {"labels": list(label)}
    return _Call("POST", f"/api/v1/diagnoses/{quote(diagnosis_id, safe='')}/outcome", {"json": body}, lambda _: None)


def _read(call: _Call[T], response: httpx.Response) -> T:
    try:
        return call.read(response.content)
    except ValidationError:
        raise UnavailableError(f"{response.url} did not answer as Wardround does") from None


def _error(response: httpx.Response) -> WardroundError:
    try:
        detail = Problem.model_validate_json(response.content).detail
    except ValidationError:
        detail = f"{response.url} answered {response.status_code} {response.reason_phrase}"
    kinds = {kind.http_status: kind for kind in (*WardroundError.__subclasses__(), *InputError.__subclasses__())}
    kinds[400] = InputError
    return kinds.get(response.status_code, UnavailableError if response.status_code >= 429 else InputError)(detail)
