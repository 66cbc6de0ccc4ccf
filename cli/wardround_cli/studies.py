"""Finds a home's aggregator: the remote one after `login`, or the one that `hub run` started in the home."""

import os
from pathlib import Path

from wardround.errors import UnavailableError
from wardround.federation.studies import Studies
from wardround.home import Home
from wardround.rpc.identity import Credentials
from wardround_cli.local import login_file


class NoHubError(UnavailableError):
    pass


def address_file(home: Home) -> Path:
    return home.path / "aggregator" / "address"


def studies_of(home: Home) -> Studies:
    if login_file(home.path).exists() or "WARDROUND_CREDENTIALS" in os.environ:
        credentials = Credentials.load(login_file(home.path))
        return Studies(os.environ.get("WARDROUND_REGISTRY") or credentials.address, credentials)
    try:
        return Studies(address_file(home).read_text(), Credentials.load(home.path / "registry" / "owner.json"))
    except FileNotFoundError:
        raise NoHubError(
            f"no hub is running in {home.path}; start one with `wardround hub run`, or reach one with `wardround login`"
        ) from None
