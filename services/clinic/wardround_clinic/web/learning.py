"""The page on which an administrator fine-tunes on confirmed cases, approves studies and watches their curves."""

from collections import defaultdict

from starlette.responses import Response

from wardround.errors import NotFoundError, RefusedError
from wardround_clinic.reports.catalogue import known_models
from wardround_clinic.reports.dataset import confirmed_cases, dataset_name, write_dataset
from wardround_clinic.site import Site, SiteStudy
from wardround_clinic.web.charts import Chart, chart
from wardround_clinic.web.routes import ADMINISTRATORS, Pages
from wardround_clinic.web.visit import Visit

pages = Pages()


@pages.get("/learning", ADMINISTRATORS)
def overview(visit: Visit) -> Response:
    studies = visit.clinic.site.studies() if visit.clinic.site else ()
    stamp = f"{hash(tuple((study.id, study.state, study.done, len(study.history)) for study in studies))}"
    if visit.text("poll") == stamp:
        return Response(status_code=204)
    with visit.clinic.reading() as db:
        cards, cases = known_models(db), confirmed_cases(db)
    datasets = [(name, dataset_name(name), cases.get(name, 0), cards.get(name)) for name in sorted({*cards, *cases})]
    return visit.render(
        "learning.html", datasets=datasets, studies=[(one, _curves(one)) for one in studies], stamp=stamp
    )


@pages.post("/learning/fine-tune", ADMINISTRATORS, overview)
def fine_tune(visit: Visit) -> Response:
    with visit.clinic.reading() as db:
        card, cases = known_models(db).get(visit.text("model")), confirmed_cases(db)
    if card is None or card.name not in cases:
        raise NotFoundError("That model is not served, or has no confirmed case")
    _site(visit).fine_tune(card.name, card.version, *write_dataset(visit.clinic, card.name))
    return visit.go("/learning")


@pages.post("/learning/approve", ADMINISTRATORS, overview)
def approve(visit: Visit) -> Response:
    _site(visit).approve(visit.text("study"), visit.text("digest"))
    return visit.go("/learning")


@pages.post("/learning/withdraw", ADMINISTRATORS, overview)
def withdraw(visit: Visit) -> Response:
    _site(visit).withdraw(visit.text("study"))
    return visit.go("/learning")


def _site(visit: Visit) -> Site:
    if visit.clinic.site is None:
        raise RefusedError("This clinic is not connected to a site")
    return visit.clinic.site


def _curves(study: SiteStudy) -> dict[str, tuple[Chart, list[float]]]:
    series = defaultdict(list)
    for point in study.history:
        for name, value in point.scores.items():
            series[name].append(value)
    return {
        name: (chart([(step, value, value, value) for step, value in enumerate(values)], 0, len(values) - 1, 1), values)
        for name, values in series.items()
    }
