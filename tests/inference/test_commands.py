"""`wardround serve` and `wardround diagnose`, as a user types them."""

import csv
import json
import socket

import pytest

from tests.bundles import FINGERPRINT, image_bundle, signed, xray
from tests.inference.replica import bundle_options, noise, run
from wardround.bundle.archive import pack


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    (folder / "deep").mkdir()
    files = {
        "=ill.jpeg": xray(True),
        "deep/[bold]well.jpeg": xray(False),
        "noise.png": noise(),
        "notes.txt": b"Tuesday",
    }
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    return folder


def test_a_folder_becomes_a_table_that_says_the_model_is_synthetic(replica, folder):
    done = run("diagnose", "pneumonia", folder, "--url", replica.url)
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["FINDING", "pneumonia", "normal", "abstained"]
    assert "[bold]well" in done.stdout
    assert (done.returncode, "synthetic" in done.stderr) == (0, True)


def test_one_bad_file_fails_the_command_but_not_the_others(replica, folder):
    done = run("diagnose", "pneumonia", folder / "notes.txt", folder / "=ill.jpeg", "--url", replica.url, "--json")
    bad, good = json.loads(done.stdout)
    assert (done.returncode, bad["status"], good["label"]) == (1, "error", "pneumonia")
    assert "notes.txt" in done.stderr


def test_a_table_of_rows_becomes_csv_in_which_an_abstention_has_no_number(replica, tmp_path):
    (tmp_path / "=rows.csv").write_text("Chest pain;Age;Cholesterol\nnone;40;180,5\ntypical;70;\nstabbing;70;300\n")
    done = run("diagnose", "heart", tmp_path / "=rows.csv", "--url", replica.url, "--csv")
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [(row["label"], bool(row["probability_disease"])) for row in rows] == [
        ("healthy", True),
        ("disease", True),
        ("", False),
    ]
    assert rows[0]["file"].startswith("'=rows")


def refusal(*arguments):
    done = run(*arguments)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (1, "", False)
    return done.stderr


def test_diagnose_names_what_is_wrong(replica, folder):
    assert "these are: pneumonia" in refusal("diagnose", "pneumona", folder, "--url", replica.url)
    assert "no file or folder" in refusal("diagnose", "pneumonia", folder / "absent.png")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert "wardround serve" in refusal("diagnose", "pneumonia", folder, "--url", url, "--deadline", 1)


def test_serve_names_a_busy_port_and_a_missing_certificate(replica, tmp_path):
    serve = ["serve", "--home", tmp_path, *bundle_options(tmp_path, image_bundle())]
    assert "--http-port" in refusal(*serve, "--http-port", replica.port, "--grpc-port", 0)
    assert "--grpc-port" in refusal(*serve, "--http-port", 0, "--grpc-port", replica.grpc.split(":")[1])
    assert "needs TLS" in refusal(*serve, "--host", "192.0.2.7", "--no-auth")


def test_serve_refuses_a_bundle_that_is_not_trusted_or_was_altered(tmp_path):
    packed, path = bytearray(pack(signed(image_bundle()))), tmp_path / "model.bundle"
    serve = ["serve", "--home", tmp_path, "--http-port", 0, "--grpc-port", 0, "--bundle", path]
    path.write_bytes(packed)
    assert f"--trust {FINGERPRINT}" in refusal(*serve)
    assert "has no model.tflite" in refusal(*serve, "--trust", FINGERPRINT, "--runtime", "tflite")
    packed[len(packed) // 2] ^= 1
    path.write_bytes(packed)
    assert "damaged" in refusal(*serve, "--trust", FINGERPRINT)
