"""Synthetic chest phantoms: drawn shapes that stand in for X-rays in the demo and the tests. They show no patient."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from wardround.arrays import Array, Pixels


def draw_phantom(seed: int, pneumonia: bool, size: int = 256) -> Pixels:
    """A torso with lungs, ribs, a spine and a heart; with `pneumonia`, one lung has a cloudy patch."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j].astype(np.float32) * random.uniform(0.93, 1.07)
    x, y = x + random.uniform(-0.05, 0.05) + y * random.uniform(-0.05, 0.05), y + random.uniform(-0.05, 0.05)

    def ellipse(centre_x: float, centre_y: float, width: float, height: float, edge: float = 8) -> Array:
        inside: Array = np.clip((1 - np.hypot((x - centre_x) / width, (y - centre_y) / height)) * edge, 0, 1)
        return inside

    lungs = sum(ellipse(side * 0.38, -0.05, random.uniform(0.27, 0.32), random.uniform(0.6, 0.7)) for side in (-1, 1))
    lungs = lungs * (1 - ellipse(0.12, 0.32, random.uniform(0.26, 0.34), 0.3))
    ribs = np.clip(np.sin((y - 0.5 * x * x) * random.uniform(26, 32) + random.uniform(0, 6)), 0, 1)
    picture = 0.62 * ellipse(0, 0.15, 0.88, 1.35) + lungs * (0.12 * ribs - 0.42) + 0.15 * ellipse(0, 0, 0.08, 1.5, 3)
    if pneumonia:
        side, radius = random.choice([-1, 1]), random.uniform(0.24, 0.36)
        cloud = ellipse(side * random.uniform(0.34, 0.44), random.uniform(-0.35, 0.15), radius, radius * 1.2, 1.6)
        picture += lungs * cloud * random.uniform(0.28, 0.42)
    picture = picture * random.uniform(0.9, 1.1) + 0.06 + random.normal(0, 0.012, picture.shape)
    pixels: Pixels = (np.clip(picture, 0, 1) * 255).astype(np.uint8)
    return pixels


def phantom_file(seed: int, pneumonia: bool, size: int = 256, form: str = "JPEG") -> bytes:
    file = io.BytesIO()
    Image.fromarray(draw_phantom(seed, pneumonia, size)).save(file, form, quality=90)
    return file.getvalue()


def write_phantoms(folder: Path, patients: int = 900, seed: int = 0, size: int = 128) -> None:
    """A dataset of class folders, with one picture for each synthetic patient."""
    for patient in range(patients):
        label = ("normal", "pneumonia")[patient % 2]
        (folder / label).mkdir(parents=True, exist_ok=True)
        picture = phantom_file(seed * patients + patient, label == "pneumonia", size)
        (folder / label / f"synthetic-{patient:05}.jpeg").write_bytes(picture)
