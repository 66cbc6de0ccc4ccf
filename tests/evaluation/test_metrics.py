import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from wardround.evaluation import magnitudes
from wardround.evaluation.calibration import platt, threshold
from wardround.evaluation.decision import sigmoid, softmax
from wardround.evaluation.histograms import FINE, auc, auc_error, log_odds
from wardround.evaluation.scores import scores, tally_outcomes, wilson
from wardround.study.labels import Labels
from wardround.study.recipe import OperatingPoint

TWO = Labels(classes=("well", "ill"))


def cases(seed, count=2000, scale=1.0, findings=1):
    random = np.random.default_rng(seed)
    truth = random.random((count, findings)) < random.uniform(0.1, 0.7)
    return (truth * random.uniform(0.5, 3) + random.normal(-1, 1, truth.shape)) * scale, truth


def histogram(logits, truth):
    """Summed over three sites."""
    return sum(FINE.tally(logits[i::3], truth[i::3], np.ones(len(truth[i::3]))) for i in range(3))


@pytest.mark.parametrize("scale", [0.2, 1, 10])
@pytest.mark.parametrize("seed", range(5))
def test_summed_counts_give_scikit_learns_figures(seed, scale):
    logits, truth = cases(seed, scale=scale, findings=3)
    outcomes = tally_outcomes(truth, logits > 0, np.zeros(len(truth), bool), np.ones(len(truth)))
    found = scores(
        {"outcomes": outcomes, "histogram": histogram(logits, truth)}, Labels(classes=("a", "b", "c"), multi=True)
    )
    assert found.auc == pytest.approx(metrics.roc_auc_score(truth, logits), abs=0.0005)
    assert found.accuracy == pytest.approx(1 - metrics.hamming_loss(truth, logits > 0))
    assert found.f1 == pytest.approx(metrics.f1_score(truth, logits > 0, average="macro"))
    assert found.sensitivity == pytest.approx(metrics.recall_score(truth, logits > 0, average="macro"))
    assert found.specificity == pytest.approx(metrics.recall_score(~truth, logits <= 0, average="macro"))


def test_competing_findings_are_scored_one_against_the_rest():
    random, labels = np.random.default_rng(0), Labels(classes=("a", "b", "c"))
    classes = random.integers(3, size=900)
    truth = np.eye(3, dtype=bool)[classes]
    logits = truth * 1.5 + random.normal(size=truth.shape)
    outcomes = tally_outcomes(truth, np.eye(3, dtype=bool)[logits.argmax(1)], np.zeros(900, bool), np.ones(900))
    found = scores({"outcomes": outcomes, "histogram": histogram(log_odds(logits, labels), truth)}, labels)
    assert found.accuracy == pytest.approx((logits.argmax(1) == classes).mean())
    assert found.auc == pytest.approx(metrics.roc_auc_score(classes, softmax(logits), multi_class="ovr"), abs=0.0005)


def test_an_abstention_counts_as_an_error():
    truth = np.array([[True], [True], [False], [False]])
    found = scores({"outcomes": tally_outcomes(truth, truth, np.array([True, False, False, False]), np.ones(4))}, TWO)
    assert (found.n, found.abstained, found.accuracy, found.sensitivity, found.specificity) == (4, 1, 0.75, 0.5, 1)


def test_the_error_of_an_auc_matches_the_bootstrap():
    (logits, truth), random = cases(1, 400), np.random.default_rng(0)
    draws = [auc(histogram(logits[picks], truth[picks])[0]) for picks in random.integers(400, size=(400, 400))]
    assert auc_error(histogram(logits, truth)[0]) == pytest.approx(np.std(draws), rel=0.15)


def test_wilsons_interval_matches_a_published_example():
    assert wilson(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe, Statistics in Medicine 1998


@pytest.mark.parametrize("scale", [0.2, 1, 10])
def test_calibration_matches_logistic_regression_on_the_rows(scale):
    logits, truth = cases(2, 20_000, scale)
    fitted = LogisticRegression(C=1e6).fit(logits, truth[:, 0])
    assert platt(histogram(logits, truth)[0], FINE) == pytest.approx(
        (fitted.coef_[0, 0], fitted.intercept_[0]), 0.02, 0.02
    )


def test_calibration_stays_finite_on_a_perfect_split_and_never_reverses_the_ranking():
    truth = (np.arange(100) % 2 == 1)[:, None]
    slope, intercept = platt(histogram(truth * 8.0 - 4, truth)[0], FINE)
    assert 0.95 < sigmoid(np.array(4 * slope + intercept)) < 0.995
    assert platt(histogram(4 - truth * 8.0, truth)[0], FINE)[0] > 0


@pytest.mark.parametrize("seed", range(3))
def test_each_operating_point_does_what_it_says(seed):
    logits, truth = cases(seed, 20_000)
    counts, ill = histogram(logits, truth)[0], truth[:, 0]
    slope, intercept = platt(counts, FINE)

    def called(**point):
        return sigmoid(logits[:, 0] * slope + intercept) >= threshold(
            counts, FINE, slope, intercept, OperatingPoint(**point)
        )

    false, true, _ = metrics.roc_curve(ill, logits)
    youden = called(rule="youden")
    assert youden[ill].mean() - youden[~ill].mean() > (true - false).max() - 0.01
    best_f1 = (2 * true * ill.sum() / (true * ill.sum() + false * (~ill).sum() + ill.sum())).max()
    assert metrics.f1_score(ill, called(rule="f1")) > best_f1 - 0.01
    assert 0.95 <= called(rule="sensitivity", sensitivity=0.95)[ill].mean() < 0.955


@pytest.mark.parametrize("seed", range(10))
def test_summed_magnitudes_bound_the_values_closely(seed):
    random = np.random.default_rng(seed)
    values = random.normal(random.normal() * 3, 1, 500) * 10.0 ** random.integers(-3, 6)
    low, high = magnitudes.reach(magnitudes.tally(values[:200]) + magnitudes.tally(values[200:]))
    assert values.min() - 0.05 * abs(values.min()) <= low <= values.min()
    assert values.max() <= high <= values.max() + 0.05 * abs(values.max())
