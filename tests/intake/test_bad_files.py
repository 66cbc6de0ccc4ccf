import json
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from pydicom import uid

from tests.intake.forms import ENCODERS, dicom, lossless_forms, saved
from wardround.errors import InputError
from wardround.intake.image import read_image
from wardround.intake.settings import ImageIntake
from wardround.study.phantom import draw_phantom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GREY = draw_phantom(3, True, 64)
SMALL = ImageIntake(size=16)
FILES = lossless_forms(GREY) | {
    "JPEG": saved(GREY, "JPEG"),
    "JPEG progressive": saved(GREY, "JPEG", progressive=True),
    "HEIC": (Path(__file__).with_name("samples") / "phantom.heic").read_bytes(),
    "DICOM JPEG": dicom(GREY, syntax=uid.JPEGBaseline8Bit),
}
UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
from wardround.errors import WardroundError
from wardround.intake import dicom
from wardround.intake.image import read_image
from wardround.intake.settings import ImageIntake
from wardround.intake.table import Reading, Table
import openpyxl, psutil
cap = psutil.Process().memory_info().vms + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for file in map(Path, sys.argv[1:]):
    try:
        Table(file, Reading()) if file.suffix else read_image(file.read_bytes(), ImageIntake(size=16))
    except WardroundError as error:
        print(json.dumps([file.name, str(error)]))
"""


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"%PDF-1.7\n\x80", "a PDF"),
        (b"age,sex\n", "text, not an image"),
        (b"\x80" * 99, "not an image"),
    ],
)
def test_what_is_not_an_image_is_named(data, message):
    with pytest.raises(InputError, match=message):
        read_image(data, SMALL)


@pytest.mark.parametrize("form", FILES)
def test_a_truncated_file_is_refused(form):
    for share in (0.05, 0.5, 0.9):
        with pytest.raises(InputError, match=r"truncated|not an image|lacks"):
            read_image(FILES[form][: int(len(FILES[form]) * share)], SMALL)


@pytest.mark.parametrize(
    "syntax", [uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]
)
def test_a_truncated_image_inside_a_whole_dicom_file_is_refused(syntax):
    frame = ENCODERS[syntax](GREY, 8)
    with pytest.raises(InputError, match="truncated"):
        read_image(dicom(GREY, syntax=syntax, frame=frame[: len(frame) * 3 // 4]), SMALL)


def test_a_jpeg_with_a_hole_is_refused_though_it_ends_properly():
    with pytest.raises(InputError, match="truncated or damaged"):
        read_image(FILES["JPEG"][:500] + FILES["JPEG"][-20:], SMALL)


@pytest.mark.parametrize("form", FILES)
def test_a_corrupt_file_gives_a_picture_or_an_input_error(form):
    random = np.random.default_rng(0)
    for _ in range(12):
        data = np.frombuffer(FILES[form], np.uint8).copy()
        data[random.integers(0, 600, 3)] = random.integers(0, 256, 3)
        try:
            picture = read_image(data.tobytes(), SMALL)
        except InputError:
            continue
        assert picture.pixels.shape == SMALL.shape


def patched(data, marker, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(layout, data, data.index(marker) + offset, *values)
    return bytes(data)


def bombs():
    png = patched(saved(GREY), b"IHDR", 4, ">II", 30_000, 30_000)
    jpeg = patched(FILES["JPEG"], b"\xff\xc0", 5, ">HH", 60_000, 60_000)
    tiff = patched(saved(GREY, "TIFF"), b"\x00\x01\x04\x00", 8, "<I", 9_000_000)
    wavelet = patched(ENCODERS[uid.JPEG2000Lossless](GREY, 8), b"\xff\x51", 6, ">II", 60_000, 60_000)
    plain, deflated = dicom(GREY), dicom(GREY, syntax=uid.DeflatedExplicitVRLittleEndian)
    packer = zlib.compressobj(wbits=-15)
    zeros = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return {
        "png": (patched(png, b"IHDR", 17, ">I", zlib.crc32(png[12:29])), "megapixels"),
        "jpeg": (jpeg, "megapixels"),
        "tiff": (tiff, "megapixels"),
        "bmp": (patched(saved(GREY, "BMP"), b"BM", 18, "<ii", 40_000, 40_000), "megapixels"),
        "webp": (patched(FILES["WebP"], b"VP8L", 9, "<I", 2**28 - 1), "megapixels"),
        "heic": (patched(FILES["HEIC"], b"ispe", 8, ">II", 20_000, 20_000), "megapixels"),
        "scans": (FILES["JPEG progressive"][:-2] + b"\xff\xda\x00\x08\x01\x01\x00\x01\x3f\x00" * 9999, "scans"),
        "dicom": (dicom(GREY, Rows=60_000, Columns=60_000), "megapixels"),
        "dicom-jpeg": (dicom(GREY, syntax=uid.JPEGBaseline8Bit, frame=jpeg), "60000 x 60000"),
        "dicom-wavelet": (dicom(GREY, syntax=uid.JPEG2000Lossless, frame=wavelet), "60000 x 60000"),
        "dicom-deflated": (deflated[: 144 + deflated[140]] + zeros * 2000, "inflates"),
        "dicom-elements": (plain + b"\xe1\x7f\x10\x00LO\x00\x00" * 500_000, "elements"),
        "line.csv": (b"a," * 2**21, "a line of over"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_bombs_are_refused_by_their_limit_under_a_memory_cap(tmp_path):
    expected = {"sheet.xlsx": "would unpack"}
    for name, (data, message) in bombs().items():
        (tmp_path / name).write_bytes(data)
        expected[name] = message
    openpyxl.Workbook().save(tmp_path / "sheet.xlsx")
    with zipfile.ZipFile(tmp_path / "sheet.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2**25)
    command = [sys.executable, "-c", UNDER_A_CAP, *expected]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    refusals = dict(map(json.loads, output.splitlines()))
    assert {name: refusals.get(name) for name in expected if expected[name] not in refusals.get(name, "")} == {}
