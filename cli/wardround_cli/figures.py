"""A model's figures, as lines for a person."""

from collections.abc import Iterator

from wardround.bundle.manifest import Evaluation, Scores


def scores_line(scores: Scores | None, absent: str = "no cases") -> str:
    if scores is None:
        return absent
    named = {"accuracy": scores.accuracy, "AUC": scores.auc, "sensitivity": scores.sensitivity}
    named |= {"specificity": scores.specificity, "F1": scores.f1}
    figures = ", ".join(f"{name} {value:.3f}" for name, value in named.items() if value is not None)
    return f"{figures} ({scores.n} cases; {scores.abstained} abstained on, and counted as errors)"


def evaluation_lines(evaluation: Evaluation) -> Iterator[str]:
    yield f"Test: {scores_line(evaluation.test)}"
    if against := evaluation.against:
        yield f"Stable version {against.version}, on the same cases: {scores_line(against.scores)}"
    for site, scores in evaluation.sites.items():
        yield f"  {site}: {scores_line(scores, 'too few cases to show, here or by subtraction')}"
