"""A study across three hospitals, from the commands alone, as their operators would type them."""

import json
import socket
import subprocess
import zipfile
from contextlib import ExitStack, contextmanager

import httpx
import numpy as np
import pytest
from typer.testing import CliRunner

from tests.commands import command, fail
from tests.inference.replica import eventually
from wardround.errors import WardroundError
from wardround_cli.main import build

MARKER = "ZQXMARK"
STUDY = """
name: anaemia
dataset: bloods
input: {kind: table, columns: [{name: hb, unit: g/dL}, {name: age}]}
labels: {classes: [well, anaemic]}
reading: {label_column: outcome}
model: {network: linear}
training: {method: closed-form}
"""


def typed(*arguments, home):
    """In this process, which saves starting Python fifty times. Gives what the command prints."""
    done = CliRunner().invoke(build(arguments[0]), [*map(str, arguments), "--home", str(home)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def answer(*arguments, home):
    return json.loads(typed(*arguments, "--json", home=home))


@contextmanager
def running(group, home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = command(group, "run", "--json", "--metrics-port", port, *["--port", 0] * (group == "hub"), home=home)
    with (
        home.with_suffix(".log").open("ab") as log,
        subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            yield process, f"http://127.0.0.1:{port}/metrics"
        finally:
            process.terminate()
    assert process.returncode == 0, home.with_suffix(".log").read_text()


def write_table(file, seed, column="hb", labels=("well", "anaemic"), unit=1):
    hb = np.random.default_rng(seed).normal(14 - 4 * (np.arange(150) % 2))
    rows = [f"{MARKER}-{seed}-{n},{hb[n] * unit:.2f},{20 + n % 60},{labels[n % 2]}" for n in range(150)]
    file.write_text("\n".join([f"mrn,{column},age,outcome", *rows, f"{MARKER}-bad,1,2,"]))
    return file


def stored_bytes(folder):
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        yield file.read_bytes()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                yield from map(archive.read, archive.namelist())


def test_three_hospitals_join_mend_their_data_approve_and_get_the_model(tmp_path):
    hub, sites = tmp_path / "hub", [tmp_path / name for name in ("north", "south", "west")]
    (study := tmp_path / "anaemia.yaml").write_text(STUDY)
    tables = [write_table(tmp_path / f"{MARKER}{n}.csv", n) for n in range(2)]
    tables.append(write_table(tmp_path / f"{MARKER}2.csv", 2, "HGB", ("fine", f"{MARKER}low"), 10))
    with ExitStack() as stack:
        process, hub_metrics = stack.enter_context(running("hub", hub))
        address = json.loads(process.stdout.readline())["address"]
        assert "the port is busy" in fail("hub", "run", "--port", address.rpartition(":")[2], home=tmp_path / "other")
        assert "HOST:PORT" in fail(
            "hub",
            "run",
            "--port",
            0,
            "--host",
            "127.0.0.1",
            "--advertise",
            "https://localhost/",
            home=tmp_path / "other",
        )
        keys, site_metrics = {}, []
        for site, table in zip(sites, tables, strict=True):
            keys[site.name] = answer("site", "join", answer("hub", "invite", site.name, home=hub)["token"], home=site)[
                "key"
            ]
            typed("site", "add-dataset", "bloods", table, "--patient-column", "mrn", home=site)
            site_metrics.append(stack.enter_context(running("site", site))[1])
        assert {member["site"]: member["key"] for member in answer("hub", "members", home=hub)} == keys

        submitted = answer("study", "submit", study, home=hub)
        name, west = submitted["id"], sites[2]
        for site in sites:
            eventually(lambda site=site: answer("site", "studies", home=site), 60)
        shown = typed("site", "studies", home=sites[0])
        assert all(part in shown for part in (*keys.values(), submitted["digest"], "How many patients", "is masked"))
        for site in sites[:2]:
            assert answer("site", "approve", name, "--digest", submitted["digest"][:32], home=site)["patients"] == 150

        with pytest.raises(WardroundError, match=r"approved, but.*hb"):
            typed("site", "approve", name, home=west)
        mapping = ["--patient-column", "mrn", "--set", "rename.hb=HGB", "--set", "factors.hb=0.1"]
        for fault, mended in (
            ("columns", mapping),
            ("labels", [*mapping, "--set", f"merge={{well: fine, anaemic: {MARKER}low}}"]),
        ):
            eventually(lambda fault=fault: answer("study", "status", name, home=hub)["waiting"] == {"west": fault})
            assert f"waiting for west: its {fault} do not match" in typed("study", "status", name, home=hub)
            typed("site", "add-dataset", "bloods", tables[2], *mended, home=west)

        assert answer("study", "status", name, "--watch", home=hub)["version"] == 1
        assert "published" in typed("study", "list", home=hub)
        assert "name: anaemia" in typed("study", "show", name, home=hub)
        assert "masked, for a sum over 3 sites" in typed("site", "log", home=west)
        assert "NOT masked" not in typed("site", "log", home=west)
        typed("model", "promote", "anaemia", 1, home=hub)
        assert eventually(lambda: answer("model", "list", home=west))[0]["accuracy"] > 0.85
        scraped = [httpx.get(url, trust_env=False).content for url in (hub_metrics, *site_metrics)]
    assert b'wardround_site_connected{site="west"} 1.0' in scraped[0]
    assert b'wardround_site_bytes_total{direction="sent",site="north"}' in scraped[1]
    logs = [log.read_bytes() for log in tmp_path.glob("*.log")]
    assert not any(MARKER.encode() in data for data in (*scraped, *logs, *stored_bytes(hub)))
    assert any(MARKER.encode() in data for data in stored_bytes(west))


def test_the_policy_shows_what_was_set(tmp_path):
    typed("site", "add-dataset", "bloods", tmp_path, "--patient-pattern", r"^P\d+: (x|y)", home=tmp_path)
    typed("site", "policy", "--min-sites", 4, "--per-site", "--dataset", "bloods", "--epsilon", 8, home=tmp_path)
    policy = answer("site", "policy", home=tmp_path)
    assert (policy["min_sites"], policy["min_patients"], policy["per_site"], policy["unmasked"]) == (4, 20, True, False)
    assert policy["datasets"][0]["budget"] == {"epsilon": 8, "delta": 1e-4}
    assert "epsilon 8, delta 0.0001" in typed("site", "policy", home=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("site run", "has not joined a hub"),
        ("site studies", "has not joined a hub"),
        ("site join wr1_abc", "cut short or mistyped"),
        ("site join wr1_abc --proxy socks5://127.0.0.1:1", "a proxy is written"),
        ("site add-dataset a/b .", "cannot name a dataset"),
        ("site add-dataset a /absent", "does not exist"),
        ("site add-dataset a . --set renam.a=b", "did you mean 'rename'"),
        ("site add-dataset a . --patient-pattern (", "regular expression"),
        ("site policy --epsilon 3", "--dataset goes with"),
        ("site policy --dataset a --epsilon 3", "no dataset a"),
        ("site policy --dataset a --epsilon nan", "epsilon is a number"),
        ("site restore /absent", "does not exist"),
        ("hub revoke nobody", "not a site of this hub"),
        ("study submit heart", "no hub is running"),
        ("study submit heart --set federation.quorum=4 --set federation.sample=3", "cannot be met"),
        ("study show hart", "did you mean 'heart'"),
    ],
)
def test_each_mistake_gets_its_cause(tmp_path, arguments, cause):
    with pytest.raises(WardroundError, match=cause):
        typed(*arguments.split(), home=tmp_path)
