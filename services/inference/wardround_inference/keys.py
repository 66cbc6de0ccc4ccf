"""Who may call: keys, held only as digests, each with its models and its rate."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from wardround.errors import ForbiddenError, UnauthenticatedError
from wardround.rpc.tokens import secret_digest
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.web.problems import RateLimitedError


@dataclass(frozen=True)
class Grant:
    name: str = ""
    models: frozenset[str] = frozenset()
    """Empty for all."""

    def allows(self, model: str) -> bool:
        return not self.models or model in self.models

    def check(self, model: str) -> None:
        if not self.allows(model):
            raise ForbiddenError(f"the key {self.name} is not for the model {model[:80]!r}")


ANYONE = Grant()


class Keys:
    def __init__(self, required: bool, clock: Callable[[], float] = time.time) -> None:
        self.required, self._clock = required, clock
        self._keys: dict[str, tuple[pb.Key, Grant]] = {}
        self._buckets: dict[str, tuple[float, float]] = {}

    def replace(self, keys: Iterable[pb.Key]) -> None:
        self._keys = {key.digest: (key, Grant(key.name, frozenset(key.models))) for key in keys}
        self._buckets = {digest: bucket for digest, bucket in self._buckets.items() if digest in self._keys}

    def admit(self, authorization: str) -> Grant:
        if not self.required:
            return ANYONE
        scheme, _, secret = authorization.strip().partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthenticatedError("send a key as `Authorization: Bearer KEY`; `wardround key create` makes one")
        if (found := self._keys.get(secret_digest(secret.strip()))) is None:
            raise UnauthenticatedError("the key is not known, or was revoked")
        (key, grant), now = found, self._clock()
        if key.expires and key.expires < now:
            raise UnauthenticatedError(f"the key {key.name} has expired")
        if key.rate:
            # A token bucket, which holds one second's worth.
            most = max(key.rate, 1)
            tokens, then = self._buckets.get(key.digest, (most, now))
            tokens = min(most, tokens + max(now - then, 0) * key.rate)
            self._buckets[key.digest] = tokens - (tokens >= 1), now
            if tokens < 1:
                raise RateLimitedError(f"the key {key.name} is limited to {key.rate:g} requests a second")
        return grant
