"""Keeps a certificate from the registry for a service's host names, and renews it long before it ends."""

import hashlib
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from wardround.errors import WardroundError
from wardround.files import write_atomically

if TYPE_CHECKING:
    from wardround.rpc.registry import HostCertificate

Issue = Callable[[Sequence[str]], "HostCertificate"]
RENEW_SECONDS = 30 * 86400
"""A third of its life, which leaves two months for a registry that is away."""


class Issuer:
    def __init__(self, folder: Path, names: Sequence[str], issue: Issue) -> None:
        self._names, self._issue = names, issue
        self.pair = folder / f"tls-{hashlib.sha256(' '.join(sorted(names)).encode()).hexdigest()[:12]}.pem"
        """The key and the certificate share a file, so that they change together."""
        self.authority = folder / "authority.pem"
        self._tried = 0.0
        self._ask()

    def renew(self) -> None:
        """Returns at once, since a handshake is waiting."""
        if time.time() > max(self.pair.stat().st_mtime + RENEW_SECONDS, self._tried + 60):
            self._tried = time.time()
            threading.Thread(target=self._ask, daemon=True).start()

    def _ask(self) -> None:
        try:
            issued = self._issue(self._names)
        except WardroundError as error:
            if not self.pair.exists():
                raise
            structlog.get_logger().warning("the certificate was not renewed", cause=str(error))
        else:
            write_atomically(self.authority, issued.authority.encode())
            write_atomically(self.pair, (issued.key + issued.certificate).encode())
