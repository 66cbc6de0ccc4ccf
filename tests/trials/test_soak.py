"""Studies, rollouts, diagnoses and vital signs at once: for an hour, and through kills, a full disk and clock jumps."""

import os
import random
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.registry.trials import PROVE, repeats, trial
from tests.trials.estate import MODEL, SITES, Estate

pytestmark = trial
MINUTES = float(os.environ.get("WARDROUND_TEST_SOAK_MINUTES", 60))
FAKETIME = os.environ.get("WARDROUND_TEST_FAKETIME")


def usage(estate):
    found = {}
    for name in estate.processes:
        with suppress(psutil.NoSuchProcess):
            family = estate.family(name)
            found[name, "MB"] = sum(one.memory_info().rss for one in family) / 1e6
            found[name, "descriptors"] = sum(one.num_fds() for one in family)
            found[name, "threads"] = sum(one.num_threads() for one in family)
    sizes = 0
    for file in estate.disk.glob("*/**/*"):
        with suppress(FileNotFoundError):
            sizes += file.stat().st_size * file.is_file()
    return found | {("disk", "MB"): sizes / 1e6}


@pytest.mark.skipif(not PROVE, reason="WARDROUND_TEST_PROVE is not set")
def test_an_hour_of_work_keeps_nothing_but_its_records(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    samples, promoted, end = [], 0, time.monotonic() + MINUTES * 60
    with Estate(disk, tmp_path / "data") as estate:
        estate.open()
        estate.ship(version := estate.published(estate.submit(3)))
        bundle = estate.run("hub", "model", "show", MODEL)["size"]
        with estate.busy(outcomes=10) as seen:
            while time.monotonic() < end:
                study = estate.submit(3, 3e-3 + version * 1e-9)  # another recipe, so that sites build a new network
                promoted += estate.ship(version := estate.published(study))
                # Each version is in four registries and a cache, and each study leaves a record at four homes.
                records = version * (5 * bundle + 4 * 30_000) + seen.versions.total() * 300 + estate.readings * 60
                samples.append(usage(estate))
                samples[-1]["disk", "MB"] -= records / 1e6
                print(version, *(f"{value:.0f}" for value in samples[-1].values()), flush=True)
    print(f"{len(samples)} studies and rollouts, of which {promoted} were promoted")
    print(f"{seen.versions.total():,} diagnoses, {estate.readings:,} readings")
    quarter, grown = len(samples) // 4, []
    for key in samples[0]:
        early, late = (
            statistics.median(one[key] for one in part) for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        print(*key, f"{early:.0f} in the second quarter, and {late:.0f} in the last")
        grown += [key] * (late > early + max(0.05 * early, 5))
    assert (seen.failures, grown) == ([], [])


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if not FAKETIME or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "none", disk]).returncode:
        pytest.skip("needs root, and WARDROUND_TEST_FAKETIME set to the path of libfaketime")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, seconds):
    """Also takes whatever room is freed meanwhile."""
    end = time.monotonic() + seconds
    with (disk / "ballast").open("ab", buffering=0) as ballast:
        while time.monotonic() < end:
            with pytest.raises(OSError, match="No space"):  # noqa: PT012
                while True:
                    ballast.write(bytes(1 << 16))
            time.sleep(0.2)
    (disk / "ballast").unlink()


@pytest.mark.timeout(1800)
def test_kills_a_full_disk_and_a_jumping_clock_change_no_result_and_fail_no_diagnosis(small_disk, tmp_path):
    chance, clock = random.Random(0), tmp_path / "clock"
    variables = {"LD_PRELOAD": FAKETIME, "FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_CACHE_DURATION": "1"}
    variables |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1"}

    def jump(hours):
        Path(draft := f"{clock}.new").write_text(f"{hours:+}h\n")
        Path(draft).replace(clock)
        time.sleep(1.5)
        told = subprocess.check_output(["date", "+%s"], env=os.environ | variables)
        assert int(told) == pytest.approx(time.time() + hours * 3600, abs=60)

    def kill(name):
        if name == "worker":
            return estate.family("inference")[1].kill()
        estate.processes[name].kill()
        estate.processes[name].wait()
        return estate.start(name)

    jump(0)
    with Estate(small_disk, tmp_path / "data", variables) as estate:
        estate.open()
        rounds = 2 * repeats(15)
        estate.ship(estate.published(estate.submit(rounds)))
        faults = [(fill, small_disk, 6), (jump, -14), (kill, "hub"), (kill, "north"), (kill, "worker"), (jump, 30)]
        kills = [(kill, name) for name in chance.choices(["hub", *SITES, "worker", "clinic"], k=12 * PROVE)]
        faults += chance.sample([*faults, *kills], len(faults + kills)) if PROVE else []
        with estate.busy() as seen:
            study = estate.submit(rounds)
            for point, (fault, *arguments) in zip(
                sorted(chance.uniform(0.05, 0.8) for _ in faults), faults, strict=True
            ):
                estate.until(study, lambda status, point=point: status.done >= point)
                fault(*arguments)
            assert estate.published(study) == 2
            jump(0)
            estate.run("hub", "model", "promote", MODEL, 2)
            estate.until_served(lambda served: 2 in served["versions"])
            for fault, *arguments in faults[:5]:
                fault(*arguments)
            estate.until_served(lambda served: served["version"] == 2)
        first, second = (estate.run("hub", "model", "show", MODEL, n)["manifest"] for n in (1, 2))
        assert all(estate.run(home, "audit", "verify")["ok"] for home in ("hub", *SITES))
        with closing(sqlite3.connect(small_disk / "north" / "clinic" / "clinic.db")) as db:
            [stored] = db.execute("SELECT count(*) FROM readings").fetchone()
    print(f"{len(faults) + 5} faults, {seen.versions.total():,} diagnoses, {estate.readings:,} readings with a receipt")
    assert (first["calibration"], first["evaluation"]["test"]) == (second["calibration"], second["evaluation"]["test"])
    assert (seen.failures, sorted(seen.versions)) == ([], [1, 2])
    assert stored >= estate.readings > 0
