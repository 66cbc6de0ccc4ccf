"""Times one full-size radiograph in each DICOM syntax: our intake, and plain pydicom and Pillow, before one network.

python -m loadtests.intake.syntaxes DICOM_FOLDER BUNDLE
"""

import argparse
import io
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

HERE = Path(__file__).parent
PLUGINS = HERE.parents[1] / ".venvs/dicom-plugins"
if not PLUGINS.exists():
    install = ["uv", "pip", "install", "-q", "--no-deps", "--target", str(PLUGINS), "-r", str(HERE / "plugins.txt")]
    subprocess.run([sys.executable, "-m", *install], check=True)
sys.path.append(str(PLUGINS))  # pydicom looks for its decoders when it is imported.

# ruff: noqa: E402
import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_voi_lut, get_decoder, pixel_array

from tests.intake.forms import dicom
from wardround.bundle.archive import unpack
from wardround.bundle.model import Model
from wardround.intake.dicom.frames import decode_frame
from wardround.intake.dicom.header import parse
from wardround.intake.image import display, read_image, to_tensor
from wardround.intake.picture import block_side


def radiographs(folder: Path) -> dict[str, bytes]:
    """NEMA's compression samples, and its chest saved again in the syntaxes that they lack."""
    chest = pydicom.dcmread(folder / "RG1_J2KR.dcm")
    tags = {name: chest[name].value for name in ("PhotometricInterpretation", "WindowCenter", "WindowWidth")}
    saved = partial(dicom, chest.pixel_array, chest.BitsStored, **tags)
    shown = display((folder / "RG1_J2KR.dcm").read_bytes(), 65535)[..., 0].copy()
    return {
        "Uncompressed": saved(),
        "Deflated": saved(uid.DeflatedExplicitVRLittleEndian),
        "RLE": saved(uid.RLELossless),
        "JPEG baseline": dicom(shown, syntax=uid.JPEGBaseline8Bit, WindowCenter=128, WindowWidth=256),
        "JPEG 12-bit": (folder / "RG2_JPLY_fixed.dcm").read_bytes(),
        "JPEG lossless": (folder / "RG2_JPLL.dcm").read_bytes(),
        "JPEG-LS": (folder / "RG1_JLSN.dcm").read_bytes(),
        "JPEG 2000 lossy": (folder / "RG1_J2KI.dcm").read_bytes(),
        "JPEG 2000 lossless": (folder / "RG1_J2KR.dcm").read_bytes(),
    }


def milliseconds(work: Callable[[], object]) -> float:
    """The median of at least three runs, after one to warm up."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("bundle", type=Path)
    arguments = parser.parse_args()
    model = Model(unpack(arguments.bundle))
    intake = model.manifest.intake

    def ours(data: bytes) -> None:
        model.predict(to_tensor(read_image(data, intake).pixels[None], intake))

    def plain(data: bytes, plugin: str) -> None:
        header = pydicom.dcmread(io.BytesIO(data))
        values = apply_voi_lut(apply_modality_lut(pixel_array(header, decoding_plugin=plugin), header), header)
        grey = ((values - values.min()) * (255 / np.ptp(values))).astype(np.uint8)
        grey = 255 - grey if header.PhotometricInterpretation == "MONOCHROME1" else grey
        small = Image.fromarray(grey).resize(intake.shape[1::-1], Image.Resampling.BILINEAR)
        model.predict(to_tensor(np.asarray(small)[None, ..., None].repeat(intake.channels, -1), intake))

    print("| Syntax | Ours, ms | Of which decoding | Plain, ms | Its fastest plugin | Ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, data in radiographs(arguments.folder).items():
        header = parse(data)
        side = block_side((header.Columns, header.Rows), lambda _: intake.shape)
        mine = milliseconds(partial(ours, data))
        codec = milliseconds(lambda data=data, side=side: decode_frame(parse(data), side))
        peers = {}
        for plugin in get_decoder(header.file_meta.TransferSyntaxUID).available_plugins or [""]:
            try:
                peers[plugin] = milliseconds(partial(plain, data, plugin))
            except RuntimeError:  # The plugin takes the syntax, but not at this depth.
                continue
        best = min(peers, key=peers.get, default=None)
        peer = "cannot decode | |" if best is None else f"{peers[best]:.0f} | {best} | {peers[best] / mine:.1f}"
        print(f"| {name} | {mine:.0f} | {codec / mine:.0%} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
