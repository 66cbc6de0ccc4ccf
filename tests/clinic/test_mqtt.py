import json
import os
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.clinic.ward import ILL, SECRET, WELL, Platform, free_port, monitors, mosquitto, subscribed, ward
from tests.commands import succeed
from tests.inference.replica import eventually
from wardround.errors import InputError
from wardround_cli import local
from wardround_clinic.simulator import sender

pytestmark = pytest.mark.skipif("WARDROUND_TEST_MQTT" not in os.environ, reason="needs Mosquitto")


@contextmanager
def connected(home, url):
    with ward(home, mqtt_url=url) as here:
        eventually(lambda: here.clinic.broker_fault is None)
        yield here


def test_each_message_gets_a_receipt_that_says_what_became_of_it(tmp_path):
    keys, url = monitors(tmp_path, 2), f"mqtt://127.0.0.1:{(port := free_port())}"
    senml = [{"bt": time.time(), "n": "pulse", "v": 70}, {"n": "spo2", "v": 7}]
    with mosquitto(tmp_path, port), connected(tmp_path, url), subscribed(url, "wardround/receipts/+") as (client, got):
        for number, (body, expected) in enumerate(
            (
                ({"key": keys[0], "id": 1, "readings": senml}, {"id": 1, "status": 200, "stored": 1}),
                ({"key": keys[0], "id": "b", "readings": senml}, {"id": "b", "stored": 0, "repeated": 1}),
                ({"key": keys[1], "readings": WELL}, {"status": 401}),
                ({"key": "guess", "readings": WELL}, {"status": 401}),
                (WELL, {"status": 400}),
            )
        ):
            client.publish("wardround/vitals/monitor-0", json.dumps(body), 1)
            assert expected.items() <= eventually(lambda number=number: got[number:])[0].items()
        with pytest.raises(InputError, match="not the key"), sender(url, keys[1], "monitor-0") as send:
            send([WELL])
        simulate = ("clinic", "simulate", "--url", url, "--device", "monitor-1", "--device-key", keys[1])
        assert succeed(*simulate, "--seconds", 1, home=tmp_path) == {"stored": 14}


def test_an_alert_that_the_broker_confirmed_and_then_forgot_is_published_again(tmp_path):
    (key,), url = monitors(tmp_path, 1), f"mqtt://127.0.0.1:{(port := free_port())}"
    with mosquitto(tmp_path, port) as broker, connected(tmp_path, url) as here:
        here.admin.vitals(key, ILL)
        eventually(lambda: "MQTT Up to date" in here.admin.reads("/devices"))
        broker.kill()
        eventually(lambda: here.clinic.broker_fault)
        with mosquitto(tmp_path, port):
            eventually(lambda: here.clinic.broker_fault is None)
            with subscribed(url, "wardround/alerts/+") as (_, got):
                assert eventually(lambda: got)[0]["data"]["title"] == "NEWS2 of 9 (partial)"


def test_an_alert_that_the_broker_refuses_waits_and_the_page_says_why(tmp_path):
    (key,), port = monitors(tmp_path, 1), free_port()
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "passwords", "clinic", "p@ss"], check=True)
    (tmp_path / "acl").write_text("user clinic\ntopic read wardround/vitals/+\n")
    settings = (f"password_file {tmp_path / 'passwords'}", f"acl_file {tmp_path / 'acl'}", "user root")
    with mosquitto(tmp_path, port, *settings), connected(tmp_path, f"mqtt://clinic:p%40ss@127.0.0.1:{port}") as here:
        here.admin.vitals(key, ILL)
        eventually(lambda: "Events waiting: 1. The broker refused the alert" in here.admin.reads("/devices"))


def test_a_reading_with_no_time_that_waited_at_the_broker_is_not_taken_for_a_new_one(tmp_path):
    (key,), url = monitors(tmp_path, 1), f"mqtt://127.0.0.1:{(port := free_port())}"
    with mosquitto(tmp_path, port), subscribed(url, "wardround/receipts/+") as (client, got):
        with connected(tmp_path, url):
            pass
        for body in ({"key": key, "readings": WELL | {"time": time.time()}}, {"key": key, "readings": ILL}, WELL):
            client.publish("wardround/vitals/monitor-0", json.dumps(body), 1).wait_for_publish()
        with connected(tmp_path, url):
            eventually(lambda: len(got) == 3)
    assert [receipt["status"] for receipt in got] == [200, 503, 400]


def test_alerts_reach_a_broker_and_a_webhook_over_tls_only_if_their_authority_is_named(tmp_path):
    (key,), port, pair, authority = monitors(tmp_path, 1), free_port(), tmp_path / "pair.pem", tmp_path / "ca.pem"
    with local.registry(tmp_path) as registry:
        issued = registry.issue_for_hosts(["127.0.0.1"])
    pair.write_text(issued.key + issued.certificate)
    authority.write_text(issued.authority)
    with (
        mosquitto(tmp_path, port, f"certfile {pair}", f"keyfile {pair}", "allow_anonymous true", "user root"),
        Platform(pair) as platform,
    ):
        links = {"mqtt_url": f"mqtts://127.0.0.1:{port}", "webhook_url": platform.url, "webhook_secret": SECRET}
        with ward(tmp_path, **links) as here:
            here.admin.vitals(key, ILL)
            eventually(lambda: "CERTIFICATE_VERIFY_FAILED" in here.admin.reads("/devices"))
            eventually(lambda: "cannot be reached" in here.clinic.broker_fault)
        assert not platform.taken
        with ward(tmp_path, **links, platform_authority=authority) as here:
            eventually(lambda: platform.events() and "MQTT Up to date" in here.admin.reads("/devices"))
