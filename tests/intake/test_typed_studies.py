import pytest

from wardround.errors import StudyError
from wardround.study.loading import load_study, presets

STUDY = """\
name: 2024
dataset: ward
input: {kind: image, size: 64, channels: 3}
labels:
  classes: [no, 01, 1.10, None]
model:
  network: cnn
training:
  learning_rate: 1e-3
  rounds: 1e1
population:
  modalities: CR
federation:
synthetic: yes
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_study(tmp_path / "s.yaml", overrides)

    return load


def test_text_stays_text_and_numbers_are_numbers(load):
    study = load(STUDY)
    assert (study.name, study.labels.classes) == ("2024", ("no", "01", "1.10", "None"))
    assert (study.training.learning_rate, study.training.rounds, study.input.channels) == (0.001, 10, 3)
    assert (study.population.modalities, study.synthetic) == (("CR",), True)


@pytest.mark.parametrize(
    "text", ["\ufeff" + STUDY, STUDY.replace("\n", " \r\n"), f"---\n{STUDY}---\n", STUDY.encode("utf-16")], ids=range(4)
)
def test_each_way_to_save_it_gives_the_same_study(load, text):
    assert load(text) == load(STUDY)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "learning_rate",
            "learning-rate",
            "s.yaml, line 9: unknown key 'training.learning-rate'; did you mean 'learning_rate'?",
        ),
        ("size", "Size", "s.yaml, line 3: unknown key 'input.Size'; did you mean 'size'?"),
        ("labels", "lables", "s.yaml, line 4: unknown key 'lables'; did you mean 'labels'?"),
        ("  rounds", "rounds", "s.yaml, line 10: unknown key 'rounds'; did you mean to indent it under 'training'?"),
        (
            "1e-3",
            "0,001",
            "s.yaml, line 9: training.learning_rate: should be a number, such as 0.001 or 1e-3, not '0,001'",
        ),
        ("dataset: ward\n", "", "s.yaml: dataset is missing"),
        ("federation:", "name: again", "s.yaml, line 13: 'name' is given twice; keep one"),
        ("CR", "CR, DX", "s.yaml, line 12: population.modalities: should be a list, such as [a, b], not 'CR, DX'"),
        (
            "[no, 01, 1.10, None]",
            "[a, null]",
            "s.yaml, line 5: labels.classes.1: is empty; if it is the word null, put it in quotes",
        ),
    ],
)
def test_a_mistake_gets_one_message_with_its_line(load, old, new, message):
    with pytest.raises(StudyError) as caught:
        load(STUDY.replace(old, new))
    assert str(caught.value) == message


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (STUDY.replace("  rounds", "\trounds"), "line 10.*not tabs"),
        (STUDY.replace("dataset: ", "dataset:\xa0"), "line 2.*no-break space"),
        ("# Müller\n".encode("cp1252") + STUDY.encode(), "not UTF-8"),
        (BOMB, "expands"),
        ("a: &a [*a]", "expands"),
        ("a: " + "[\n " * 5000, "nested too deeply"),
        ("#" * 2_000_000, "limit"),
    ],
    ids=range(8),
)
def test_what_is_not_a_study_says_why(load, text, message):
    with pytest.raises(StudyError, match=message):
        load(text)


def test_overrides_follow_the_same_rules(load):
    study = load(STUDY, "training.rounds=3", "input.size=[32, 48]", "labels.classes.0=off", "reading.merge.off=007")
    assert (study.training.rounds, study.input.size) == (3, (32, 48))
    assert (study.labels.classes[0], study.reading.merge) == ("off", {"off": ("007",)})
    for override, message in (("trainng.rounds=3", "--set trainng.rounds=3: .*'training'"), ("rounds", "KEY=VALUE")):
        with pytest.raises(StudyError, match=message):
            load(STUDY, override)


def test_presets_load_by_name_and_a_near_miss_is_pointed_to_one():
    assert [load_study(name).name for name in presets()] == list(presets())
    with pytest.raises(StudyError, match="did you mean 'pneumonia'"):
        load_study("pnuemonia")
