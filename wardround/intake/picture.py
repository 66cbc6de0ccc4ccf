"""A decoded picture, and the one resampling that brings every format to a model's size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from wardround.arrays import Array, Pixels
from wardround.errors import InputError, TooLargeError
from wardround.intake.population import Tags

MAX_PIXELS = 65_000_000
"""Above a stitched whole-spine radiograph, a mammogram or a 50-megapixel photograph."""
NO_TAGS = Tags()

Fit = Callable[[tuple[int, int]], tuple[int, int, int]]
"""From a picture's width and height to the height, width and channels wanted."""


@dataclass(frozen=True, slots=True)
class Picture:
    pixels: Pixels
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


def block_side(size: tuple[int, int], fit: Fit) -> int:
    """The side of the blocks that are averaged first: the largest that JPEG offers and that leaves enough pixels."""
    height, width, _ = fit(size)
    room = min(size[0] // width, size[1] // height)
    return 8 if room >= 8 else 4 if room >= 4 else 2 if room >= 2 else 1


def resample(image: Image.Image, fit: Fit, size: tuple[int, int] | None = None, done: int = 1) -> Pixels:
    """Averages blocks, then resizes. A JPEG decoder can do the first step itself, so all formats agree.

    If a decoder has shrunk the picture already, `size` is its full size and `done` is by how much.
    """
    size = size or image.size
    height, width, channels = fit(size)
    mode = "L" if channels == 1 or image.mode in ("L", "LA", "1") else "RGB"
    if image.has_transparency_data:
        # What is transparent shows the black of a viewer's background.
        layer = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        image = Image.new(mode, layer.size)
        image.paste(layer.convert(mode), mask=layer.getchannel("A"))
    elif image.mode != mode:
        image = image.convert(mode)
    side = block_side(size, fit)
    blocks = image.reduce(side // done) if side > done else image
    # The last blocks may lie partly outside the picture.
    small = blocks.resize((width, height), Image.Resampling.BILINEAR, (0, 0, size[0] / side, size[1] / side))
    pixels = np.frombuffer(small.tobytes(), np.uint8).reshape(height, width, -1)
    return pixels if pixels.shape[2] == channels else pixels.repeat(channels, axis=2)


def eight_bit(samples: Array) -> Image.Image:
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
