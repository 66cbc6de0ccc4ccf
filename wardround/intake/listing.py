"""Lists the images and tables under a folder, in a fixed order, and passes over what operating systems leave there."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wardround.errors import DatasetError
from wardround.intake import sheets
from wardround.intake.formats import HEAD, image_format

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic", ".heif"}
IMAGE_SUFFIXES |= {".dcm", ".dicom", ".ima", ".gif", ".avif", ".jp2"}
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "system volume information", "dicomdir"}


class Listing(NamedTuple):
    """Paths from the folder, with forward slashes."""

    images: list[str]
    tables: list[str]
    others: list[str]


def list_folder(folder: Path) -> Listing:
    """A file named as an image counts as one, so that it is reported if broken. Any other is known by its bytes."""
    listing = Listing([], [], [])
    for name, path in _walk(str(folder), "", set()):
        suffix = name[name.rfind(".") :].lower()
        if suffix in IMAGE_SUFFIXES or _starts_as_image(path):
            listing.images.append(name)
        else:
            (listing.tables if suffix in sheets.SUFFIXES else listing.others).append(name)
    return listing


def list_images(folder: Path) -> list[Path]:
    return [folder / name for name in list_folder(folder).images]


def _walk(folder: str, prefix: str, above: set[int]) -> Iterator[tuple[str, str]]:
    try:
        above = above | {os.stat(folder).st_ino}  # noqa: PTH116
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        if prefix == "lost+found/":
            return
        raise DatasetError(f"the folder {folder} cannot be listed ({error.strerror})") from error
    for entry in entries:
        if entry.name.startswith((".", "~$")) or entry.name.lower() in _LITTER:
            continue
        if entry.is_dir():
            if not entry.is_symlink() or entry.stat().st_ino not in above:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", above)
        elif entry.is_file() or (entry.is_symlink() and not Path(entry.path).exists()):
            yield prefix + entry.name, entry.path


def _starts_as_image(path: str) -> bool:
    try:
        with Path(path).open("rb") as file:
            return image_format(file.read(HEAD)) is not None
    except OSError:
        return True  # It will be left out by name, with the reason.
