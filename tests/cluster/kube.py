"""kubectl and helm, on the cluster that KUBECONFIG names."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.inference import replica

ROOT = Path(__file__).parents[2]
PREFIX = "wardround-test-"
IMAGES = {"registry": os.environ.get("IMAGE_PREFIX", "localhost"), "tag": os.environ.get("IMAGE_TAG", "0.1.0")}


def run(*command, feed=None, check=True):
    done = subprocess.run(list(map(str, command)), input=feed, capture_output=True, check=False)
    assert not (check and done.returncode), f"{command} failed:\n{done.stdout.decode()}{done.stderr.decode()}"
    return done.stdout.decode(errors="surrogateescape")


def apply(*objects):
    run("kubectl", "apply", "-f", "-", feed=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}).encode())


def eventually(check, seconds=120, pause=0.5):
    return replica.eventually(check, seconds, pause)


def ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def small(chart):
    """Helm's options for the images under test, and for a small machine."""
    return ["-f", ROOT / "charts" / chart / "values-development.yaml", "--set-json", f"image={json.dumps(IMAGES)}"]


@dataclass(frozen=True)
class Release:
    """One chart in its own namespace, under the chart's name."""

    chart: str
    namespace: str

    def kubectl(self, *arguments, **options):
        return run("kubectl", "-n", self.namespace, *arguments, **options)

    def get(self, *arguments):
        found = json.loads(self.kubectl("get", "-o", "json", *arguments))
        return found.get("items", found)

    def pods(self, component):
        return self.get("pods", "-l", f"app.kubernetes.io/component={component}")

    def helm(self, verb, *arguments, **options):
        return run("helm", *verb.split(), "-n", self.namespace, self.chart, *arguments, **options)

    def install(self, wait=True, **values):
        """Or upgrades, keeping the values given before."""
        chart, flags = ROOT / "charts" / self.chart, ["--install", "--reuse-values", "-f", "-", *["--wait"] * wait]
        self.helm("upgrade", chart, *small(self.chart), *flags, feed=json.dumps(values).encode())

    def uninstall(self):
        self.helm("uninstall", "--wait")
        eventually(lambda: not any(pod["metadata"].get("ownerReferences") for pod in self.get("pods")))

    def exec(self, component, *command, **options):
        return self.kubectl("exec", "-i", f"{self.chart}-{component}-0", "--", *command, **options)

    def wardround(self, component, *arguments):
        return json.loads(self.exec(component, "wardround", *arguments, "--json", feed=b""))

    def settled(self, component, replicas=1):
        """Waits until exactly so many pods exist, all ready."""
        return eventually(lambda: len(pods := self.pods(component)) == replicas and all(map(ready, pods)) and pods, 240)

    def metrics(self, pod, port, scheme="http"):
        """Each series' value, read through the API server."""
        path = f"/api/v1/namespaces/{self.namespace}/pods/{scheme}:{pod}:{port}/proxy/metrics"
        lines = run("kubectl", "get", "--raw", path, check=False).splitlines()
        return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if not line.startswith("#")}

    def served(self, role="stable"):
        """For each replica, the version that it has in that role."""

        def version(pod):
            series = self.metrics(pod["metadata"]["name"], 8501, "https")
            found = [name for name in series if name.startswith("wardround_version_info") and f'"{role}"' in name]
            return {
                name.split('model="')[1].split('"')[0]: int(name.split('version="')[1].split('"')[0]) for name in found
            }

        return [version(pod) for pod in self.pods("inference") if ready(pod)]

    @contextmanager
    def forwarded(self, target, *ports):
        command = ["kubectl", "-n", self.namespace, "port-forward", target, *map(str, ports)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forwarder:
            try:
                assert "Forwarding" in forwarder.stdout.readline()
                yield
            finally:
                forwarder.terminate()

    @contextmanager
    def under_load(self):
        """Gives a dict that has the load Job's figures once the block ends, by when no request may have failed."""
        name, figures = f"load-{time.time_ns()}", {}
        self.kubectl("create", "job", name, f"--from=cronjob/{self.chart}-load")
        logs = ("logs", f"job/{name}")
        try:
            eventually(lambda: "Sending" in self.kubectl(*logs, check=False))
            yield figures
            self.kubectl("exec", f"job/{name}", "--", "sh", "-c", "kill 1", check=False)
            last = eventually(lambda: [line for line in self.kubectl(*logs).splitlines() if line.startswith("{")])
        finally:
            self.kubectl("delete", "job", name, "--wait=false")
        figures.update(json.loads(last[0]))
        print("load:", figures)
        assert all(each["answered"] and not each["failed"] for each in figures.values()), figures

    def describe(self):
        parts = [self.kubectl("get", "pods,pvc,jobs", check=False)]
        parts += self.kubectl("get", "events", "--field-selector", "type=Warning", check=False).splitlines()[-10:]
        for pod in self.get("pods"):
            name = pod["metadata"]["name"]
            parts += [f"--- {name}", self.kubectl("logs", name, "--all-containers", "--tail=12", check=False)]
        return "\n".join(parts)
