"""The studies that were offered to a site, in plain words, and the operator's decisions on them."""

from typing import Literal

from pydantic import ValidationError

from wardround.document import Document
from wardround.errors import RefusedError
from wardround.federation.charter import Charter
from wardround.federation.status import Point, State
from wardround_trainer.folder import Decision, Settings, SiteFolder
from wardround_trainer.policy import SiteError, check_policy, fewest_sites, shows_updates
from wardround_trainer.record import Record, Release


class Offer(Document):
    id: str
    digest: str
    name: str = ""
    dataset: str = ""
    members: dict[str, str] = {}
    decision: Literal[Decision, "undecided"]
    state: State
    stage: str
    done: float
    history: tuple[Point, ...]
    description: tuple[str, ...] = ()
    """What the study does, and exactly what it would send."""
    problem: str | None = None


def offers(folder: SiteFolder) -> list[Offer]:
    return [_offer(folder, record, record.news().state == "gathering") for record in folder.records()]


def offer(folder: SiteFolder, study: str) -> Offer:
    return _offer(folder, folder.record(study), True)


def _offer(folder: SiteFolder, record: Record, compared: bool) -> Offer:
    settings, news = folder.settings(), record.news()
    shown = Offer(
        id=record.folder.name,
        digest=record.digest.hex(),
        decision=settings.decisions.get(record.digest.hex(), "undecided" if settings.policy.approval else "approved"),
        history=tuple(record.history.read()),
        **news.model_dump(include={"state", "stage", "done"}),
    )
    if not (charter := _readable(record)):
        return shown.model_copy(update={"problem": "this version of Wardround cannot read the study; upgrade it"})
    problem = None
    if news.state in ("gathering", "running") and shown.decision != "withdrawn":
        try:
            check_policy(settings.policy, charter)
            if not record.releases.read():
                folder.ledger().check(charter.study, settings.source(charter.study.dataset).path)
            problem = record.standing().message or None
        except SiteError as error:
            problem = str(error)
    about = {"name": charter.study.name, "dataset": charter.study.dataset, "members": charter.members}
    description = (*_describe(charter), *(_overlaps(folder, charter) if compared else ()))
    return shown.model_copy(update={**about, "description": description, "problem": problem})


def _readable(record: Record) -> Charter | None:
    try:
        return record.charter
    except ValidationError:
        return None


def _describe(charter: Charter) -> list[str]:
    from wardround.study.plan import describe

    lines, count, fewest = list(describe(charter.study)), len(charter.members), fewest_sites(charter)
    if not charter.study.federation.masked:
        lines.append("Nothing is masked: the hub sees everything that this site sends, on its own.")
    else:
        what = "Except for the updates, what" if shows_updates(charter) else "What"
        lines.append(
            f"{what} is summed is masked. The hub reads only totals, of at least {fewest} of the {count} sites."
        )
    if charter.continues:
        lines.append(f"Training carries on from the checkpoint of {charter.continues}.")
    return lines


def _overlaps(folder: SiteFolder, charter: Charter) -> list[str]:
    """Two cohorts that differ by a site or two give those sites away, if nothing else has changed."""
    lines = []
    for record in folder.records():
        earlier = _readable(record)
        if earlier and earlier.study.dataset == charter.study.dataset and not charter.study.privacy:
            others = sorted(earlier.members.keys() ^ charter.members.keys())
            if 0 < len(others) < max(3, folder.settings().policy.min_sites) and record.releases.read():
                lines.append(
                    f"Note: {earlier.id} used this dataset with the same sites but for {', '.join(others)}. "
                    "By subtracting one study's totals from the other's, the hub could learn about those sites alone."
                )
    return lines


def approve(folder: SiteFolder, study: str, digest: str = "") -> Offer:
    """`digest`, or its beginning, is the one that the study's lead announced."""
    shown = offer(folder, study)
    if not shown.digest.startswith(digest.lower()):
        raise RefusedError(f"{study} has the digest {shown.digest}, so it is not the study that you were told of")
    if not shown.name:
        raise RefusedError(shown.problem)
    return _decide(folder, shown, "approved")


def withdraw(folder: SiteFolder, study: str) -> Offer:
    """Nothing more is sent. What has already been added into a total cannot be taken back."""
    return _decide(folder, offer(folder, study), "withdrawn")


def _decide(folder: SiteFolder, shown: Offer, decision: Decision) -> Offer:
    def decide(settings: Settings) -> Settings:
        # Only the hub says that a study has ended, and its word must not stand in the way of a withdrawal.
        if decision == "approved" and shown.state not in ("gathering", "running"):
            raise RefusedError(f"{shown.id} has already ended: it is {shown.state}")
        if settings.decisions.get(shown.digest) == "withdrawn" != decision:
            raise RefusedError(f"this site has withdrawn from {shown.id}; the study's lead must submit it anew")
        return settings.model_copy(update={"decisions": settings.decisions | {shown.digest: decision}})

    folder.change_settings(decide)
    return offer(folder, shown.id)


def releases(folder: SiteFolder, study: str | None = None) -> list[Release]:
    records = [folder.record(study)] if study else folder.records()
    return sorted((release for record in records for release in record.releases.read()), key=lambda release: release.at)
