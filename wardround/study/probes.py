"""Inputs that show no patient: for a bundle's self-test, and for checking that its guard catches what it should."""

import numpy as np
from PIL import Image, ImageDraw

from wardround.arrays import Array, Tensor
from wardround.bundle.model import Network
from wardround.intake.image import fit_pixels, to_tensor
from wardround.intake.row import tensor_shape
from wardround.intake.settings import ImageIntake, Intake
from wardround.study.phantom import draw_phantom


def probes(intake: Intake) -> Tensor:
    if intake.kind == "table":
        return np.random.default_rng(0).standard_normal((2, *tensor_shape(intake)), np.float32)
    pictures = [fit_pixels(draw_phantom(0, pneumonia), intake).pixels for pneumonia in (False, True)]
    return to_tensor(np.stack(pictures), intake)


def answers(network: Network, tensors: Tensor, output: str) -> Array:
    return np.concatenate([network.run(tensor[None])[output] for tensor in tensors])


def strangers(intake: ImageIntake) -> Tensor:
    """Noise of every grain, spots on a plain ground, and ruled pages: no medical picture looks like them."""
    random, pictures = np.random.default_rng(0), []
    for grain in (4, 6, 8, 12, 16, 32, 64, 256):
        noise = Image.fromarray(random.integers(0, 256, (grain, grain, 3), np.uint8))
        pictures.append(noise.resize((256, 256), Image.Resampling.BICUBIC))
        spot, page = Image.new("RGB", (256, 256), (220, 170, 160)), Image.new("RGB", (256, 256), "white")
        left, top, right, bottom = *random.integers(30, 110, 2), *random.integers(140, 230, 2)
        ImageDraw.Draw(spot).ellipse((left, top, right, bottom), (90, 50, 40))
        for row in range(12, 244, int(random.integers(8, 24))):
            ImageDraw.Draw(page).line((16, row, int(random.integers(120, 240)), row), "black", 3)
        pictures += [Image.blend(spot, pictures[-1], 0.2), page]
    return to_tensor(np.stack([fit_pixels(np.asarray(picture), intake).pixels for picture in pictures]), intake)
