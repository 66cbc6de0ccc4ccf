"""The clinic's database. Times are seconds since 1970, and an id is never used twice."""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Row,
    Select,
    Table,
    Text,
    text,
)

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]

metadata = MetaData()


def _numbered(name: str, *parts: Any) -> Table:
    return Table(name, metadata, Column("id", Integer, primary_key=True), *parts, sqlite_autoincrement=True)


def _needed(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _patient(**options: Any) -> Column[int]:
    """Erasing a patient erases every row that has this column."""
    return Column("patient_id", Integer, ForeignKey("patients.id", ondelete="CASCADE"), nullable=False, **options)


users = _numbered(
    "users",
    _needed("name", Text, unique=True),
    _needed("full_name", Text),
    _needed("role", Text),
    _needed("password", Text),
    _needed("temporary", Boolean),
    _needed("enabled", Boolean),
)
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("user_id", Integer, ForeignKey("users.id"), nullable=False),
    _needed("began", Double),
    _needed("used", Double),
)
attempts = _numbered("attempts", _needed("account", Text, index=True), _needed("address", Text), _needed("at", Double))
accesses = _numbered(
    "accesses",
    _needed("at", Double),
    Column("user_id", Integer, ForeignKey("users.id"), nullable=False, index=True),
    # No foreign key: the record of who looked outlives the patient's erasure.
    _needed("patient_id", Integer, index=True),
    _needed("action", Text),
)
preferences = Table("preferences", metadata, Column("id", Integer, primary_key=True), _needed("document", Text))

patients = _numbered(
    "patients",
    _needed("number", Text),
    _needed("folded_number", Text, unique=True),
    _needed("name", Text),
    _needed("search", Text, index=True),
    _needed("pseudonym", Text),
    _needed("born", Text),
    _needed("sex", Text),
    _needed("news2_scale", Integer),
    Column("clinician_id", Integer, ForeignKey("users.id")),
)
models = Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    _needed("card", Text),
    _needed("served", Boolean),
)
reports = _numbered(
    "reports",
    _patient(index=True),
    _needed("uuid", Text, unique=True),
    _needed("created", Double),
    Column("author_id", Integer, ForeignKey("users.id"), nullable=False),
    _needed("model", Text),
    _needed("state", Text, index=True),
    _needed("summary", Text),
    _needed("body_site", Text),
    _needed("search", Text),
    Column("reviewed", Double),
    Column("reviewer_id", Integer, ForeignKey("users.id")),
    Column("truth", JSON(none_as_null=True)),
    _needed("outcome_due", Boolean, index=True),
)
# Apart from `reports`, so that a search reads only narrow rows.
contents = Table(
    "contents",
    metadata,
    Column("report_id", Integer, ForeignKey("reports.id", ondelete="CASCADE"), primary_key=True),
    _needed("document", Text),
)

devices = _numbered(
    "devices",
    _needed("name", Text, unique=True),
    Column("key", Text, unique=True),
    _needed("patience", Integer),
)
attachments = _numbered(
    "attachments",
    Column("device_id", Integer, ForeignKey("devices.id"), nullable=False, index=True),
    _patient(index=True),
    _needed("since", Double),
    Column("until", Double),
    _needed("heard", Double),
    _needed("silent", Boolean),
)
readings = Table(
    "readings",
    metadata,
    _patient(primary_key=True),
    Column("at", Double, primary_key=True),
    Column("sign", Text, primary_key=True),
    Column("device_id", Integer, primary_key=True),
    _needed("value", Double),
    sqlite_with_rowid=False,
)
# The readings of each minute in summary, so that a chart costs the same however often a device reports.
minutes = Table(
    "minutes",
    metadata,
    _patient(primary_key=True),
    Column("minute", Integer, primary_key=True),
    Column("sign", Text, primary_key=True),
    _needed("count", Integer),
    _needed("total", Double),
    _needed("low", Double),
    _needed("high", Double),
    sqlite_with_rowid=False,
)
trends = Table("trends", metadata, _patient(primary_key=True), _needed("signs", Text))

alerts = _numbered(
    "alerts",
    _patient(index=True),
    _needed("uuid", Text),
    _needed("rule", Text),
    _needed("about", Text),
    _needed("level", Integer),
    _needed("title", Text),
    _needed("detail", Text),
    _needed("vitals", JSON),
    Column("report_id", Integer, index=True),
    _needed("raised", Double),
    _needed("changed", Double),
    Column("acknowledger_id", Integer, ForeignKey("users.id")),
    Column("closed", Double),
    Column("closer_id", Integer, ForeignKey("users.id")),
    Index(
        "one_open_alert",
        "patient_id",
        "rule",
        "about",
        unique=True,
        sqlite_where=text("closed IS NULL"),
        postgresql_where=text("closed IS NULL"),
    ),
)
outbox = _numbered(
    "outbox",
    Column("alert_id", Integer, ForeignKey("alerts.id", ondelete="CASCADE"), nullable=False, index=True),
    _needed("channel", Text),
    _needed("event", Text),
    _needed("body", Text),
    _needed("due", Double),
    _needed("failures", Integer),
    Column("error", Text),
    Column("delivered", Double, index=True),
)
