"""From an image file's bytes, or raw pixels, to what a network takes."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from wardround.errors import InputError
from wardround.intake.picture import Picture, Tags, block_side, check_size, eight_bit, resample, resize
from wardround.intake.settings import ImageIntake, Population

__all__ = ["Picture", "Tags", "fit_pixels", "outside", "read_image", "to_tensor"]


def read_image(data: bytes, intake: ImageIntake) -> Picture:
    if not data:
        raise InputError("the file is empty")
    try:
        image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
        size = image.size
        check_size(*size)
        if image.format == "JPEG" and image.mode != "CMYK" and image.getexif().get(274, 1) == 1:
            side = block_side(size, intake)
            image.draft("L" if intake.channels == 1 else image.mode, (size[0] // side, size[1] // side))
            return Picture(resize(image, (size[0] / side, size[1] / side), intake))
        upright = ImageOps.exif_transpose(image)
        return Picture(resample(eight_bit(np.asarray(upright)) if upright.mode[0] in "IF" else upright, intake))
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"the file is not an image, or is truncated: {error}") from error


def fit_pixels(array: NDArray[np.generic], intake: ImageIntake) -> Picture:
    """Takes height x width, alone or with 1 to 4 channels last or first, as 0 to 255, 0.0 to 1.0 or up to 16 bits."""
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] <= 4:
        array = np.moveaxis(array, 0, 2)
    if array.dtype.kind not in "biuf" or not (array.ndim == 2 or (array.ndim == 3 and 1 <= array.shape[2] <= 4)):
        raise InputError(f"pixels must be numbers, height x width with up to 4 channels; these are {array.shape}")
    check_size(array.shape[1], array.shape[0])
    return Picture(resample(eight_bit(array), intake))


def outside(picture: Picture, population: Population) -> str | None:
    """Why a model meant for `population` should abstain on this picture, if it should."""
    if int(picture.pixels.max()) - int(picture.pixels.min()) < 8:
        return "the image is blank"
    return None


def to_tensor(pixels: NDArray[np.uint8], intake: ImageIntake) -> NDArray[np.float32]:
    """Normalises and lays out one picture's pixels, or a batch of them."""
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
