"""Recognises a file by its first bytes, whatever its name says."""

import re

from wardround.errors import InputError

HEAD = 132
MAX_BYTES = 512 * 2**20
READABLE = "JPEG, PNG, TIFF, WebP, BMP, HEIC or DICOM"

_IMAGES = re.compile(
    # DICOM comes first, as its preamble may hold a TIFF header. Old archives leave the preamble out.
    rb"(?P<DICOM>.{128}DICM|(?:DICM)?[\x02\x08]\x00[\x00-\x20]\x00(?:[A-Z]{2}|.\x00\x00\x00)|\x00\x08\x00.[A-Z]{2})"
    rb"|(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG)|(?P<TIFF>II[*+]\x00|MM\x00[*+])|(?P<WebP>RIFF.{4}WEBP)"
    rb"|(?P<BMP>BM.{12}[\x0c-\x7c]\x00\x00\x00)|(?P<HEIC>.{4}ftyp(?:he[iv][cxms]|m[is]f1))",
    re.DOTALL,
)
_OTHERS = {
    rb"%PDF": "a PDF document",
    rb"PK\x03\x04": "a zip archive or an Office document",
    rb"\x1f\x8b": "a gzip archive",
    rb"GIF8": "a GIF",
    rb".{4}ftypavi": "an AVIF",
    rb".{4}ftyp": "a video",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"\s*<": "a web page or XML",
    rb"[\t\n\r -~]+\Z": "text",
}


def image_format(data: bytes) -> str | None:
    match = _IMAGES.match(data)
    return match.lastgroup if match else None


def require_format(data: bytes) -> str:
    if found := image_format(data):
        return found
    if not data:
        raise InputError("the file is empty")
    what = next((f"{name}, " for start, name in _OTHERS.items() if re.match(start, data[:HEAD], re.DOTALL)), "")
    raise InputError(f"the file is {what}not an image in {READABLE}")
