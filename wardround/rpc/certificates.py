"""The holder's side of X.509: making a key and a request, and reading the identity in a certificate."""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from wardround.errors import ForbiddenError, UnauthenticatedError
from wardround.rpc.identity import Credentials, Identity, Role
from wardround.rpc.v1.registry_pb2 import Certificate

CLOCK_SLACK = 2 * 86400
"""Certificates are dated this many seconds early, for a clock that is behind, or is put back."""


class Call(Protocol):
    """The context of a gRPC call, threaded or asyncio."""

    def auth_context(self) -> Mapping[str, Any]: ...


def new_key() -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return pem.decode()


def load_key(pem: str) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def signing_request(key: str) -> bytes:
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([])).sign(load_key(key), hashes.SHA256())
    return request.public_bytes(serialization.Encoding.PEM)


def subject(identity: Identity) -> x509.Name:
    parts = {
        NameOID.COMMON_NAME: identity.name,
        NameOID.ORGANIZATIONAL_UNIT_NAME: identity.role.value,
        NameOID.SERIAL_NUMBER: identity.member,
    }
    return x509.Name([x509.NameAttribute(oid, value) for oid, value in parts.items() if value])


def identity_in(certificate: x509.Certificate) -> Identity:
    parts = {attribute.oid: str(attribute.value) for attribute in certificate.subject}
    try:
        role = Role(parts[NameOID.ORGANIZATIONAL_UNIT_NAME])
    except (KeyError, ValueError):
        raise UnauthenticatedError("this certificate carries no role") from None
    return Identity(role, parts[NameOID.COMMON_NAME], parts.get(NameOID.SERIAL_NUMBER, ""))


def credentials_from(key: str, issued: Certificate, address: str = "") -> Credentials:
    certificate = x509.load_pem_x509_certificate(issued.certificate.encode())
    start = certificate.not_valid_before_utc.timestamp() + CLOCK_SLACK
    end = certificate.not_valid_after_utc.timestamp()
    identity = identity_in(certificate)
    return Credentials(identity, key, issued.certificate, issued.authority, issued.signer, start, end, address)


def peer_certificate(call: Call) -> x509.Certificate:
    """The certificate that TLS verified. It is checked again for age, because a connection can outlive it."""
    pems = list(call.auth_context().get("x509_pem_cert", ()))
    if not pems:
        raise UnauthenticatedError("this call needs a client certificate")
    certificate = _parse(pems[0])
    if certificate.not_valid_after_utc.timestamp() < time.time():
        raise UnauthenticatedError("your certificate has expired; ask an admin for a new token")
    return certificate


def caller(call: Call, *allowed: Role) -> Identity:
    """Who is calling. With roles given, anyone else is refused."""
    identity = identity_in(peer_certificate(call))
    if allowed and identity.role not in allowed:
        raise ForbiddenError(f"{identity.name} has the role {identity.role}, and this needs {_either(allowed)}")
    return identity


def _either(roles: Sequence[Role]) -> str:
    return ", ".join(roles[:-1]) + " or " + roles[-1] if len(roles) > 1 else roles[0]


_parse = lru_cache(maxsize=1024)(x509.load_pem_x509_certificate)
