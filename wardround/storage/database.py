"""SQLite or PostgreSQL behind one contract: reads see a snapshot, writes take turns, and a commit is durable."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from wardround.addresses import is_loopback
from wardround.errors import InputError, RefusedError, UnavailableError

WAIT_SECONDS = 30
_WRITERS_LOCK = 0x77617264
_HINTS = {"disk I/O error": "; is the disk full?", "Server refuses SSL": "; to do without, add ?sslmode=disable"}


def sqlite_url(path: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(path.absolute()))


class Database:
    """`migrations` is a folder of Alembic revisions, each named after its id: 0001_first.py has the id "0001"."""

    def __init__(self, url: str | sa.URL, migrations: Path) -> None:
        self.engine = _engine(url)
        self._sqlite = self.engine.dialect.name == "sqlite"
        self._turn = threading.Lock()  # fairer and quicker than SQLite's own wait, which sleeps and tries again
        self.revision = self._migrate(migrations)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        begin = "BEGIN" if self._sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        with self._transaction(begin) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One writer at a time, over every process, so what it reads stays true until it commits."""
        begin = "BEGIN IMMEDIATE" if self._sqlite else f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
        with self._turn, self._transaction(begin) as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except sa.exc.IntegrityError:
            raise
        except sa.exc.DBAPIError as error:
            cause = error.orig.args[0] if error.orig and error.orig.args else error.orig
            said = cause.get("M") if isinstance(cause, dict) else cause  # PostgreSQL's message is one field of many
            hint = _HINTS.get(str(said), "")
            raise UnavailableError(f"the database at {self.engine.url} failed: {said}{hint}") from error
        except ssl.SSLError as error:
            cause = f"{error.strerror}; name its authority with ?sslrootcert=FILE"
            raise UnavailableError(f"the database at {self.engine.url} was not verified: {cause}") from error
        except sa.exc.TimeoutError as error:
            raise UnavailableError(f"the database at {self.engine.url} is too busy") from error

    def _migrate(self, migrations: Path) -> str:
        known = sorted(file.name.partition("_")[0] for file in migrations.glob("[0-9]*.py"))
        with self.read() as connection:
            found = None
            if sa.inspect(connection).has_table("alembic_version"):
                found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        if found and found not in known:
            raise RefusedError(f"the database at {self.engine.url} is from a newer Wardround; upgrade this one")
        if found != known[-1]:
            from alembic import command, config  # slow to import, and seldom needed

            settings = config.Config()
            settings.set_main_option("path_separator", "newline")
            for option, folder in (
                ("script_location", Path(__file__).parent / "migrating"),
                ("version_locations", migrations),
            ):
                settings.set_main_option(option, str(folder).replace("%", "%%"))
            with self.write() as connection:
                settings.attributes["connection"] = connection
                command.upgrade(settings, "head")
        return known[-1]


def _engine(text: str | sa.URL) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("the database URL is not like postgresql://USER:PASSWORD@HOST/NAME") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return _postgres(url)
    if url.get_backend_name() != "sqlite" or not url.database:
        raise InputError("the database URL must start with postgresql:// or sqlite:///")
    arguments = {"timeout": WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=arguments, max_overflow=20, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {setting}")

    return engine


def _postgres(url: sa.URL) -> sa.Engine:
    """`sslmode` and `sslrootcert` mean what they do to libpq, though the driver takes an SSL context.

    A database holds private keys or patients, so beyond loopback the default is `verify-full`, not libpq's `prefer`.
    """
    query = {key: values[-1] for key, values in url.normalized_query.items()}
    mode = query.pop("sslmode", "prefer" if is_loopback(url.host or "localhost") else "verify-full")
    authority = query.pop("sslrootcert", None)
    if query or mode not in ("disable", "prefer", "require", "verify-ca", "verify-full"):
        raise InputError(
            "a database URL takes only sslmode (disable, prefer, require, verify-ca, verify-full) and sslrootcert"
        )
    context: ssl.SSLContext | bool | None = {"disable": False, "require": True}.get(mode)
    if mode.startswith("verify") or (authority and mode == "require"):
        context = ssl.create_default_context(cafile=authority)
        context.check_hostname = mode == "verify-full"
    # A registry that hangs or is cut off in the middle of a write must not keep the others out for ever.
    limits = {"idle_in_transaction_session_timeout": "20s"}
    return sa.create_engine(
        url.set(drivername="postgresql+pg8000", query={}),
        connect_args={"ssl_context": context, "timeout": 2 * WAIT_SECONDS, "startup_params": limits},
        # Under a stricter default, a writer's snapshot would date from before it had waited for its turn.
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        hide_parameters=True,
    )
