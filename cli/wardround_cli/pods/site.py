"""A trainer's pod: it joins the hub once, takes its settings from the values, and keeps its certificate fresh."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path

import structlog

from wardround.document import Document
from wardround.errors import InputError, UnavailableError, WardroundError
from wardround.kubernetes import Namespace
from wardround.rpc.registry import Registry
from wardround.study.reading import Reading
from wardround.study.typed import parse_document
from wardround_trainer import holdings, joining
from wardround_trainer.folder import SiteFolder
from wardround_trainer.ledger import Cost
from wardround_trainer.placement import Placing
from wardround_trainer.policy import Policy

log = structlog.get_logger()
RETRY_SECONDS, RECHECK_SECONDS = 2, 10


class Dataset(Document):
    path: Path
    reading: Reading | None = None
    budget: Cost | None = None


class Values(Document):
    hub: str = ""
    proxy: str = ""
    secret: str
    """Where the site's registry gets the credentials with which it follows the hub."""
    policy: Policy = Policy()
    datasets: dict[str, Dataset] = {}
    placement: Placing | None = None

    @classmethod
    def read(cls, file: Path) -> "Values":
        return parse_document(cls, file.read_bytes(), "the values of trainer")


def settle_in(folder: SiteFolder, values: Values, token: str) -> None:
    """What the values leave out stays as it is, so removing a line never lifts a privacy budget."""
    joining.remember_proxy(folder, values.proxy or "none")
    while not folder.credentials_file.exists():
        if not token:
            raise InputError("this site has not joined a hub; set hub.invitation or hub.existingSecret")
        try:
            log.info("joined", site=joining.join(folder, token, values.hub).identity.name)
        except UnavailableError as error:
            log.warning("cannot join yet; trying again", cause=str(error))
            time.sleep(RETRY_SECONDS)
    if values.hub not in ("", folder.credentials().address):
        replace(folder.credentials(), address=values.hub).save(folder.credentials_file)
    stated = values.policy.model_dump(exclude_unset=True)
    folder.change_settings(lambda old: old.model_copy(update={"policy": old.policy.model_copy(update=stated)}))
    for name, dataset in values.datasets.items():
        holdings.add_dataset(folder, name, dataset.path, dataset.reading)
        if dataset.budget:
            holdings.set_budget(folder, name, dataset.budget)


async def keep_membership(folder: SiteFolder, namespace: Namespace, secret: str) -> None:
    def refresh() -> None:
        if (held := folder.credentials()).due:
            options = joining.proxy_options(held.address, folder.settings().proxy)
            with Registry(held, options=options) as hub:
                hub.renew().save(folder.credentials_file)

    def share() -> None:
        if namespace.secret(secret).get("credentials.json") != (text := folder.credentials().text()):
            namespace.fill_secret(secret, {"credentials.json": text})

    while True:
        for chore in (share, refresh):
            try:
                await asyncio.to_thread(chore)
            except WardroundError as error:
                log.warning("cannot keep the site's credentials fresh; trying again", cause=str(error))
        await asyncio.sleep(RECHECK_SECONDS)
