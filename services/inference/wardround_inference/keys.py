"""Who may call: keys, held only as digests, each with its models and its rate."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from wardround.addresses import is_loopback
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
NeededBy = Literal["everyone", "outsiders", "nobody"]
"""With "outsiders" the service is on loopback and holds no keys, so it refuses whoever is only relayed to it."""


def _from_outside(header: Callable[[str], str]) -> bool:
    page = re.sub(r"^https?://|:\d+$", "", origin) if (origin := header("origin")) else "localhost"
    return not is_loopback(page) or any(map(header, ("forwarded", "x-forwarded-for", "x-real-ip")))


class Keys:
    def __init__(self, needed_by: NeededBy, clock: Callable[[], float] = time.time) -> None:
        self.needed_by, self._clock = needed_by, clock
        self._keys: dict[str, tuple[pb.Key, Grant]] = {}
        self._buckets: dict[str, tuple[float, float]] = {}

    def replace(self, keys: Iterable[pb.Key]) -> None:
        self._keys = {key.digest: (key, Grant(key.name, frozenset(key.models))) for key in keys}
        self._buckets = {digest: bucket for digest, bucket in self._buckets.items() if digest in self._keys}

    def admit(self, header: Callable[[str], str]) -> Grant:
        """`header` gives a header's value by its lower-case name, or nothing."""
        if self.needed_by != "everyone":
            if self.needed_by == "outsiders" and _from_outside(header):
                raise ForbiddenError(
                    "this request came by way of a proxy or another site's page, and this service has no keys; "
                    "start it with --require-key, or with --no-auth if something in front of it checks callers"
                )
            return ANYONE
        scheme, _, secret = header("authorization").strip().partition(" ")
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
