"""The TLS options of the services that face browsers and integrators."""

from pathlib import Path
from typing import Annotated

import typer

TlsCertOption = Annotated[
    Path | None,
    typer.Option(
        "--tls-cert", envvar="WARDROUND_TLS_CERT", help="Your certificate chain, as PEM. It reloads in place."
    ),
]
TlsKeyOption = Annotated[Path | None, typer.Option("--tls-key", envvar="WARDROUND_TLS_KEY", help="Its private key.")]
TlsNamesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--tls-name",
        envvar="WARDROUND_TLS_NAME",
        help="Have the registry issue a certificate for this host. Repeatable.",
    ),
]
NoTlsOption = Annotated[
    bool, typer.Option("--no-tls", envvar="WARDROUND_NO_TLS", help="Serve plain text, even beyond this machine.")
]
