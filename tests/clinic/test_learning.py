"""The learning loop with a real hub, trainer and inference: reviews, a local model, and a federated study."""

import csv
import os
import re
import time
from contextlib import ExitStack

import pytest

from tests.clinic.ward import Person, words
from tests.commands import succeed
from tests.inference.replica import eventually
from wardround.bundle.manifest import Manifest
from wardround.study.bipolar import write_hospitals
from wardround.study.loading import load_study
from wardround_cli import local
from wardround_cli.tethered import child, ready

pytestmark = pytest.mark.skipif(
    "1" not in (os.environ.get("WARDROUND_TEST_TRIALS"), os.environ.get("WARDROUND_TEST_PROVE")),
    reason="trains twice; set WARDROUND_TEST_TRIALS=1",
)
SHORT = ("training.rounds=3", "training.epochs=1", "per_site=false", "subgroups=false", "federation.masked=false")


def test_an_administrator_approves_a_study_and_then_fine_tunes_its_model_without_telling_the_hub(tmp_path):
    hub, site, table = tmp_path / "hub", tmp_path / "site", write_hospitals(tmp_path / "table.csv", 0)
    with ExitStack() as stack:
        ready(stack.enter_context(child("hub", "run", "--port", 0, "--home", hub)), "the hub")
        succeed("site", "join", succeed("hub", "invite", "north", home=hub)["token"], home=site)
        succeed("site", "add-dataset", "bipolar-synthetic", table, home=site)
        succeed("site", "policy", "--min-sites", 1, "--unmasked", home=site)
        ports = ("--http-port", 0, "--grpc-port", 0, "--clinic-port", 0)
        started = ready(stack.enter_context(child("up", *ports, "--home", site)), "up")
        admin = Person(started["clinic"]).set_up(started["setup_token"])

        def page(text, seconds=180):
            return eventually(
                lambda: time.sleep(0.5) or (text in words(seen := admin.get("/learning")) and seen), seconds
            )

        succeed("study", "submit", "bipolar-mlp", *(part for key in SHORT for part in ("--set", key)), home=hub)
        offer = dict(re.findall(r'name="(study|digest)" value="([^"]+)"', page("Waiting for your approval").text))
        assert admin.submit("/learning/approve", **offer | {"digest": "0" * 64}).status_code == 409
        admin.do("/learning/approve", **offer)
        assert re.search(r"over [2-9] steps", words(page("Published.")))
        succeed("model", "promote", "bipolar-mlp", 1, home=hub)
        page("Version 1")

        columns = [column.name for column in load_study("bipolar-mlp").input.columns]
        with table.open() as file:
            for number, row in zip(range(80), csv.DictReader(file), strict=False):
                values = {f"column-{index}": row[name] for index, name in enumerate(columns)}
                report = admin.report(admin.add_patient(f"LOCAL-{number}"), model="bipolar-mlp", **values)
                admin.do(f"/reports/{report}/review", truth="response" if row["response"] == "yes" else "no response")
        admin.do("/learning/fine-tune", model="bipolar-mlp")
        assert admin.submit("/learning/fine-tune", model="bipolar-mlp").status_code == 409
        outcome = eventually(
            lambda: time.sleep(0.5) or re.search(r"Published here as version (\d+)|Failed.*", admin.reads("/learning")),
            180,
        )
        assert outcome[1], outcome[0]

        with local.registry(site) as here, local.registry(hub) as there:
            tuned = Manifest.model_validate_json(here.version("bipolar-mlp-local", int(outcome[1])).manifest)
            assert (tuned.lineage.parent, tuned.lineage.patients) == (there.version("bipolar-mlp", 1).digest, 80)
            assert not here.status("bipolar-mlp-local").deployment.stable.version
            assert [version.model for version in there.versions()] == ["bipolar-mlp"]
