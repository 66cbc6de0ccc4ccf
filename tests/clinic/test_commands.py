import re
import signal
import socket
import sqlite3
import ssl
from contextlib import closing

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests import bundles
from tests.clinic.ward import ILL, PASSWORD, SECRET, Person, clinic_process, monitors, ward
from tests.commands import fail, succeed
from tests.inference.replica import eventually
from tests.storage.backends import postgres
from wardround.bundle.archive import pack
from wardround.errors import InputError, RefusedError
from wardround_cli import local
from wardround_cli.clinic_story import clinic_story
from wardround_cli.tethered import child, ready
from wardround_clinic.clinic import Clinic
from wardround_clinic.settings import Settings
from wardround_clinic.tables import metadata
from wardround_trainer.folder import SiteFolder

FREE = ("--http-port", 0, "--grpc-port", 0, "--clinic-port", 0, "--hub-port", 0)


def test_up_serves_the_homes_model_in_the_clinic_and_reviews_reach_the_registry(tmp_path):
    with local.registry(tmp_path) as registry:
        registry.promote("pneumonia", registry.publish(pack(bundles.image_bundle())).version)
    with child("up", *FREE, "--home", tmp_path, "--idle-minutes", 5) as process:
        started = ready(process, "up")
        assert started["setup_token"] == succeed("clinic", "token", home=tmp_path)["setup_token"]
        admin = Person(started["clinic"]).set_up(started["setup_token"])
        report = admin.report(admin.add_patient("1"), bundles.xray(True))
        assert "Corrected by a clinician" in admin.do(f"/reports/{report}/review", truth="normal").text

        def outcomes():
            with closing(sqlite3.connect(tmp_path / "registry" / "registry.db")) as db:
                return db.execute("SELECT truth, correct FROM outcomes").fetchall()

        ((truth, correct),) = eventually(outcomes)
        assert "normal" in truth
        assert not correct
        eventually(lambda: "pneumonia-confirmed" in SiteFolder(tmp_path / "site").settings().datasets)

        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGKILL)
        eventually(lambda: all(not one.is_running() or one.status() == "zombie" for one in family), 30)


def test_a_busy_port_and_an_open_address_without_tls_are_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--clinic-port" in fail("up", *FREE, "--clinic-port", busy.getsockname()[1], home=tmp_path)
    assert "needs TLS" in fail("clinic", "run", "--host", "0.0.0.0", "--port", 0, home=tmp_path)


def test_patients_data_goes_beyond_loopback_only_with_tls(tmp_path):
    for name, scheme in (("inference_url", "http"), ("webhook_url", "http"), ("mqtt_url", "mqtt")):
        with pytest.raises(InputError, match="in the clear"):
            Settings(tmp_path, **{name: f"{scheme}://other.invalid"})
        Settings(tmp_path, **{name: f"{scheme}s://other.invalid"})


def test_with_tls_the_cookie_is_secure_and_the_commands_work_beside_a_running_clinic(tmp_path):
    (key,) = monitors(tmp_path, 1)
    with clinic_process(tmp_path, "--tls-name", "127.0.0.1") as (_, opened):
        url, trust = opened["clinic"], ssl.create_default_context(cafile=opened["authority"])
        admin = Person(url, verify=trust).set_up(opened["setup_token"])
        assert [(cookie.name, cookie.secure) for cookie in admin.cookies.jar] == [("__Host-wardround", True)]
        simulate = ("clinic", "simulate", "--url", url, "--device-key", key, "--authority", opened["authority"])
        assert succeed(*simulate, "--seconds", 1, home=tmp_path) == {"stored": 14}
        assert "NEWS2" in admin.reads("/")
        temporary = succeed("clinic", "reset-password", "admin", home=tmp_path)["password"]
        assert admin.submit("/sign-in", name="admin", password=PASSWORD).status_code == 401
        assert admin.do("/sign-in", name="admin", password=temporary).url.path == "/account"
    assert "SYN-0" not in (tmp_path / "clinic.log").read_text()


def test_the_demos_story_runs_from_decline_to_finding(tmp_path, inference):
    with clinic_story(tmp_path, inference.url, "pneumonia") as story:
        assert [re.match(r"\w+ \w+", alert)[0] for alert in story.alerts] == [
            "NEWS2 of",
            "Sustained change",
            "Positive finding",
        ]
        assert "3 open alerts" in Person(story.url).set_up(story.setup_token).reads("/")


def test_the_migration_makes_the_declared_tables_and_a_newer_database_is_refused(tmp_path):
    with Clinic(Settings(tmp_path)).writing() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RefusedError, match="newer"):
        Clinic(Settings(tmp_path))


def test_the_clinic_runs_on_postgresql(tmp_path, inference, platform):
    links = {"inference_url": inference.url, "webhook_url": platform.url, "webhook_secret": SECRET}
    with postgres() as database, ward(tmp_path, database=database, **links) as here:
        admin = here.admin
        patient = admin.add_patient("PG", name="Synthetic \0 patient")
        key, message = admin.add_device("monitor", patient), {"time": here.clinic.now(), **ILL}
        assert [admin.vitals(key, message).json()["stored"] for _ in range(2)] == [5, 0]
        report = admin.report(patient, bundles.xray(True), notes="cough")
        admin.do(f"/reports/{report}/review", truth="pneumonia")
        assert "Range 90% to 90%" in admin.reads(f"/patients/{patient}/vitals")
        for path in ("/", "/patients?q=pg", "/reports?q=cough%00", f"/patients/{patient}", f"/reports/{report}"):
            assert "Synthetic patient" in admin.reads(path), path
        for path in ("/devices", "/learning", "/admin/access.csv", f"/patients/{patient}/export"):
            admin.get(path).raise_for_status()
        eventually(lambda: len(platform.events("PG")) == 3)
        admin.do(f"/patients/{patient}/erase", number="PG")
        assert "No open alerts" in admin.reads("/")
