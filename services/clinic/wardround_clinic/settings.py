"""How one clinic is connected. The operator sets these; what an administrator sets is in `preferences`."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from wardround.addresses import is_loopback
from wardround.client import DEFAULT_URL
from wardround.errors import InputError


@dataclass(frozen=True)
class Settings:
    folder: Path
    database: str | None = field(default=None, repr=False)
    inference_url: str = DEFAULT_URL
    inference_key: str | None = field(default=None, repr=False)
    inference_authority: Path | None = None
    webhook_url: str | None = field(default=None, repr=False)
    webhook_secret: str | None = field(default=None, repr=False)
    mqtt_url: str | None = field(default=None, repr=False)
    mqtt_prefix: str = "wardround"
    platform_authority: Path | None = None
    no_tls: bool = False
    secure_cookies: bool = False
    idle_minutes: int = 30

    def __post_init__(self) -> None:
        self._check("--inference-url", self.inference_url, "http")
        self._check("--webhook-url", self.webhook_url, "http")
        self._check("--mqtt-url", self.mqtt_url, "mqtt")
        if not self.mqtt_prefix or set(self.mqtt_prefix) & set("+#"):
            raise InputError("--mqtt-prefix must be a topic without + or #")

    @property
    def channels(self) -> list[str]:
        """Where alerts go, besides the worklist."""
        return [name for name, url in (("webhook", self.webhook_url), ("mqtt", self.mqtt_url)) if url]

    def _check(self, option: str, url: str | None, scheme: str) -> None:
        if url is None:
            return
        try:
            parts = urlsplit(url)
            host, _ = parts.hostname, parts.port
        except ValueError as error:
            raise InputError(f"{option} is not a URL: {error}") from None
        if parts.scheme not in (scheme, f"{scheme}s") or not host:
            raise InputError(f"{option} must look like {scheme}s://HOST:PORT")
        if parts.scheme == scheme and not (is_loopback(host) or self.no_tls):
            raise InputError(f"{option} would send patients' data to {host} in the clear. Use {scheme}s, or --no-tls")
