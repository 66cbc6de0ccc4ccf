"""Decodes a DICOM file's one frame to its stored samples, in any usual transfer syntax."""

import struct
from typing import NamedTuple

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import pixel_array

from wardround.arrays import Array
from wardround.cores import usable_cores
from wardround.errors import InputError
from wardround.intake.raster import check_scans, shrunk_jpeg

_PROGRESSIVE, _LOSSLESS, _LS = 0xC2, 0xC3, 0xF7
_END = b"\xff\xd9"


class Frame(NamedTuple):
    samples: Array
    """Rows x columns (x 3). Unused high bits may hold anything, and the sign may not have been extended."""
    rgb: bool = False
    """Whether the decoder has turned the colours to RGB, whatever the header calls them."""
    shrunk: int = 1


def decode_frame(header: Dataset, shrink: int) -> Frame:
    """A decoder that can do so cheaply shrinks the frame, by at most `shrink`."""
    syntax = header.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes:
        return Frame(pixel_array(header, raw=True, index=0, view_only=True, correct_unused_bits=False))
    if syntax not in (
        *uid.JPEGTransferSyntaxes,
        *uid.JPEGLSTransferSyntaxes,
        *uid.JPEG2000TransferSyntaxes,
        uid.RLELossless,
    ):
        raise InputError(f"the DICOM transfer syntax {syntax.name} is not supported; export the image uncompressed")
    data = next(generate_frames(header.PixelData, number_of_frames=1))
    if syntax == uid.RLELossless:
        return Frame(_run_length(data, header))
    if _END not in data[-256:]:
        raise InputError("the DICOM file's compressed image is truncated")
    # Averaging comes after the palette or the sign, so only plain grey can be shrunk first.
    plain = header.PhotometricInterpretation.startswith("MONOCHROME") and "PixelPaddingValue" not in header
    shrink = shrink if plain and not header.PixelRepresentation else 1
    return _jpeg(data, header, shrink) if data.startswith(b"\xff\xd8") else _jpeg2000(data, header)


def _check_layout(header: Dataset, columns: int, rows: int, samples: int) -> None:
    """Only the header's size has been held to the limit, and a decoder believes the compressed image's own."""
    if (columns, rows, samples) != (header.Columns, header.Rows, header.SamplesPerPixel):
        raise InputError(
            f"the DICOM file is damaged: its header says {header.Columns} x {header.Rows} x {header.SamplesPerPixel} "
            f"samples, but its compressed image has {columns} x {rows} x {samples}"
        )


def _run_length(data: bytes, header: Dataset) -> Array:
    """Each byte of each sample is a plane of its own, most significant first."""
    width, count = header.BitsAllocated // 8, header.Rows * header.Columns
    planes, *starts = struct.unpack_from("<16I", data)
    if planes != width * header.SamplesPerPixel or width not in (1, 2, 4):
        raise InputError("the DICOM file is damaged: its run-length planes do not fit its header")
    merged = np.empty((count, header.SamplesPerPixel, width), np.uint8)
    for plane, (start, end) in enumerate(zip(starts[:planes], [*starts[1:planes], len(data)], strict=True)):
        unpacked = imagecodecs.packbits_decode(data[start:end], out=count + header.Rows + 128)
        merged[:, plane // width, width - 1 - plane % width] = np.frombuffer(unpacked, np.uint8, count)
    samples = merged.view(f"<u{width}").reshape(header.Rows, header.Columns, -1)
    return samples[..., 0] if header.SamplesPerPixel == 1 else samples


def _jpeg(data: bytes, header: Dataset, shrink: int) -> Frame:
    at, marked = 2, False
    while not (0xC0 <= (process := data[at + 1]) <= 0xC3 or process == _LS):
        length = int.from_bytes(data[at + 2 : at + 4])
        # The decoder heeds a JFIF or Adobe marker only if it is whole.
        marked |= process in (0xE0, 0xEE) and length >= 14
        at += 1 if process == 0xFF else 2 + length
        if data[at] != 0xFF or at > 2**20:
            raise InputError("the DICOM file is damaged: its JPEG image has no frame header")
    bits, rows, columns, samples = struct.unpack_from(">BHHB", data, at + 4)
    _check_layout(header, columns, rows, samples)
    if process == _LS:
        decoded = imagecodecs.jpegls_decode(data)
        return Frame(decoded if decoded.shape[:2] == (rows, columns) else np.moveaxis(decoded, 0, 2))
    if process == _PROGRESSIVE:
        check_scans(data)
    if samples == 1:
        if (
            process != _LOSSLESS
            and bits == 8
            and (small := shrunk_jpeg(data, (columns, rows), shrink, True)) is not None
        ):
            return Frame(small, shrunk=shrink)
        return Frame(imagecodecs.jpeg8_decode(data))
    if process == _LOSSLESS:
        return Frame(imagecodecs.jpeg8_decode(data, colorspace="RGB", outcolorspace="RGB"))
    # A JFIF or Adobe marker states the colours. Without one, only the DICOM header does.
    stated = None if marked else "RGB" if header.PhotometricInterpretation == "RGB" else "YCbCr"
    return Frame(imagecodecs.jpeg8_decode(data, colorspace=stated, outcolorspace="RGB"), rgb=True)


def _jpeg2000(data: bytes, header: Dataset) -> Frame:
    start = data.index(b"\xff\x4f\xff\x51")
    right, bottom, left, top, tile_width, tile_height, _, _, samples = struct.unpack_from(">8IH", data, start + 8)
    _check_layout(header, right - left, bottom - top, samples)
    if min(tile_width, tile_height) < min(32, header.Rows, header.Columns):
        raise InputError("the DICOM file is damaged: its JPEG 2000 image is cut into tiny tiles")
    # A lower resolution would be far quicker, but a wavelet is not a mean of blocks, and the answer would change.
    decoded = imagecodecs.jpeg2k_decode(data[start:], numthreads=min(usable_cores(), 4))
    return Frame(decoded, rgb=header.PhotometricInterpretation in ("YBR_RCT", "YBR_ICT"))
