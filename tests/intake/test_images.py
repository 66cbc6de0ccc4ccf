import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from tests.intake.forms import deeper, dicom, lossless_forms, saved, turned
from wardround.errors import InputError
from wardround.intake.image import display, fit_pixels, outside, read_image, to_tensor
from wardround.intake.settings import ImageIntake, Population, Scaling
from wardround.study.phantom import draw_phantom

SAMPLES = Path(__file__).with_name("samples")
GREY = draw_phantom(1, True, 300)[:267].copy()
GREY[:40, :30] = 250  # A side marker, so that no turn or flip goes unseen.
FORMS = lossless_forms(GREY)
SMALL = ImageIntake(size=32)


def pixels(data, intake=SMALL):
    return read_image(data, intake).pixels.astype(int)


@pytest.mark.parametrize("form", FORMS)
def test_a_lossless_form_gives_exactly_the_plain_pngs_pixels(form):
    for intake in (SMALL, ImageIntake(size=(100, 60), channels=3)):
        assert np.array_equal(pixels(FORMS[form], intake), pixels(saved(GREY), intake))


@pytest.mark.parametrize("name", ["phantom.heic", "phantom-turned.heic"])
def test_heic_is_read_upright(name):
    assert np.abs(pixels((SAMPLES / name).read_bytes()) - pixels((SAMPLES / "phantom.png").read_bytes())).max() <= 1


@pytest.mark.parametrize("size", [16, 32, 50, 100, 200, 400])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_shrunk_by_its_decoder_agrees_with_its_own_pixels_as_png(size, progressive):
    jpeg, intake = saved(GREY, "JPEG", quality=90, progressive=progressive), ImageIntake(size=size)
    gap = np.abs(pixels(jpeg, intake) - pixels(saved(Image.open(io.BytesIO(jpeg))), intake))
    assert gap.max() <= 1
    assert gap.mean() < 0.2


@pytest.mark.parametrize(
    "data",
    [
        *(turned(Image.fromarray(GREY), way, "JPEG", quality=95) for way in range(2, 9)),
        *(saved(Image.fromarray(GREY).convert(mode), "JPEG", quality=95) for mode in ("RGB", "CMYK")),
        saved(GREY, "MPO", quality=95, save_all=True, append_images=[Image.new("L", (9, 9))]),
        saved(GREY, "JPEG", quality=95)[:-2] + b"\x01" * 20 + b"\xff\xd9" + b"a trailer",
        saved(GREY, "WEBP", quality=95),
        dicom(GREY, syntax=uid.JPEGBaseline8Bit),
        dicom(deeper(GREY, 12), 12, uid.JPEGExtended12Bit),
        dicom(deeper(GREY, 12), 12, uid.JPEG2000),
        dicom(GREY, syntax=uid.JPEG2000),
    ],
    ids=len,
)
def test_a_lossy_form_is_within_a_grey_level(data):
    assert np.abs(pixels(data) - pixels(saved(GREY))).mean() < 1


@pytest.mark.parametrize("form", ["JPEG", "PNG", "DICOM"])
def test_colours_keep_their_order(form):
    colour = np.full((64, 64, 3), (200, 100, 30), np.uint8)
    data = dicom(colour) if form == "DICOM" else saved(colour, form)
    assert pixels(data, ImageIntake(size=8, channels=3))[4, 4] == pytest.approx([200, 100, 30], abs=2)


def test_what_is_transparent_is_black():
    layered = np.dstack([GREY, np.full_like(GREY, 255)])
    layered[:100] = 200, 0
    assert np.array_equal(pixels(saved(layered)), pixels(saved(GREY * (np.arange(267) >= 100)[:, None])))


def test_a_second_page_is_refused_but_a_thumbnail_is_not():
    page = Image.fromarray(GREY[::8, ::8])
    with pytest.raises(InputError, match="several pages"):
        pixels(saved(GREY, "TIFF", save_all=True, append_images=[page]))
    page.encoderinfo = {"tiffinfo": {254: 1}}
    assert np.array_equal(pixels(saved(GREY, "TIFF", save_all=True, append_images=[page])), pixels(saved(GREY)))


@pytest.mark.parametrize(
    "array",
    [
        GREY,
        GREY[..., None],
        np.stack([GREY] * 3),
        GREY / 255,
        GREY.astype(np.float32),
        GREY.astype(int),
        deeper(GREY, 12),
    ],
)
def test_raw_pixels_agree_with_the_file(array):
    assert np.array_equal(fit_pixels(array, SMALL).pixels, pixels(saved(GREY)))


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((0, 5)), np.zeros((9, 9, 9)), np.full((9, 9), np.nan)])
def test_raw_pixels_that_are_no_picture_are_refused(array):
    with pytest.raises(InputError):
        fit_pixels(array, SMALL)


def test_only_a_blank_picture_is_called_blank():
    noisy = np.random.default_rng(0).integers(118, 123, (64, 64), np.uint8)
    for blank in (noisy, np.full((64, 64, 3), (255, 0, 0), np.uint8)):
        assert "blank" in outside(fit_pixels(blank, ImageIntake(size=32, channels=3)), Population())
    assert outside(fit_pixels(GREY // 8, SMALL), Population()) is None


def test_a_picture_gets_the_same_tensor_alone_and_in_a_batch():
    batch = np.stack([fit_pixels(array, SMALL).pixels for array in (GREY, GREY.T // 2, GREY * 0)])
    tensors = to_tensor(batch, SMALL)
    assert np.array_equal(tensors[1], to_tensor(batch[1], SMALL))
    assert (tensors[1].mean(), tensors[1].std()) == pytest.approx((0, 1), abs=1e-5)
    assert not tensors[2].any()


def test_each_channel_has_its_own_scaling():
    intake = ImageIntake(size=8, channels=3, normalise=Scaling(mean=(0, 0.5, 1), std=(1, 0.25, 2)), layout="NCHW")
    assert to_tensor(np.full((8, 8, 3), 255, np.uint8), intake)[:, 0, 0].tolist() == [1, 2, 0]


def test_a_picture_for_people_keeps_its_proportions():
    assert display(FORMS["PNG turned 6"], 100).shape == (89, 100, 3)
    assert np.array_equal(display(FORMS["DICOM MONOCHROME1"], 1000)[..., 0], GREY)


def test_a_network_may_take_blue_first():
    intake = ImageIntake(size=8, channels=3, normalise=Scaling(divide=1, mean=(1, 0, 0), order="bgr"))
    assert to_tensor(np.full((8, 8, 3), (10, 20, 30), np.uint8), intake)[0, 0].tolist() == [29, 20, 10]


def test_heic_pixels_outlive_the_decoders_memory():
    script = """
import sys
from wardround.intake.image import display
sys.stdout.buffer.write(display(sys.stdin.buffer.read(), 96).tobytes())
"""
    heic, scribbling = (SAMPLES / "phantom.heic").read_bytes(), os.environ | {"MALLOC_PERTURB_": "165"}
    run = subprocess.run([sys.executable, "-c", script], input=heic, env=scribbling, capture_output=True, check=True)
    assert run.stdout == display((SAMPLES / "phantom.png").read_bytes(), 96).tobytes()
