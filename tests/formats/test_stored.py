"""What each version stored opens whole in this one. The archives' patients and keys are synthetic."""

import io
import json
import sqlite3
import tarfile
import time
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tests.clinic.ward import WELL, ward
from tests.commands import fail, succeed
from tests.hubs import Hub, Site
from tests.inference.replica import serve
from wardround.rpc.tokens import secret_digest
from wardround_cli import local
from wardround_trainer.folder import SiteFolder


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda file: file.name)
def facts(request, tmp_path):
    with tarfile.open(request.param) as archive:
        for member in (each for each in archive if not each.isdir()):
            (file := tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
    return json.loads((tmp_path / "facts.json").read_text())


def diagnoses_as_before(replica, folder, facts):
    [found], [before] = replica.diagnose((folder / "xray.jpeg").read_bytes()).json()["findings"], facts["findings"]
    assert found == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize("source", ["home", "backup"])
def test_a_registry_keeps_its_models_members_keys_and_audit_log(facts, tmp_path, source):
    home = tmp_path / ("hub" if source == "home" else "restored")
    if source == "backup":
        succeed("hub", "restore", tmp_path / "hub.backup", home=home)
    succeed("audit", "verify", home=home)
    with local.registry(home) as registry:
        assert registry.credentials.signer == facts["signer"]
        assert [each.version for each in registry.versions("pneumonia")] == [2, 1]
        [key] = registry.keys()
        assert key.digest == secret_digest(facts["key"])
        assert sorted(each.name for each in registry.members()) == facts["sites"]
        with serve(home) as replica:
            diagnoses_as_before(replica, tmp_path, facts)


def test_a_bundle_gives_the_same_answer(facts, tmp_path):
    with serve(tmp_path / "new", "--bundle", tmp_path / "pneumonia.bundle", "--trust", facts["signer"]) as replica:
        diagnoses_as_before(replica, tmp_path, facts)


def test_a_study_that_was_stopped_in_a_round_carries_on_to_the_same_result(facts, tmp_path):
    (hub := Hub(tmp_path)).start()
    try:
        for name in facts["sites"]:
            folder = SiteFolder(tmp_path / name / "site")
            replace(folder.credentials(), address=f"127.0.0.1:{hub.port}").save(folder.credentials_file)
            hub.sites.append(site := Site(name, folder))
            site.start()
        assert hub.result(facts["study"]) == facts["result"]
        assert set(hub.sites[1].computed) == {"train/3", "evaluate"}
    finally:
        hub.clear()
        hub.stop()


def test_a_clinic_keeps_its_accounts_reports_devices_and_alerts(facts, tmp_path):
    with ward(tmp_path / "ward") as here:
        assert "A synthetic note" in here.admin.reads("/reports/1")
        assert here.admin.get("/reports/1/picture").headers["content-type"].startswith("image/")
        assert "SYN-1" in here.admin.reads("/")
        assert "pneumonia-confirmed" in here.admin.reads("/learning")
        with zipfile.ZipFile(io.BytesIO(here.admin.get("/patients/1/export").content)) as export:
            assert (tmp_path / "xray.jpeg").read_bytes() in map(export.read, export.namelist())
        assert here.admin.vitals(facts["device"], {"time": time.time(), **WELL}).json()["stored"] == len(WELL)


def test_what_a_newer_version_stored_is_refused(facts, tmp_path):
    for file in (*tmp_path.glob("hub/registry/*.db"), tmp_path / "ward/clinic/clinic.db"):
        with closing(sqlite3.connect(file)) as db, db:
            db.execute("UPDATE alembic_version SET version_num = '9999'")
    settings = tmp_path / facts["sites"][0] / "site/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"format": 9999}))
    assert "newer Wardround" in fail("model", "list", home=tmp_path / "hub")
    assert "newer Wardround" in fail("clinic", "token", home=tmp_path / "ward")
    assert "newer Wardround" in fail("site", "policy", home=tmp_path / facts["sites"][0])
