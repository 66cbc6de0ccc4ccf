"""Decodes JPEG, PNG, TIFF, WebP, BMP and HEIC, upright and at their full depth."""

import io
from importlib import import_module

import numpy as np
import simplejpeg  # type: ignore[import-untyped]
from PIL import ExifTags, Image, ImageOps

from wardround.arrays import Array, Pixels
from wardround.errors import InputError, TooLargeError
from wardround.intake.picture import Fit, block_side, check_size, eight_bit, resample

MAX_SCANS = 500
"""A progressive JPEG has about ten, and each costs a pass over the whole picture."""

_PLUGINS = {"JPEG": "Jpeg", "PNG": "Png", "TIFF": "Tiff", "WebP": "WebP", "BMP": "Bmp"}
_HARMLESS = ("extraneous bytes", "JFIF", "Adobe", "Invalid SOS", "subsampling", "ICC")
_TAG = ExifTags.Base
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_raster(data: bytes, kind: str, fit: Fit) -> Pixels:
    if kind == "HEIC":
        return resample(_heic(data), fit)
    plugin = _PLUGINS[kind]
    image = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(io.BytesIO(data))
    check_size(*image.size)
    if kind == "JPEG":
        return _jpeg(data, image, fit)
    if _several(image):
        raise InputError(f"the {kind} file holds several pages or frames; save the one to diagnose by itself")
    if (samples := _deep_colour(data, image)) is not None:
        flat = eight_bit(samples)
    else:
        image.load()  # For a TIFF, this also turns it upright and drops the tag that says to.
        flat = eight_bit(np.asarray(image)) if image.mode[0] in "IF" else image
        # Pillow applies "white is zero" only up to 8 bits.
        if kind == "TIFF" and flat is not image and image.tag_v2.get(_TAG.PhotometricInterpretation) == 0:
            flat = ImageOps.invert(flat)
    turn = _turn(image)
    return resample(flat if turn is None else flat.transpose(turn), fit)


def shrunk_jpeg(data: bytes, size: tuple[int, int], side: int, grey: bool) -> Array | None:
    """The means of blocks, straight from the JPEG's coefficients. None for a sound file that is written oddly."""
    try:
        samples: Array = simplejpeg.decode_jpeg(
            data, "GRAY" if grey else "RGB", min_width=-(-size[0] // side), min_height=-(-size[1] // side)
        )
    except ValueError as error:
        # Unlike Pillow, this decoder reports a hole in the data, where Pillow would paint grey.
        if any(warning in str(error) for warning in _HARMLESS):
            return None
        raise
    return samples[..., 0] if grey else samples


def check_scans(data: bytes) -> None:
    if data.count(b"\xff\xda") > MAX_SCANS:
        raise TooLargeError(f"the JPEG file has over {MAX_SCANS} progressive scans")


def _jpeg(data: bytes, image: Image.Image, fit: Fit) -> Pixels:
    if "progressive" in image.info:
        check_scans(data)
    turn = _turn(image)
    # Blocks are counted from the upright picture's corner, so a turned one is decoded whole.
    side = block_side(image.size, fit) if turn is None else 1
    grey = fit(image.size)[2] == 1 or image.mode == "L"
    samples = None if image.mode == "CMYK" else shrunk_jpeg(data, image.size, side, grey)
    if turn is not None:
        return resample((image if samples is None else Image.fromarray(samples)).transpose(turn), fit)
    return resample(image, fit) if samples is None else resample(Image.fromarray(samples), fit, image.size, side)


def _turn(image: Image.Image) -> Image.Transpose | None:
    return _TURNS.get(image.getexif().get(_TAG.Orientation, 1))


def _several(image: Image.Image) -> bool:
    if not getattr(image, "is_animated", False):
        return False
    if image.format != "TIFF":
        return True
    image.seek(1)
    thumbnail = image.getexif().get(_TAG.NewSubfileType, 0) & 1
    image.seek(0)
    return not thumbnail


def _deep_colour(data: bytes, image: Image.Image) -> Array | None:
    """Of 16-bit colour, Pillow keeps the top byte, which is nearly black if only 12 bits are in use."""
    if image.mode not in ("RGB", "RGBA", "LA"):
        return None
    if image.format == "PNG" and data[24] == 16:
        import imagecodecs

        return imagecodecs.png_decode(data)
    if image.format == "TIFF" and np.max(image.getexif().get(_TAG.BitsPerSample, 8)) == 16:
        import imagecodecs

        samples = imagecodecs.tiff_decode(data)
        return np.moveaxis(samples, 0, 2) if image.getexif().get(_TAG.PlanarConfiguration) == 2 else samples
    return None


def _heic(data: bytes) -> Image.Image:
    import pi_heif  # type: ignore[import-untyped]

    # The file's primary picture, which libheif turns upright.
    picture = pi_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=True)
    check_size(*picture.size)
    # A copy, since a view would not keep libheif's memory alive.
    return eight_bit(np.array(picture)[:, : picture.size[0]])
