import csv
import io
import math

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.commands import succeed
from wardround.intake.contour import measure
from wardround.intake.image import fit_pixels, read_image
from wardround.intake.settings import ImageIntake
from wardround.study.phantom import write_phantoms


def disc(box, size=200, ink=220, paper=10):
    picture = Image.new("L", (size, size), paper)
    ImageDraw.Draw(picture).ellipse(box, ink)
    ImageDraw.Draw(picture).rectangle((2, 2, 5, 5), ink)  # a side marker
    return picture


def png(picture):
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(("crop", "ink", "paper"), [("bright", 220, 10), ("dark", 40, 200)])
def test_a_subject_is_cropped_alike_wherever_it_lies_and_however_it_arrives(crop, ink, paper):
    intake = ImageIntake(size=64, crop=crop)
    small, large = disc((20, 90, 119, 189), 200, ink, paper), disc((30, 20, 189, 179), 200, ink, paper)
    first, second = (read_image(png(each), intake).pixels.astype(int) for each in (small, large))
    assert np.abs(first - second).mean() < 8
    assert np.mean(np.abs(first - ink) < np.abs(first - paper)) == pytest.approx(math.pi / 4, abs=0.03)
    assert np.array_equal(fit_pixels(np.asarray(small), intake).pixels, first)


def test_a_disc_measures_as_geometry_says():
    found = measure(np.asarray(disc((50, 30, 149, 129)))[..., None], "bright")
    expected = {"left": 50, "top": 30, "width": 100, "area": 2500 * math.pi, "aspect_ratio": 1, "solidity": 1}
    expected |= {"extent": math.pi / 4, "mean_intensity": 220}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.03)
    assert found["perimeter"] == pytest.approx(100 * math.pi, rel=0.05)


@pytest.mark.parametrize("crop", ["bright", "dark"])
def test_any_picture_has_an_outline(crop):
    random = np.random.default_rng(0)
    for share in (0, 0.001, 0.02, 0.5, 1):
        for _ in range(10):
            pixels = (255 * (random.random((*random.integers(8, 40, 2), 1)) < share)).astype(np.uint8)
            assert fit_pixels(pixels, ImageIntake(size=16, crop=crop)).pixels.shape == (16, 16, 1)
            found = measure(pixels, crop)
            assert 0 < found["extent"] <= 1
            assert 0 < found["solidity"] <= 1


def test_data_check_saves_each_pictures_measurements(tmp_path):
    (data := tmp_path / "data").mkdir()
    write_phantoms(data, 6, size=48)
    shown = succeed("data", "check", "pneumonia-synthetic", data, "--contours", tmp_path / "c.csv", home=tmp_path)
    rows = list(csv.DictReader((tmp_path / "c.csv").read_text().splitlines()))
    assert len(rows) == shown["cases"]
    assert {row["labels"] for row in rows} == {"normal", "pneumonia"}
    assert all(0 < float(row["area"]) <= 64 * 64 for row in rows)
