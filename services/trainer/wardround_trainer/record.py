"""What a site keeps of one study: the charter, its releases and, until the study ends, all that a replay needs."""

import shutil
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from wardround.document import Document
from wardround.federation.charter import Charter, digest_of
from wardround.federation.journal import Journal
from wardround.federation.status import News, Point, Reason
from wardround.federation.stored import load, store
from wardround.files import write_atomically


class Release(Document):
    """Something that left the site. It is written down, durably, before its first byte is sent."""

    at: datetime
    study: str
    what: Literal["key", "contribution", "seeds", "refusal"]
    step: str | None = None
    sites: tuple[str, ...]
    """Those with whose values this site's are added up."""
    masked: bool = False
    size: int = 0
    arrays: int = 0

    def in_words(self) -> str:
        if self.what == "key":
            return "a public key for this study's masks"
        if self.what == "refusal":
            return "only that a value was out of range"
        if self.what == "seeds":
            return f"seeds that open the total of {', '.join(self.sites)}"
        how = f"masked, for a sum over {len(self.sites)} sites" if self.masked else "NOT masked"
        return f"{self.arrays} arrays of numbers, {self.size:,} bytes, {how}"


class Standing(Document):
    """What last kept the site from going on."""

    reason: Reason | None = None
    message: str = ""


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.live = folder / "live"
        """Keys, cases, caches and the last contribution. Deleted when the study ends, and never backed up."""
        self.releases = Journal(folder / "releases.jsonl", Release)
        self.history = Journal(folder / "history.jsonl", Point)

    def offered(self) -> bool:
        return (self.folder / "charter.json").exists()

    def offer(self, text: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / "charter.json", text.encode())

    @cached_property
    def text(self) -> str:
        return (self.folder / "charter.json").read_bytes().decode()

    @cached_property
    def digest(self) -> bytes:
        return digest_of(self.text)

    @cached_property
    def charter(self) -> Charter:
        return Charter.model_validate_json(self.text)

    def news(self) -> News:
        return load(self.folder / "news.json", News) or News()

    def save_news(self, news: News) -> None:
        store(self.folder / "news.json", news.model_copy(update={"points": ()}))

    def standing(self) -> Standing:
        return load(self.folder / "standing.json", Standing) or Standing()

    def save_standing(self, standing: Standing) -> None:
        store(self.folder / "standing.json", standing)

    def forget(self) -> None:
        shutil.rmtree(self.live, ignore_errors=True)
