"""Each alert stays quiet on healthy series and fires on ailing ones, by promtool."""

import json
import subprocess

import pytest
import yaml

from tests.charts.rendering import CHARTS, render

RULES = CHARTS / "shared/files/alerts.yaml"
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
OFF, ON = "0x90", "1x90"
BUCKET = 'wardround_stage_seconds_bucket{stage="total", le="%s"}'
# For each series: its values when all is well, and when the alert is due.
SERIES = {
    "WardroundRolledBack": {"wardround_registry_rolled_back{}": (OFF, ON)},
    "WardroundValuesNotApplied": {"wardround_values_unapplied{}": ("0x75 1x15", ON)},
    "WardroundReplicasBehind": {"wardround_registry_replicas_behind{}": ("0x78 2x12", "2x90")},
    "WardroundPinnedToWithdrawn": {"wardround_registry_alert{}": (OFF, ON)},
    "WardroundServiceDown": {
        'up{service="site-inference-metrics", instance="a"}': (ON, OFF),
        'up{service="site-inference-metrics", instance="b"}': (OFF, OFF),
        'up{service="somebody-else"}': (OFF, OFF),
    },
    "WardroundErrors": {
        'wardround_requests_total{code="200"}': ("0+1000x90", "0+1000x90"),
        'wardround_requests_total{code="400"}': ("0+500x90", OFF),
        'wardround_requests_total{code="503"}': ("0+5x90", "0+20x90"),
    },
    "WardroundSlow": {
        BUCKET % "1": ("0+995x90", "0+950x90"),
        BUCKET % "2.5": ("0+1000x90", "0+1000x90"),
        BUCKET % "+Inf": ("0+1000x90", "0+1000x90"),
    },
    "WardroundDrift": {
        'wardround_drift_index{instance="a", signal="probability", finding="x"}': ("0.1x90", "0.4x90"),
        'wardround_drift_cases{instance="a"}': ("500x90", "500x90"),
        'wardround_drift_index{instance="new", signal="probability", finding="x"}': ("0.9x90", OFF),
        'wardround_drift_cases{instance="new"}': ("20x90", "20x90"),
    },
    "WardroundStudyStalled": {"wardround_studies_stalled{}": ("0x60 1x30", ON)},
    "WardroundHubUnreachable": {
        'wardround_hub_connected{instance="resident"}': (OFF, OFF),
        'wardround_hub_connected{instance="job"}': (ON, OFF),
    },
    "WardroundCertificateExpiring": {"wardround_certificate_expiry_seconds{}": ("5000000x90", "2000000x90")},
    "WardroundTrainingUnplaced": {"wardround_training_unplaced{}": ("0x75 1x15", ON)},
}


@pytest.mark.parametrize("alert", ALERTS)
def test_the_alert_fires_only_when_it_should_and_says_what_to_do(alert, tmp_path):
    def case(ailing):
        series = [
            {"series": name.replace("{", '{namespace="ward", ').replace(", }", "}"), "values": values[ailing]}
            for name, values in SERIES[alert].items()
        ]
        firing = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})'
        expected = {"expr": firing, "eval_time": "80m", "exp_samples": [{"labels": "{}", "value": 1}] * ailing}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [expected]}

    (file := tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case(0), case(1)]}))
    done = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True, check=False)
    assert not done.returncode, done.stdout + done.stderr
    assert ALERTS[alert]["annotations"]["action"]


def test_a_release_alerts_only_on_its_own_namespace():
    [rules] = [
        each
        for each in render("hub", {"monitoring": {"operator": True}}, "-n", "ward")
        if "groups" in each.get("spec", ())
    ]
    expressions = [rule["expr"] for rule in rules["spec"]["groups"][0]["rules"]]
    assert len(expressions) == len(ALERTS)
    assert all('namespace="ward"' in each and "namespace=~" not in each for each in expressions)
