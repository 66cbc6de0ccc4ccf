"""The picture that a clinician sees, and the heat map that lies over it."""

import io
import threading

import numpy as np
from PIL import Image

from wardround.intake.image import display

LONGEST_SIDE = 1400
# A large radiograph takes hundreds of megabytes while it is decoded.
_decoding = threading.Semaphore(2)


def viewable(data: bytes) -> tuple[bytes, tuple[int, int]]:
    """A JPEG with none of the file's metadata, and its size. It is decoded as it is for the model."""
    with _decoding:
        image, file = Image.fromarray(display(data, LONGEST_SIDE)), io.BytesIO()
    image.save(file, "JPEG", quality=92)
    return file.getvalue(), image.size


def heat_map(grid: list[list[float]]) -> bytes:
    """A PNG that is clear where the map is low, and runs from amber to red where it is high."""
    coarse = Image.fromarray(np.asarray(grid, np.float32))
    heat = np.clip(np.asarray(coarse.resize((192, 192), Image.Resampling.BICUBIC)), 0, 1)
    stops = {0.25: (255, 214, 90, 0), 0.6: (255, 160, 40, 95), 1: (235, 60, 30, 150)}
    channels = [np.interp(heat, list(stops), channel) for channel in zip(*stops.values(), strict=True)]
    file = io.BytesIO()
    Image.fromarray(np.stack(channels, axis=-1).astype(np.uint8)).save(file, "PNG", compress_level=1)
    return file.getvalue()
