"""Each dataset's privacy budget, and what studies have taken from it. Costs add up, and are never given back."""

import math
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import Field

from wardround.document import Document
from wardround.federation.charter import Charter
from wardround.study.schema import Study
from wardround_trainer.policy import SiteError

_ROUNDING = 1 + 1e-9


class Cost(Document):
    epsilon: float = Field(ge=0)
    delta: float = Field(ge=0, lt=1)

    def __str__(self) -> str:
        return f"epsilon {self.epsilon:g}, delta {self.delta:g}"


class Charge(Cost):
    id: str
    study: str
    dataset: str
    paths: tuple[str, ...]
    """Wherever the dataset has been, so that adding it again under a new name does not start a new budget."""
    at: datetime


class Ledger(Document):
    format: Literal[1] = 1
    budgets: dict[str, Cost] = {}
    """By the dataset's path."""
    charges: tuple[Charge, ...] = ()
    unsettled: dict[str, datetime] = {}
    """Paths for which a restored backup, made at that time, may have missed some charges."""

    def spent(self, dataset: str, path: str) -> Cost:
        mine = [charge for charge in self.charges if dataset == charge.dataset or path in charge.paths]
        epsilon, delta = math.fsum(each.epsilon for each in mine), math.fsum(each.delta for each in mine)
        return Cost.model_construct(epsilon=epsilon, delta=delta)

    def check(self, study: Study, path: str) -> None:
        if not (budget := self.budgets.get(path)):
            return
        name, spent = study.dataset, self.spent(study.dataset, path)
        if not (cost := study.privacy):
            raise SiteError("budget", f"{name} has a privacy budget, and this study has no differential privacy")
        if since := self.unsettled.get(path):
            raise SiteError(
                "budget",
                f"the budget of {name} comes from a backup of {since:%Y-%m-%d %H:%M} UTC; record what was spent since "
                f"then with: wardround site policy --dataset {name} --spent-since-backup EPSILON",
            )
        if (
            spent.epsilon + cost.epsilon > budget.epsilon * _ROUNDING
            or spent.delta + cost.delta > budget.delta * _ROUNDING
        ):
            raise SiteError(
                "budget",
                f"this study costs epsilon {cost.epsilon:g} and delta {cost.delta:g}, and {name} has "
                f"{max(0, budget.epsilon - spent.epsilon):g} and {max(0, budget.delta - spent.delta):g} left",
            )

    def paying(self, name: str, charter: Charter, path: str) -> Self:
        """With the study's cost charged, if the budget allows it and a charge of that name is not there yet."""
        if any(charge.id == name for charge in self.charges):
            return self
        self.check(study := charter.study, path)
        if not study.privacy:
            return self
        cost = study.privacy.model_dump(include={"epsilon", "delta"})
        return self.charged(
            Charge(id=name, study=charter.id, dataset=study.dataset, paths=(path,), at=datetime.now(UTC), **cost)
        )

    def moved(self, old: str, new: str) -> Self:
        """A dataset's budget and charges go with it to a new path."""
        charges = [
            each.model_copy(update={"paths": tuple({*each.paths, new})}) if old in each.paths else each
            for each in self.charges
        ]
        budgets = ({new: self.budgets[old]} if old in self.budgets else {}) | self.budgets
        unsettled = ({new: self.unsettled[old]} if old in self.unsettled else {}) | self.unsettled
        return self.model_copy(update={"charges": tuple(charges), "budgets": budgets, "unsettled": unsettled})

    def charged(self, *charges: Charge) -> Self:
        known = {charge.id for charge in self.charges}
        return self.model_copy(update={"charges": (*self.charges, *(new for new in charges if new.id not in known))})
