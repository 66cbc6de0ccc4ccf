"""Who may sign in: accounts, roles, passwords, and the one-time token that makes the first administrator."""

import hmac
import secrets
import threading
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, get_args

import argon2
from pydantic import Field, StringConstraints
from sqlalchemy import Connection, delete, insert, select, update

from wardround.errors import ForbiddenError, InputError, NotFoundError, RefusedError
from wardround.files import write_atomically
from wardround_clinic.clinic import Clinic
from wardround_clinic.forms import Form, Line
from wardround_clinic.tables import AnyRow, sessions, users

Role = Literal["clinician", "technician", "administrator"]
ROLES: tuple[Role, ...] = get_args(Role)
CARERS: tuple[Role, ...] = ("clinician", "administrator")
"""The roles that see patients."""
PASSWORD_LENGTHS = (12, 1000)

_hasher = argon2.PasswordHasher()
# Each hash takes 64 MB, so a crowd at the door waits here.
_hashing = threading.Semaphore(2)


@dataclass(frozen=True)
class User:
    id: int
    name: str
    full_name: str
    role: Role
    temporary: bool
    """Somebody else has seen the password, so it opens nothing but the page that changes it."""

    @classmethod
    def of(cls, row: AnyRow) -> "User":
        return cls(row.id, row.name, row.full_name, row.role, row.temporary)


class NewAccount(Form):
    name: Annotated[str, StringConstraints(to_lower=True, pattern=r"^[\w.@-]{1,63}$")] = Field(
        title="User name", description=". _ @ -"
    )
    full_name: Line = Field("", max_length=200)
    role: Role = "clinician"


class AccountChange(Form):
    role: Role
    enabled: bool = False


def matches(hashed: str | None, password: str) -> bool:
    """Takes as long for an account that does not exist."""
    against = hashed or _decoy()
    try:
        with _hashing:
            return _hasher.verify(against, password) and bool(hashed)
    except argon2.exceptions.VerificationError:
        return False


def is_set_up(clinic: Clinic) -> bool:
    with clinic.reading() as db:
        return _has_administrator(db)


def setup_token(clinic: Clinic) -> str | None:
    """The token that makes the first administrator, until there is one."""
    path = clinic.settings.folder / "setup-token"
    with clinic.writing() as db:
        if _has_administrator(db):
            path.unlink(missing_ok=True)
            return None
        if not path.exists():
            write_atomically(path, secrets.token_urlsafe(24).encode())
        return path.read_text()


def set_up(clinic: Clinic, token: str, account: NewAccount, password: str) -> User:
    expected = setup_token(clinic)
    if expected is None or not hmac.compare_digest(token.strip().encode(), expected.encode()):
        raise ForbiddenError("That is not the setup token. `wardround clinic token` prints it")
    hashed = _hash(password)
    with clinic.writing() as db:
        if _has_administrator(db):
            raise RefusedError("This clinic already has an administrator")
        user = _insert(db, account.model_copy(update={"role": "administrator"}), hashed, temporary=False)
    setup_token(clinic)
    return user


def add_account(clinic: Clinic, account: NewAccount) -> str:
    """Returns its temporary password."""
    password = secrets.token_urlsafe(12)
    hashed = _hash(password)
    with clinic.writing() as db:
        _insert(db, account, hashed, temporary=True)
    return password


def program_account(clinic: Clinic, name: str) -> int:
    """The id under which a program's work is recorded. Nobody can sign in to it."""
    with clinic.writing() as db:
        values = {"name": name, "full_name": name, "role": "clinician", "password": "", "temporary": True}
        db.execute(clinic.insert(users).values(**values, enabled=False).on_conflict_do_nothing())
        return int(db.execute(select(users.c.id).where(users.c.name == name)).scalar_one())


def change_account(clinic: Clinic, user_id: int, change: AccountChange) -> None:
    with clinic.writing() as db:
        db.execute(update(users).where(users.c.id == user_id).values(change.model_dump()))
        if not db.scalar(select(users.c.id).where(users.c.role == "administrator", users.c.enabled)):
            raise RefusedError("The clinic must keep one administrator who can sign in")
        if not change.enabled:
            db.execute(delete(sessions).where(sessions.c.user_id == user_id))


def reset_password(clinic: Clinic, name: str) -> str:
    """Returns a temporary password."""
    password = secrets.token_urlsafe(12)
    set_password(clinic, name, password, temporary=True)
    return password


def set_password(clinic: Clinic, name: str, password: str, temporary: bool = False) -> None:
    """Also signs the account out everywhere."""
    hashed = _hash(password)
    with clinic.writing() as db:
        change = update(users).where(users.c.name == name.lower()).values(password=hashed, temporary=temporary)
        if (user_id := db.scalar(change.returning(users.c.id))) is None:
            raise NotFoundError(f"There is no account named {name}")
        db.execute(delete(sessions).where(sessions.c.user_id == user_id))


def list_accounts(db: Connection) -> dict[int, AnyRow]:
    shown = [column for column in users.c if column is not users.c.password]
    return {
        row.id: row
        for row in db.execute(select(*shown, (users.c.password == "").label("program")).order_by(users.c.name))
    }


def _has_administrator(db: Connection) -> bool:
    return db.scalar(select(users.c.id).where(users.c.role == "administrator").limit(1)) is not None


def _insert(db: Connection, account: NewAccount, hashed: str, temporary: bool) -> User:
    if db.scalar(select(users.c.id).where(users.c.name == account.name)):
        raise RefusedError(f"There is already an account named {account.name}")
    values = account.model_dump() | {"full_name": account.full_name or account.name}
    added = insert(users).values(**values, password=hashed, temporary=temporary, enabled=True)
    return User.of(db.execute(added.returning(users)).one())


def _hash(password: str) -> str:
    shortest, longest = PASSWORD_LENGTHS
    if not shortest <= len(password) <= longest:
        raise InputError(f"A password needs {shortest} to {longest:,} characters")
    if len(set(password)) < 5:
        raise InputError("A password needs at least 5 different characters")
    with _hashing:
        return _hasher.hash(password)


@cache
def _decoy() -> str:
    return _hash(secrets.token_urlsafe())
