"""Each parser that we wrote, given a good input with a few random changes, takes it or names what is wrong."""

import base64
import hashlib
import io
import json
import os
import random
import zipfile
from collections import Counter
from importlib.resources import files

import numpy as np
import pytest

from tests import bundles
from tests.clinic.ward import TIME, WELL, observation
from wardround.bundle.archive import INDEX, MANIFEST, pack, unpack
from wardround.bundle.model import Model
from wardround.bundle.signing import verify
from wardround.errors import WardroundError
from wardround.federation.parcel import Parcel, open_parcel
from wardround.intake.row import encode, read_row
from wardround.rpc.tokens import PREFIX, read_token
from wardround.rpc.v1.enrolment_pb2 import Token
from wardround.study.loading import load_study
from wardround.study.plan import describe
from wardround.study.schema import Study
from wardround.study.typed import parse_document
from wardround_clinic.vitals.formats import read_message
from wardround_inference.protocols.open_inference import read_binary, read_listed

TRIES = 20_000 if os.environ.get("WARDROUND_TEST_PROVE") else 150
ODD = (
    None,
    True,
    0,
    -1,
    2**63,
    10**30,
    1e308,
    -0.5,
    "",
    "nan",
    "1e999",
    "\0",
    "all",
    "²",
    [],
    [[]],
    [None],
    {},
    {"": 1},
)


def with_other_bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        # A zip's directory is at its end, and every other format's head is at its start.
        at = chance.choice([1, 1, -1]) * min(int(chance.expovariate(4 / len(data))), len(data) - 1)
        data[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.choice([chance.randbytes(1), b"", b"\xff" * 4, b"[&:"])
    return bytes(data)


def with_another_value(value, chance):
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.1:
        return chance.choice(ODD)
    changed, key = value.copy(), chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del changed[key]
    else:
        changed[key] = with_another_value(value[key], chance)
    return changed


def bundle_file(chance):
    whole = bundles.signed(bundles.table_bundle())
    found = unpack(with_other_bytes(pack(whole), chance))
    verify(found, {bundles.FINGERPRINT})
    assert found.digest == whole.digest


def bundle_manifest(chance):
    """With a matching index, as anyone who may publish could make it."""
    whole = bundles.table_bundle()
    manifest = with_another_value(whole.manifest.model_dump(mode="json"), chance)
    members, file = {**whole.files, MANIFEST: json.dumps(manifest).encode()}, io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(INDEX, json.dumps({name: hashlib.sha256(data).hexdigest() for name, data in members.items()}))
        for name, data in members.items():
            archive.writestr(name, data)
    model = Model(unpack(file.getvalue()))
    intake = model.manifest.intake
    seen = model.predict(encode(read_row(bundles.ILL, intake).values, intake)[None])
    assert seen.probabilities.shape == seen.positive.shape == (1, len(model.manifest.labels.findings))


def token(chance):
    body = with_other_bytes(Token(address="hub:7443", secret=b"s" * 32).SerializeToString(), chance)
    text = base64.urlsafe_b64encode(body + hashlib.sha256(body).digest()[:4])
    read_token(PREFIX + chance.choice([text, with_other_bytes(text, chance)]).decode("latin-1"))


def study_text(chance):
    preset = files("wardround.study") / "presets" / f"{chance.choice(['heart', 'pneumonia-cnn', 'chest14'])}.yaml"
    describe(parse_document(Study, with_other_bytes(preset.read_bytes(), chance), "study.yaml"))


STUDIES = [load_study(name).model_dump(mode="json") for name in ("heart", "pneumonia-vgg16")]


def study_values(chance):
    describe(parse_document(Study, json.dumps(with_another_value(chance.choice(STUDIES), chance)).encode(), "study"))


def parcel(chance):
    whole = bytes(Parcel({"a": np.ones((2, 3), np.float32), "b": np.zeros(0, np.int64)}, "note"))
    open_parcel(np.frombuffer(with_other_bytes(whole, chance), np.uint8))


def tensor(chance):
    listed = [[chance.choice(["FP32", "UINT8", "BOOL"]), [2, 2], [[1, 0], [1, 1]]], ["BYTES", [2], ["YQ==", "Yg=="]]]
    datatype, shape, data = (
        with_another_value(x, chance) if chance.random() < 0.4 else x for x in chance.choice(listed)
    )
    if chance.random() < 0.5:
        read_listed(datatype, shape, data)
    else:
        read_binary(datatype, shape, with_other_bytes(b"\x04\0\0\0abcd" * 2, chance))


def readings(chance):
    senml = [{"bn": "", "bt": 1.8e9, "n": "pulse", "u": "beat/min", "v": 70}, {"n": "spo2", "t": -1, "v": 97}]
    fhir = {"resourceType": "Bundle", "entry": [{"resource": observation("8867-4", 70, "/min")}]}
    read_message(with_another_value(chance.choice([{"time": TIME, **WELL}, senml, fhir]), chance), 1.8e9)


@pytest.mark.parametrize(
    "parse", [bundle_file, bundle_manifest, token, study_text, study_values, parcel, tensor, readings]
)
def test_a_changed_input_is_taken_or_refused_with_a_cause(parse):
    outcomes, crashes = Counter(), {}
    for seed in range(TRIES):
        try:
            parse(random.Random(seed))
            outcomes["taken"] += 1
        except WardroundError:
            outcomes["refused"] += 1
        except Exception as error:  # noqa: BLE001
            crashes.setdefault(repr(error)[:60], seed)
    assert not crashes
    assert set(outcomes) == {"taken", "refused"}
