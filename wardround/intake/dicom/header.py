"""Parses a DICOM file, refuses what is not one picture, and reads the tags about its subject."""

import io
import logging
import re
import warnings
import zlib
from datetime import date

import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.filereader import read_dataset, read_preamble

from wardround.errors import InputError, TooLargeError
from wardround.intake.cells import SEXES
from wardround.intake.picture import MAX_PIXELS, check_size
from wardround.intake.population import Tags

MAX_READS = 300_000
"""Two or three for each element. A radiograph has a few hundred elements."""
MAX_INFLATED = 2 * MAX_PIXELS
PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")

_YEARS = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1, "": 1}

# pydicom's warnings quote the values of tags, which must stay out of logs.
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").propagate = False


class _Metered(io.BytesIO):
    """Stops a file made of millions of empty elements."""

    reads = 0

    def read(self, size: int | None = -1) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise TooLargeError("the DICOM file has far more elements than an image does")
        return super().read(size)


def parse(data: bytes) -> Dataset:
    stream = _Metered(data)
    read_preamble(stream, force=True)
    meta = FileMetaDataset(read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2))
    if meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
        raise InputError("this is a DICOMDIR, the index of a disc or folder; the images are the files that it lists")
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        # pydicom would inflate it without a limit.
        body = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data[stream.tell() :], MAX_INFLATED)
        if len(body) == MAX_INFLATED:
            raise TooLargeError(f"the DICOM file inflates to over {MAX_INFLATED // 10**6} MB")
        header = read_dataset(_Metered(body), False, True)
    else:
        header = pydicom.dcmread(_Metered(data), force=True)
    if not meta.get("TransferSyntaxUID"):
        big_endian = header.original_encoding[1] is False
        meta.TransferSyntaxUID = uid.ExplicitVRBigEndian if big_endian else uid.ExplicitVRLittleEndian
    header.file_meta = meta
    _require_one_picture(header)
    return header


def _require_one_picture(header: Dataset) -> None:
    kind = uid.UID(header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID") or "")
    name = kind.name.removesuffix(" Storage") if kind.keyword else "object"
    if not any(keyword in header for keyword in PIXEL_DATA):
        if "Image" in name or "Rows" in header or not kind:
            raise InputError("the DICOM file has no pixel data; it is truncated, or holds only a header")
        report = "a report, " if re.search(r"\bSR\b|PDF|CDA", name) else ""
        raise InputError(f"this is a DICOM {name}: {report}not an image")
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise InputError(f"this is a multi-frame DICOM {name} of {frames} frames; export the one frame to diagnose")
    needed = ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")
    if absent := [keyword for keyword in needed if not header.get(keyword)]:
        raise InputError(f"the DICOM file lacks {', '.join(absent)}, so its pixels cannot be laid out")
    check_size(header.Columns, header.Rows)
    for keyword, usual in (("SamplesPerPixel", 1), ("PixelRepresentation", 0), ("BitsStored", header.BitsAllocated)):
        if not header.get(keyword):
            setattr(header, keyword, usual)
    if header.SamplesPerPixel not in (1, 3) or header.BitsStored > header.BitsAllocated:
        raise InputError("the DICOM file's SamplesPerPixel or BitsStored is not valid")
    if header.BitsAllocated > 16 and header.file_meta.TransferSyntaxUID == uid.ExplicitVRBigEndian:
        raise InputError("writers disagree on the byte order of 32-bit big-endian DICOM; export it little-endian")


def subject(header: Dataset) -> Tags:
    def text(keyword: str) -> str:
        return str(header.get(keyword) or "").strip()[:64]

    modality, part = text("Modality").upper(), text("BodyPartExamined").upper()
    return Tags(
        patient=text("PatientID") or None,
        # "Other" and "secondary capture" say how the file was made, not what it shows.
        modality=None if modality in ("", "OT", "SC") else modality,
        body_part=None if part in ("", "UNKNOWN", "OTHER") else part,
        age=_age(text("PatientAge"), text("PatientBirthDate"), text("StudyDate")),
        sex=SEXES.get(text("PatientSex").lower()),
    )


def _age(stated: str, born: str, examined: str) -> float | None:
    """Anonymisers write `000Y`, a birth in 1900, or one date for both: those are not ages."""
    match = re.fullmatch(r"(\d{1,3}) ?([DWMY]?)", stated.upper())
    if match and (int(match[1]) or match[2] in ("D", "W", "M")):
        years = int(match[1]) * _YEARS[match[2]]
        return years if years < 125 else None
    try:
        birth, day = (date.fromisoformat(text.replace(".", "")) for text in (born, examined))
    except ValueError:
        return None
    years = day.year - birth.year + (day.month - birth.month + (day.day - birth.day) / 31) / 12
    return years if years > 0 and birth.year > 1901 else None
