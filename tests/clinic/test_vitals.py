import base64
import hashlib
import hmac
import re
import time
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from tests.clinic.ward import ILL, SECRET, WELL, Platform, observation, shown_once, ward
from tests.inference.replica import eventually
from wardround_clinic.tables import alerts, devices, readings


@pytest.fixture(scope="module")
def clinic(tmp_path_factory, platform):
    with ward(tmp_path_factory.mktemp("home"), webhook_url=platform.url, webhook_secret=SECRET) as here:
        yield here


def monitored(clinic, name, patience=10_000, **fields):
    patient = clinic.admin.add_patient(name, **fields)
    return patient, clinic.admin.add_device(name, patient, patience=patience)


def alerts_of(clinic, patient):
    return clinic.rows(select(alerts).where(alerts.c.patient_id == patient).order_by(alerts.c.id))


def stored(clinic, patient):
    return [row.value for row in clinic.rows(select(readings).where(readings.c.patient_id == patient).order_by("at"))]


def device_id(clinic, name):
    return clinic.rows(select(devices.c.id).where(devices.c.name == name))[0].id


def test_a_receipt_counts_what_was_stored_repeated_and_rejected(clinic):
    patient, key = monitored(clinic, "receipt")
    at = time.time()
    first = clinic.admin.vitals(key, [{"time": at, "pulse": 70}, {"time": at, "pulse": 70}, {"spo2": 300}]).json()
    assert (first["stored"], first["repeated"], [one["item"] for one in first["rejected"]]) == (1, 1, [2])
    assert clinic.admin.vitals(key, {"time": at, "pulse": 70}).json() == {"stored": 0, "repeated": 1, "rejected": []}
    conflict = clinic.admin.vitals(key, {"time": at, "pulse": 170})
    assert conflict.status_code == 422
    assert "already stored" in conflict.text
    assert stored(clinic, patient) == [70]
    assert not alerts_of(clinic, patient)


def test_a_chart_keeps_the_extremes_of_readings_that_came_apart(clinic):
    patient, key = monitored(clinic, "chart")
    minute = time.time() // 60 * 60 - 600
    for second, pulse in enumerate((70, 55, 88, 71)):
        clinic.admin.vitals(key, {"time": minute + second, "pulse": pulse})
    assert "Pulse 71/min Range 55/min to 88/min" in clinic.admin.reads(f"/patients/{patient}/vitals")


def test_a_replaced_or_revoked_key_stops_at_once(clinic):
    patient, old = monitored(clinic, "keys")
    assert clinic.admin.vitals(old, {"pulse": 61}).status_code == 200
    new = shown_once(clinic.admin.do(f"/devices/{device_id(clinic, 'keys')}/key"))
    assert [clinic.admin.vitals(key, {"pulse": 62}).status_code for key in (old, "guess", new)] == [401, 401, 200]
    clinic.admin.do(f"/devices/{device_id(clinic, 'keys')}/revoke")
    assert clinic.admin.vitals(new, {"pulse": 63}).status_code == 401
    assert stored(clinic, patient) == [61, 62]


def test_a_late_reading_goes_to_whoever_wore_the_device_then(clinic):
    (first, key), second = monitored(clinic, "moved"), clinic.admin.add_patient("second")
    device, worn = device_id(clinic, "moved"), clinic.clinic.now()
    assert clinic.admin.submit(f"/patients/{second}/attach", device_id=device).status_code == 409
    clinic.admin.do(f"/patients/{first}/detach", device_id=device)
    clinic.ahead += 10
    assert (
        clinic.admin.submit(f"/patients/{second}/attach", device_id=device, since="2021-01-01T00:00").status_code == 400
    )
    clinic.admin.do(f"/patients/{second}/attach", device_id=device)
    message = [{"time": worn - 1, "pulse": 61}, {"time": worn + 5, "pulse": 62}, {"time": worn + 20, "pulse": 63}]
    (between,) = clinic.admin.vitals(key, message).json()["rejected"]
    assert "not on a patient" in between["reason"]
    assert (stored(clinic, first), stored(clinic, second)) == ([61], [63])


def test_a_slow_clock_is_forgiven_for_a_few_minutes(clinic):
    key = clinic.admin.add_device("slow", patient := clinic.admin.add_patient("slow"), since="")
    clinic.admin.vitals(key, [{"time": clinic.clinic.now() - ago, "pulse": ago // 4} for ago in (400, 240)])
    assert stored(clinic, patient) == [60]


def test_an_observation_about_another_patient_is_rejected(clinic):
    _, key = monitored(clinic, "subject")
    for number, status in (("somebody-else", 422), ("SUBJECT", 200)):
        about = {"subject": {"identifier": {"value": number}}, "effectiveDateTime": datetime.now(UTC).isoformat()}
        assert clinic.admin.vitals(key, observation("8867-4", 72, "/min", **about)).status_code == status


def test_old_and_overtaken_readings_are_kept_without_an_alert_but_a_recent_dip_raises_one(clinic):
    patient, key = monitored(clinic, "late")
    now = time.time()
    for ago, values in ((5 * 3600, ILL), (100, WELL), (200, ILL)):
        assert clinic.admin.vitals(key, {"time": now - ago, **values}).json()["stored"] == 5
    assert not alerts_of(clinic, patient)
    clinic.admin.vitals(key, [{"time": now, **WELL}, {"time": now - 50, **ILL}])
    assert [alert.title for alert in alerts_of(clinic, patient)] == ["NEWS2 of 9 (partial)"]


def test_children_and_patients_marked_so_are_not_scored(clinic):
    child = {"born": f"{datetime.now(UTC) - timedelta(days=365 * 15):%F}"}
    for name, fields in (("child", child), ("pregnant", {"news2_scale": 0})):
        patient, key = monitored(clinic, name, **fields)
        clinic.admin.vitals(key, ILL)
        assert not alerts_of(clinic, patient)
        assert "NEWS2 is not scored for this patient" in clinic.admin.reads(f"/patients/{patient}/vitals")


def test_an_alert_does_not_repeat_while_open_but_escalates(clinic, platform):
    patient, key = monitored(clinic, "course")

    def send(values):
        clinic.ahead += 1
        assert clinic.admin.vitals(key, values).json()["stored"]

    for _ in range(3):
        send({"spo2": 90})
    (alert,) = alerts_of(clinic, patient)
    clinic.admin.do(f"/alerts/{alert.id}/acknowledge", level=1)
    send(ILL)
    send(ILL)
    clinic.admin.do(f"/alerts/{alert.id}/close", level=1)
    (alert,) = alerts_of(clinic, patient)
    assert (alert.level, alert.acknowledger_id, alert.closed) == (3, None, None)
    clinic.admin.do(f"/alerts/{alert.id}/close", level=3)
    eventually(lambda: len(platform.events("course")) == 4)
    send(ILL)
    eventually(lambda: len(platform.events("course")) >= 5)
    kinds = [event["type"].removeprefix("alert.") for event in platform.events("course")]
    assert kinds == ["raised", "acknowledged", "escalated", "closed", "raised"]


def test_the_worklist_answers_a_poll_only_when_it_has_changed(clinic):
    _, key = monitored(clinic, "polled")
    poll = re.search(r'hx-get="(/\?poll=[^"]+)"', clinic.admin.get("/").text)[1]
    assert clinic.admin.get(poll).status_code == 204
    clinic.admin.vitals(key, ILL)
    assert "Synthetic patient polled" in clinic.admin.reads(poll)
    assert "Synthetic patient polled" not in clinic.admin.reads("/?whose=mine")


def test_a_silent_device_alerts_until_it_gives_a_usable_reading(clinic):
    patient, key = monitored(clinic, "silent", patience=2)
    clinic.ahead += 121
    clinic.admin.vitals(key, {"pulse": 0})
    assert [alert.title for alert in eventually(lambda: alerts_of(clinic, patient))] == ["Device silent is silent"]
    clinic.admin.vitals(key, WELL)
    assert [alert.closed is None for alert in alerts_of(clinic, patient)] == [False]


def test_the_outbox_outlasts_a_failing_webhook_and_a_restart_and_signs_what_it_sends(tmp_path):
    with Platform() as platform:
        platform.status, links = 500, {"webhook_url": platform.url, "webhook_secret": SECRET}
        with ward(tmp_path, **links) as here:
            here.admin.vitals(monitored(here, "outbox")[1], ILL)
            here.admin.do("/alerts/1/close", level=3)
            eventually(lambda: "Events waiting: 2. The webhook answered 500" in here.admin.reads("/devices"))
        platform.status = 204
        with ward(tmp_path, **links):
            eventually(lambda: len(platform.taken) == 2)
    assert [event["type"] for event in platform.events()] == ["alert.raised", "alert.closed"]
    headers, body, _ = platform.taken[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.new(b"secret" * 4, signed, hashlib.sha256).digest()
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
    assert b"Synthetic patient" not in body


def test_nothing_is_acknowledged_that_could_not_be_stored(tmp_path):
    with ward(tmp_path) as here:
        patient, key = monitored(here, "faulty")
        with here.clinic.writing() as db:
            db.exec_driver_sql("CREATE TRIGGER fault BEFORE INSERT ON alerts BEGIN SELECT RAISE(ABORT, 'no'); END")
        message = {"time": time.time(), **ILL}
        assert here.admin.vitals(key, message).status_code == 503
        assert stored(here, patient) == []
        with here.clinic.writing() as db:
            db.exec_driver_sql("DROP TRIGGER fault")
        assert here.admin.vitals(key, message).json()["stored"] == 5
        assert alerts_of(here, patient)


def test_readings_raise_alerts_after_the_clock_is_put_back(tmp_path):
    with ward(tmp_path) as here:
        patient, key = monitored(here, "clock")
        here.admin.vitals(key, WELL)
        here.ahead = -7200
        here.admin.vitals(key, ILL)
        assert [alert.rule for alert in alerts_of(here, patient)] == ["news2"]
