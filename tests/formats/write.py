"""Stores synthetic homes as this version writes them: `python -m tests.formats.write tests/formats/N.tar.gz`.

Run it when a format changes, under a new number. An archive that a release wrote is never written again.
"""

import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests import bundles
from tests.clinic.ward import ILL, ward
from tests.commands import succeed
from tests.hubs import Hub
from tests.inference.replica import eventually, serve
from wardround.bundle.archive import pack
from wardround_cli import local
from wardround_registry import authority, members


def publish(hub, folder):
    with local.registry(hub.home) as registry:
        for seed in (0, 1):
            registry.publish(pack(bundles.image_bundle(seed=seed)))
        registry.promote("pneumonia", 1)
        key = registry.create_key("pacs")
        (folder / "pneumonia.bundle").write_bytes(registry.fetch("pneumonia", 1))
        return {"key": key, "signer": registry.credentials.signer}


def see_a_patient(hub, folder):
    (folder / "xray.jpeg").write_bytes(file := bundles.xray(True))
    with serve(hub.home) as replica, ward(folder / "ward", inference_url=replica.url) as here:
        eventually(lambda: "Version 1" in here.admin.reads("/learning"))
        patient = here.admin.add_patient("SYN-1")
        device = here.admin.add_device("monitor", patient)
        here.admin.vitals(device, {"time": time.time(), **ILL}).raise_for_status()
        report = here.admin.report(patient, file, notes="A synthetic note")
        here.admin.do(f"/reports/{report}/review", truth="pneumonia")
        return {"device": device, "findings": replica.diagnose(file).json()["findings"]}


def stop_in_mid_study(hub):
    sites = [hub.site() for _ in range(3)]
    undisturbed = hub.result(hub.submit(sites, rounds=4))
    go, study = sites[0].hold("train/2"), hub.submit(sites, rounds=4)
    hub.until(study, lambda status: status.step == "train/2" and list(status.waiting) == [sites[0].name])
    for service in (hub, *sites):
        service.stop()
    go.set()
    return {"study": study, "result": undisturbed, "sites": [site.name for site in sites]}


def main(out):
    members.CERTIFICATE_SECONDS = authority.AUTHORITY_SECONDS  # so that the sites can still connect years from now
    with tempfile.TemporaryDirectory(prefix="formats-") as scratch:
        (hub := Hub(folder := Path(scratch))).start()
        facts = publish(hub, folder) | see_a_patient(hub, folder) | stop_in_mid_study(hub)
        succeed("hub", "backup", folder / "hub.backup", home=hub.home)
        (folder / "facts.json").write_text(json.dumps(facts, indent=1))
        with tarfile.open(out, "x:gz") as archive:
            archive.add(folder, ".")


if __name__ == "__main__":
    main(sys.argv[1])
