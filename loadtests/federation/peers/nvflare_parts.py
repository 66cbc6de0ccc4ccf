"""What NVFlare loads into its server and its sites."""

from pathlib import Path

from nvflare.apis.executor import Executor
from nvflare.app_common.abstract.fl_model import FLModel, ParamsType
from nvflare.app_common.utils.fl_model_utils import FLModelUtils
from nvflare.app_common.workflows.fedavg import FedAvg

from loadtests.federation import model


class TimedFedAvg(FedAvg):
    """Polls a hundred times as often as it would, and writes no checkpoint."""

    def __init__(self, sites: int, size: int, rounds: int, out: str):
        super().__init__(num_clients=sites, num_rounds=rounds, persistor_id="", task_check_period=0.005)
        self.sites, self.size, self.rounds, self.out = sites, size, rounds, out

    def load_model(self):
        start = FLModel(ParamsType.FULL, params=model.weights(self.size))
        self._clock = model.Clock(self.size)
        self._clock.tick()
        return start

    def save_model(self, latest):
        self._clock.tick()
        if self._received_count != self.sites:
            raise RuntimeError(f"only {self._received_count} sites answered")
        if self.current_round == self.rounds - 1:
            Path(self.out).write_text(self._clock.report([latest.params[f"layer{n}"] for n in range(model.ARRAYS)]))


class Echo(Executor):
    def execute(self, task_name, shareable, fl_ctx, abort_signal):
        return FLModelUtils.to_shareable(FLModel(ParamsType.FULL, params=FLModelUtils.from_shareable(shareable).params))
