"""The part of a study that says how its sites work together."""

from wardround.document import Document


class Federation(Document):
    masked: bool = True
