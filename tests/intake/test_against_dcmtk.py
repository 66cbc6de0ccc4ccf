"""Every DICOM sample either looks as DCMTK draws it, or is refused for a stated reason."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image

from wardround.errors import InputError
from wardround.intake.image import display, fit_pixels, read_image
from wardround.intake.settings import ImageIntake

pytestmark = pytest.mark.skipif(not os.environ.get("WARDROUND_TEST_DCMTK"), reason="needs WARDROUND_TEST_DCMTK")

FILES = sorted((Path(pydicom.__file__).parent / "data/test_files").glob("*.dcm"))
if os.environ.get("WARDROUND_TEST_DATA"):
    FILES += sorted(Path(os.environ["WARDROUND_TEST_DATA"], "dicom").glob("*.dcm"))
REFUSED = {
    "multi-frame": """SC_rgb_rle_16bit_2frame SC_rgb_rle_2frame SC_rgb_rle_32bit_2frame examples_ybr_color rtdose
        rtdose_expb rtdose_rle""",
    "not an image": """ExplVR_BigEndNoMeta ExplVR_LitEndNoMeta no_meta reportsi reportsi_with_empty_number_tags rtplan
        rtplan_truncated rtstruct test-SR waveform_ecg""",
    "no pixel data": "UN_sequence empty_charset_LEI no_meta_group_length priv_SQ",
    "lacks Rows": "meta_missing_tsyntax nested_priv_SQ",
    "damaged": "JPEG2000-embedded-sequence-delimiter MR_truncated badVR",
    "32-bit big-endian": "rtdose_expb_1frame",
}
# DCMTK cannot parse this one, so it draws the uncompressed copy.
TWINS = {"SC_rgb_jpeg.dcm": "SC_rgb_jpeg_dcmd.dcm"}
MODEL = ImageIntake(size=128, channels=3)


def drawn_by_dcmtk(file, folder):
    """With the file's own table or window. If it has neither: over the declared range, and over the picture's."""
    file = file.with_name(TWINS.get(file.name, file.name))
    header = pydicom.dcmread(file, force=True)
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax in pydicom.uid.JPEG2000TransferSyntaxes:
        subprocess.run(["gdcmconv", "--raw", file, folder / "raw.dcm"], check=True, capture_output=True)
        file = folder / "raw.dcm"
    program = "dcml2pnm" if syntax in pydicom.uid.JPEGLSTransferSyntaxes else "dcmj2pnm"
    windows = (
        [["+Wl", "1"]] if "VOILUTSequence" in header else [["+Wi", "1"]] if "WindowWidth" in header else [[], ["+Wm"]]
    )
    for window in windows:
        subprocess.run([program, "-O", "+on", *window, file, folder / "drawn.png"], check=True, capture_output=True)
        yield np.asarray(Image.open(folder / "drawn.png").convert("RGB"))


def apart(ours, theirs):
    return np.abs(ours.astype(np.int16) - theirs).mean()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_matches_dcmtk_within_two_grey_levels_or_is_refused(file, tmp_path):
    data = file.read_bytes()
    if reason := next((reason for reason, names in REFUSED.items() if file.stem in names.split()), None):
        with pytest.raises(InputError, match=reason):
            read_image(data, MODEL)
        return
    whole, small = display(data, 65535), read_image(data, MODEL).pixels
    gaps = [
        (apart(whole, drawn), apart(small, fit_pixels(drawn, MODEL).pixels)) for drawn in drawn_by_dcmtk(file, tmp_path)
    ]
    print(f"{file.name}: {min(gaps)[0]:.2f} at full size, {min(gaps)[1]:.2f} at the model's")
    assert max(min(gaps)) <= 2
