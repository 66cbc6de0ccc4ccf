"""`kill -9` at random moments changes nothing in what a study produces."""

import json
import random
import time

import pytest
from PIL import Image, PngImagePlugin

from loadtests.federation.consortium import Consortium
from tests import toy
from tests.cli.test_hub_and_site import MARKER, stored_bytes
from tests.registry.trials import PROVE, repeats, trial
from wardround.bundle.archive import unpack
from wardround.bundle.manifest import WEIGHTS
from wardround.study.loading import load_study
from wardround.study.phantom import draw_phantom
from wardround.study.reading import Reading
from wardround_cli import local
from wardround_trainer.folder import SiteFolder
from wardround_trainer.holdings import add_dataset

pytestmark = trial
SITES = ["north", "south", "west"]


def disturb(consortium, study, kills, pause):
    """Kills as the study passes random points, each after a further random wait. Gives the last status."""
    chance = random.Random(kills)
    points = sorted(chance.uniform(0, 0.8) for _ in range(kills))
    victims = ["hub", *chance.choices(["hub", *SITES], [3, 1, 1, 1], k=kills - 1)]
    for point, victim in zip(points, victims, strict=True):
        while (status := consortium.studies.status(study)).done < point or "offline" in status.waiting.values():
            assert not status.ended, status
            no_faults(status)
            time.sleep(0.02)
        time.sleep(chance.uniform(0, pause))
        assert not consortium.studies.status(study).ended
        consortium.kill(victim)
        consortium.start_hub() if victim == "hub" else consortium.start(victim)
    return consortium.finish(study, no_faults)


def no_faults(status):
    assert not status.faults


@pytest.mark.parametrize("federation", [{}, {"quorum": 2}], ids=["all", "quorum"])
def test_a_study_of_many_short_rounds_ends_as_if_undisturbed(tmp_path, federation):
    study = toy.study(rounds=40 + 4 * repeats(30), floats=600_000, federation=federation)
    with Consortium(tmp_path, "tests.toy") as consortium:
        consortium.start_hub()
        consortium.add_sites(SITES)
        undisturbed = consortium.finish(consortium.studies.submit(study).id, no_faults)
        disturbed = disturb(consortium, consortium.studies.submit(study).id, repeats(30), 0.1)
    assert json.loads(disturbed.result) == json.loads(undisturbed.result)


def write_marked_pictures(folder, first):
    for number in range(first, first + 40):
        (label := folder / ("normal", "pneumonia")[number % 2]).mkdir(parents=True, exist_ok=True)
        (notes := PngImagePlugin.PngInfo()).add_text("PatientName", f"{MARKER}^{number}")
        Image.fromarray(draw_phantom(number, number % 2 == 1, 64)).save(
            label / f"{MARKER}{number}_1.png", pnginfo=notes
        )
    (label / f"{MARKER}0_2.png").write_bytes(MARKER.encode())


@pytest.mark.skipif(not PROVE, reason="WARDROUND_TEST_PROVE is not set")
def test_real_training_publishes_once_with_the_same_weights_and_no_marker_reaches_the_hub(tmp_path):
    study = load_study("pneumonia-synthetic", ["training.rounds=30", "training.epochs=4"])
    with Consortium(tmp_path, "loadtests.federation.consortium") as consortium:
        consortium.start_hub()
        consortium.add_sites(SITES)
        for index, site in enumerate(SITES):
            write_marked_pictures(tmp_path / f"{MARKER}-{site}", index * 100)
            add_dataset(
                SiteFolder(tmp_path / site / "site"),
                study.dataset,
                tmp_path / f"{MARKER}-{site}",
                Reading(patient_pattern=rf"{MARKER}\d+"),
            )
        assert consortium.finish(consortium.studies.submit(study).id, no_faults).version == 1
        assert disturb(consortium, consortium.studies.submit(study).id, 8, 0.3).version == 2
        with local.registry(consortium.home) as registry:
            first, second = (unpack(registry.fetch(study.name, version)) for version in (1, 2))
            assert len(registry.versions(study.name)) == 2
    assert first.files[WEIGHTS] == second.files[WEIGHTS]
    assert first.manifest.evaluation.test == second.manifest.evaluation.test
    assert first.manifest.lineage.left_out == 3
    logs = [log.read_bytes() for log in tmp_path.glob("*.log")]
    assert not any(MARKER.encode() in data for data in (*logs, *stored_bytes(consortium.home)))
