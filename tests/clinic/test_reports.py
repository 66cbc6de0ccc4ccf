import csv
import io
import json
import os
import re
import subprocess
import zipfile
from dataclasses import replace

import onnx
import pytest
from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.diagnosticreport import DiagnosticReport
from PIL import Image
from sqlalchemy import select

from tests import bundles
from tests.clinic.ward import ILL, free_port, ward, words
from tests.inference.replica import bundle_options, eventually, noise, serve
from wardround.intake.dataset import load_dataset
from wardround.intake.settings import Population
from wardround_clinic import tables
from wardround_clinic.reports.dataset import write_dataset

ROW = {"column-0": "70.1", "column-1": "", "column-2": "typical"}


@pytest.fixture
def patient(clinic, request):
    return clinic.admin.add_patient(request.node.name[-60:], name="Synthetic patient")


def test_a_report_shows_what_the_model_said_and_how_good_the_model_is(clinic, inference, patient):
    file = bundles.xray(True)
    report = clinic.admin.report(patient, file, body_site="Chest", notes="Cough for three days")
    probability = inference.diagnose(file).json()["findings"][0]["probability"]
    page = clinic.admin.reads(f"/reports/{report}")
    for expected in (
        "Positive Pneumonia",
        f"{probability:.1%}",
        "threshold of 50.0%",
        "version 1",
        "240 synthetic test",
    ):
        assert expected in page
    assert "Cough for three days" in page
    assert "adjusted" not in page
    assert Image.open(io.BytesIO(clinic.admin.get(f"/reports/{report}/picture").content)).size == (256, 256)
    heat = Image.open(io.BytesIO(clinic.admin.get(f"/reports/{report}/heat-map").content))
    assert heat.getchannel("A").getextrema()[0] == 0 < heat.getchannel("A").getextrema()[1]


def test_an_abstention_gives_its_reason_and_no_probability(clinic, patient):
    page = clinic.admin.reads(f"/reports/{clinic.admin.report(patient, noise())}")
    assert "unlike the data" in page
    assert "not a negative result" in page
    assert "Probability" not in page


def test_a_table_model_has_a_form_and_shows_each_inputs_part(clinic, patient):
    assert "cholesterol (mg/dL)" in clinic.admin.reads(f"/reports/new?patient={patient}&model=heart")
    page = clinic.admin.reads(f"/reports/{clinic.admin.report(patient, model='heart', **ROW)}")
    assert re.search(r"age 70.1 \+\d.* cholesterol not given", page)
    assert "Positive Disease" in page


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"file": b""}, "not empty"),
        ({"file": b"%PDF-1.4"}, "PDF"),
        ({"file": bundles.xray(True)[:900]}, "truncated"),
        ({"model": "heart"}, "at least one"),
        ({"model": "heart", "column-0": "old"}, "'old'"),
        ({"model": "heart", "column-2": "sharp"}, "must be one of none, atypical, typical"),
    ],
    ids=range(6),
)
def test_a_bad_upload_gets_the_form_back_with_its_cause_and_notes(clinic, patient, fields, cause):
    response = clinic.admin.submit(
        "/reports/new", **{"patient": patient, "model": "pneumonia", "notes": "Typed"} | fields
    )
    assert response.status_code == 400
    assert cause in words(response)
    assert "Typed" in words(response)
    assert not clinic.rows(select(tables.reports).where(tables.reports.c.patient_id == patient))


def test_the_adjusted_risk_stands_beside_the_probability_and_changes_no_finding(clinic, patient):
    row = {"column-0": "50", "column-1": "240", "column-2": "atypical"}
    plain = clinic.admin.report(patient, model="heart", exposure="high", **row)
    clinic.admin.do("/admin/settings", moderate_exposure=1, high_exposure=2)
    raised = clinic.admin.report(patient, model="heart", exposure="high", **row)
    pattern = r"Negative Healthy Probability of disease ([\d.]+)%.* high sun exposure \(\D2\) ([\d.]+)%"
    probability, adjusted = map(float, re.search(pattern, clinic.admin.reads(f"/reports/{raised}")).groups())
    assert probability < 50 < adjusted == pytest.approx(2 * probability, abs=0.2)
    assert f"{probability}%" in clinic.admin.reads(f"/reports/{plain}")
    assert "adjusted" not in clinic.admin.reads(f"/reports/{plain}")


def test_a_positive_finding_alerts_once_with_the_recent_vitals_and_its_review_follows(clinic, platform):
    patient = clinic.admin.add_patient("FINDING")
    clinic.admin.vitals(clinic.admin.add_device("finding", patient), {"spo2": 94})
    clinic.admin.report(patient, bundles.xray(False))
    first, _ = (clinic.admin.report(patient, bundles.xray(True, seed)) for seed in (1, 2))
    assert "Vital signs at the time Oxygen saturation 94%" in clinic.admin.reads(f"/reports/{first}")
    clinic.admin.do(f"/reports/{first}/review", truth="normal")
    eventually(lambda: len(platform.events("FINDING")) >= 2)
    raised, reviewed = platform.events("FINDING")
    assert (raised["type"], reviewed["type"]) == ("alert.raised", "alert.reviewed")
    assert [(one["sign"], one["value"]) for one in raised["data"]["vitals"]] == [("spo2", 94)]
    assert raised["data"]["report"]["status"] == "preliminary"
    assert reviewed["data"]["report"]["conclusionCode"] == [{"text": "normal"}]


def test_search_ignores_case_and_accents_and_takes_wildcards_as_text(clinic):
    patient = clinic.admin.add_patient("S_1", name="Synthétique Überprüfung")
    report = clinic.admin.report(patient, bundles.xray(False), notes="100% wheeze")

    def found(path, **query):
        return "Überprüfung" in words(clinic.admin.get(path, params=query))

    assert [found("/patients", q=q) for q in ("UBERPR synthet", "s_1", "%", "s__")] == [True, True, False, False]
    assert [found("/reports", q=q) for q in ("uberpr wheeze normal", "100%", "uberpr heart")] == [True, True, False]
    clinic.admin.do(f"/reports/{report}/review", truth="normal")
    assert [found("/reports", state=state) for state in ("reviewed", "unreviewed", "positive")] == [True, False, False]


def test_only_one_patients_reports_are_compared(clinic, patient):
    ids = [
        clinic.admin.report(who, bundles.xray(False)) for who in (patient, patient, clinic.admin.add_patient("OTHER"))
    ]
    assert clinic.admin.get("/reports/compare", params={"report": ids[:2]}).text.count('/picture"') == 2
    assert "one patient" in words(clinic.admin.get("/reports/compare", params={"report": ids}))


def test_the_dataset_holds_the_clinicians_labels_and_no_guess(tmp_path, inference):
    def cases(model, bundle):
        path, reading = write_dataset(here.clinic, model)
        dataset = load_dataset(path, bundle.manifest.intake, bundle.manifest.labels, reading, Population())
        assert not dataset.left_out
        return sorted((case.patient, case.labels) for case in dataset.cases)

    with ward(tmp_path, inference_url=inference.url) as here:
        admin = here.admin
        eventually(lambda: "heart" in admin.reads("/learning"))
        names = ("confirmed", "corrected", "unreviewed", "withdrawn")
        made = {
            name: admin.report(admin.add_patient(name), bundles.xray(True, len(name) + n))
            for n, name in enumerate(names)
        }
        assert admin.submit(f"/reports/{made['unreviewed']}/review", truth="flu").status_code == 400
        for name, truth in (("confirmed", "pneumonia"), ("corrected", "normal"), ("withdrawn", "pneumonia")):
            admin.do(f"/reports/{made[name]}/review", truth=truth)
        admin.do(f"/reports/{made['withdrawn']}/withdraw")
        assert "Corrected by a clinician: normal" in admin.reads(f"/reports/{made['corrected']}")
        assert cases("pneumonia", bundles.image_bundle()) == [("confirmed", (1,)), ("corrected", (0,))]

        for patient, truth in ((1, "healthy"), (2, "disease")):
            admin.do(
                f"/reports/{admin.report(patient, model='heart', **ROW | {'column-1': patient})}/review", truth=truth
            )
        assert cases("heart", bundles.table_bundle()) == [("confirmed", (0,)), ("corrected", (1,))]


def test_with_inference_down_the_upload_is_kept_through_a_restart_and_analysed_later(tmp_path, served):
    port = free_port()
    with ward(tmp_path, inference_url=f"http://127.0.0.1:{port}") as here:
        patient = here.admin.add_patient("KEPT")
        eventually(lambda: "upload will be kept" in here.admin.reads(f"/reports/new?patient={patient}"))
        report = here.admin.report(patient, bundles.xray(True), answered=False)
        unknown = here.admin.report(patient, bundles.xray(True), model="misspelt", answered=False)
        assert "The upload is kept The inference service is not available" in here.admin.reads(f"/reports/{report}")
        assert here.admin.get(f"/reports/{report}/picture").status_code == 200
    with (
        ward(tmp_path, inference_url=f"http://127.0.0.1:{port}") as here,
        serve(tmp_path, "--threads", 1, "--http-port", port, *served),
    ):
        eventually(lambda: "Positive Pneumonia" in here.admin.reads(f"/reports/{report}"))
        assert "Positive finding: pneumonia" in here.admin.reads("/")
        eventually(lambda: re.search("could not take it.*misspelt", here.admin.reads(f"/reports/{unknown}")))


def test_an_export_is_whole_and_an_erasure_leaves_no_trace_on_disk(clinic):
    admin, file, marks = clinic.admin, bundles.xray(True, 77), ("Erasable name", "ERASE-77", "Erasable note")
    patient = admin.add_patient(marks[1], name=marks[0])
    admin.vitals(admin.add_device("erasure", patient), ILL)
    report = admin.report(patient, file, notes=marks[2])
    admin.do(f"/reports/{report}/review", truth="pneumonia")
    write_dataset(clinic.clinic, "pneumonia")
    archive = zipfile.ZipFile(io.BytesIO(admin.get(f"/patients/{patient}/export").content))
    assert archive.read(f"reports/{report}.original") == file
    vitals = csv.DictReader(io.StringIO(archive.read("vitals.csv").decode("utf-8-sig")))
    assert {row["sign"]: float(row["value"]) for row in vitals} == ILL

    def traces():
        # Read by another process: closing a file here would drop this one's locks on the database.
        patterns = [argument for mark in marks for argument in ("-e", mark)]
        found = subprocess.run(["grep", "-rli", *patterns, clinic.clinic.settings.folder], capture_output=True)
        pictures = [path for path in clinic.clinic.settings.folder.glob("*/*/**/*") if path.is_file()]
        return found.stdout.split() + [path for path in pictures if path.read_bytes() == file]

    assert admin.submit(f"/patients/{patient}/erase", number="wrong").status_code == 400
    assert len(traces()) >= 4
    admin.do(f"/patients/{patient}/erase", number=marks[1])
    assert traces() == []
    assert admin.get(f"/reports/{report}/picture").status_code == 404
    assert f"erased patient Erased patient {patient}" in admin.reads("/admin/access")
    assert admin.add_patient("NEXT") > patient


@pytest.fixture(scope="module")
def resources(clinic):
    """An export that holds a report in each state."""
    admin = clinic.admin
    patient = admin.add_patient("FHIR", sex="female")
    admin.do("/admin/settings", high_exposure=2)
    files = (bundles.xray(True), bundles.xray(False), noise(), bundles.xray(True, 5))
    made = [admin.report(patient, file, body_site="Chest", exposure="high") for file in files]
    made += [admin.report(patient, model="heart", **ROW), admin.report(patient, files[0], model="unknown")]
    admin.do(f"/reports/{made[0]}/review", truth="pneumonia")
    admin.do(f"/reports/{made[3]}/withdraw")
    bundle = zipfile.ZipFile(io.BytesIO(admin.get(f"/patients/{patient}/export").content)).read("fhir.json")
    return json.loads(bundle), [admin.get(f"/reports/{report}/fhir").json() for report in made]


def test_the_fhir_output_passes_fhir_resources(resources):
    bundle, reports = resources
    assert len(Bundle.model_validate(bundle).entry) == 7
    statuses = [DiagnosticReport.model_validate(report).status for report in reports]
    assert statuses == ["final", "preliminary", "preliminary", "entered-in-error", "preliminary", "cancelled"]
    with pytest.raises(ValueError, match="issued"):
        DiagnosticReport.model_validate(reports[0] | {"issued": "yesterday"})


@pytest.mark.skipif("WARDROUND_TEST_NODE_MODULES" not in os.environ, reason="needs FHIR.js")
def test_the_fhir_output_passes_fhir_js_which_knows_r4s_value_sets(resources):
    bundle, reports = resources
    script = """const validator = new (require("fhir").Fhir)();
        const faults = (resource) =>
            validator.validate(resource, {errorOnUnexpected: true}).messages.filter((m) => m.severity !== "info");
        console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0)).map(faults)))"""
    checked = json.dumps([bundle, *reports, reports[0] | {"status": "done"}])
    variables = os.environ | {"NODE_PATH": os.environ["WARDROUND_TEST_NODE_MODULES"]}
    *ours, spoilt = json.loads(subprocess.check_output(["node", "-e", script], input=checked, text=True, env=variables))
    # FHIR.js does not ship the value set of interpretations, so it warns of every code in that place.
    unchecked = ("warning", "Observation.interpretation[0]")
    assert {(fault["severity"], fault["location"]) for faults in ours for fault in faults} <= {unchecked}
    assert "error" in [fault["severity"] for fault in spoilt]


def test_a_model_with_no_heat_maps_still_gives_its_report(tmp_path):
    whole = bundles.image_bundle()
    network = onnx.load_from_string(whole.files["fp32.onnx"])
    assert network.graph.output.pop().name == "maps"
    bare = replace(whole, files={**whole.files, "fp32.onnx": network.SerializeToString()})
    with serve(tmp_path, *bundle_options(tmp_path, bare)) as replica, ward(tmp_path, inference_url=replica.url) as here:
        report = here.admin.report(here.admin.add_patient("bare"), bundles.xray(True))
        assert "Positive Pneumonia" in here.admin.reads(f"/reports/{report}")
