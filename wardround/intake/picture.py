"""A decoded picture, and the one resampling that brings every format to a model's size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from wardround.errors import InputError, TooLargeError
from wardround.intake.settings import ImageIntake

MAX_PIXELS = 80_000_000
"""Above a stitched whole-spine radiograph, a mammogram or a 50-megapixel photograph."""


@dataclass(frozen=True, slots=True)
class Tags:
    """What a DICOM file says about its subject. Other formats say nothing."""

    patient: str | None = None
    modality: str | None = None
    body_part: str | None = None
    age: float | None = None
    sex: str | None = None


NO_TAGS = Tags()


@dataclass(frozen=True, slots=True)
class Picture:
    pixels: NDArray[np.uint8]
    """Height, width and channels, at the model's size."""
    tags: Tags = NO_TAGS


def check_size(width: int, height: int) -> None:
    """Called with what a header claims, before any memory is spent on it."""
    if width < 1 or height < 1:
        raise InputError("the image has no pixels")
    if width * height > MAX_PIXELS or max(width, height) > 65_535:
        raise TooLargeError(
            f"the image is {width} x {height} pixels; the limit is {MAX_PIXELS // 10**6} megapixels, and 65535 a side"
        )


def block_side(size: tuple[int, int], intake: ImageIntake) -> int:
    """The side of the blocks that are averaged first: the largest that JPEG offers and that leaves enough pixels."""
    height, width, _ = intake.shape
    room = min(size[0] // width, size[1] // height)
    return 8 if room >= 8 else 4 if room >= 4 else 2 if room >= 2 else 1


def resample(image: Image.Image, intake: ImageIntake) -> NDArray[np.uint8]:
    """Averages blocks, then resizes. A JPEG decoder can do the first step itself, so all formats agree."""
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        # What is transparent shows the black of a viewer's background.
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size)
        image.paste(layer, mask=layer)
    if image.mode != "L" and (intake.channels == 1 or image.mode != "RGB"):
        image = image.convert("L" if intake.channels == 1 else "RGB")
    side = block_side(image.size, intake)
    return resize(image.reduce(side) if side > 1 else image, (image.width / side, image.height / side), intake)


def resize(blocks: Image.Image, extent: tuple[float, float], intake: ImageIntake) -> NDArray[np.uint8]:
    """The second step. `extent` is the picture's size in blocks, of which the last may be partly outside it."""
    height, width, channels = intake.shape
    small = blocks.resize((width, height), Image.Resampling.BILINEAR, (0, 0, *extent))
    pixels = np.frombuffer(small.tobytes(), np.uint8).reshape(height, width, -1)
    return pixels if pixels.shape[2] == channels else pixels.repeat(channels, axis=2)


def eight_bit(samples: NDArray[np.generic]) -> Image.Image:
    """Height x width (x 1 to 4 channels) of any depth. A 16-bit file often holds fewer bits: those in use count."""
    if samples.ndim == 3 and samples.shape[2] == 1:
        samples = samples[..., 0]
    if samples.dtype == np.uint8:
        return Image.fromarray(samples)
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        image = eight_bit(samples[..., :-1])
        image.putalpha(eight_bit(samples[..., -1]))
        return image
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all() or max(-low, high) > 2**32:
        raise InputError("the image has pixels that are not finite, or are beyond 32 bits")
    if low >= 0:
        unit = samples.dtype.kind in "fb" and high <= 1
        low, high = 0, 1 if unit else 2 ** max(8, int(high).bit_length()) - 1
    levels = samples.astype(np.float32)
    levels -= low
    levels *= 255 / (high - low or 1)
    return Image.fromarray(np.rint(levels, out=levels).clip(0, 255, out=levels).astype(np.uint8))
