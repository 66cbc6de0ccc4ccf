"""Changes a training picture as another machine, radiographer or archive might have."""

import math

import numpy as np
from PIL import Image, ImageFilter

from wardround.arrays import Pixels
from wardround.intake.settings import ImageIntake
from wardround.study.recipe import Augmentation

SOMETIMES, TURNED, CROPPED = 0.3, 0.4, 0.85
VALIDATION_CROP = 0.6


def source_intake(intake: ImageIntake, augmentation: Augmentation) -> ImageIntake:
    """The size to decode at, so that the smallest crop still fills the network's input."""
    height, width, _ = intake.shape
    scale = min(1 / math.sqrt(augmentation.crop), 2)
    return intake.model_copy(update={"size": (round(height * scale), round(width * scale))})


def for_validation(augmentation: Augmentation) -> Augmentation:
    """Clean validation pictures score nearly perfectly under any recipe, so choices rest on a changed view."""
    return augmentation.model_copy(update={"crop": max(augmentation.crop, VALIDATION_CROP)})


def augment(source: Pixels, intake: ImageIntake, limits: Augmentation, random: np.random.Generator) -> Pixels:
    height, width, channels = intake.shape
    picture = _move(Image.fromarray(source.squeeze(2) if channels == 1 else source), limits, random)
    choice, sigma = random.random(), random.uniform(0.25, 1) * limits.blur * picture.width / width
    if limits.blur and choice < SOMETIMES:
        picture = picture.filter(ImageFilter.GaussianBlur(sigma))
    elif limits.blur and choice < 2 * SOMETIMES:
        picture = picture.filter(ImageFilter.UnsharpMask(sigma, int(random.uniform(50, 150)), 0))
    pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)).reshape(intake.shape)
    levels = np.linspace(0, 1, 256, dtype=np.float32) ** (limits.gamma ** random.uniform(-1, 1))
    levels = (levels - 0.5) * (1 + limits.contrast * random.uniform(-1, 1)) + 0.5
    toned = 255 * (levels + limits.brightness * random.uniform(-1, 1))[pixels]
    if limits.noise and random.random() < SOMETIMES:
        toned += random.uniform(0.15, 1) * limits.noise * random.standard_normal(toned.shape, np.float32)
    result: Pixels = np.clip(toned + 0.5, 0, 255).astype(np.uint8)
    return result


def _move(picture: Image.Image, limits: Augmentation, random: np.random.Generator) -> Image.Image:
    """Crop, rotation, shear, shift and flips, as one affine map from the result back to the source."""
    # Served pictures are whole and upright. A network that always sees a turn's black corners comes to need them.
    cropped, turned = random.random(2) < [CROPPED, TURNED]
    area = random.uniform(limits.crop, 1) if cropped else 1
    aspect = min(4 / 3, 1 / area) ** random.uniform(-1, 1)
    kept = np.sqrt([area * aspect, area / aspect])
    angle, shear = turned * random.uniform(-1, 1, 2) * [math.radians(limits.rotation), limits.shear]
    flips = np.where(random.random(2) < [0.5 * (limits.flip != "none"), 0.5 * (limits.flip == "both")], -1, 1)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    matrix = turn @ [[1, shear], [0, 1]] * (kept * flips)
    size = np.array(picture.size)
    centre = size * (0.5 + ((1 - kept) / 2 + turned * limits.shift) * random.uniform(-1, 1, 2))
    affine = np.column_stack([matrix, centre - matrix @ size / 2])
    # Bilinear would leave every training picture softer than those that are served.
    return picture.transform(picture.size, Image.Transform.AFFINE, affine.ravel().tolist(), Image.Resampling.BICUBIC)
