"""The operator's changes to a site's datasets and their privacy budgets."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from wardround.document import Document, Name
from wardround.errors import InputError, NotFoundError, RefusedError
from wardround.study.reading import Reading
from wardround_trainer.folder import SiteFolder, Source
from wardround_trainer.ledger import Charge, Cost, Ledger


class Account(Document):
    dataset: str
    path: str
    budget: Cost | None
    spent: Cost
    unsettled: bool


def accounts(folder: SiteFolder) -> list[Account]:
    ledger = folder.ledger()
    return [
        Account(
            dataset=name,
            path=path,
            budget=ledger.budgets.get(path),
            spent=ledger.spent(name, path),
            unsettled=path in ledger.unsettled,
        )
        for name, path in ((name, source.path) for name, source in folder.settings().datasets.items())
    ]


def add_dataset(folder: SiteFolder, name: str, path: Path, reading: Reading | None = None) -> Source:
    """Adding a name again replaces it. Open studies keep their cases, and the budget follows the name."""
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError:
        raise InputError(f"{name!r} cannot name a dataset; use letters, digits, '.', '_' and '-'") from None
    if not path.exists():
        raise NotFoundError(f"{path} does not exist")
    source = Source(
        path=str(path.resolve()), reading=reading.model_dump(mode="json", exclude_unset=True) if reading else {}
    )
    if old := folder.settings().datasets.get(name):
        folder.change_ledger(lambda ledger: ledger.moved(old.path, source.path))
    folder.change_settings(
        lambda settings: settings.model_copy(update={"datasets": settings.datasets | {name: source}})
    )
    return source


def set_budget(folder: SiteFolder, dataset: str, budget: Cost | None) -> None:
    path = folder.settings().source(dataset).path

    def change(ledger: Ledger) -> Ledger:
        others = {at: cost for at, cost in ledger.budgets.items() if at != path}
        return ledger.model_copy(update={"budgets": others | ({path: budget} if budget else {})})

    folder.change_ledger(change)


def settle(folder: SiteFolder, dataset: str, spent: Cost) -> None:
    """Record what was spent between a backup and its restoring."""
    path = folder.settings().source(dataset).path
    charge = Charge(
        id=secrets.token_hex(16),
        study="since the backup",
        dataset=dataset,
        paths=(path,),
        at=datetime.now(UTC),
        **spent.model_dump(),
    )

    def change(ledger: Ledger) -> Ledger:
        if path not in ledger.unsettled:
            raise RefusedError(f"the budget of {dataset} does not come from a backup")
        unsettled = {at: since for at, since in ledger.unsettled.items() if at != path}
        return ledger.charged(charge).model_copy(update={"unsettled": unsettled})

    folder.change_ledger(change)
