"""Joining a hub, and the way out to it."""

import urllib.request
from urllib.parse import urlsplit

from wardround.addresses import is_loopback
from wardround.errors import InputError, RefusedError
from wardround.files import write_atomically
from wardround.rpc.certificates import new_key
from wardround.rpc.identity import Credentials, Role
from wardround.rpc.tls import Options
from wardround.rpc.tokens import enrol, read_token
from wardround_trainer.folder import SiteFolder


def join(folder: SiteFolder, token: str, address: str = "", again: bool = False) -> Credentials:
    """The key is made here and never leaves. It is stored first, so that a lost answer does not waste the token."""
    invitation = read_token(token)
    if invitation.role != Role.SITE:
        raise InputError(f"this token is for a person with the role {invitation.role}; use: wardround login TOKEN")
    if folder.credentials_file.exists() and not again:
        old = folder.credentials()
        raise RefusedError(
            f"this home has already joined {old.address} as {old.identity.name}; --again replaces its key"
        )
    draft = folder.path / "joining.key"
    if not draft.exists():
        write_atomically(draft, new_key().encode())
    credentials = enrol(
        token, address, draft.read_text(), proxy_options(address or invitation.address, folder.settings().proxy)
    )
    credentials.save(folder.credentials_file)
    draft.unlink()
    return credentials


def remember_proxy(folder: SiteFolder, proxy: str | None) -> None:
    if proxy:
        url = None if proxy == "none" else _checked(proxy)
        folder.change_settings(lambda settings: settings.model_copy(update={"proxy": url}))


def _checked(proxy: str) -> str:
    url = proxy if "://" in proxy else f"http://{proxy}"
    try:
        if (parts := urlsplit(url)).scheme == "http" and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise InputError("a proxy is written http://HOST:PORT, or http://USER:PASSWORD@HOST:PORT")


def proxy_options(address: str, proxy: str | None) -> Options:
    """Without one of its own, a site follows HTTPS_PROXY and NO_PROXY. gRPC alone would read only the lower case."""
    host = address.rpartition(":")[0]
    if not (proxy or is_loopback(host) or urllib.request.proxy_bypass(host)):
        proxy = urllib.request.getproxies().get("https")
    return [("grpc.http_proxy", _checked(proxy))] if proxy else [("grpc.enable_http_proxy", 0)]
