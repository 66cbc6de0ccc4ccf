"""What every strategy has. Batch-norm statistics never pass through `step`: an optimiser would turn them negative."""

from typing import ClassVar, Literal

from wardround.arrays import Array, Arrays
from wardround.document import Document


class Strategy(Document):
    weighting: Literal["samples", "equal"] = "samples"

    alone: ClassVar[bool] = False
    """Whether the hub must see each site's change on its own, unmasked."""
    corrects_drift: ClassVar[bool] = False
    """Whether sites keep control variates, and add the change in them to the sum."""

    @property
    def pull(self) -> float:
        """How strongly local training is drawn back to the round's starting weights."""
        return 0

    def middle(self, changes: Array) -> Array:
        """One change from every site's own, (sites, weights). Only a strategy that is `alone` is asked."""
        mean: Array = changes.mean(axis=0)
        return mean

    def step(self, weights: Array, change: Array, state: Arrays) -> tuple[Array, Arrays]:
        """The next weights and state. The first state is empty."""
        return weights + change, state
