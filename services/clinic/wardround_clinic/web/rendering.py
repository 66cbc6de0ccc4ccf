"""The templates, and how they write times, shares and messages. Everything that they print is escaped."""

from datetime import UTC, datetime
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from wardround_clinic.accounts import CARERS, PASSWORD_LENGTHS, ROLES
from wardround_clinic.alerts.news2 import Level
from wardround_clinic.clinic import instant
from wardround_clinic.patients import age
from wardround_clinic.reports.fhir import NOT_A_DEVICE
from wardround_clinic.reports.report import STATES
from wardround_clinic.vitals.signs import SIGNS


def when(seconds: float, form: str = "%-d %b %Y, %H:%M") -> str:
    """In the server's time zone."""
    return datetime.fromtimestamp(seconds, UTC).astimezone().strftime(form)


def percent(share: float | None) -> str:
    """Never rounds to a certainty."""
    if share is None:
        return "not known"
    return ">99.9%" if 0.999 < share < 1 else "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def sentence(text: object) -> str:
    words = str(text).rstrip(".")
    return f"{words[:1].upper()}{words[1:]}."


templates = Environment(
    loader=PackageLoader("wardround_clinic.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {"when": when, "percent": percent, "sentence": sentence, "age": age, "instant": instant}
templates.globals |= {
    "CARERS": CARERS,
    "ROLES": ROLES,
    "SIGNS": SIGNS,
    "STATES": STATES,
    "Level": Level,
    "NOT_A_DEVICE": NOT_A_DEVICE,
    "SHORTEST_PASSWORD": PASSWORD_LENGTHS[0],
    "VERSION": version("wardround"),
}
