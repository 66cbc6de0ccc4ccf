"""What sites sign for each other, so that the hub can relay keys and lists of survivors but cannot forge them."""

import hashlib
from collections.abc import Mapping, Sequence

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

from wardround.errors import ForbiddenError
from wardround.rpc.certificates import load_key
from wardround.rpc.identity import Credentials
from wardround.rpc.v1.federation_pb2 import Joining

_ECDSA = ec.ECDSA(hashes.SHA256())


def public_bytes(key: PublicKeyTypes) -> bytes:
    return key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)


def fingerprint(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()


def key_fingerprint(credentials: Credentials) -> str:
    return fingerprint(public_bytes(load_key(credentials.key).public_key()))


def sign_joining(key: ec.EllipticCurvePrivateKey, charter: bytes, site: str, exchange_key: bytes) -> Joining:
    signature = key.sign(_joining(charter, site, exchange_key), _ECDSA)
    return Joining(
        site=site, signing_key=public_bytes(key.public_key()), exchange_key=exchange_key, signature=signature
    )


def check_joining(joining: Joining, charter: bytes, members: Mapping[str, str]) -> None:
    if members.get(joining.site) != fingerprint(joining.signing_key) or len(joining.exchange_key) != 32:
        raise ForbiddenError(f"the key of {joining.site} is not the one that the study names")
    _verify(joining, joining.signature, _joining(charter, joining.site, joining.exchange_key))


def sign_survivors(key: ec.EllipticCurvePrivateKey, step: bytes, survivors: Sequence[str]) -> bytes:
    return key.sign(_survivors(step, survivors), _ECDSA)


def check_survivors(signer: Joining, signature: bytes, step: bytes, survivors: Sequence[str]) -> None:
    _verify(signer, signature, _survivors(step, survivors))


def _joining(charter: bytes, site: str, exchange_key: bytes) -> bytes:
    return b"wardround joining " + charter + exchange_key + site.encode()


def _survivors(step: bytes, survivors: Sequence[str]) -> bytes:
    return b"wardround survivors " + step + " ".join(survivors).encode()


def _verify(signer: Joining, signature: bytes, statement: bytes) -> None:
    try:
        key = serialization.load_der_public_key(signer.signing_key)
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise InvalidSignature
        key.verify(signature, statement, _ECDSA)
    except (InvalidSignature, UnsupportedAlgorithm, ValueError):
        raise ForbiddenError(f"the signature of {signer.site} is not valid") from None
