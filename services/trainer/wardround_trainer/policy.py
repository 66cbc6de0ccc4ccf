"""What a site allows, and whether a study fits it. The site enforces this; the hub is never asked."""

from pydantic import Field

from wardround.document import Document
from wardround.errors import ForbiddenError
from wardround.federation.charter import Charter
from wardround.federation.status import Fault


class SiteError(ForbiddenError):
    """The hub is told only the kind. The message stays at the site."""

    def __init__(self, kind: Fault, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Policy(Document):
    min_sites: int = Field(3, ge=1)
    """The fewest sites that a sum may cover. Of two, each could subtract itself and see the other."""
    min_patients: int = Field(20, ge=1)
    per_site: bool = False
    """The hub may see this site's own test figures."""
    unmasked: bool = False
    """The hub may see this site's own updates and statistics."""
    approval: bool = True
    """A study needs the operator's approval."""


OPEN = Policy(min_sites=1, min_patients=1, per_site=True, unmasked=True, approval=False)
"""For sites that one person simulates, on data that is all theirs."""


def fewest_sites(charter: Charter) -> int:
    """A site that is held out adds only zeros, and so hides nobody."""
    return charter.study.federation.fewest(len(charter.members)) - bool(charter.study.hold_out)


def shows_updates(charter: Charter) -> bool:
    training = charter.study.training
    return not charter.study.federation.masked or (training.method == "gradient" and training.strategy.alone)


def check_policy(policy: Policy, charter: Charter) -> None:
    objections = []
    if (fewest := fewest_sites(charter)) < policy.min_sites:
        objections.append(f"a sum could cover only {fewest} of the sites, and --min-sites is {policy.min_sites}")
    if shows_updates(charter) and not policy.unmasked:
        objections.append("the hub would see this site's own updates, which needs --unmasked")
    if charter.study.per_site and not policy.per_site:
        objections.append("the hub would see this site's own figures, which needs --per-site")
    if objections:
        raise SiteError("policy", f"`site policy` rules out {charter.id}: {'; '.join(objections)}")
