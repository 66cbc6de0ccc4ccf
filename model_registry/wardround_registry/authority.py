"""The registry's two keys: the certificate authority's, and the one apart from it that signs bundles."""

import ipaddress
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from wardround.bundle.signing import fingerprint
from wardround.errors import InputError
from wardround.rpc.certificates import CLOCK_SLACK, credentials_from, load_key, new_key, subject
from wardround.rpc.identity import Credentials, Identity, Role
from wardround.rpc.tls import DOMAIN, server_name
from wardround.rpc.v1.registry_pb2 import Certificate

DAY = 86400
CERTIFICATE_SECONDS = 90 * DAY
AUTHORITY_SECONDS = 20 * 365 * DAY
_SERVES = {
    Role.REGISTRY: (server_name("registry"), server_name("enrolment")),
    Role.AGGREGATOR: (server_name("aggregator"),),
}
_HOST = re.compile(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


def new_secrets() -> dict[str, str]:
    """What an `Authority` is made from."""
    pem = new_key()
    key, name = load_key(pem), _named(f"Wardround authority {secrets.token_hex(4)}")
    certificate = (
        _draft(name, name, key.public_key(), time.time() + AUTHORITY_SECONDS, authority=True)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    signing = Ed25519PrivateKey.generate().private_bytes_raw().hex()
    return {"authority_key": pem, "authority_certificate": certificate.decode(), "signing_key": signing}


def requested_key(request: bytes) -> ec.EllipticCurvePublicKey:
    """The key of a signing request, whose signature shows that the caller holds it."""
    try:
        parsed = x509.load_pem_x509_csr(request)
        key = parsed.public_key()
        if parsed.is_signature_valid and isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name == "secp256r1":
            return key
    except (ValueError, UnsupportedAlgorithm):
        pass
    raise InputError("the certificate request must be PKCS #10 in PEM, signed by a P-256 key")


class Authority:
    def __init__(self, stored: Mapping[str, str]) -> None:
        self.pem = stored["authority_certificate"]
        self._key = load_key(stored["authority_key"])
        self._name = x509.load_pem_x509_certificate(self.pem.encode()).subject
        self.signing_key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(stored["signing_key"]))
        self.signer = fingerprint(self.signing_key.public_key())

    def certify(self, identity: Identity, key: ec.EllipticCurvePublicKey, expires: float) -> Certificate:
        names = [x509.DNSName(name) for name in _SERVES.get(identity.role, ())]
        return self._sign(subject(identity), key, expires, names, client=True)

    def certify_hosts(self, hosts: Sequence[str], key: ec.EllipticCurvePublicKey) -> Certificate:
        if not 0 < len(hosts) <= 100:
            raise InputError("a certificate needs between 1 and 100 host names")
        names = [_host(host) for host in hosts]
        return self._sign(_named("Wardround server"), key, time.time() + CERTIFICATE_SECONDS, names, client=False)

    def credentials(self, identity: Identity, seconds: float) -> Credentials:
        key = new_key()
        return credentials_from(key, self.certify(identity, load_key(key).public_key(), time.time() + seconds))

    def _sign(
        self,
        name: x509.Name,
        key: ec.EllipticCurvePublicKey,
        expires: float,
        hosts: Sequence[x509.GeneralName],
        client: bool,
    ) -> Certificate:
        uses = [ExtendedKeyUsageOID.CLIENT_AUTH] * client + [ExtendedKeyUsageOID.SERVER_AUTH] * bool(hosts)
        draft = (
            _draft(name, self._name, key, expires, authority=False)
            .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )
        if hosts:
            draft = draft.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        pem = draft.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
        return Certificate(certificate=pem, authority=self.pem, signer=self.signer)


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        host = host.lower().removesuffix(".")
    if not _HOST.fullmatch(host):
        raise InputError(f"{host!r} is not a host name or an IP address; leave out any scheme, port or wildcard")
    if host in (name for names in _SERVES.values() for name in names):
        raise InputError(f"{host} is kept for Wardround's own services, under .{DOMAIN}")
    return x509.DNSName(host)


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _draft(
    name: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePublicKey, expires: float, authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(issuer)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(time.time() - CLOCK_SLACK, UTC))
        .not_valid_after(datetime.fromtimestamp(expires, UTC))
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )
