"""UCI's four heart-disease files under the split of FLamby (Ogier du Terrail et al., NeurIPS 2022)."""

import csv
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from wardround.errors import DatasetError

HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
MOSTLY_MISSING = ("slope", "ca", "thal")
READING = {"columns": (), "site_column": "hospital", "split_column": "split", "patient_column": "patient"}


def published_files(folder: Path) -> dict[str, Path]:
    files = {hospital: folder / f"processed.{hospital}.data" for hospital in HOSPITALS}
    return files if all(file.is_file() for file in files.values()) else {}


def write_flamby_split(files: dict[str, Path], columns: Sequence[str], out: Path) -> Path:
    """Complete rows only; at each hospital, a third are for testing."""
    from sklearn.model_selection import train_test_split

    needed = [index for index, name in enumerate(columns) if name not in MOSTLY_MISSING]
    with out.open("w", newline="") as table:
        writer = csv.writer(table)
        writer.writerow([*columns, "hospital", "split", "patient"])
        for hospital, file in files.items():
            rows = [line.split(",") for line in file.read_text("utf-8-sig", "replace").split()]
            if len(rows) < 20 or any(len(row) != len(columns) for row in rows):
                raise DatasetError(f"{file} is not as UCI published it: rows of {len(columns)} values, and no header")
            rows = [row for row in rows if all(row[index] != "?" for index in needed)]
            ill = [row[-1] != "0" for row in rows]
            balanced = ill if len(counts := Counter(ill)) == 2 and min(counts.values()) > 2 else None
            _, test = train_test_split(range(len(rows)), train_size=0.66, random_state=43, stratify=balanced)
            writer.writerows(
                [*row, hospital, "test" if index in test else "train", f"{hospital}-{index}"]
                for index, row in enumerate(rows)
            )
    return out
