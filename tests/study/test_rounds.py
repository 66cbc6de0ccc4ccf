import numpy as np
import pytest

from tests.study.tables import sites_of, table_study, train
from wardround.federation.strategies.fedadam import FedAdam
from wardround.federation.strategies.fedyogi import FedYogi
from wardround.federation.task import Contribution
from wardround.study.in_process import InProcess
from wardround.study.loading import load_study


class Rogue:
    def __init__(self, work, factor):
        self.work, self.factor = work, factor

    def compute(self, task, state, advance):
        arrays = dict(self.work.compute(task, state, advance).arrays)
        return Contribution(arrays | ({"weights": arrays["weights"] * self.factor} if task.kind == "train" else {}))


class Crashing(InProcess):
    crash = True

    async def save(self, checkpoint):
        await super().save(checkpoint)
        if len(checkpoint["curve"]) == 3 and self.crash:
            self.crash = False
            raise ConnectionError


@pytest.mark.parametrize(
    "strategy", ["fedprox", "{name: fedadam, rate: 0.1}", "{name: fedyogi, rate: 0.1}", "scaffold"]
)
def test_each_strategy_learns_by_its_own_path(strategy, tmp_path):
    plain, study = table_study(), table_study(f"training.strategy={strategy}")
    trained = train(study, InProcess(sites_of(study, tmp_path)))
    assert trained["curve"][-1, 1] > 0.83
    assert not np.array_equal(trained["weights"], train(plain, InProcess(sites_of(plain, tmp_path)))["weights"])


def test_the_adaptive_strategies_follow_their_papers_equations():
    for strategy, second in ((FedAdam(tau=0.1), 0.99 * 0.01 + 0.01 * 4), (FedYogi(tau=0.1), 0.01 + 0.01 * 4)):
        weights, _ = strategy.step(np.array([1.0]), np.array([2.0]), {})
        assert weights == pytest.approx(1 + 0.01 * 0.2 / (second**0.5 + 0.1))


def test_a_hub_optimiser_leaves_batch_norm_variances_positive(tmp_path):
    from tests.studies import works
    from wardround.learning.blueprint import Blueprint
    from wardround.learning.network import Built
    from wardround.study.phantom import write_phantoms

    quick = ["input.size=16", "model.filters=[4]", "training.rounds=4", "training.strategy={name: fedadam, rate: 1}"]
    study = load_study("pneumonia-synthetic", quick)
    write_phantoms(tmp_path / "data", 60, size=32)
    built = Built(Blueprint.of(study))
    built.set_flat(train(study, InProcess(works(study, tmp_path / "data", tmp_path))))
    variances = built.checkpoint()["block0.bn.running_var"]
    assert (variances > 0).all()
    assert (variances != 1).all()


@pytest.mark.parametrize("factor", [-10, 1000])
def test_robust_rules_withstand_one_site_in_five(factor, tmp_path):
    def final_auc(strategy, rogue):
        study = table_study(f"training.strategy={strategy}")
        sites = sites_of(study, tmp_path)
        sites |= {"site-1": Rogue(sites["site-1"], factor)} if rogue else {}
        return train(study, InProcess(sites))["curve"][-1, 1]

    clean = final_auc("fedavg", rogue=False)
    assert final_auc("fedavg", rogue=True) < clean - 0.03
    assert min(final_auc("median", rogue=True), final_auc("trimmed-mean", rogue=True)) > clean - 0.03


def test_a_study_that_resumes_from_its_checkpoint_ends_with_the_same_weights(tmp_path):
    study = table_study("training.strategy=scaffold")
    cohort = Crashing(sites_of(study, tmp_path))
    with pytest.raises(ConnectionError):
        train(study, cohort)
    assert np.array_equal(
        train(study, cohort)["weights"], train(study, InProcess(sites_of(study, tmp_path)))["weights"]
    )


def test_early_stopping_keeps_the_best_round(tmp_path):
    rough = ("training.learning_rate=0.3", "training.balance=oversample")
    study = table_study(*rough, "training.rounds=30", "training.patience=2")
    stopped = train(study, InProcess(sites_of(study, tmp_path)))
    best = int(stopped["curve"][:, 1].argmax()) + 1
    assert best < len(stopped["curve"]) < 30
    shorter = table_study(*rough, f"training.rounds={best}")
    assert np.array_equal(stopped["weights"], train(shorter, InProcess(sites_of(shorter, tmp_path)))["weights"])
