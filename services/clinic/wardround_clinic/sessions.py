"""Signing in and out: the throttle on guesses, and sessions that expire."""

import math
import secrets
from collections.abc import Sequence

from sqlalchemy import delete, insert, select, update

from wardround.errors import UnauthenticatedError
from wardround.rpc.tokens import secret_digest
from wardround.web.problems import RateLimitedError
from wardround_clinic.accounts import User, matches
from wardround_clinic.clinic import Clinic
from wardround_clinic.tables import attempts, sessions, users

LONGEST_SESSION = 12 * 3600
WINDOW = 15 * 60
FAILURES_BY_ACCOUNT = 5
FAILURES_BY_ADDRESS = 100
"""Higher, since a whole ward may sit behind one address."""


def wait_after(failures: Sequence[float], allowed: int, now: float) -> float:
    """Seconds until another try, given the times of the failed ones in order."""
    return max(failures[-allowed] + WINDOW - now, 0) if len(failures) >= allowed else 0


def check_password(clinic: Clinic, name: str, password: str, address: str) -> User:
    name, now = name.strip().lower(), clinic.now()
    with clinic.writing() as db:
        db.execute(delete(attempts).where(attempts.c.at < now - WINDOW))
        for whose, allowed in (
            (attempts.c.account == _account(name), FAILURES_BY_ACCOUNT),
            (attempts.c.address == address, FAILURES_BY_ADDRESS),
        ):
            if wait := wait_after(db.scalars(select(attempts.c.at).where(whose).order_by("at")).all(), allowed, now):
                raise RateLimitedError(f"Too many failed attempts. Try again in {math.ceil(wait / 60)} min")
        # Counted before it is checked, so that guesses made all at once are counted too.
        db.execute(insert(attempts).values(account=_account(name), address=address, at=now))
        named = select(users).where(users.c.name == name, users.c.enabled)
        row = db.execute(named).first() if name.isprintable() else None
    if not matches(row.password if row else None, password) or row is None:
        raise UnauthenticatedError("The user name or the password is wrong")
    forgive(clinic, name)
    return User.of(row)


def forgive(clinic: Clinic, name: str) -> None:
    with clinic.writing() as db:
        db.execute(delete(attempts).where(attempts.c.account == _account(name)))


def begin_session(clinic: Clinic, user: User) -> str:
    token, now = secrets.token_urlsafe(32), clinic.now()
    with clinic.writing() as db:
        db.execute(delete(sessions).where(sessions.c.began < now - LONGEST_SESSION))
        db.execute(insert(sessions).values(digest=secret_digest(token), user_id=user.id, began=now, used=now))
    return token


def session_user(clinic: Clinic, token: str, active: bool) -> User | None:
    """A page that refreshes itself is not `active`, so an unattended screen still signs out."""
    mine, now = sessions.c.digest == secret_digest(token), clinic.now()
    with clinic.reading() as db:
        query = select(users, sessions.c.began, sessions.c.used).join(sessions).where(mine, users.c.enabled)
        row = db.execute(query).first()
    if row is None or now - row.began > LONGEST_SESSION or now - row.used > clinic.settings.idle_minutes * 60:
        return None
    if active and now - row.used > 10:
        with clinic.writing() as db:
            db.execute(update(sessions).where(mine).values(used=now))
    return User.of(row)


def end_session(clinic: Clinic, token: str) -> None:
    with clinic.writing() as db:
        db.execute(delete(sessions).where(sessions.c.digest == secret_digest(token)))


def _account(name: str) -> str:
    """Hashed, because people type their password where the name goes."""
    return secret_digest(name.lower())
