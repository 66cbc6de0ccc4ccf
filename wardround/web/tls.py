"""The certificate that a service shows its callers: the operator's, or one that it issues. Either reloads in place."""

import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import structlog

from wardround.addresses import is_loopback
from wardround.errors import InputError
from wardround.web.issuing import Issue, Issuer

log = structlog.get_logger()


@dataclass(frozen=True)
class Loaded:
    chain: bytes
    key: bytes
    context: ssl.SSLContext


class Tls:
    """Reads its files again at each handshake, so a renewed certificate needs no restart and no signal."""

    def __init__(
        self, certificate: Path, key: Path, authority: Path | None = None, renew: Callable[[], None] = lambda: None
    ) -> None:
        self.certificate, self.key, self.authority, self._renew = certificate, key, authority, renew
        renew()
        try:
            self._loaded = self._load()
        except ssl.SSLError as error:
            raise InputError(f"{certificate} and {key} are not a PEM certificate and its key: {error}") from None
        self._complaint = ""

    def current(self) -> Loaded:
        """The newest pair that works. A renewal writes two files, so for a moment they may not match."""
        try:
            self._renew()
            if (self.certificate.read_bytes(), self.key.read_bytes()) != (self._loaded.chain, self._loaded.key):
                self._loaded = self._load()
                log.info("certificate reloaded")
        except (OSError, InputError) as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                log.warning("keeping the previous certificate", cause=self._complaint)
        return self._loaded

    def context(self) -> ssl.SSLContext:
        """A context that hands each new connection to the current certificate."""
        context = self._loaded.context
        context.sni_callback = lambda connection, _name, _: setattr(connection, "context", self.current().context)
        return context

    def _load(self) -> Loaded:
        def refuse() -> str:
            raise InputError(f"{self.key} is encrypted. Give the key without a passphrase")

        loaded = Loaded(self.certificate.read_bytes(), self.key.read_bytes(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        loaded.context.load_cert_chain(self.certificate, self.key, refuse)
        return loaded


def choose_tls(
    host: str,
    folder: Path,
    certificate: Path | None,
    key: Path | None,
    names: Sequence[str],
    no_tls: bool,
    issue: Issue | None,
) -> Tls | None:
    """The rule for every service: off loopback there is TLS, unless the operator says otherwise."""
    if bool(certificate) + bool(names) + no_tls > 1:
        raise InputError("give only one of --tls-cert, --tls-name and --no-tls")
    if certificate and key:
        return Tls(certificate, key)
    if certificate or key:
        raise InputError("--tls-cert and --tls-key go together")
    if names and issue:
        issuer = Issuer(folder, names, issue)
        return Tls(issuer.pair, issuer.pair, issuer.authority, issuer.renew)
    if no_tls or is_loopback(host):
        return None
    raise InputError(
        f"other machines can reach {host}, so it needs TLS. Give --tls-cert and --tls-key, or --tls-name HOST to have "
        "a certificate issued, or --no-tls if something in front of this service ends TLS"
    )
