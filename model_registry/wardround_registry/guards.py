"""What two versions' manifests say about putting one in the other's place. Pure functions."""

import math

from wardround.bundle.manifest import Comparison, Manifest
from wardround.intake.settings import ImageIntake

CLEARLY = 1.96
"""Standard errors. One comparison is made once, so the usual 95% will do."""


def objection(stable: Manifest, stable_digest: str, new: Manifest, new_digest: str) -> str | None:
    """Why `new` should not replace `stable` without force."""
    if new.labels != stable.labels:
        return f"its labels are {_labels(new)}, and the stable version's are {_labels(stable)}"
    if (ours := _inputs(new)) != (theirs := _inputs(stable)):
        added, dropped = [part for part in ours if part not in theirs], [part for part in theirs if part not in ours]
        if not added and not dropped:
            return "its inputs are in another order than the stable version's"
        return f"its inputs differ: it takes {_some(added)} where the stable version takes {_some(dropped)}"
    if paired := _paired(stable, stable_digest, new, new_digest):
        cases, gained, lost = paired
        if lost - gained > CLEARLY * math.sqrt(lost + gained):
            return (
                f"it scored clearly worse on the same {cases:,} test cases: "
                f"{lost:,} that only the stable version got right, against {gained:,} that only it did"
            )
    elif (old := stable.evaluation.test) and (fresh := new.evaluation.test) and old.n == fresh.n:
        # A model's versions share one split, so test sets of one size are the same cases. Who got which right is not
        # known, so this takes the two to differ on as many as they could, which makes a loss hardest to show.
        wrong = old.n * (2 - old.accuracy - fresh.accuracy)
        if old.n * (old.accuracy - fresh.accuracy) > CLEARLY * math.sqrt(max(1, min(wrong, 2 * old.n - wrong))):
            return (
                f"it scored clearly worse on {old.n:,} test cases: "
                f"accuracy {fresh.accuracy:.3f} against the stable version's {old.accuracy:.3f}"
            )
    return None


def expected_disagreement(stable: Manifest, stable_digest: str, new: Manifest, new_digest: str) -> float:
    """How often two sound versions could disagree, with room for callers who differ from the test cases."""
    if paired := _paired(stable, stable_digest, new, new_digest):
        cases, gained, lost = paired
        if stable.labels.two_class:  # with more classes, both can be wrong in different ways
            return max(0.10, 1.25 * (gained + lost) / cases + 0.05)
    old, fresh = (manifest.evaluation.test or manifest.evaluation.validation for manifest in (stable, new))
    if old and fresh:  # where they disagree, at least one is wrong
        return max(0.10, (1 - old.accuracy) + (1 - fresh.accuracy) + 0.05)
    return 0.15


def _paired(stable: Manifest, stable_digest: str, new: Manifest, new_digest: str) -> tuple[int, int, int] | None:
    """Cases, those only `new` got right, and those only `stable` did. Either may have been scored beside the other."""

    def against(manifest: Manifest, digest: str) -> Comparison | None:
        found = manifest.evaluation.against
        return found if found and found.digest == digest and found.scores.n else None

    if found := against(new, stable_digest):
        return found.scores.n, found.only_this_right, found.only_other_right
    if found := against(stable, new_digest):
        return found.scores.n, found.only_other_right, found.only_this_right
    return None


def _labels(manifest: Manifest) -> str:
    return _some(list(manifest.labels.classes)) + (" (several at once)" if manifest.labels.multi else "")


def _inputs(manifest: Manifest) -> list[str]:
    """What a caller must send. Normalisation is the version's own business."""
    if isinstance(manifest.intake, ImageIntake):
        return ["an image of {} x {} x {}".format(*manifest.intake.shape)]
    return [
        f"{column.name} ({detail})" if (detail := column.unit or "/".join(column.categories or ())) else column.name
        for column in manifest.intake.columns
    ]


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (", ..." if len(names) > 8 else "") if names else "nothing"
