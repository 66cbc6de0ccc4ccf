"""A ward of synthetic monitors at a fixed rate: are all readings stored, and how soon does each alert arrive?

    python -m loadtests.clinic.vitals --seconds 600 [--mqtt] [--per-message 1]

Each patient turns ill once, at moments spread over the run. Every delay counts from when the reading was due to be
sent, so a clinic that falls behind cannot hide it.
"""

import argparse
import asyncio
import json
import re
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import orjson
import psutil
import uvloop
from sqlalchemy import func, select

from tests.clinic.ward import ILL, SECRET, WELL, Person, Platform, clinic_process, free_port, monitors, mosquitto
from wardround_clinic.clinic import Clinic
from wardround_clinic.mqtt import connect
from wardround_clinic.settings import Settings
from wardround_clinic.tables import readings


class Run:
    def __init__(self, options, keys):
        self.options, self.keys, self.began = options, keys, time.time() + 2
        self.interval = len(keys) * options.per_message / options.rate
        self.count = round(options.seconds / self.interval)
        self.sent, self.acknowledged, self.waits, self.turned_ill = 0, 0, [], {}

    async def messages(self, device):
        """Yields each message when it is due. The first ill one holds the oxygen saturation, which alerts alone."""
        signs, size, share = list(WELL), self.options.per_message, device / len(self.keys)
        turn = int(share * self.count) // len(signs) * len(signs) if size == 1 else int(share * self.count)
        for number in range(self.count):
            due = self.began + (number + device * 0.618 % 1) * self.interval
            await asyncio.sleep(due - time.time())
            if number == turn:
                self.turned_ill[f"SYN-{device}"] = due
            values = ILL if number >= turn else WELL
            chosen = signs if size > 1 else [signs[number % len(signs)]]
            self.sent += size
            yield due, {"time": due} | {sign: values[sign] for sign in chosen}

    def received(self, due, receipt):
        self.acknowledged += receipt.get("stored", 0)
        self.waits.append((time.time() - due, due - self.began))

    async def by_rest(self, device, port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST /api/v1/vitals HTTP/1.1\r\nhost: clinic\r\nauthorization: Bearer {self.keys[device]}\r\n".encode()
        async for due, message in self.messages(device):
            body = orjson.dumps(message)
            writer.write(head + b"content-length: %d\r\n\r\n" % len(body) + body)
            length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
            self.received(due, orjson.loads(await reader.readexactly(int(length))))
        writer.close()

    async def by_mqtt(self, device, client):
        async for due, message in self.messages(device):
            envelope = {"key": self.keys[device], "id": str(due), "readings": message}
            client.publish(f"wardround/vitals/monitor-{device}", orjson.dumps(envelope), 1)


def watch_worklist(person, appeared, stop):
    """Polls twice a second as the page does, and notes when the list reaches each length."""
    poll = "/?poll=0"
    while not stop.wait(0.5):
        if (page := person.get(poll)).status_code == 200:
            poll = re.search(r'hx-get="(/\?poll=[^"]+)"', page.text)[1]
            total = re.search(r"(\d+) open alert", page.text)
            appeared += [time.time()] * (int(total[1]) - len(appeared) if total else 0)


def spread(seconds):
    figures = np.percentile(seconds or [np.inf], [50, 99, 100]) * 1000
    return dict(zip(("p50_ms", "p99_ms", "max_ms"), figures.round().tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rate", type=int, default=2000, help="readings a second")
    parser.add_argument("--devices", type=int, default=400)
    parser.add_argument("--per-message", type=int, choices=(1, len(WELL)), default=len(WELL))
    parser.add_argument("--mqtt", action="store_true", help="send through Mosquitto, and take alerts from it too")
    options = parser.parse_args()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        keys, platform, port = monitors(home, options.devices), stack.enter_context(Platform()), free_port()
        links, broker = ["--webhook-url", platform.url, "--webhook-secret", SECRET], f"mqtt://127.0.0.1:{port}"
        if options.mqtt:
            stack.enter_context(mosquitto(home, port))
            links += ["--mqtt-url", broker]
        process, opened = stack.enter_context(clinic_process(home, *links))
        person = Person(opened["clinic"]).set_up(opened["setup_token"])
        while options.mqtt and "MQTT Up to date" not in person.reads("/devices"):
            time.sleep(0.1)
        run, arrived, appeared, stop = Run(options, keys), {"webhook": {}}, [], threading.Event()
        if options.mqtt:
            client, arrived["mqtt"] = connect(broker, None), {}

            def heard(_client, _data, message):
                body = orjson.loads(message.payload)
                if "data" in body:
                    arrived["mqtt"].setdefault(body["data"]["patient"], time.time())
                else:
                    run.received(float(body["id"]), body)

            client.on_connect = lambda *_: client.subscribe([("wardround/receipts/+", 0), ("wardround/alerts/+", 1)])
            client.on_message = heard
            client.loop_start()
            stack.callback(client.loop_stop)
        watcher = threading.Thread(target=watch_worklist, args=(person, appeared, stop), daemon=True)
        watcher.start()

        async def load():
            send, target = (run.by_mqtt, client) if options.mqtt else (run.by_rest, person.base_url.port)
            await asyncio.gather(*(send(device, target) for device in range(len(keys))))

        usage = psutil.Process(process.pid)
        before = sum(usage.cpu_times()[:2])
        uvloop.run(load())
        seconds = time.time() - run.began
        time.sleep(2)
        stop.set()
        watcher.join()
        cores, memory = (sum(usage.cpu_times()[:2]) - before) / seconds, usage.memory_info().rss
        process.kill()
        process.wait()
        with Clinic(Settings(home / "clinic")).reading() as db:
            stored = db.scalar(select(func.count()).select_from(readings))
        size = (home / "clinic" / "clinic.db").stat().st_size
    for _, body, at in platform.taken:
        arrived["webhook"].setdefault(json.loads(body)["data"]["patient"], at)
    delays = {name: [at - run.turned_ill[who] for who, at in times.items()] for name, times in arrived.items()}
    delays["worklist"] = [at - due for at, due in zip(appeared, sorted(run.turned_ill.values()), strict=False)]
    result = {
        "seconds": round(seconds, 1),
        "readings_a_second": round(stored / seconds),
        "sent": run.sent,
        "acknowledged": run.acknowledged,
        "stored": stored,
        "receipt": spread([wait for wait, _ in run.waits]),
        "slowest_at_second": round(max(run.waits, default=(0, 0))[1], 1),
        "alerts_due": len(run.turned_ill),
        **{name: {"alerts": len(times), **spread(times)} for name, times in delays.items()},
        "clinic_cores": round(cores, 2),
        "clinic_mb": round(memory / 2**20),
        "bytes_a_reading": round(size / max(stored, 1)),
    }
    timely = all(len(times) == len(run.turned_ill) and max(times) <= 2 for times in delays.values())
    result["passed"] = timely and run.sent == run.acknowledged == stored and seconds < options.seconds + 2
    print(json.dumps(result))
    sys.exit(not result["passed"])


if __name__ == "__main__":
    main()
