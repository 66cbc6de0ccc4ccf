import csv
import io

import numpy as np
import openpyxl
import pytest

from wardround.errors import DatasetError
from wardround.intake.dataset import ColumnsError, LabelsError, load_dataset, read_dataset, write_dataset
from wardround.intake.settings import Column, Population, TableIntake
from wardround.intake.table_cases import read_rows
from wardround.study.labels import Labels
from wardround.study.reading import Reading

INTAKE = TableIntake(
    columns=(Column(name="age"), Column(name="dose"), Column(name="sex", categories=("female", "male")))
)
LABELS = Labels(classes=("no", "yes"))
ROWS = [
    ["age", "dose", "sex", "label"],
    [63, 1234.5, "male", "yes"],
    [41, 1.125, "female", "no"],
    [58, "", "male", "no"],
]
VALUES = [[63, 1234.5, 1], [41, 1.125, 0], [58, np.nan, 1]]


def text(rows=ROWS, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def workbook(*sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    book.save(stream)
    return stream.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(contents, labels=LABELS, population=None, **reading):
        (tmp_path / "t.csv").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return load_dataset(tmp_path / "t.csv", INTAKE, labels, Reading(**reading), population or Population())

    return load


GERMAN = text(delimiter=";").replace(".", ",")
SAVED = {
    "byte-order mark": "\ufeff" + text(),
    "old Mac line ends": text(lineterminator="\r"),
    "tabs": text(delimiter="\t"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "spaces": text().replace(",", ", "),
    "decimal commas": GERMAN,
    "quoted decimal commas": text(quoting=csv.QUOTE_ALL).replace(".", ","),
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": text().replace("1234.5", '"1,234.5"'),
    "separator line": "sep=;\n" + GERMAN,
    "title": text([["Ward 4, by age and sex"], [], ["Exported", "today"], ["Patient", "", "", "Result"], *ROWS]),
    "empty rows and columns": text([["", *row, ""] for row in (*ROWS[:2], [""] * 4, *ROWS[2:], [""] * 4)]) + "\n \n",
    "order and case": text([row[::-1] for row in ROWS]).upper(),
    "other spellings": text().replace(",,", ",N/A,").replace("yes", "1").replace("no", "FALSE").replace("female", "F"),
    "a Windows code page in another column": text([[*row, "Müller"] for row in ROWS]).encode("cp1252"),
    "xlsx": workbook([["Notes on age"]], [["Ward 4"], [], *ROWS]),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_way_to_save_a_table_gives_the_clean_files_cases(load, form):
    clean, dataset = load(text()), load(SAVED[form])
    np.testing.assert_array_equal(dataset.cases.values, VALUES)
    assert dataset.cases.columns == clean.cases.columns
    assert [case.labels for case in dataset.cases] == [(1,), (0,), (0,)]
    assert not dataset.left_out


@pytest.mark.parametrize(
    ("contents", "message", "fix"),
    [
        (GERMAN.replace("1234,5", "7"), "row 3: the mark in '1,125' could be", {"decimal": "comma"}),
        (text(delimiter="\t").encode("utf-16"), "UTF-16", {"encoding": "utf-16"}),
        (workbook([ROWS[0], [63, "1.234", "male", "yes"], *ROWS[2:]]), "row 2: the mark", {"decimal": "comma"}),
        (workbook(ROWS, ROWS[:2]), "sheets S0, S1 all fit", {"sheet": "S0"}),
        (text(ROWS[1:]), "no header", {"columns": ROWS[0]}),
        (text().replace("dose", "Dose (mg)"), "if it is 'Dose \\(mg\\)'", {"rename": {"dose": "dose (mg)"}}),
        (text().replace("label", "ill"), "which of .* is the label", {"label_column": "ill"}),
        (text().replace("yes", "3").replace("no", "2"), "not one of no, yes", {"merge": {"yes": ["3"], "no": ["2"]}}),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubt_is_named_and_a_setting_settles_it(load, contents, message, fix):
    with pytest.raises(DatasetError, match=message):
        load(contents)
    np.testing.assert_array_equal(load(contents, **fix).cases.values[1:], VALUES[1:])


@pytest.mark.parametrize(
    ("contents", "kind", "message"),
    [
        ("", DatasetError, "empty"),
        (text(ROWS[:1]), DatasetError, "no rows"),
        (text().replace("41", '"41'), DatasetError, "row 3: a quotation mark"),
        (text([[*row, row[0]] for row in ROWS]), ColumnsError, "two columns named 'age'"),
        (text().replace("yes", "a").replace("no", "b"), LabelsError, "reading.merge"),
        (workbook(ROWS)[:900], DatasetError, "truncated"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), DatasetError, "save it as"),
    ],
    ids=range(7),
)
def test_a_table_that_cannot_be_used_says_why(load, contents, kind, message):
    with pytest.raises(kind, match=message):
        load(contents)


def test_bad_rows_are_left_out_by_number_with_the_cause(load):
    bad = "1,2,5,male,no\n1,2,male\n1,#DIV/0!,male,no\n1,2,x,no\n1,2,male,\n,,,no\n1,2,männlich,no\n"
    dataset = load((text() + bad).encode("cp1252"))
    causes = ["5 cells", "3 cells", "not a number", "'x'", "label is missing", "every value", "not UTF-8"]
    assert len(dataset.cases) == 3
    for row, (cause, (name, reason)) in enumerate(zip(causes, dataset.left_out, strict=True), 5):
        assert name == f"t.csv, row {row}"
        assert cause in reason


def test_factors_and_the_cohort_apply(load):
    dataset = load(text(), population=Population(min_age=60, sex="male"), factors={"Dose": 2})
    assert dataset.cases.values.tolist() == [[63, 2469, 1]]
    assert len(dataset.left_out) == 2


def test_the_label_cannot_be_an_input(load):
    with pytest.raises(ColumnsError, match="both the label and an input"):
        load(text(), label_column="sex")


def test_findings_are_joined_in_a_cell_or_have_a_column_each(load):
    labels = Labels(classes=("mass", "effusion"), multi=True)
    joined = "age,dose,sex,labels\n1,1,f,Effusion|Mass\n2,1,f,No Finding\n3,1,f,Hernia|mass\n4,1,f,\n"
    each = "age,dose,sex,Effusion,Mass\n1,1,f,1,yes\n2,1,f,0,0\n3,1,f,,1\n4,1,f,,\n"
    for contents in (joined, each):
        assert [case.labels for case in load(contents, labels).cases] == [(0, 1), (), (0,), ()]
    assert "misspelt" in load(joined + "5,1,f,Efusion\n", labels).left_out[0].reason


def test_a_column_named_after_the_positive_class_is_a_yes_or_no(load):
    dataset = load(text().replace("label", "Stroke"), Labels(classes=("well", "stroke")))
    assert [case.labels for case in dataset.cases] == [(1,), (0,), (0,)]


def test_a_folder_has_a_site_for_each_file(tmp_path):
    for site, rows in (("north", ROWS[1:2]), ("south", ROWS[2:])):
        (tmp_path / f"processed.{site}.data").write_text(text(rows))
    (tmp_path / "README.txt").write_text('Two "sites" here, in all.\n')
    dataset = load_dataset(tmp_path, INTAKE, LABELS, Reading(columns=ROWS[0]), Population())
    assert [case.site for case in dataset.cases] == ["north", "south", "south"]


def test_a_patient_in_the_test_file_is_left_out_of_the_training_file(tmp_path):
    (tmp_path / "heart_train.csv").write_text("Patient ID,age,dose,sex,label\nA,1,1,f,no\nB,2,1,f,yes\n")
    (tmp_path / "heart_test.csv").write_text("Patient ID,age,dose,sex,label\nA,3,1,f,no\n")
    dataset = load_dataset(tmp_path, INTAKE, LABELS, Reading(), Population())
    assert [(c.patient, c.split, c.site, c.values[0]) for c in dataset.cases] == [
        ("A", "test", None, 3),
        ("B", "train", None, 2),
    ]
    assert "also in the test split" in dataset.left_out[0].reason


def test_a_copied_row_shares_its_patient_unless_repeats_are_common(load):
    rare = load(text([*ROWS, *([age, 1, "male", "no"] for age in range(40)), ROWS[1]])).cases
    common = load(text([*ROWS, *ROWS[1:]])).cases
    assert (len({case.key for case in rare}), len({case.patient for case in rare})) == (44, 43)
    assert len({case.patient for case in common}) == 6


def test_a_dataset_survives_its_file_and_a_newer_file_is_refused(load, tmp_path):
    dataset, file = load(text() + "1\n"), tmp_path / "cases"
    write_dataset(dataset, file)
    again = read_dataset(file)
    assert (again.cases.columns, again.left_out) == (dataset.cases.columns, dataset.left_out)
    np.testing.assert_array_equal(again.cases[-2:].values, VALUES[1:])
    file.write_bytes(file.read_bytes().replace(b'"format": 1', b'"format": 2'))
    with pytest.raises(DatasetError, match="newer"):
        read_dataset(file)


def test_rows_for_the_api_have_the_files_decimal_mark_settled(tmp_path):
    (tmp_path / "t.csv").write_text(GERMAN)
    assert list(read_rows(tmp_path / "t.csv", INTAKE))[1] == (
        "t.csv, row 3",
        {"age": 41, "dose": 1.125, "sex": "female"},
    )


def test_a_sites_own_word_for_a_class_stops_it_unless_it_is_meant_to_be_left_out(load):
    with pytest.raises(LabelsError, match=r"no case of yes.*row 2: the label 'LOW'"):
        load(text().replace("yes", "LOW"))
    assert len(load(text().replace("yes", "LOW"), ignore=["low"]).cases) == 2
