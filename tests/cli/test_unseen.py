from tests import bundles
from tests.registry.hubs import command, publish
from wardround.bundle.manifest import Lineage
from wardround.study.loading import load_study
from wardround.study.phantom import write_phantoms
from wardround_cli import local
from wardround_cli.unseen import remember


def test_a_version_is_not_scored_on_the_patients_that_this_home_trained_it_on(tmp_path):
    write_phantoms(data := tmp_path / "data", 100, size=48)
    study, base = load_study("pneumonia-synthetic", ["input.size=32"]), bundles.image_bundle()
    lineage = Lineage(origin="study", created=base.manifest.lineage.created, study=study.model_dump_json())
    counts = {}
    for name in ("stranger", "simulator", "site"):
        with local.registry(home := tmp_path / name) as registry:
            publish(registry, study.name, base, lineage=lineage)
            registry.salt(study.name, b"salt")
            if name == "simulator":
                remember(home, study, data)
            if name == "site":
                command(home, "site", "add-dataset", study.dataset, data)
            counts[name] = command(home, "model", "evaluate", study.name, 1, "--data", data, "--json")["test"]["n"]
    assert counts["stranger"] == 100
    assert 5 < counts["simulator"] == counts["site"] < 30
