"""Channels and listening ports with mutual TLS. A client verifies its pinned authority and a fixed service name."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import grpc

from wardround.addresses import is_loopback
from wardround.errors import UnavailableError
from wardround.rpc.identity import Credentials

Service = Literal["registry", "enrolment", "aggregator"]
Options = Sequence[tuple[str, Any]]

DOMAIN = "wardround"
# Pings find a dead peer behind a proxy or a partition, where TCP alone would wait for hours.
_KEEPALIVE: Options = (
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)
SERVER_OPTIONS: Options = (
    *_KEEPALIVE,
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.so_reuseport", 0),  # or a second server would share a busy port in silence
)


def server_name(service: Service) -> str:
    """The name in a service's certificate and in the TLS greeting, whatever address is dialled."""
    return f"{service}.{DOMAIN}"


def channel_options(address: str, service: Service, more: Options = ()) -> Options:
    loopback = is_loopback(address.rpartition(":")[0])
    usual = (
        *_KEEPALIVE,
        ("grpc.ssl_target_name_override", server_name(service)),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 2_000),
        ("grpc.use_local_subchannel_pool", 1),  # or a new channel would inherit an old one's backoff
        ("grpc.enable_http_proxy", int(not loopback or "grpc.http_proxy" in dict(more))),
    )
    return list(dict([*usual, *more]).items())


def client_credentials(credentials: Credentials) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials(
        credentials.authority.encode(), credentials.key.encode(), credentials.certificate.encode()
    )


def channel(address: str, service: Service, credentials: Credentials, options: Options = ()) -> grpc.Channel:
    return grpc.secure_channel(address, client_credentials(credentials), channel_options(address, service, options))


def aio_channel(address: str, service: Service, credentials: Credentials, options: Options = ()) -> grpc.aio.Channel:
    return grpc.aio.secure_channel(address, client_credentials(credentials), channel_options(address, service, options))


def listen(
    server: grpc.Server | grpc.aio.Server, address: str, current: Callable[[], Credentials], mutual: bool = True
) -> int:
    """Opens a port, and returns its number. `current` is asked at each handshake, so a renewal needs no restart."""
    shown = current()

    def configuration() -> grpc.ServerCertificateConfiguration:
        pair = (shown.key.encode(), shown.certificate.encode())
        return grpc.ssl_server_certificate_configuration([pair], shown.authority.encode())

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal shown
        before, shown = shown, current()
        return None if shown is before else configuration()

    credentials = grpc.dynamic_ssl_server_credentials(configuration(), renewed, mutual)  # type: ignore[arg-type]
    try:
        return server.add_secure_port(address, credentials)
    except RuntimeError as error:
        raise UnavailableError(f"cannot listen on {address}: the port is busy, or the host is not this one") from error
