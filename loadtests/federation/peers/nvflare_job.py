"""NVFlare's FedAvg with its polling turned up: as a deployment with mutual TLS, or in its simulator, which has none."""

import sys
from pathlib import Path

from nvflare import FedJob
from nvflare.recipe import PocEnv

from loadtests.federation.peers.nvflare_parts import Echo, TimedFedAvg


def serve(mode, sites, size, rounds, out):
    job = FedJob("echo", min_clients=sites)
    job.to_server(TimedFedAvg(sites, size, rounds, str(out)))
    job.to_server({"server": {"task_request_interval": 0.05}})
    job.to_clients(Echo(), tasks=["train"])
    job.to_clients({"default_task_fetch_interval": 0.05})
    if mode == "simulator":
        job.simulator_run(str(out.parent / "workspace"), n_clients=sites, threads=sites, log_config="concise")
        return
    deployment = PocEnv(num_clients=sites)
    try:
        deployment.get_job_result(deployment.deploy(job), timeout=600)
    finally:
        deployment.stop()


if __name__ == "__main__":
    serve(sys.argv[1], *map(int, sys.argv[2:5]), Path(sys.argv[5]))
