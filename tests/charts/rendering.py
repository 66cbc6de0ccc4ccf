"""Renders the charts, and names sets of values that between them switch everything on."""

import json
import subprocess
from pathlib import Path

import yaml

CHARTS = Path(__file__).parents[2] / "charts"
GATEWAY = {"parentRefs": [{"name": "edge"}]}
SHARED = {"accessMode": "ReadWriteMany"}
DATASETS = {"chest-xray": {"existingClaim": "radiology", "path": "chest", "budget": {"epsilon": 8, "delta": 1e-4}}}
CASES = {
    "hub": ("hub", {}),
    "hub in maintenance": ("hub", {"maintenance": True}),
    "hub with a route": ("hub", {"address": "hub.example.org:443", "gateway": {"route": GATEWAY}}),
    "inference alone": ("site", {}),
    "site": (
        "site",
        {"hub": {"invitation": "wr1_abc"}, "trainer": {"datasets": DATASETS}, "clinic": {"enabled": True}},
    ),
    "site in maintenance": ("site", {"hub": {"address": "hub:7443"}, "maintenance": True}),
    "site with everything": (
        "site",
        {
            "hub": {"existingSecret": "invited", "proxy": "http://proxy:3128"},
            "models": {"pneumonia": {"version": 2, "steps": [5, 50], "cases": 1_000_000}},
            "image": {"registry": "images.example.org/ml", "pullSecrets": ["pull"]},
            "networkPolicy": {"callersFrom": [{"namespaceSelector": {}}], "egress": [{"ports": [{"port": 443}]}]},
            "monitoring": {"operator": True, "labels": {"release": "watch"}},
            "inference": {
                "hosts": ["api.example.org"],
                "grpcHosts": ["grpc.example.org"],
                "ingress": {"enabled": True, "tlsSecret": "front"},
                "route": GATEWAY,
                "tls": {"mode": "existing", "existingSecret": "own"},
                "gpu": {"count": 1},
                "autoscaling": {"enabled": True},
            },
            "trainer": {
                "datasets": DATASETS | {"heart": {"existingClaim": "radiology", "path": "heart.csv"}},
                "policy": {"minSites": 4},
                "placement": {"enabled": True, "site": "north"},
                "persistence": SHARED,
                "gpu": {"count": 2},
            },
            "clinic": {"enabled": True, "persistence": SHARED, "hosts": ["clinic.example.org"], "route": GATEWAY},
            "loadTest": {"model": "pneumonia", "existingClaim": "radiology"},
        },
    ),
    "site in plain text": (
        "site",
        {"inference": {"tls": {"mode": "none"}, "hosts": ["a.org"], "grpcHosts": ["b.org"], "route": GATEWAY}},
    ),
    **{
        f"{chart} for {use}": (chart, yaml.safe_load((CHARTS / chart / f"values-{use}.yaml").read_text()))
        for chart in ("hub", "site")
        for use in ("development", "production")
    },
}


def helm(chart, values, *options, verb=("template", "ward")):
    command = ["helm", *verb, str(CHARTS / chart), "-f", "-", *options]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)


def render(chart, values, *options):
    done = helm(chart, values, *options)
    assert not done.returncode, done.stderr
    return [each for each in yaml.load_all(done.stdout, yaml.CSafeLoader) if each]
