"""Gives a command its home's registry: the remote one after `login`, the one running in the home, or one run here.

Whoever holds the home's lock runs its registry in a thread, and writes the address in the lock file.
"""

import fcntl
import getpass
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wardround.errors import RefusedError, UnavailableError
from wardround.home import Home
from wardround.rpc.identity import PEOPLE, Credentials, Identity, Role

if TYPE_CHECKING:
    from wardround.rpc.registry import Registry
    from wardround_registry.server import Server

_OWNER_SECONDS = 20 * 365 * 86400
"""The owner's credentials lie beside the authority's own key, so a short life would gain nothing."""
_ADDRESS_BYTES = 300


def login_file(home: Path) -> Path:
    return Path(os.environ.get("WARDROUND_CREDENTIALS") or home / "client" / "login.json")


def owner() -> Identity:
    """Whoever can read a home is its registry's admin. The audit log knows them by their user name."""
    try:
        return Identity(Role.ADMIN, re.sub(r"[^A-Za-z0-9._@-]", "_", getpass.getuser())[:64])
    except (KeyError, OSError):  # a container's user often has no name
        return Identity(Role.ADMIN, f"uid-{os.getuid()}")


def trusted(home: Path) -> set[str]:
    """The signers that a home trusts: its own registry, one that it is logged in to, and the hub that it follows."""
    files = (home / "registry" / "owner.json", login_file(home))
    signers = {Credentials.load(file).signer for file in files if file.exists()}
    return signers | {file.name for file in (home / "registry" / "followed").glob("*")}


@contextmanager
def registry(home: Path, role: Role | None = None) -> Iterator["Registry"]:
    """A client for the person at the keyboard or, with a role, for a service that they start.

    A service's credentials are kept in the home, so after the first time it can start while the registry is away.
    """
    from wardround.rpc.registry import Registry

    with ExitStack() as stack:
        file = login_file(home)
        locate: Callable[[], str] | None = None
        if file.exists() or "WARDROUND_CREDENTIALS" in os.environ:
            own = Credentials.load(file)
            own = replace(own, address=os.environ.get("WARDROUND_REGISTRY") or own.address)
        else:
            host = stack.enter_context(_host(home))
            locate, file = host.locate, host.owner_file
            if role is None or not file.exists():
                host.locate()
            own = Credentials.load(file)
        if role and own.identity.role != role:
            if own.identity.role not in PEOPLE:
                raise RefusedError(f"this home is logged in as {own.identity.role}, so it cannot run {role}")
            file = Home(home).folder("client") / f"{role}.json"
            kept = Credentials.load(file) if file.exists() else None
            if not kept or not _descends(kept, own):
                with Registry(own, locate) as person:
                    kept = person.issue(role, role.value)
                kept.save(file)
            own = replace(kept, address=own.address)
        yield stack.enter_context(Registry(own, locate, keep=lambda renewed: renewed.save(file)))


@contextmanager
def hosted(home: Path, advertise: str = "", follow: "Registry | None" = None, **options: Any) -> Iterator["Server"]:
    """A registry for as long as a hub or a site runs, even if a passing command has one too.

    `advertise` is the one public address, for invitations. `options` are those of `Server`.
    """
    with _host(home) as host:
        server = host.start(**{"enrol": "127.0.0.1:0", **options})
        try:
            if advertise:
                server.advertise(advertise, advertise)
            if follow:
                (host.folder / "followed").mkdir(exist_ok=True)
                (host.folder / "followed" / follow.credentials.signer).touch()
                server.follow(follow)
            host.offer(server)
            yield server
        finally:
            host.retire(server)


@contextmanager
def stopped(home: Path) -> Iterator[Path]:
    """The registry's folder, while no registry runs there and none can start."""
    folder = Home(home).folder("registry")
    with (folder / "running").open("ab") as file:
        if not _lock(file.fileno(), fcntl.LOCK_EX):
            raise RefusedError(f"a registry is running in {home}; stop the hub, and any `wardround serve` there, first")
        yield folder


def _descends(service: Credentials, person: Credentials) -> bool:
    same = (service.authority, service.identity.member) == (person.authority, person.identity.member)
    return same and service.expires > time.time() + 60


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


_hosts: dict[Path, "_Host"] = {}
_hosts_lock = threading.Lock()


@contextmanager
def _host(home: Path) -> Iterator["_Host"]:
    """One for each home in a process, so that clients opened one inside another share a registry."""
    folder = Home(home).folder("registry").resolve()
    with _hosts_lock:
        host = _hosts[folder] = _hosts.get(folder) or _Host(folder)
        host.users += 1
    try:
        yield host
    finally:
        with _hosts_lock:
            host.users -= 1
            if not host.users:
                del _hosts[folder]
                host.close()


class _Host:
    def __init__(self, folder: Path) -> None:
        self.folder, self.owner_file, self.users = folder, folder / "owner.json", 0
        self._turn = threading.RLock()
        self._lock_file = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        self._running = os.open(folder / "running", os.O_RDWR | os.O_CREAT, 0o600)
        self._servers: list[Server] = []
        self._holding = self._closed = False

    def locate(self) -> str:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with self._turn:
                if self._closed:
                    break
                if self._servers or self._take():
                    return self._servers[0].address
                if address := os.pread(self._lock_file, _ADDRESS_BYTES, 0).decode().strip():
                    return address
            time.sleep(0.02)
        raise UnavailableError(f"another process holds {self.folder / 'lock'}, but has not started its registry")

    def start(self, **options: Any) -> "Server":
        from wardround_registry.server import Server
        from wardround_registry.settings import Settings

        with self._turn:
            if not _lock(self._running, fcntl.LOCK_SH):
                raise UnavailableError(f"a backup is being restored into {self.folder.parent}")
            server = Server(self.folder, options.pop("settings", None) or Settings.load(self.folder), **options)
            self._servers.append(server)
            authority = server.store.authority
            kept = Credentials.load(self.owner_file) if self.owner_file.exists() else None
            if not kept or (kept.authority, kept.identity) != (authority.pem, owner()):
                authority.credentials(owner(), _OWNER_SECONDS).save(self.owner_file)
            return server

    def offer(self, server: "Server") -> None:
        """Takes the lock for `server` now, or as soon as the command that has it ends."""

        def taken() -> bool:
            with self._turn:
                return server not in self._servers or self._take()

        def wait() -> None:
            while not taken():
                time.sleep(0.1)

        if not taken():
            threading.Thread(target=wait, daemon=True).start()

    def retire(self, server: "Server") -> None:
        with self._turn:
            if self._holding and server is self._servers[0]:
                self._release()
            self._servers.remove(server)
        server.stop()

    def close(self) -> None:
        with self._turn:
            self._closed = True
            for server in list(self._servers):
                self.retire(server)
            os.close(self._lock_file)
            os.close(self._running)

    def _take(self) -> bool:
        if not self._holding and _lock(self._lock_file, fcntl.LOCK_EX):
            try:
                self._announce("")
                self._announce((self._servers[0] if self._servers else self.start()).address)
                self._holding = True
            finally:
                if not self._holding:
                    self._release()
        return self._holding

    def _release(self) -> None:
        with suppress(OSError):
            self._announce("")
        fcntl.flock(self._lock_file, fcntl.LOCK_UN)
        self._holding = False

    def _announce(self, address: str) -> None:
        """Written over the old one in place, which works on a full disk too."""
        os.pwrite(self._lock_file, address.encode().ljust(_ADDRESS_BYTES), 0)
