"""A registry's signature over a model's name, version and digest."""

import hashlib
from collections.abc import Collection
from dataclasses import replace

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from wardround.bundle.archive import Bundle, Seal
from wardround.errors import BundleError


def fingerprint(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()


def sign(bundle: Bundle, version: int, key: Ed25519PrivateKey) -> Bundle:
    model, digest = bundle.manifest.model, bundle.digest
    signature = key.sign(_statement(model, version, digest)).hex()
    public = key.public_key().public_bytes_raw().hex()
    return replace(bundle, seal=Seal(model=model, version=version, digest=digest, key=public, signature=signature))


def verify(bundle: Bundle, trusted: Collection[str]) -> Seal:
    """The seal, if it covers this very bundle and its key has one of the trusted fingerprints."""
    seal = bundle.seal
    if seal is None:
        raise BundleError("the bundle is not signed; export it from a registry with `wardround model export`")
    if (seal.model, seal.digest) != (bundle.manifest.model, bundle.digest):
        raise BundleError("the bundle was altered after it was signed")
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(seal.key))
        key.verify(bytes.fromhex(seal.signature), _statement(seal.model, seal.version, seal.digest))
    except (InvalidSignature, ValueError) as error:
        raise BundleError("the bundle's signature is not valid") from error
    if (signer := fingerprint(key)) not in trusted:
        raise BundleError(f"the bundle has an unknown signer; if that registry is one you trust, add --trust {signer}")
    return seal


def _statement(model: str, version: int, digest: str) -> bytes:
    return f"wardround bundle 1\n{model}\n{version}\n{digest}".encode()
