"""A real clinic on a real socket, and the people, devices and systems that talk to it."""

import asyncio
import html
import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.inference.replica import eventually
from wardround.home import Home
from wardround.web.listening import bind
from wardround_cli.tethered import child, ready
from wardround_clinic.accounts import program_account, setup_token
from wardround_clinic.clinic import Clinic
from wardround_clinic.mqtt import connect
from wardround_clinic.patients import PatientForm, save_patient
from wardround_clinic.server import running
from wardround_clinic.settings import Settings
from wardround_clinic.vitals.devices import Attaching, NewDevice, add_device, attach

PASSWORD = "correct horse battery"
SECRET = "whsec_" + "c2VjcmV0" * 4
TIME = "2027-01-15T08:59:00+01:00"
WELL = {"spo2": 98, "breathing_rate": 14, "pulse": 70, "temperature": 36.8, "systolic": 125}
ILL = {"spo2": 90, "breathing_rate": 26, "pulse": 115, "temperature": 38.6, "systolic": 118}


class Person(httpx.Client):
    """A browser without scripts."""

    def __init__(self, url, **options):
        options.setdefault("verify", False)
        super().__init__(base_url=url, follow_redirects=True, trust_env=False, timeout=30, **options)
        self._csrf = {}

    @property
    def csrf(self):
        if (cookies := tuple(self.cookies.values())) not in self._csrf:
            found = re.search(r'name="csrf" value="(\w+)"', self.get("/account").text)[1]
            self._csrf[cookies := tuple(self.cookies.values())] = found
        return self._csrf[cookies]

    def submit(self, path, file=None, **fields):
        files = None if file is None else {"file": ("upload", file)}
        return self.post(path, data={"csrf": self.csrf, **fields}, files=files)

    def do(self, path, file=None, **fields):
        response = self.submit(path, file, **fields)
        assert response.status_code == 200, words(response)
        return response

    def set_up(self, token):
        self.do("/setup", token=token, name="admin", password=PASSWORD, again=PASSWORD)
        return self

    def add_colleague(self, name, role="clinician", **fields):
        temporary = shown_once(self.do("/admin/accounts", name=name, role=role, **fields))
        colleague = Person(str(self.base_url))
        colleague.do("/sign-in", name=name, password=temporary)
        colleague.do("/account", current=temporary, password=PASSWORD, again=PASSWORD)
        return colleague

    def add_patient(self, number, **fields):
        fields = {"name": f"Synthetic patient {number}", "born": "1950-06-01", **fields}
        return last_id(self.do("/patients/new", number=number, **fields))

    def add_device(self, name, patient=None, since="2020-01-01T00:00", **fields):
        key = shown_once(self.do("/devices", name=name, **fields))
        if patient:
            device = re.search(rf'value="(\d+)" >{name}<', self.get(f"/patients/{patient}").text)[1]
            self.do(f"/patients/{patient}/attach", device_id=device, since=since)
        return key

    def report(self, patient, file=None, model="pneumonia", answered=True, **fields):
        report = last_id(page := self.do("/reports/new", file, patient=patient, model=model, **fields))
        if answered and "is not available now" in page.text:  # a busy machine
            eventually(lambda: "is not available now" not in self.reads(f"/reports/{report}"), 60)
        return report

    def vitals(self, key, document):
        return self.post("/api/v1/vitals", json=document, headers={"authorization": f"Bearer {key}"})

    def reads(self, path):
        return words(self.get(path))


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def shown_once(response):
    return re.search(r'id="secret">([^<]+)<', response.text)[1]


def last_id(response):
    return int(response.url.path.rpartition("/")[2])


def observation(code, value, unit, **more):
    return {
        "resourceType": "Observation",
        "status": "final",
        "effectiveDateTime": TIME,
        "code": {"coding": [{"system": "urn:local", "code": "x"}, {"system": "http://loinc.org", "code": code}]},
        "valueQuantity": {"value": value, "code": unit},
        **more,
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as trial:
        return trial.getsockname()[1]


@dataclass
class Ward:
    clinic: Clinic = None
    url: str = ""
    ahead: float = 0
    """Seconds by which the clinic's clock has been put forward."""
    admin: Person = None

    def rows(self, query):
        with self.clinic.reading() as db:
            return db.execute(query).all()


@contextmanager
def ward(home, site=None, set_up=True, **settings):
    """A clinic in a thread of this process, so that a test can move its clock."""
    settings.setdefault("inference_url", f"http://127.0.0.1:{free_port()}")
    here, started, stop = Ward(), threading.Event(), threading.Event()
    here.clinic = Clinic(Settings(Home(home).folder("clinic"), **settings), site, lambda: time.time() + here.ahead)

    async def serve():
        async with running(here.clinic, bind("127.0.0.1", 0, ""), None) as here.url:
            started.set()
            await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        assert started.wait(30)
        with Person(here.url) as here.admin:
            if set_up and (token := setup_token(here.clinic)):
                here.admin.set_up(token)
            elif set_up:
                here.admin.do("/sign-in", name="admin", password=PASSWORD)
            yield here
    finally:
        stop.set()
        thread.join()
        here.clinic.database.close()


def monitors(home, count):
    """Puts a device, monitor-N, on each of so many new patients, SYN-N. Returns the keys."""
    clinic = Clinic(Settings(Home(home).folder("clinic")))
    user, keys = program_account(clinic, "Simulator"), []
    for n in range(count):
        patient = save_patient(
            clinic, user, PatientForm(name=f"Synthetic patient {n}", number=f"SYN-{n}", born="1950-06-01")
        )
        device, key = add_device(clinic, NewDevice(name=f"monitor-{n}"))
        attach(clinic, user, patient, Attaching(device_id=device, since="2020-01-01T00:00Z"))
        keys.append(key)
    clinic.database.close()
    return keys


@contextmanager
def clinic_process(home, *options, port=0):
    """`wardround clinic run`. Yields the process, and what it printed."""
    if "--inference-url" not in options:
        options = (*options, "--inference-url", f"http://127.0.0.1:{free_port()}")
    with (
        (home / "clinic.log").open("ab") as log,
        child("clinic", "run", "--home", home, "--port", port, *options, log=log) as process,
    ):
        yield process, ready(process, "the clinic")


@contextmanager
def mosquitto(folder, port, *settings):
    """With no persistence, so that a kill makes it forget everything."""
    lines = (f"listener {port} 127.0.0.1", "set_tcp_nodelay true", *(settings or ["allow_anonymous true"]))
    (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
    program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
    with subprocess.Popen([program, "-c", folder / "mosquitto.conf"], stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def subscribed(url, topic):
    """Yields an MQTT client, and the list to which it adds each message."""
    client, messages, listening = connect(url, None), [], threading.Event()
    client.on_connect, client.on_subscribe = lambda *_: client.subscribe(topic, 1), lambda *_: listening.set()
    client.on_message = lambda _client, _data, message: messages.append(json.loads(message.payload))
    client.loop_start()
    try:
        assert listening.wait(15)
        yield client, messages
    finally:
        client.disconnect()
        client.loop_stop()


class Platform(ThreadingHTTPServer):
    """The host platform's webhook."""

    def __init__(self, certificate=None):
        self.status, self.taken, self.refused = 204, [], 0
        super().__init__(("127.0.0.1", 0), _Hook)
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}/alerts"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def events(self, patient=None):
        events = [json.loads(body) for _, body, _ in self.taken]
        return [event for event in events if patient in (None, event["data"]["patient"])]


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(length := int(self.headers["content-length"])), self.server.status
        if status < 300 and len(body) == length:
            self.server.taken.append((dict(self.headers), body, time.time()))
        else:
            self.server.refused += 1
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
