"""Delivers events at least once, and those of one alert in order. An event is tried until it is taken."""

from collections.abc import Callable

import structlog
from sqlalchemy import Connection, delete, func, select, update

from wardround.errors import UnavailableError
from wardround_clinic.clinic import Clinic
from wardround_clinic.tables import AnyRow, alerts, outbox

KEPT = 24 * 3600
"""Seconds for which a delivered event can be sent again."""
LONGEST_PAUSE = 30
WAITING = outbox.c.delivered.is_(None)

log = structlog.get_logger()


def deliver(clinic: Clinic, channel: str, send: Callable[[AnyRow], None]) -> bool:
    """`send` raises UnavailableError for an event that was not taken. Returns whether any was."""
    first = select(func.min(outbox.c.id)).where(outbox.c.channel == channel, WAITING).group_by(outbox.c.alert_id)
    # No pause is longer than the longest, unless the clock has been put back.
    pausing = (outbox.c.due > (now := clinic.now())) & (outbox.c.due <= now + LONGEST_PAUSE)
    due = select(outbox, alerts.c.uuid).join(alerts).where(outbox.c.id.in_(first), ~pausing)
    with clinic.reading() as db:
        # By `due`, so that one event which the platform keeps refusing holds up no other alert.
        events = db.execute(due.order_by(outbox.c.due, outbox.c.id).limit(100)).all()
    taken, failed = [], None
    for event in events:
        try:
            send(event)
        except UnavailableError as error:
            if str(error) != event.error:
                log.warning("an alert was not delivered", channel=channel, cause=str(error))
            pause = min(2 ** min(event.failures, 10) / 2, LONGEST_PAUSE)
            failed = update(outbox).where(outbox.c.id == event.id)
            failed = failed.values(due=clinic.now() + pause, failures=event.failures + 1, error=str(error))
            break
        taken.append(event.id)
    if events:
        with clinic.writing() as db:
            db.execute(update(outbox).where(outbox.c.id.in_(taken)).values(delivered=clinic.now(), error=None))
            db.execute(delete(outbox).where(outbox.c.delivered < clinic.now() - KEPT))
            if failed is not None:
                db.execute(failed)
    return bool(taken)


def send_latest_again(clinic: Clinic, channel: str) -> None:
    """For a receiver that may have forgotten what it took."""
    latest = select(func.max(outbox.c.id)).where(outbox.c.channel == channel).group_by(outbox.c.alert_id)
    latest = latest.join(alerts).where(alerts.c.changed > clinic.now() - KEPT)
    with clinic.writing() as db:
        db.execute(update(outbox).where(outbox.c.id.in_(latest)).values(delivered=None, due=0))


def backlog(db: Connection) -> dict[str, AnyRow]:
    """By channel: how many events wait, and an error that holds one up."""
    figures = (func.count().label("waiting"), func.max(outbox.c.error).label("error"))
    return {
        row.channel: row for row in db.execute(select(outbox.c.channel, *figures).where(WAITING).group_by("channel"))
    }
