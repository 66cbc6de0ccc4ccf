"""A site's key, settings, approvals, budget and release log in one file. It holds nothing about any patient."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints

from wardround.document import Document
from wardround.errors import NotFoundError, RefusedError
from wardround.federation.charter import STUDY_ID
from wardround.federation.status import News
from wardround.federation.stored import load, store
from wardround.rpc.identity import Credentials
from wardround_trainer.folder import Settings, SiteFolder
from wardround_trainer.ledger import Ledger
from wardround_trainer.record import Record, Release


class _Study(Document):
    charter: str
    news: News
    releases: list[Release]


class Backup(Document):
    """A study's masking key is left out: with it, a restored site could answer a step a second time."""

    format: Literal[1] = 1
    made: datetime
    credentials: Credentials
    settings: Settings
    ledger: Ledger
    studies: dict[Annotated[str, StringConstraints(pattern=STUDY_ID)], _Study]


def back_up(folder: SiteFolder, file: Path) -> Backup:
    made = datetime.now(UTC)
    studies = {
        each.folder.name: _Study(charter=each.text, news=each.news(), releases=each.releases.read())
        for each in folder.records()
    }
    backup = Backup(
        made=made, credentials=folder.credentials(), settings=folder.settings(), ledger=folder.ledger(), studies=studies
    )
    if not file.parent.is_dir():
        raise NotFoundError(f"the folder {file.parent} does not exist")
    store(file, backup)
    return backup


def restore(folder: SiteFolder, file: Path) -> Backup:
    """Fills in what the home lacks. Whatever it still has is newer than the backup, and stays."""
    if not (backup := load(file, Backup, "is not a site's backup, or is damaged")):
        raise NotFoundError(f"{file} does not exist")
    with folder.exclusively():
        joined = folder.credentials_file.exists()
        if joined and folder.credentials().identity.name != backup.credentials.identity.name:
            raise RefusedError(
                f"this home belongs to {folder.credentials().identity.name}, and the backup to another site"
            )
        # Only a home that has been this very site all along has seen every charge since the backup.
        complete = joined and folder.credentials().key == backup.credentials.key and folder.ledger_file.exists()
        paths = [source.path for source in backup.settings.datasets.values()]
        doubts = {} if complete else dict.fromkeys(paths, backup.made) | backup.ledger.unsettled
        folder.change_ledger(
            lambda ledger: ledger.charged(*backup.ledger.charges).model_copy(
                update={"budgets": backup.ledger.budgets | ledger.budgets, "unsettled": doubts | ledger.unsettled}
            )
        )
        kept = folder.settings() if folder.settings() != Settings() else backup.settings
        merged = {key: getattr(backup.settings, key) | getattr(kept, key) for key in ("datasets", "decisions")}
        folder.change_settings(lambda _: kept.model_copy(update=merged))
        for name, study in backup.studies.items():
            if not (record := Record(folder.studies / name)).offered():
                record.folder.mkdir(parents=True, exist_ok=True)
                for release in study.releases[len(record.releases.read()) :]:
                    record.releases.append(release)
                record.save_news(study.news)
                record.offer(study.charter)
        if not joined:
            backup.credentials.save(folder.credentials_file)
    return backup
