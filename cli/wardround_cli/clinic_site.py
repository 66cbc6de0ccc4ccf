"""The site as its clinic sees it: the trainer's offers and datasets in the same home, and local fine-tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from wardround.home import Home
from wardround.study.reading import Reading
from wardround_cli.fine_tuning import FineTuning
from wardround_clinic.site import SiteStudy
from wardround_trainer import holdings, offers
from wardround_trainer.folder import SiteFolder


class HomeSite:
    def __init__(self, home: Path, trainer_credentials: Path | None = None) -> None:
        self._folder, self._local = SiteFolder(Home(home).folder("site")), FineTuning(home, trainer_credentials)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._local.stop()

    def studies(self) -> Sequence[SiteStudy]:
        found = [*self._local.studies(), *map(_shown, reversed(offers.offers(self._folder)))]
        return sorted(found, key=lambda study: not study.running)

    def approve(self, study: str, digest: str) -> None:
        offers.approve(self._folder, study, digest)

    def withdraw(self, study: str) -> None:
        if study == self._local.current:
            self._local.stop()
        else:
            offers.withdraw(self._folder, study)

    def offer(self, dataset: str, path: Path, reading: Reading) -> None:
        known = self._folder.settings().datasets.get(dataset)
        # Not again, which would undo a mapping of labels that the site's operator has added.
        if known is None or known.path != str(path.resolve()):
            holdings.add_dataset(self._folder, dataset, path, reading)

    def fine_tune(self, model: str, version: int, path: Path, reading: Reading) -> None:
        self._local.start(model, version, path, reading)


def _shown(offer: offers.Offer) -> SiteStudy:
    running = offer.state in ("gathering", "running") and offer.decision != "withdrawn"
    approvable = running and offer.decision == "undecided"
    if offer.decision == "withdrawn":
        state = "this site has withdrawn"
    else:
        state = "waiting for your approval" if approvable else f"approved; {offer.stage}" if running else offer.state
    members = (f"{name}: {key}" for name, key in offer.members.items())
    about = (f"Study {offer.id}, digest {offer.digest}", *offer.description)
    return SiteStudy(
        id=offer.id,
        model=offer.name or offer.id,
        description="\n".join((*about, "Its sites, and the keys that they should each have told you:", *members)),
        state=f"{state}. In the way: {offer.problem}" if offer.problem else state,
        digest=offer.digest,
        done=offer.done,
        history=offer.history,
        approvable=approvable,
        running=running,
    )
