"""From an image file's bytes, or raw pixels, to what a network takes."""

from pathlib import Path

import numpy as np
from PIL import Image

from wardround.arrays import Array, Pixels, Tensor
from wardround.errors import InputError, TooLargeError
from wardround.intake.contour import extremes, subject_mask
from wardround.intake.formats import MAX_BYTES, require_format
from wardround.intake.picture import MAX_PIXELS, Fit, Picture, check_size, eight_bit, resample
from wardround.intake.population import Tags, excluded
from wardround.intake.raster import read_raster
from wardround.intake.settings import ImageIntake, Population

__all__ = ["Picture", "Tags", "display", "fit_pixels", "outside", "read_file", "read_image", "to_tensor"]

BLANK = 1.5
"""A standard deviation, in grey levels."""


def read_image(data: bytes, intake: ImageIntake) -> Picture:
    """Raises `InputError`, and nothing else, whatever the bytes are."""
    return _cropped(_read(data, _fit(intake)), intake)


def _fit(intake: ImageIntake) -> Fit:
    """A picture that will be cropped is read at twice the size."""
    (height, width, channels), scale = intake.shape, 2 if intake.crop else 1
    return lambda _: (height * scale, width * scale, channels)


def _cropped(picture: Picture, intake: ImageIntake) -> Picture:
    if not intake.crop:
        return picture
    inside = picture.pixels[extremes(subject_mask(picture.pixels, intake.crop))]
    return Picture(resample(eight_bit(inside), lambda _: intake.shape), picture.tags)


def display(data: bytes, longest: int) -> Pixels:
    """For people: the whole picture as a model gets it, but in RGB, in proportion and at most `longest` a side."""

    def fit(size: tuple[int, int]) -> tuple[int, int, int]:
        scale = min(longest / max(size), 1)
        return max(round(size[1] * scale), 1), max(round(size[0] * scale), 1), 3

    return _read(data, fit).pixels


def _read(data: bytes, fit: Fit) -> Picture:
    kind = require_format(data)
    try:
        if kind == "DICOM":
            from wardround.intake.dicom import read_dicom

            return read_dicom(data, fit)
        return Picture(read_raster(data, kind, fit))
    except (InputError, ImportError):
        raise
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except MemoryError as error:
        raise TooLargeError(f"the {kind} file needs more memory than there is") from error
    except Exception as error:  # On damaged bytes, decoders raise errors of every class.
        raise InputError(f"the {kind} file is truncated or damaged ({str(error)[:200]})") from error


def read_file(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise TooLargeError(f"the file is over the limit of {MAX_BYTES // 2**20} MB")
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"the file cannot be opened ({error.strerror})") from error


def fit_pixels(array: Array, intake: ImageIntake) -> Picture:
    """Takes height x width, alone or with 1 to 4 channels last or first, as 0 to 255, 0.0 to 1.0 or up to 16 bits."""
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] <= 4:
        array = np.moveaxis(array, 0, 2)
    if array.dtype.kind not in "biuf" or not (array.ndim == 2 or (array.ndim == 3 and 1 <= array.shape[2] <= 4)):
        raise InputError(f"pixels must be numbers, height x width with up to 4 channels; these are {array.shape}")
    check_size(array.shape[1], array.shape[0])
    return _cropped(Picture(resample(eight_bit(array), _fit(intake))), intake)


def outside(picture: Picture, population: Population) -> str | None:
    """Why a model meant for `population` should abstain on this picture, if it should."""
    if reason := excluded(picture.tags, population):
        return reason
    # Most pictures show enough contrast in a few pixels to skip the full measure.
    sparse = picture.pixels[::8, ::8, 0]
    if sparse.max() - sparse.min() < 128 and picture.pixels.std(axis=(0, 1), dtype=np.float32).max() < BLANK:
        return "the image is blank, or has almost no contrast"
    return None


def to_tensor(pixels: Pixels, intake: ImageIntake) -> Tensor:
    """Normalises and lays out one picture's pixels, or a batch of them."""
    if intake.normalise != "per-image" and intake.normalise.order == "bgr":
        pixels = pixels[..., ::-1]
    tensor = pixels.astype(np.float32, order="C")
    if intake.normalise == "per-image":
        flat = tensor.reshape(-1, tensor.shape[-3] * tensor.shape[-2] * tensor.shape[-1])
        flat -= flat.sum(axis=1, keepdims=True) / flat.shape[1]
        # The floor of one grey level keeps a blank picture finite.
        flat /= np.maximum(np.sqrt(np.square(flat).sum(axis=1, keepdims=True) / flat.shape[1]), 1)
    else:
        tensor /= intake.normalise.divide
        tensor -= np.array(intake.normalise.mean, np.float32)
        tensor /= np.array(intake.normalise.std, np.float32)
    return np.ascontiguousarray(np.moveaxis(tensor, -1, -3)) if intake.layout == "NCHW" else tensor
