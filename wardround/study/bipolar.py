"""Five synthetic hospitals of patients with bipolar disorder, and whether each responds to treatment. None is real.

The features and their order of importance are the paper's. It gives no coefficients, so these are ours.
"""

import csv
from pathlib import Path

import numpy as np

from wardround.arrays import Array

HOSPITALS = ((35, 0.5), (42, 0.45), (31, 0.55), (47, 0.4), (38, 0.6))
"""Mean age, and the share of men."""
EFFECTS = {
    "illness_duration": -0.16,
    "baseline_mood": 0.5,
    "age": -0.03,
    "comorbid_anxiety": -0.6,
    "comorbid_substance_use": -0.6,
    "treatment_failures": -0.15,
    "depressive_episodes": -0.04,
    "manic_episodes": -0.04,
    "family_history": 0.15,
}
NOISE, BAR = 1.26, -0.95
"""With this much noise, the true score itself has an AUC of 0.87."""


def draw_hospitals(seed: int, patients: int = 1000) -> dict[str, Array]:
    random = np.random.default_rng(seed)
    hospital = np.repeat(np.arange(len(HOSPITALS)), patients)
    mean_age, men = np.array(HOSPITALS)[hospital].T
    age = np.clip(random.normal(mean_age, 11), 18, 85).round()
    duration = np.minimum(random.gamma(2.5, mean_age / 9), age - 14).round(1)
    table = {
        "hospital": np.char.add("hospital-", hospital.astype(str)),
        "patient": np.arange(len(age)),
        "age": age,
        "gender": np.where(random.random(len(age)) < men, "male", "female"),
        "illness_duration": duration,
        "depressive_episodes": random.poisson(2 + duration / 4),
        "manic_episodes": random.poisson(1 + duration / 6),
        "treatment_failures": random.poisson(0.8 + 0.2 * hospital),
        "comorbid_anxiety": random.binomial(1, 0.3 + 0.04 * hospital),
        "comorbid_substance_use": random.binomial(1, 0.35 - 0.04 * hospital),
        "family_history": random.binomial(1, 0.4, len(age)),
        "baseline_mood": np.clip(random.normal(5, 1.8, len(age)), 0, 10).round(1),
    }
    return table | {"response": np.where(true_score(table) + random.normal(0, NOISE, len(age)) > BAR, "yes", "no")}


def true_score(table: dict[str, Array]) -> Array:
    return np.sum([effect * table[name] for name, effect in EFFECTS.items()], axis=0)  # type: ignore[no-any-return]


def write_hospitals(path: Path, seed: int) -> Path:
    table = draw_hospitals(seed)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(table), *zip(*table.values(), strict=True)])
    return path
