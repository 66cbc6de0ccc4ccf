"""Posts events to the host platform, signed as the Standard Webhooks specification lays down."""

import base64
import binascii
import hmac
import secrets
import ssl

import httpx

from wardround.addresses import is_loopback
from wardround.errors import InputError, UnavailableError
from wardround_clinic.clinic import Clinic
from wardround_clinic.tables import AnyRow

PREFIX = "whsec_"


def new_webhook_secret() -> str:
    return PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signature(secret: bytes, event: str, timestamp: int, body: str) -> str:
    return "v1," + base64.b64encode(hmac.digest(secret, f"{event}.{timestamp}.{body}".encode(), "sha256")).decode()


class Webhook:
    def __init__(self, clinic: Clinic, url: str, secret: str) -> None:
        try:
            self._secret = base64.b64decode(secret.strip().removeprefix(PREFIX), validate=True)
        except (binascii.Error, ValueError):
            self._secret = b""
        if len(self._secret) < 24:
            raise InputError(
                "a webhook needs --webhook-secret: 24 bytes or more, in base64. `wardround clinic secret` makes one"
            )
        self._clinic, self._url = clinic, url
        verify = ssl.create_default_context(cafile=clinic.settings.platform_authority)
        self._http = httpx.Client(timeout=5, verify=verify, trust_env=not is_loopback(httpx.URL(url).host))

    def send(self, event: AnyRow) -> None:
        timestamp = int(self._clinic.now())
        headers = {
            "content-type": "application/json",
            "webhook-id": event.event,
            "webhook-timestamp": str(timestamp),
            "webhook-signature": signature(self._secret, event.event, timestamp, event.body),
        }
        try:
            response = self._http.post(self._url, content=event.body, headers=headers)
        except httpx.HTTPError as error:
            raise UnavailableError(f"the webhook cannot be reached ({type(error).__name__}: {error})") from None
        if not response.is_success:
            raise UnavailableError(f"the webhook answered {response.status_code}")
