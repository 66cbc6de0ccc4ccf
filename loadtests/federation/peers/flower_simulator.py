"""A study's rounds under Flower's simulator, which is handed our reader, network, batches and training step."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from flwr.client import ClientApp, NumPyClient
from flwr.common import ndarrays_to_parameters
from flwr.server import ServerApp, ServerAppComponents, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.simulation import run_simulation

from wardround.cores import usable_cores
from wardround.evaluation.histograms import FINE, mean_auc
from wardround.federation.task import Task
from wardround.intake.dataset import load_dataset, read_dataset, write_dataset
from wardround.learning.blueprint import STATISTICS, WEIGHTS, Blueprint
from wardround.learning.pretrained import read_weights
from wardround.study.dealing import deal
from wardround.study.holdings import Holdings
from wardround.study.loading import load_study
from wardround.study.steps.local_round import TRAIN, Round

NAMES = (WEIGHTS, STATISTICS)


@cache
def holdings(preset, salt, file):
    return Holdings(load_study(preset), read_dataset(file), salt, file.parent, file.name)


class Site(NumPyClient):
    def __init__(self, held):
        self.held = held

    def fit(self, parameters, config):
        held, start = self.held, dict(zip(NAMES, parameters, strict=True))
        cases = len(held.parts["train"])
        settings = Round(intake=held.study.input, index=config["index"], whole=cases).model_dump_json()
        change = TRAIN.answer(held, Task("train", "train", {}, settings, start), {}, lambda _: None).arrays
        return [start[name] + change[name] for name in NAMES], cases, {"histogram": change["histogram"].tobytes()}


def report(results):
    """As `simulate` words it. Sites score the weights that they were sent."""
    counts = sum(np.frombuffer(metrics["histogram"]) for _, metrics in results)
    print(f"training, auc {mean_auc(counts.reshape(-1, 2, FINE.count)):.3f}", flush=True)
    return {}


def main(preset, data, sites, salt, weights):
    from wardround.learning.network import Built

    study, files = load_study(preset), []
    dataset = load_dataset(Path(data), study.input, study.labels, study.reading, study.population)
    for name, share in deal(dataset, None, sites, study.seed).items():
        files.append(Path(name).resolve())
        write_dataset(share, files[-1])
    built = Built(Blueprint.of(study))
    if weights:
        built.restore(safetensors.numpy.load(read_weights(Path(weights))), weights, head=False)
    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=sites,
        min_available_clients=sites,
        accept_failures=False,
        on_fit_config_fn=lambda number: {"index": number - 1},
        fit_metrics_aggregation_fn=report,
        initial_parameters=ndarrays_to_parameters(list(built.flat().values())),
    )
    run_simulation(
        ServerApp(
            server_fn=lambda _: ServerAppComponents(config=ServerConfig(study.training.rounds), strategy=strategy)
        ),
        ClientApp(lambda context: Site(holdings(preset, salt, files[context.node_config["partition-id"]])).to_client()),
        sites,
        # Every site trains at once, as ours do. With a whole core each, three sites on two cores take two turns.
        backend_config={"client_resources": {"num_cpus": min(1, usable_cores() * 100 // sites / 100)}},
    )


if __name__ == "__main__":
    # By its own name, so that Ray's workers import this module and keep its cache between rounds.
    from loadtests.federation.peers.flower_simulator import main

    main(*sys.argv[1:3], int(sys.argv[3]), bytes.fromhex(sys.argv[4]), sys.argv[5])
