import os
from collections import Counter
from pathlib import Path

import pytest

from tests.intake.forms import dicom, saved
from wardround.errors import DatasetError
from wardround.intake.dataset import load_dataset, write_dataset
from wardround.intake.listing import list_images
from wardround.intake.settings import ImageIntake, Population
from wardround.study.drafting import draft_study
from wardround.study.labels import Labels
from wardround.study.loading import load_study
from wardround.study.phantom import draw_phantom
from wardround.study.reading import Reading

LABELS = Labels(classes=("normal", "pneumonia"))
DATA = os.environ.get("WARDROUND_TEST_DATA")


def picture(seed, form="PNG"):
    return saved(draw_phantom(seed, False, 48), form)


def scan(seed, patient, **tags):
    return dicom(draw_phantom(seed, False, 48), PatientID=patient, **tags)


@pytest.fixture
def load(tmp_path):
    """Writes files, where a number stands for that picture, and gives cases and reasons by name."""

    def load(files, labels=LABELS, population=None, at=".", **reading):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            data = picture(data) if isinstance(data, int) else data.encode() if isinstance(data, str) else data
            (tmp_path / name).write_bytes(data)
        dataset = load_dataset(
            tmp_path / at, ImageIntake(size=32), labels, Reading(**reading), population or Population()
        )
        write_dataset(dataset, tmp_path / ".cases")
        return {str(case.file.relative_to(tmp_path)): case for case in dataset.cases}, dict(dataset.left_out)

    return load


def test_class_folders_are_found_in_any_case_among_stray_files(load, tmp_path):
    litter = dict.fromkeys(
        [".DS_Store", "Train/NORMAL/Thumbs.db", "Train/NORMAL/._a.png", "__MACOSX/normal/a.png"], b"x"
    )
    files = {"Train/NORMAL/a.png": 0, "Train/Pneumonia/b": 1, "valid/normal/c.dcm": 2, "test set/pneumonia/x/d.JPG": 3}
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.png")
    cases, left_out = load(files | litter | {"README.txt": "Read me", "Train/NORMAL/notes.docx": b"PK\3\4"})
    assert [(case.split, *case.labels) for case in cases.values()] == [
        ("train", 0),
        ("train", 1),
        ("test", 1),
        ("val", 0),
    ]
    assert not left_out
    assert list_images(tmp_path) == [tmp_path / name for name in cases]


def test_a_datasets_own_folder_is_not_taken_for_a_class(load):
    cases, left_out = load({"pneumonia/normal/a.png": 0, "pneumonia/pneumonia/b.png": 1, "pneumonia/unsure/c.png": 2})
    assert [case.labels for case in cases.values()] == [(0,), (1,)]
    assert "not one of normal, pneumonia" in left_out["pneumonia/unsure/c.png"]


def test_unreadable_files_are_listed_and_left_out(load):
    blank = saved(draw_phantom(0, False, 48) * 0)
    bad = {"normal/empty.png": b"", "normal/cut.jpg": picture(2, "JPEG")[:600], "normal/blank.png": blank}
    cases, left_out = load({"normal/a.png": 0, "pneumonia/b.png": 1} | bad)
    assert len(cases) == 2
    assert all(cause in left_out[name] for name, cause in zip(bad, ("empty", "truncated", "blank"), strict=True))


def test_copies_conflicts_and_patients_on_both_sides_are_found(load):
    cases, left_out = load(
        {
            "train/normal/p1-a.png": 1,
            "train/normal/p2-a.bmp": picture(1, "BMP"),
            "train/normal/p2-b.png": 2,
            "train/normal/p3-a.png": 3,
            "train/pneumonia/p4-a.png": 3,
            "train/pneumonia/p5-a.png": 5,
            "test/pneumonia/p5-b.png": 6,
            "test/pneumonia/p6-a.png": 6,
            "train/pneumonia/p7-a.png": 6,
            "unpacked twice/test/pneumonia/p5-b.png": 6,
        },
        patient_pattern=r"p\d+",
    )
    assert {name: case.patient for name, case in cases.items()} == {
        "train/normal/p1-a.png": "p1",
        "train/normal/p2-b.png": "p1",
        "test/pneumonia/p5-b.png": "p5",
        "test/pneumonia/p6-a.png": "p5",
    }
    assert len({case.key for case in cases.values()}) == 4
    assert left_out["train/normal/p2-a.bmp"] == "it is a duplicate of train/normal/p1-a.png"
    assert "p4-a.png, with a conflicting label" in left_out["train/normal/p3-a.png"]
    assert left_out["train/pneumonia/p5-a.png"] == "its patient is also in the test split"
    assert len(left_out) == 6


@pytest.mark.parametrize("at", [".", "labels.csv"])
def test_a_label_table_names_images_with_or_without_folder_and_extension(load, at):
    table = "Scan;Patient ID;Diagnosis;Age\nA;7;Normal;4\nimages\\b.PNG;7;pneumonia;5\n3;8;normal;\ngone;9;normal;1\n"
    table += "d;9;normal;1\nd;9;pneumonia;1\nold;9;normal;70\n"
    images = {f"images/{name}.png": seed for seed, name in enumerate(["a", "b", "003", "d", "old", "extra"])}
    cases, left_out = load({"labels.csv": table} | images, population=Population(max_age=17), at=at)
    assert [(case.patient, *case.labels, case.age) for case in cases.values()] == [
        ("8", 0, None),
        ("7", 0, 4),
        ("7", 1, 5),
    ]
    causes = {"labels.csv, row 5": "not in the folder", "images/d.png": "conflicting", "images/old.png": "over 17"}
    causes["images/extra.png"] = "no row"
    assert left_out.keys() == causes.keys()
    assert all(cause in left_out[name] for name, cause in causes.items())


def test_one_name_on_two_pictures_is_settled_by_the_split_or_not_at_all(load, tmp_path):
    files = {"train/1.png": 0, "test/1.png": 1, "train/2.png": 2}
    cases, left_out = load(files | {"train.csv": "image,label\n1,normal\n2,normal\n"})
    assert list(cases) == ["train/2.png"]
    assert "which differ" in left_out["train.csv, row 2"]
    cases, _ = load({"test.csv": "image,label\n1,pneumonia\n"})
    assert [(case.split, *case.labels) for case in cases.values()] == [("test", 1), ("train", 0), ("train", 0)]


def test_rows_for_one_image_add_their_findings(load):
    files = {"a.png": 0, "b.png": 1, "t.csv": "image,label\na,mass\na,nodule\nb,\n"}
    cases, _ = load(files, Labels(classes=("mass", "nodule"), multi=True))
    assert [case.labels for case in cases.values()] == [(0, 1), ()]


def test_a_table_beside_class_folders_gives_the_patients(load):
    cases, _ = load({"normal/a.png": 0, "pneumonia/b.png": 1, "data.csv": "patient_id,image_id,sex\nP,b,f\n"})
    assert (cases["pneumonia/b.png"].patient, cases["pneumonia/b.png"].sex) == ("P", "female")


@pytest.mark.parametrize(
    "table", ["PatientID,label\nA,normal\nB,pneumonia\n", "Accession,label\nS1,normal\nS2,pneumonia\n"]
)
def test_nested_dicom_studies_are_labelled_by_patient_or_by_folder(load, table):
    files = {"S1/0/IM0": scan(0, "A"), "S1/1/IM0": scan(1, "A"), "S2/0/IM0": scan(2, "B"), "DICOMDIR": scan(3, "C")}
    cases, left_out = load(
        files | {"S2/1/IM0": scan(4, "B", BodyPartExamined="HIP"), "labels.csv": table},
        population=Population(body_parts=("CHEST",)),
    )
    assert [(case.patient, *case.labels) for case in cases.values()] == [("A", 0), ("A", 0), ("B", 1)]
    assert "HIP" in left_out["S2/1/IM0"]


@pytest.mark.parametrize(
    ("files", "at", "message"),
    [
        ({}, "absent", "does not exist"),
        ({}, ".", "holds no images"),
        ({"xrays.zip": b"PK\3\4"}, ".", "unpack xrays.zip"),
        (
            {"cats/a.png": 0, "dogs/b.png": 1},
            ".",
            "no folder named normal or pneumonia; its images are in 'cats', 'dogs'",
        ),
        ({"normal/a.png": b"", "pneumonia/b.png": b""}, ".", "no usable case: the file is empty"),
        ({"a.png": 0}, "a.png", "is an image"),
        ({"a.png": 0, "x.csv": "image,label\na,normal", "y.csv": "image,label\na,normal"}, ".", "x.csv and y.csv"),
    ],
)
def test_a_folder_that_cannot_be_used_says_why(load, files, at, message):
    with pytest.raises(DatasetError, match=message):
        load(files, at=at)


@pytest.mark.skipif(not DATA, reason="needs WARDROUND_TEST_DATA")
@pytest.mark.parametrize(
    ("folder", "cases", "patients", "last_class"),
    [
        ("covid", 717, 566, 207),
        ("ham10000", 1699, 1699, 51),
        ("nih-chestxray14", 528, 528, 39),
        ("heart-disease", 920, 918, 28),
    ],
)
def test_real_datasets_load_as_they_are_with_a_drafted_study(folder, cases, patients, last_class):
    path = Path(DATA, folder)
    study = draft_study(path).study
    found = load_dataset(path, study.input, study.labels, study.reading, study.population).cases
    assert (len(found), len({case.patient for case in found})) == (cases, patients)
    assert sum(len(study.labels.classes) - 1 in case.labels for case in found) == last_class


@pytest.mark.skipif(not DATA, reason="needs WARDROUND_TEST_DATA")
def test_kermanys_test_split_stays_whole():
    study = load_study("pneumonia")
    dataset = load_dataset(Path(DATA, "pneumonia"), study.input, study.labels, study.reading, study.population)
    assert Counter(case.labels for case in dataset.cases if case.split == "test") == {(0,): 234, (1,): 390}
    assert not dataset.left_out


def test_a_folder_with_the_sites_own_word_for_a_class_is_mapped_or_ignored(load):
    files = {"normal/a.png": 0, "Sick/b.png": 1}
    with pytest.raises(DatasetError, match=r"no case of pneumonia.*'Sick'"):
        load(files)
    assert load(files, merge={"pneumonia": ["sick"]})[0]["Sick/b.png"].labels == (1,)
    assert list(load(files, ignore=["sick"])[0]) == ["normal/a.png"]
