import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid

from tests.intake.forms import dicom, table
from wardround.errors import InputError
from wardround.intake.image import display, outside, read_image
from wardround.intake.settings import ImageIntake, Population
from wardround.study.phantom import draw_phantom

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
GREY = draw_phantom(2, False, 64)
SMALL = ImageIntake(size=32)
CHILDREN = Population(modalities=("DX",), body_parts=("CHEST",), min_age=1, max_age=5)


def levels(values, dtype=np.uint16, **tags):
    return display(dicom(np.array([values], dtype), **tags), 100)[0, :, 0].tolist()


def test_padding_is_left_out_of_the_range_and_shown_black():
    assert levels([-2000, 100, 120, 200], np.int16, PixelPaddingValue=-2000) == [0, 0, 51, 255]
    padded = {"PixelPaddingValue": 4000, "PixelPaddingRangeLimit": 4095}
    assert levels([4095, 4001, 100, 120, 200], **padded) == [0, 0, 0, 51, 255]
    assert levels([4095, 100, 200], PhotometricInterpretation="MONOCHROME1", **padded) == [0, 255, 0]


def test_windows_follow_the_standards_formulas():
    assert levels([0, 49, 50, 100, 149, 999], WindowCenter=100, WindowWidth=100) == [0, 0, 0, 129, 255, 255]
    assert levels([99, 100], WindowCenter=100, WindowWidth=1) == [0, 255]
    assert levels([75, 125], WindowCenter=100, WindowWidth=100, VOILUTFunction="SIGMOID") == [69, 186]
    assert levels([100, 200], WindowCenter=0, WindowWidth=0) == [0, 255]


def test_a_table_comes_before_a_window_and_holds_at_its_ends():
    tables = {"VOILUTSequence": table([0, 819, 4095], 10, 16), "WindowCenter": 5, "WindowWidth": 2}
    assert levels([0, 10, 11, 12, 500], **tables) == [0, 0, 51, 255, 255]


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({}, None),
        ({"Modality": "OT", "BodyPartExamined": "THORAX", "PatientAge": "018M"}, None),
        ({"BodyPartExamined": "PORT CHEST", "PatientAge": "000Y"}, None),
        ({"PatientBirthDate": "20200102", "StudyDate": "20260101"}, None),
        ({"PatientBirthDate": "19000101", "StudyDate": "20260101"}, None),
        ({"PatientBirthDate": "20200101", "StudyDate": "20260101"}, "age is over 5"),
        ({"PatientAge": "058Y"}, "age is over 5"),
        ({"PatientAge": "003W"}, "age is under 1"),
        ({"Modality": "CT"}, "modality is CT"),
        ({"BodyPartExamined": "HIP"}, "body part is HIP"),
    ],
)
def test_tags_outside_the_population_are_named(tags, reason):
    found = outside(read_image(dicom(GREY, **tags), SMALL), CHILDREN)
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("test-SR.dcm", "Comprehensive SR: a report"),
        ("dicomdirtests/DICOMDIR", "is a DICOMDIR"),
        ("examples_ybr_color.dcm", "multi-frame .* 30 frames"),
        ("waveform_ecg.dcm", "ECG"),
    ],
)
def test_what_is_not_one_picture_is_called_what_it_is(name, message):
    with pytest.raises(InputError, match=message):
        read_image((SAMPLES / name).read_bytes(), SMALL)


def test_a_video_syntax_is_named():
    with pytest.raises(InputError, match="MPEG"):
        read_image(dicom(GREY, syntax=uid.MPEG2MPML, frame=b"moving"), SMALL)


def test_a_malformed_tag_reaches_no_log():
    script = """
import logging, sys
from wardround.intake.image import display
logging.basicConfig(level="DEBUG")
display(sys.stdin.buffer.read(), 8)
"""
    data = dicom(GREY).replace(b"1.2.840.10008.5.1.4", b"a patient's secret ")
    run = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True, check=True)
    assert b"secret" not in run.stdout + run.stderr
