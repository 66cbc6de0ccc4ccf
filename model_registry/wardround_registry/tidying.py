"""Deletes what is no longer needed: old diagnoses, and drafts that a crash left behind.

A whole file that no row names is left alone, since it may be the database that is out of date.
"""

import sqlalchemy as sa

from wardround_registry.authority import DAY
from wardround_registry.store import Store
from wardround_registry.tables import diagnoses, outcomes, replicas, replies

_BATCH = 5000


def tidy(store: Store, keep_days: float) -> None:
    deleted = _BATCH
    while deleted == _BATCH:  # in batches, so that other writers get their turn
        with store.write() as tx:
            old = sa.select(diagnoses.c.id).where(diagnoses.c.at < tx.now - keep_days * DAY).limit(_BATCH)
            deleted = tx.db.execute(diagnoses.delete().where(diagnoses.c.id.in_(old))).rowcount
    with store.write() as tx:
        tx.db.execute(outcomes.delete().where(outcomes.c.at < tx.now - keep_days * DAY))
        tx.db.execute(replies.delete().where(replies.c.at < tx.now - DAY))
        tx.db.execute(replicas.delete().where(~replicas.c.site, replicas.c.seen < tx.now - DAY))
    for folder in ("bundles", "weights"):
        for key, age in store.objects.ages(folder).items():
            if key.endswith(".part") and age > DAY:
                store.objects.delete(key)
