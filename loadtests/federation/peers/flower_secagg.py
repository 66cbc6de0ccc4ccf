"""Flower's SecAgg+ with no network at all: the server calls the sites in threads, so this is a floor on its time.

`start_server` cannot run SecAgg+, and the runtimes that can add seconds of polling to each of its four exchanges.
"""

import copy
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from flwr.app import Context, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.server import LegacyContext, ServerConfig
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.supercore.task_identity import TaskIdentity

from loadtests.federation.peers.flower import Echo, strategy


class DirectGrid:
    run = SimpleNamespace(run_id=1)

    def __init__(self, sites):
        self._app = ClientApp(client_fn=lambda context: Echo(), mods=[secaggplus_mod])
        self._contexts = {node: Context(1, node, {}, RecordDict(), {}) for node in range(10, 10 + sites)}

    def get_node_ids(self):
        return list(self._contexts)

    def send_and_receive(self, messages, timeout=None):
        def deliver(message):
            return self._app(copy.deepcopy(message), self._contexts[message.metadata.dst_node_id])

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(deliver, messages))


def serve(sites, size, rounds, out):
    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
    context = LegacyContext(
        Context(1, 1, {}, RecordDict(), {}), ServerConfig(rounds), strategy(sites, size, rounds, out)
    )
    masked = SecAggPlusWorkflow(num_shares=1.0, reconstruction_threshold=sites // 2 + 1, max_weight=1)
    DefaultWorkflow(fit_workflow=masked)(DirectGrid(sites), context)


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:4]), Path(sys.argv[4]))
