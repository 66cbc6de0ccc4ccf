"""Sites, services and people: invitation, enrolment, certificates and revocation."""

import re
import secrets
from typing import Any

import sqlalchemy as sa
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from wardround.errors import ForbiddenError, InputError, NotFoundError, RefusedError, UnauthenticatedError
from wardround.rpc.identity import PEOPLE, Identity, Role
from wardround.rpc.tokens import secret_digest
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.rpc.v1.enrolment_pb2 import EnrolRequest
from wardround_registry import checks
from wardround_registry.authority import CERTIFICATE_SECONDS, DAY, requested_key
from wardround_registry.store import Transaction, read_settings
from wardround_registry.tables import members, replicas

_SERVING = (Role.INFERENCE, Role.CLINIC)
_ISSUES = {Role.OPERATOR: _SERVING, Role.ADMIN: (*_SERVING, Role.AGGREGATOR, Role.TRAINER, Role.SITE)}
_ADDRESS = re.compile(r"([A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]):[0-9]{1,5}")


def check_address(address: str) -> str:
    if not _ADDRESS.fullmatch(address) or not 0 < int(address.rpartition(":")[2]) < 65536:
        raise InputError(f"{address[:80]!r} is not an address like hub.example.org:7443")
    return address


def invite(tx: Transaction, invitation: pb.Invitation) -> pb.Invitation:
    role = _role(invitation.role)
    name = checks.person(invitation.name) if role in PEOPLE else checks.name(invitation.name, f"a {role}")
    checks.between(invitation.valid_seconds / DAY, 1e-6, 90, "a token's life in days")
    checks.between(invitation.member_seconds / DAY, 1e-6, 366, "a login's life in days")
    if not invitation.address:
        stored = read_settings(tx.db)
        if "address" not in stored:
            raise RefusedError(
                "the registry has never been reachable from outside this home; start `wardround hub run` or "
                "`wardround registry run` first, or give the address that it will have with --address"
            )
        invitation.address, invitation.enrolment_address = stored["address"], stored["enrolment_address"]
    check_address(invitation.address)
    check_address(invitation.enrolment_address)
    for row in _named(tx, name):
        if _state(row, tx.now) == "active" and (role not in PEOPLE or row.role != role):
            raise RefusedError(f"{name} is already a member, as {row.role}; choose another name, or revoke it first")
    tx.db.execute(members.delete().where(members.c.name == name, members.c.joined.is_(None)))
    tx.put(
        members,
        id=secrets.token_hex(12),
        name=name,
        role=role.value,
        digest=checks.digest(invitation.digest),
        member_seconds=invitation.member_seconds,
        invited=tx.now,
        expires=tx.now + invitation.valid_seconds,
    )
    tx.audit("invite", name, f"as {role}")
    return invitation


def enrol(tx: Transaction, request: EnrolRequest) -> pb.Certificate:
    key = requested_key(request.request)
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    row = tx.db.execute(members.select().where(members.c.digest == secret_digest(request.secret))).first()
    if row is None:
        raise UnauthenticatedError("the registry does not know this token; a newer one may have replaced it")
    if row.joined and row.public_key != der:
        raise UnauthenticatedError("this token has already been used; ask an admin for a new one")
    if (state := _state(row, tx.now)) in ("revoked", "expired"):
        raise UnauthenticatedError(
            f"this token has {'been ' * (state == 'revoked')}{state}; ask an admin for a new one"
        )
    tx.who, expires = Identity(Role(row.role), row.name, row.id), row.expires
    if not row.joined:
        expires = tx.now + (row.member_seconds if tx.who.role in PEOPLE else CERTIFICATE_SECONDS)
        tx.put(members, id=row.id, joined=tx.now, expires=expires, public_key=der)
        tx.audit("enrol", row.name, f"as {row.role}")
    return tx.store.authority.certify(tx.who, key, expires)


def admit(tx: Transaction) -> None:
    """Refuses a caller whose certificate is good, but whose membership is not."""
    if tx.who.member:
        row = tx.db.execute(members.select().where(members.c.id == tx.who.member)).first()
        if row is None or not row.joined:
            raise UnauthenticatedError(f"the registry has no record of {tx.who.name}; ask an admin for a new token")
        if (state := _state(row, tx.now)) != "active":
            what = "has been revoked" if state == "revoked" else "has expired"
            raise UnauthenticatedError(f"the membership of {row.name} {what}; ask an admin for a new token")


def active_ids(tx: Transaction) -> list[str]:
    active = (members.c.joined.is_not(None), members.c.revoked.is_(None), members.c.expires > tx.now)
    return list(tx.db.scalars(sa.select(members.c.id).where(*active).order_by(members.c.id)))


def listing(tx: Transaction, _request: pb.Nothing) -> pb.Members:
    """One for each name: the latest that is active, or else the latest."""
    found: dict[str, pb.Member] = {}
    for row in tx.db.execute(members.select().order_by(members.c.name, members.c.invited)):
        member = _member(row, tx.now)
        if member.state == "active" or found.get(row.name, member).state != "active":
            found[row.name] = member
    return pb.Members(members=found.values())


def revoke(tx: Transaction, request: pb.Named) -> pb.Member:
    name = checks.text(request.name, 64, "a name")
    if not _named(tx, name):
        raise NotFoundError(f"there is no member named {name}")
    standing = members.update().where(members.c.name == name, members.c.revoked.is_(None))
    if tx.db.execute(standing.values(revoked=tx.now)).rowcount:
        tx.db.execute(replicas.delete().where(replicas.c.name == name, replicas.c.site))
        tx.audit("revoke", name)
    return _member(_named(tx, name)[-1], tx.now)


def issue(tx: Transaction, request: pb.CertificateRequest) -> pb.Certificate:
    role = _role(request.role)
    if role not in _ISSUES[tx.who.role]:
        raise ForbiddenError(
            f"the role {tx.who.role} can issue certificates only for {', '.join(_ISSUES[tx.who.role])}"
        )
    identity = Identity(role, checks.name(request.name, f"a {role}"), tx.who.member)
    certificate = tx.store.authority.certify(identity, requested_key(request.request), tx.now + CERTIFICATE_SECONDS)
    tx.audit("issue certificate", identity.name, f"as {role}")
    return certificate


def renew(tx: Transaction, key: ec.EllipticCurvePublicKey) -> pb.Certificate:
    expires = tx.now + CERTIFICATE_SECONDS
    # A service that a person started has that person's membership, and must not prolong it.
    own = (members.c.id == tx.who.member, members.c.role == tx.who.role.value)
    tx.db.execute(members.update().where(*own).values(expires=expires))
    tx.audit("renew certificate", tx.who.name)
    return tx.store.authority.certify(tx.who, key, expires)


def issue_for_hosts(tx: Transaction, request: pb.CertificateRequest) -> pb.Certificate:
    certificate = tx.store.authority.certify_hosts(request.hosts, requested_key(request.request))
    tx.audit("issue certificate", request.hosts[0], f"for the hosts {', '.join(request.hosts)}")
    return certificate


def _role(text: str) -> Role:
    roles = [role for role in Role if role != Role.REGISTRY]
    if text not in roles:
        raise InputError(f"{text[:80]!r} is not one of the roles: {', '.join(roles)}")
    return Role(text)


def _named(tx: Transaction, name: str) -> list[sa.Row[Any]]:
    return list(tx.db.execute(members.select().where(members.c.name == name).order_by(members.c.invited)))


def _state(row: sa.Row[Any], now: float) -> str:
    return "revoked" if row.revoked else "expired" if row.expires <= now else "active" if row.joined else "invited"


def _member(row: sa.Row[Any], now: float) -> pb.Member:
    shown = {name: getattr(row, name) for name in ("id", "name", "role", "joined", "expires", "public_key")}
    return pb.Member(**shown, state=_state(row, now))
