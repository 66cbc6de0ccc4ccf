"""The registry's calls, typed. Failures are raised as the `wardround.errors` that the registry raised."""

import secrets
import ssl
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from wardround.errors import InputError
from wardround.rpc.connection import Connection
from wardround.rpc.identity import Credentials, Role
from wardround.rpc.tokens import secret_digest, write_token
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.rpc.v1.enrolment_pb2 import Token

CHUNK = 1 << 20
TRANSFER_SECONDS = 3600
DAY = 86400


@dataclass(frozen=True)
class HostCertificate:
    """For a server that outside callers reach. All are PEM; callers verify it with `authority`."""

    key: str = field(repr=False)
    certificate: str
    authority: str


def chunks(data: bytes, name: str = "") -> Iterator[pb.Chunk]:
    for start in range(0, len(data) or 1, CHUNK):
        yield pb.Chunk(data=data[start : start + CHUNK], name=name)


def reference(model: str, version: int = 0, digest: str = "") -> pb.Reference:
    if not 0 <= version < 2**31:
        raise InputError(f"{version} is not a version number")
    return pb.Reference(model=model, version=version, digest=digest)


class Registry(Connection):
    """Where a version is optional, leaving it out means the stable one, or the newest if none is stable."""

    def publish(self, packed: bytes) -> pb.Version:
        return cast(pb.Version, self.call("Publish", lambda: chunks(packed), TRANSFER_SECONDS))

    def fetch(self, model: str, version: int = 0, digest: str = "") -> bytes:
        """The packed, signed bundle. Whoever loads it verifies it."""
        return cast(bytes, self.call("Fetch", reference(model, version, digest), TRANSFER_SECONDS))

    def version(self, model: str, version: int = 0, digest: str = "") -> pb.Version:
        return cast(pb.Version, self.call("GetVersion", reference(model, version, digest)))

    def versions(self, model: str = "", limit: int = 0, archived: bool = False) -> list[pb.Version]:
        return list(self.call("ListVersions", pb.VersionQuery(model=model, limit=limit, archived=archived)).versions)

    def archive(self, model: str, version: int, undo: bool = False, purge: bool = False) -> pb.Version:
        request = pb.ArchiveRequest(version=reference(model, version), undo=undo, purge=purge)
        return cast(pb.Version, self.call("Archive", request))

    def put_weights(self, name: str, data: bytes) -> pb.Weights:
        return cast(pb.Weights, self.call("PutWeights", lambda: chunks(data, name), TRANSFER_SECONDS))

    def fetch_weights(self, name: str) -> bytes:
        return cast(bytes, self.call("FetchWeights", pb.Named(name=name), TRANSFER_SECONDS))

    def weights(self) -> list[pb.Weights]:
        return list(self.call("ListWeights", pb.Nothing()).weights)

    def salt(self, model: str, offer: bytes = b"") -> bytes:
        """The model's split salt. The first call fixes it, to `offer` if there is one."""
        return cast(bytes, self.call("FixSalt", pb.Salt(model=model, salt=offer)).salt)

    def status(self, model: str) -> pb.Status:
        return cast(pb.Status, self.call("GetStatus", pb.Named(name=model)))

    def promote(self, model: str, version: int, force: bool = False) -> pb.Deployment:
        return self._deploy("Promote", pb.Change(version=reference(model, version), force=force))

    def rollback(self, model: str) -> pb.Deployment:
        return self._deploy("Rollback", pb.Named(name=model))

    def pin(self, model: str, version: int = 0, force: bool = False) -> pb.Deployment:
        return self._deploy("Pin", pb.Change(version=reference(model, version), force=force))

    def unpin(self, model: str) -> pb.Deployment:
        return self._deploy("Unpin", pb.Named(name=model))

    def start_rollout(
        self, model: str, version: int, plan: pb.Plan | None = None, force: bool = False
    ) -> pb.Deployment:
        return self._deploy("StartRollout", pb.Change(version=reference(model, version), force=force, plan=plan))

    def advance_rollout(self, model: str) -> pb.Deployment:
        return self._deploy("AdvanceRollout", pb.Named(name=model))

    def abort_rollout(self, model: str) -> pb.Deployment:
        return self._deploy("AbortRollout", pb.Named(name=model))

    def declare(self, model: str, version: int, plan: pb.Plan | None = None, attempt: int = 0) -> pb.Deployment:
        """Safe to repeat. A version that was stable before is so at once, and a new one is rolled out. Zero clears."""
        return self._deploy("Declare", pb.Change(version=reference(model, version), plan=plan, attempt=attempt))

    def _deploy(self, method: str, request: pb.Change | pb.Named) -> pb.Deployment:
        return cast(pb.Deployment, self.call(method, request))

    def report(self, replica: pb.Replica) -> None:
        self.call("Report", replica, timeout=10)

    def record(self, diagnoses: Iterable[pb.Diagnosis] = (), observations: Iterable[pb.Observation] = ()) -> None:
        """At most 5,000 of each in one call."""
        self.call("Record", pb.Records(diagnoses=diagnoses, observations=observations), timeout=20)

    def record_outcome(self, diagnosis: str, labels: Sequence[str], models: Sequence[str] = ()) -> pb.Diagnosis:
        outcome = pb.Outcome(id=diagnosis, labels=labels, models=models)
        return cast(pb.Diagnosis, self.call("RecordOutcome", outcome, timeout=10))

    def create_key(self, name: str, models: Sequence[str] = (), rate: float = 0, seconds: float = 0) -> str:
        """Returns the secret, which is stored nowhere."""
        secret = f"wrk_{secrets.token_urlsafe(32)}"
        expires = time.time() + seconds if seconds else 0
        self.call(
            "CreateKey", pb.Key(name=name, digest=secret_digest(secret), models=models, rate=rate, expires=expires)
        )
        return secret

    def keys(self) -> list[pb.Key]:
        return list(self.call("ListKeys", pb.Nothing()).keys)

    def revoke_key(self, name: str) -> pb.Key:
        return cast(pb.Key, self.call("RevokeKey", pb.Named(name=name)))

    def invite(
        self,
        name: str,
        role: Role | str,
        valid_seconds: float = 3 * DAY,
        member_seconds: float = 30 * DAY,
        address: str = "",
        enrolment_address: str = "",
    ) -> str:
        """A token for `wardround.rpc.tokens.enrol`. An address alone means one port that routes both services."""
        secret = secrets.token_bytes(24)
        request = pb.Invitation(
            name=name,
            role=role,
            digest=secret_digest(secret),
            valid_seconds=valid_seconds,
            member_seconds=member_seconds,
            address=address,
            enrolment_address=enrolment_address or address,
        )
        made = self.call("Invite", request)
        authority = ssl.PEM_cert_to_DER_cert(self.credentials.authority)
        doors = {"address": made.address, "enrolment_address": made.enrolment_address}
        return write_token(Token(authority=authority, secret=secret, role=role, **doors))

    def members(self) -> list[pb.Member]:
        return list(self.call("ListMembers", pb.Nothing()).members)

    def revoke(self, name: str) -> pb.Member:
        return cast(pb.Member, self.call("Revoke", pb.Named(name=name)))

    def issue(self, role: Role, name: str) -> Credentials:
        """Credentials, on a key made here, for a service or a simulated site that the caller runs."""
        from wardround.rpc.certificates import credentials_from, new_key, signing_request

        key = new_key()
        issued = self.call("Issue", pb.CertificateRequest(request=signing_request(key), role=role, name=name))
        return credentials_from(key, issued, self.address)

    def issue_for_hosts(self, hosts: Sequence[str]) -> HostCertificate:
        """Good for 90 days. Hosts are DNS names or IP addresses."""
        from wardround.rpc.certificates import new_key, signing_request

        key = new_key()
        issued = self.call("IssueForHosts", pb.CertificateRequest(request=signing_request(key), hosts=hosts))
        return HostCertificate(key, issued.certificate, issued.authority)

    def append_audit(self, action: str, subject: str, detail: str = "") -> None:
        self.call("AppendAudit", pb.AuditEntry(action=action, subject=subject, detail=detail))

    def audit(self, limit: int = 100, subject: str = "", before: int = 0) -> list[pb.AuditEntry]:
        return list(self.call("ListAudit", pb.AuditQuery(limit=limit, subject=subject, before=before)).entries)

    def verify_audit(self) -> pb.AuditCheck:
        return cast(pb.AuditCheck, self.call("VerifyAudit", pb.Nothing(), TRANSFER_SECONDS))
