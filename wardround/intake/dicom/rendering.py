"""Stored samples to displayed levels: rescale or modality table, VOI table or window, then one inversion at most."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels.processing import apply_color_lut

from wardround.arrays import Array
from wardround.errors import InputError
from wardround.intake.dicom.frames import Frame
from wardround.intake.picture import eight_bit

_BAND = 1 << 16
"""Pixels looked up at a time: NumPy widens indices to 64 bits, and these stay in the processor's cache."""


def render(header: Dataset, frame: Frame) -> Image.Image:
    colours, samples = header.PhotometricInterpretation, frame.samples
    if colours == "PALETTE COLOR" and samples.ndim == 2:
        return eight_bit(apply_color_lut(samples, header))
    if colours in ("MONOCHROME1", "MONOCHROME2") and samples.ndim == 2:
        return Image.fromarray(_grey(header, samples))
    if samples.ndim == 3 and (frame.rgb or colours in ("RGB", "YBR_FULL", "YBR_FULL_422")):
        levels = np.ascontiguousarray(samples >> max(header.BitsStored - 8, 0), np.uint8)
        mode = "RGB" if frame.rgb or colours == "RGB" else "YCbCr"
        return Image.frombytes(mode, (header.Columns, header.Rows), levels.tobytes()).convert("RGB")
    raise InputError(f"DICOM colours {colours} with {header.SamplesPerPixel} samples a pixel are not supported")


def _grey(header: Dataset, samples: Array) -> Array:
    if samples.itemsize > 2:
        stored = samples.astype(np.float32) if samples.dtype.kind == "f" else _stored(header, samples)
        if not np.isfinite(stored).all():
            raise InputError("the DICOM image has pixels that are not finite")
        return _levels(header, stored, iter([stored]))
    # The arithmetic is done once for each possible code, and the picture is then a look-up.
    codes = samples.view(samples.dtype.str.replace("i", "u")).reshape(-1)
    stored = _stored(header, np.arange(1 << 8 * codes.itemsize))
    bands = [slice(start, start + _BAND) for start in range(0, codes.size, _BAND)]
    table = _levels(header, stored, (stored.take(codes[band]) for band in bands))
    grey = np.empty(codes.size, np.uint8)
    for band in bands:
        table.take(codes[band], out=grey[band], mode="wrap")
    return grey.reshape(samples.shape)


def _stored(header: Dataset, codes: Array) -> Array:
    """Drops unused bits, which can hold overlays, and extends the sign."""
    bits = header.BitsStored
    low_bit = 0 if header.file_meta.TransferSyntaxUID.is_compressed else (header.get("HighBit") or 0) + 1 - bits
    values = (codes.astype(np.int64) >> max(low_bit, 0)) & ((1 << bits) - 1)
    signed: Array = values - ((values >> (bits - 1)) << bits) if header.PixelRepresentation else values
    return signed


def _levels(header: Dataset, stored: Array, picture: Iterator[Array]) -> Array:
    """The grey level of each of `stored`. The picture's own values are read only if the header gives no window."""
    values = _modality(header, stored)
    inverse = header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    shown = _window(header, values)
    if shown is None:
        low, high = _extent(header, picture)
        shown = np.where(_padding(header, stored), float(inverse), (values - low) / (high - low or 1))
    shown = shown.clip(0, 1)
    levels: Array = np.rint(255 * (1 - shown if inverse else shown)).astype(np.uint8)
    return levels


def _modality(header: Dataset, stored: Array) -> Array:
    if header.get("ModalityLUTSequence"):
        return _look_up(header, header.ModalityLUTSequence[0], stored)[0]
    source = _group(header, "PixelValueTransformationSequence")
    return stored * (_first(source, "RescaleSlope") or 1.0) + (_first(source, "RescaleIntercept") or 0.0)


def _window(header: Dataset, values: Array) -> Array | None:
    source = _group(header, "FrameVOILUTSequence")
    if source.get("VOILUTSequence"):
        shown, white = _look_up(header, source.VOILUTSequence[0], values)
        return shown / white
    centre, width = _first(source, "WindowCenter"), _first(source, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    if source.get("VOILUTFunction") == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if source.get("VOILUTFunction") == "LINEAR_EXACT" or width < 1:
        return (values - centre) / width + 0.5
    return (values - centre + 0.5) / (width - 1) + 0.5 if width > 1 else 1.0 * (values > centre - 0.5)


def _extent(header: Dataset, picture: Iterator[Array]) -> tuple[float, float]:
    """With no window: the declared range if the picture fills half of it, as an export does, or else the picture's."""
    bits = header.BitsStored
    whole = np.array([0, (1 << bits) - 1]) - (1 << (bits - 1) if header.PixelRepresentation else 0)
    bands = (band[~_padding(header, band)] if "PixelPaddingValue" in header else band for band in picture)
    if header.get("ModalityLUTSequence"):
        whole = np.array([0, _look_up(header, header.ModalityLUTSequence[0], whole)[1]])
        ends = [end for band in bands if band.size for end in np.percentile(_modality(header, band), [0, 100])]
    else:
        whole = _modality(header, whole)
        ends = list(
            _modality(header, np.array([end for band in bands if band.size for end in (band.min(), band.max())]))
        )
    if not ends or bits == 8 or np.ptp(ends) >= np.ptp(whole) / 2:
        ends = list(whole)
    return float(min(ends)), float(max(ends))


def _padding(header: Dataset, stored: Array) -> Array:
    ends = [header.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    ends = [_signed(header, end) for end in ends if isinstance(end, int)]
    return (stored >= min(ends)) & (stored <= max(ends)) if ends else np.zeros(stored.shape, bool)


def _signed(header: Dataset, word: int) -> int:
    """Some writers mark a signed tag as unsigned."""
    return word - 65536 if header.PixelRepresentation and word >= 32768 else word


def _look_up(header: Dataset, item: Dataset, values: Array) -> tuple[Array, int]:
    """The table's output, and its white."""
    entries, first, bits = item.LUTDescriptor
    entries = entries % 65536 or 65536
    if isinstance(item.LUTData, bytes):
        word = "<u2" if header.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        table = np.frombuffer(item.LUTData, word if len(item.LUTData) >= 2 * entries else "u1")[:entries]
    else:
        table = np.array(item.LUTData, np.int64, ndmin=1) & 0xFFFF
    # Writers often state 16 bits for a table of 12, or the reverse.
    used = int(table.max()).bit_length()
    white = (1 << (bits if bits - 2 < used <= bits else max(used, 8))) - 1
    places = (np.rint(values) - _signed(header, first)).clip(0, len(table) - 1).astype(np.intp)
    return table[places].astype(np.float64), white


def _group(header: Dataset, keyword: str) -> Dataset:
    """Enhanced images keep their rescale and window in functional groups."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if header.get(groups) and header[groups][0].get(keyword):
            found: Dataset = header[groups][0][keyword][0]
            return found
    return header


def _first(source: Dataset, keyword: str) -> float | None:
    """Of several windows, the first is the default one."""
    value = source.get(keyword)
    value = value[0] if isinstance(value, MultiValue) else value
    if value is None or value == "":
        return None
    if not np.isfinite(found := float(value)):
        raise InputError(f"the DICOM file's {keyword} is not a finite number")
    return found
