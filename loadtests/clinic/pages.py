"""How long each page takes in a full clinic, and how long an upload takes to become a report.

    python -m loadtests.clinic.pages [--reports 100000] [--bundle FILE --trust FINGERPRINT] [--images FILE...]

The records are synthetic. Without --bundle the model is a tiny one, and without --images the uploads are phantoms.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

from sqlalchemy import insert, select

from tests import bundles
from tests.clinic.ward import ILL, WELL, Person, clinic_process, last_id, monitors
from tests.inference.replica import bundle_options, eventually, serve
from wardround_clinic import tables
from wardround_clinic.clinic import Clinic
from wardround_clinic.forms import fold
from wardround_clinic.reports.catalogue import known_models
from wardround_clinic.settings import Settings

NOTES = "cough fever tired breathless since three days after surgery no history of smoking worse at night".split()  # noqa: SIM905


def fill(clinic, count, model):
    """Copies the first report over a fifth as many patients. Patient 1 gets 1,000, and a week of vital signs."""
    chance, now, people = random.Random(0), time.time(), max(count // 5, 2)
    with clinic.writing() as db:
        first, person = (db.execute(select(table)).first()._asdict() for table in (tables.reports, tables.patients))
        document = db.scalar(select(tables.contents.c.document))
        ids, names = range(1001, 1001 + people), lambda n: {"name": f"Synthetic patient {n}", "number": f"P{n}"}
        rows = [
            person | names(n) | {"id": n, "folded_number": f"p{n}", "search": fold(*names(n).values())} for n in ids
        ]
        db.execute(insert(tables.patients), rows)
        rows = [
            first
            | {"id": n, "uuid": str(uuid.uuid4()), "patient_id": 1 if n % 100 == 0 else chance.choice(ids)}
            | {"created": now - (count + 1000 - n) * 600, "search": fold(model, "chest", *chance.choices(NOTES, k=20))}
            | ({"reviewed": now, "reviewer_id": first["author_id"], "truth": ["normal"]} if n % 2 else {})
            for n in range(1001, 1001 + count)
        ]
        db.execute(insert(tables.reports), rows)
        db.execute(insert(tables.contents), [{"report_id": row["id"], "document": document} for row in rows])
        looks = [
            {"at": row["created"], "user_id": 1, "patient_id": row["patient_id"], "action": "opened"} for row in rows
        ]
        db.execute(insert(tables.accesses), looks * 3)
        for sign, value in WELL.items():
            summary = {"patient_id": 1, "sign": sign, "count": 60, "total": 60 * value, "low": value, "high": value}
            db.execute(insert(tables.minutes), [summary | {"minute": now // 60 - ago} for ago in range(2, 7 * 1440)])
    return 1000 + count


def timed(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reports", type=int, default=100_000)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--trust")
    parser.add_argument("--images", type=Path, nargs="+")
    options = parser.parse_args()
    files = [path.read_bytes() for path in options.images or ()] or [bundles.xray(True, n, 2000) for n in range(5)]
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        served = (
            ["--bundle", options.bundle, "--trust", options.trust]
            if options.bundle
            else bundle_options(home, bundles.image_bundle())
        )
        keys = monitors(home, 100)
        with serve(home, *served) as inference, clinic_process(home, "--inference-url", inference.url) as (_, opened):
            person, clinic = Person(opened["clinic"]).set_up(opened["setup_token"]), Clinic(Settings(home / "clinic"))

            def models():
                with clinic.reading() as db:
                    return list(known_models(db))

            def upload(file):
                """Until the browser has the report's page, its picture and its heat map."""
                page = person.do("/reports/new", file, patient=1, model=model)
                assert "The upload is kept" not in page.text
                for part in ("picture", "heat-map"):
                    person.get(f"/reports/{last_id(page)}/{part}")

            model = eventually(models)[0]
            first_upload = timed(lambda: upload(files[0]))
            last = fill(clinic, options.reports, model)
            for key in keys:
                person.vitals(key, ILL)
            paths = ["/", "/patients", "/patients?q=patient+1999", "/patients?q=nobody", "/patients?page=500"]
            paths += [
                "/patients/1",
                "/patients/1/vitals",
                "/patients/1/vitals?hours=24",
                "/patients/1/vitals?hours=168",
            ]
            paths += ["/reports", "/reports?page=3000", "/reports?q=cough", "/reports?q=p1234", "/reports?q=nothing"]
            paths += ["/reports?q=cough+fever+nothing", "/reports?state=unreviewed", "/reports?state=failed"]
            paths += [f"/reports/{last}", "/reports/compare?report=1&report=1100", "/reports/new?patient=1"]
            paths += ["/devices", "/learning", "/admin/access", "/admin/access?patient=1", "/admin/accounts"]
            slowest = {}
            for path in paths:
                times = [timed(lambda path=path: person.get(path).raise_for_status()) for _ in range(5)]
                slowest[path] = round(max(times))
                print(f"{statistics.median(times):6.0f} ms, at worst {max(times):4.0f}  {path}")
            person.do("/reports/1/review", truth="normal")
            began, times = time.monotonic(), []
            while time.monotonic() < began + 5:
                times.append(timed(lambda: person.get("/reports").raise_for_status()))
                time.sleep(0.1)
            slowest["/reports, while a review's dataset is written"] = round(max(times))
            print(f"{statistics.median(times):6.0f} ms, at worst {max(times):4.0f}  /reports, after a review")
            uploads = [first_upload, *(timed(lambda file=file: upload(file)) for file in files)]
    worst = max(slowest, key=slowest.get)
    result = {
        "reports": options.reports,
        "slowest_page": worst,
        "slowest_page_ms": slowest[worst],
        "uploads": len(uploads),
    }
    result |= {"upload_median_ms": round(statistics.median(uploads)), "upload_max_ms": round(max(uploads))}
    result["passed"] = slowest[worst] < 200 and max(uploads) < 1000
    print(json.dumps(result))
    sys.exit(not result["passed"])


if __name__ == "__main__":
    main()
