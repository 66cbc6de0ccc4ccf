"""Secrets that people copy and paste: a token that enrols its holder, and a key for the diagnostic API."""

import base64
import hashlib
import ssl

import grpc
from google.protobuf.message import DecodeError

from wardround.errors import InputError
from wardround.rpc.identity import Credentials
from wardround.rpc.status import error_from
from wardround.rpc.tls import Options, channel_options
from wardround.rpc.v1.enrolment_pb2 import EnrolRequest, Token
from wardround.rpc.v1.enrolment_pb2_grpc import EnrolmentStub

PREFIX = "wr1_"
_CHECK = 4


def secret_digest(secret: str | bytes) -> str:
    """What is stored in a secret's place. Secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace") if isinstance(secret, str) else secret).hexdigest()


def write_token(token: Token) -> str:
    body = token.SerializeToString()
    return PREFIX + base64.urlsafe_b64encode(body + hashlib.sha256(body).digest()[:_CHECK]).decode().rstrip("=")


def read_token(text: str) -> Token:
    """Mail programs wrap long lines, so white space anywhere is ignored."""
    text = "".join(text.split())
    if not text.startswith(PREFIX):
        raise InputError(f"this is not a Wardround token, which starts with {PREFIX}")
    try:
        raw = base64.urlsafe_b64decode(text.removeprefix(PREFIX) + "==")
        if hashlib.sha256(raw[:-_CHECK]).digest()[:_CHECK] == raw[-_CHECK:]:
            return Token.FromString(raw[:-_CHECK])
    except (ValueError, DecodeError):
        pass
    raise InputError("the token is cut short or mistyped; copy all of it again")


def enrol(text: str, address: str = "", key: str | None = None, options: Options = ()) -> Credentials:
    """Spends a token on a key made here. `address` replaces the token's, for a hub known here by another name."""
    from wardround.rpc.certificates import credentials_from, new_key, signing_request

    token, key = read_token(text), key or new_key()
    door = token.enrolment_address
    if address:
        one_port = token.enrolment_address == token.address
        door = address if one_port else f"{address.rpartition(':')[0]}:{door.rpartition(':')[2]}"
    trust = grpc.ssl_channel_credentials(ssl.DER_cert_to_PEM_cert(token.authority).encode())
    with grpc.secure_channel(door, trust, channel_options(door, "enrolment", options)) as channel:
        try:
            issued = EnrolmentStub(channel).Enrol(
                EnrolRequest(secret=token.secret, request=signing_request(key)), timeout=30
            )
        except grpc.RpcError as failure:
            raise error_from(failure, f"the registry at {door}") from None
    return credentials_from(key, issued, address or token.address)
