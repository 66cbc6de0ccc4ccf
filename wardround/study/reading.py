"""How a dataset's files, labels and columns map to a study's. A study gives defaults, and a site may replace them."""

from wardround.document import Document


class Reading(Document):
    label_column: str | None = None
    merge: dict[str, tuple[str, ...]] = {}
    """A study's class, and the local labels that count as it."""
    image_column: str | None = None
    patient_column: str | None = None
    patient_pattern: str | None = None
    """A regular expression; what it matches in a file's name is the patient."""
    site_column: str | None = None
