"""Saves real X-rays in every lossless form, and prints how far each form moves a real model's probability.

python -m loadtests.intake.forms XRAY_FOLDER BUNDLE
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.intake.forms import lossless_forms, saved
from wardround.bundle.archive import unpack
from wardround.bundle.model import Model
from wardround.intake.image import display, read_image, to_tensor
from wardround.intake.listing import list_images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--pictures", type=int, default=5, help="how many, of those that the model is least sure of")
    arguments = parser.parse_args()
    model = Model(unpack(arguments.bundle))
    intake = model.manifest.intake

    def probability(data: bytes) -> float:
        return float(model.predict(to_tensor(read_image(data, intake).pixels[None], intake)).probabilities[0, -1])

    gaps, least_sure = defaultdict(list), []
    for file in list_images(arguments.folder):
        grey = display(file.read_bytes(), 65535)[..., 0].copy()
        plain = probability(saved(grey, compress_level=0))
        gaps["the original JPEG, shrunk by its decoder"].append(abs(probability(file.read_bytes()) - plain))
        least_sure = sorted([*least_sure, (plain, grey)], key=lambda one: abs(one[0] - 0.5))[: arguments.pictures]
    for plain, grey in least_sure:
        for form, data in lossless_forms(grey).items():
            gaps[form].append(abs(probability(data) - plain))
    for form, found in gaps.items():
        if max(found):
            print(f"{form}: at most {max(found):.4f}, on average {np.mean(found):.4f}, over {len(found)} pictures")
    print(f"{sum(not max(found) for found in gaps.values())} of {len(gaps)} forms give exactly the PNG's probability")


if __name__ == "__main__":
    main()
