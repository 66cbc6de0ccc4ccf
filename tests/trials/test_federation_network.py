"""Sites in network namespaces of their own, behind a real proxy, on links that delay, lose and stop packets.

hub ── proxy ══ north, south, west          The proxy does not route, so nothing can reach a site from the hub.
"""

import fcntl
import heapq
import json
import os
import random
import select
import struct
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from loadtests.federation.consortium import Consortium, furnish
from tests import toy
from tests.commands import command
from tests.inference.replica import eventually
from tests.registry.trials import PROVE

pytestmark = pytest.mark.skipif(os.environ.get("WARDROUND_TEST_NETNS") != "1", reason="WARDROUND_TEST_NETNS is not set")
SITES = ["north", "south", "west"]
HUB, DELAY, LOSS = "10.0.0.2", 0.025, 0.01
TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


class Network:
    """Each link is a pair of TUN devices with a thread between them, since not every kernel has netem."""

    def __init__(self, stack):
        self._stack, self._far, self._stopped = stack, {}, threading.Event()
        self.cut, self.packets = set(), Counter()
        for place in ("hub", "proxy", *SITES):
            subprocess.run(["ip", "netns", "add", self._name(place)], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", self._name(place)], check=True)
            subprocess.run(
                [*self.inside(place), "sh", "-c", "ip link set lo up; echo 0 >/proc/sys/net/ipv4/ip_forward"],
                check=True,
            )
        for number, place in enumerate(("hub", *SITES)):
            near, far = self._device("proxy", f"10.0.{number}.1"), self._device(place, f"10.0.{number}.2")
            self._far |= {near: (far, place), far: (near, place)}
        (thread := threading.Thread(target=self._carry)).start()
        stack.callback(thread.join)
        stack.callback(self._stopped.set)

    def _name(self, place):
        return f"wardround-{os.getpid()}-{place}"

    def inside(self, place):
        return ["ip", "netns", "exec", self._name(place)]

    def _device(self, place, address):
        device = os.open("/dev/net/tun", os.O_RDWR)
        self._stack.callback(os.close, device)
        made = fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"wardround%d", TUN_WITHOUT_HEADER))
        name, namespace = made[:16].rstrip(b"\0").decode(), self._name(place)
        subprocess.run(["ip", "link", "set", name, "netns", namespace, "name", new := f"link{device}"], check=True)
        subprocess.run(["ip", "-n", namespace, "address", "add", f"{address}/24", "dev", new], check=True)
        subprocess.run(["ip", "-n", namespace, "link", "set", new, "up"], check=True)
        return device

    def _carry(self):
        flying, chance = [], random.Random(0)
        while not self._stopped.is_set():
            wait = max(0, flying[0][0] - time.monotonic()) if flying else 0.1
            for device in select.select(list(self._far), [], [], wait)[0]:
                packet, (far, place) = os.read(device, 1 << 16), self._far[device]
                lost = place in self.cut or (place != "hub" and chance.random() < LOSS)
                self.packets["lost" if lost else "carried"] += 1
                if not lost:
                    heapq.heappush(flying, (time.monotonic() + DELAY * (place != "hub"), far, packet))
            while flying and flying[0][0] <= time.monotonic():
                os.write(*heapq.heappop(flying)[1:])

    def wardround(self, place, *arguments, home):
        return subprocess.run(
            [*self.inside(place), *command(*arguments, "--json", home=home)], capture_output=True, text=True
        )


def test_a_study_finishes_through_a_proxy_with_delay_loss_and_a_partition(tmp_path):
    with ExitStack() as stack:
        network = Network(stack)
        consortium = stack.enter_context(Consortium(tmp_path, "tests.toy", HUB))
        consortium.start_hub(network.inside("hub"))
        rules = f"Port 3128\nConnectPort {consortium.port}\nBasicAuth nurse secret\nLogLevel Critical\n"
        (tmp_path / "proxy.conf").write_text(rules)
        proxy = stack.enter_context(
            subprocess.Popen([*network.inside("proxy"), "tinyproxy", "-d", "-c", tmp_path / "proxy.conf"])
        )
        stack.callback(proxy.kill)

        def at_hub(*arguments):
            done = network.wardround("hub", *arguments, home=consortium.home)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        for number, site in enumerate(SITES, 1):
            furnish(home := tmp_path / site)
            token = at_hub("hub", "invite", site)["token"]
            if number == 1:
                assert "cannot reach" in network.wardround(site, "site", "join", token, home=home).stderr
            joined = network.wardround(
                site, "site", "join", token, "--proxy", f"nurse:secret@10.0.{number}.1:3128", home=home
            )
            assert joined.returncode == 0, joined.stderr
            consortium.start(site, "site", home, prefix=network.inside(site))
        assert subprocess.run(
            [*network.inside("hub"), "ip", "route", "get", "10.0.1.2"], capture_output=True
        ).returncode

        (tmp_path / "study.yaml").write_text(toy.study(rounds=4, floats=50_000).model_dump_json(exclude_none=True))
        study = at_hub("study", "submit", tmp_path / "study.yaml")["id"]
        eventually(lambda: any((tmp_path / "west").glob("site/studies/*/live/state-*")), 120)
        network.cut.add("west")
        if PROVE:  # long enough for both ends to give the connection up
            eventually(lambda: time.sleep(5) or at_hub("study", "status", study)["waiting"] == {"west": "offline"}, 180)
        time.sleep(5)
        assert "west" in at_hub("study", "status", study)["waiting"]
        network.cut.clear()
        assert at_hub("study", "status", study, "--watch")["result"]["sites"] == [3] * 4
    assert network.packets["lost"] > 10
