"""Who a caller is, and the credentials with which it shows that."""

import json
import time
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Self

from wardround.errors import InputError
from wardround.files import write_atomically

FORMAT = 1


class Role(StrEnum):
    VIEWER = "viewer"
    LEAD = "study-lead"
    OPERATOR = "operator"
    ADMIN = "admin"
    SITE = "site"
    """A hospital, as the hub sees it."""
    AGGREGATOR = "aggregator"
    INFERENCE = "inference"
    TRAINER = "trainer"
    """A trainer, as its own site's registry sees it."""
    CLINIC = "clinic"
    REGISTRY = "registry"


PEOPLE = frozenset({Role.VIEWER, Role.LEAD, Role.OPERATOR, Role.ADMIN})


@dataclass(frozen=True)
class Identity:
    role: Role
    name: str
    member: str = ""
    """The membership that it stands or falls with. Empty for the owner of the registry's home, and what they start."""


@dataclass(frozen=True)
class Credentials:
    """All that is needed to reach one registry's side. Keys and certificates are PEM."""

    identity: Identity
    key: str = field(repr=False)
    certificate: str = field(repr=False)
    authority: str = field(repr=False)
    signer: str
    """The fingerprint of the key with which that registry signs bundles."""
    issued: float
    expires: float
    address: str = ""

    @property
    def due(self) -> bool:
        """Whether a third of the certificate's life has gone, which leaves the rest for an outage."""
        return time.time() > self.issued + (self.expires - self.issued) / 3

    def text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1)

    def save(self, path: Path) -> None:
        write_atomically(path, self.text().encode())

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(path.read_bytes(), str(path))

    @classmethod
    def parse(cls, text: str | bytes, source: str) -> Self:
        try:
            fields = json.loads(text)
            if fields.pop("format") > FORMAT:
                raise InputError(f"{source} was written by a newer Wardround; upgrade this one")
            who = fields.pop("identity")
            return cls(Identity(Role(who["role"]), who["name"], who["member"]), **fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source} does not hold Wardround credentials") from error
