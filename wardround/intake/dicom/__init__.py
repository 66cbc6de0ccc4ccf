"""DICOM: one frame, as a viewer would first show it, and what the tags say about its subject."""

from wardround.intake.dicom.frames import decode_frame
from wardround.intake.dicom.header import parse, subject
from wardround.intake.dicom.rendering import render
from wardround.intake.picture import Fit, Picture, block_side, resample


def read_dicom(data: bytes, fit: Fit) -> Picture:
    header = parse(data)
    size = header.Columns, header.Rows
    frame = decode_frame(header, block_side(size, fit))
    return Picture(resample(render(header, frame), fit, size, frame.shrunk), subject(header))
