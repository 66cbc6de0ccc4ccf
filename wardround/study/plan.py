"""Every step that a study may ask of a site, known from the study alone, and the same in plain words."""

from dataclasses import dataclass

from wardround.study.schema import Study


@dataclass(frozen=True)
class Release:
    share: float = 0
    """Of the privacy budget. A patient is in one part alone, so each part's steps can spend the whole of it."""
    round: bool = False
    alone: bool = False


def plan(study: Study) -> dict[str, Release]:
    training, image = study.training, study.input.kind == "image"
    steps = {"describe": Release(0.02), "evaluate/test": Release(0.98)}
    if study.per_site:
        steps["evaluate/sites"] = Release(alone=True)
    if training.method == "none" and study.parent:
        return steps
    steps |= {"scores/fp32": Release(0.55), "evaluate/val": Release(0.23)}
    if image:
        steps |= {"prepare": Release(), "moments": Release(0.05), "distances": Release(0.2)}
    if image and not study.privacy:
        steps |= {"ranges": Release(), "scores/int8": Release()}
    training_share = 0.93 if image else 0.98
    if training.method == "closed-form":
        steps["head"] = Release(training_share - 0.06)
        if study.privacy:
            steps |= {"head/mean": Release(0.05), "head/length": Release(0.01)}
    elif training.method == "gradient":
        release = Release(training_share / training.rounds, round=True, alone=training.strategy.alone)
        steps |= {f"train/{index}": release for index in range(training.rounds)}
        if not study.privacy:
            steps["validate"] = Release(round=True)
    return steps


def describe(study: Study) -> list[str]:
    """What would leave a site, for the person who approves the study."""
    steps, training, table = plan(study), study.training, study.input.kind == "table"
    exact = not study.privacy
    alone = ", which the hub sees for this site on its own" if training.strategy.alone else ""
    sent = "the sum of its patients' clipped gradients" if study.privacy else "the change in the network's weights"
    lines = {
        f"How many patients and cases it has of each label ({', '.join(study.labels.classes)}).": True,
        "How many of its cases were left out.": exact,
        "For each column, the count, sum and sum of squares of its values, and how many have each magnitude.": table
        and exact,
        "Once, sums over its training cases of their features' products with each other and with their labels.": "head"
        in steps,
        f"In each of up to {training.rounds} rounds, {sent}{alone}.": "train/0" in steps,
        "In each round, its training loss and a histogram of its validation scores.": "validate" in steps,
        "In each round, the change in its mean gradient.": "validate" in steps and training.strategy.corrects_drift,
        "Histograms of the network's activations, to make it smaller.": "ranges" in steps,
        "Sums of its pictures' features, and histograms of their distances, so that the model can abstain.": "moments"
        in steps,
        "Histograms of scores, and counts of right and wrong answers, for this model and the stable one.": True,
        "The same histograms with each column shuffled.": table and exact,
        "The same by sex and by age band.": study.subgroups,
        "Its own test figures, time and memory, which the report shows under this site's name.": study.per_site,
    }
    said = [line for line, applies in lines.items() if applies]
    if privacy := study.privacy:
        said.append(
            f"The site adds noise to all of it: epsilon {privacy.epsilon:g}, delta {privacy.delta:g} a patient."
        )
    return said
