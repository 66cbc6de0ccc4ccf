"""A real Prometheus, which finds the services by their scrape annotations and reaches them through the API server."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import httpx

from tests.cluster.kube import PREFIX, ROOT, eventually

META = "__meta_kubernetes_"


class Prometheus:
    def __init__(self, port):
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=httpx.HTTPTransport(retries=8))

    def query(self, expression):
        return self.http.get("/api/v1/query", params={"query": expression}).raise_for_status().json()["data"]["result"]

    def firing(self, alert, namespace):
        return self.query(f'ALERTS{{alertname="{alert}", alertstate="firing", namespace="{namespace}"}}')


@contextmanager
def prometheus_on(folder):
    def started(*command, **options):
        process = stack.enter_context(subprocess.Popen(command, **options))
        stack.callback(process.terminate)
        return process

    with ExitStack() as stack:
        proxy = started("kubectl", "proxy", "--port=0", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        api = proxy.stdout.readline().split()[-1]
        note = f"{META}service_annotation_prometheus_io_"
        rewrites = [
            {"source_labels": [f"{note}scrape", f"{META}namespace"], "regex": f"true;{PREFIX}.*", "action": "keep"},
            {
                "source_labels": [f"{META}namespace", f"{note}scheme", f"{META}pod_name", f"{note}port"],
                "regex": "(.+);(.+);(.+);(.+)",
                "target_label": "__metrics_path__",
                "replacement": "/api/v1/namespaces/$1/pods/$2:$3:$4/proxy/metrics",
            },
            {"source_labels": [f"{META}namespace"], "target_label": "namespace"},
            {"source_labels": [f"{META}service_name"], "target_label": "service"},
            {"source_labels": ["__address__"], "target_label": "instance"},
            {"target_label": "__address__", "replacement": api},
        ]
        discovery = [{"role": "endpoints", "api_server": f"http://{api}"}]
        settings = {
            "global": {"scrape_interval": "5s", "evaluation_interval": "2s"},
            "rule_files": [str(ROOT / "charts/shared/files/alerts.yaml")],
            "scrape_configs": [
                {"job_name": "annotated", "kubernetes_sd_configs": discovery, "relabel_configs": rewrites}
            ],
        }
        (folder / "prometheus.yaml").write_text(json.dumps(settings))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        flags = ("--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}")
        started("prometheus", *flags, "--log.level=error", cwd=folder)
        prometheus = Prometheus(port)
        eventually(lambda: prometheus.http.get("/-/ready").is_success)
        yield prometheus
