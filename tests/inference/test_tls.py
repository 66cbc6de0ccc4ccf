"""Certificates, on both ports."""

import os
import socket
import ssl
import time

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.bundles import image_bundle
from tests.inference.replica import bundle_options, eventually, serve
from wardround.errors import InputError, UnavailableError
from wardround.web.tls import choose_tls
from wardround_cli import local


@pytest.fixture(scope="module")
def issue(tmp_path_factory):
    with local.registry(tmp_path_factory.mktemp("authority")) as registry:
        yield registry.issue_for_hosts


def test_a_renewed_certificate_is_served_without_a_restart(tmp_path, issue):
    old, new = issue(["old.test"]), issue(["new.test"])
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    certificate.write_text(old.certificate)
    key.write_text(old.key)
    options = [*bundle_options(tmp_path, image_bundle()), "--tls-cert", certificate, "--tls-key", key]

    def verify_both_ports(name):
        trust = ssl.create_default_context(cadata=old.authority)
        with trust.wrap_socket(socket.create_connection(("127.0.0.1", replica.port)), server_hostname=name) as secure:
            secure.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
            assert secure.recv(12) == b"HTTP/1.1 200"
        settings = [("grpc.ssl_target_name_override", name), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.secure_channel(
            replica.grpc, grpc.ssl_channel_credentials(old.authority.encode()), settings
        ) as channel:
            assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1

    with serve(tmp_path, *options) as replica:
        verify_both_ports("old.test")
        certificate.write_text(new.certificate)
        verify_both_ports("old.test")  # half renewed: the new certificate does not match the old key
        key.write_text(new.key)
        verify_both_ports("new.test")
        with pytest.raises(ssl.SSLCertVerificationError):
            verify_both_ports("old.test")


def test_an_issued_certificate_renews_itself_and_outlasts_its_registry(tmp_path, issue):
    def away(_names):
        raise UnavailableError("the registry is away")

    tls = choose_tls("0.0.0.0", tmp_path, None, None, ["ward.test"], False, issue)
    first, long_ago = tls.current().chain, time.time() - 40 * 86400
    os.utime(tls.certificate, (long_ago, long_ago))
    eventually(lambda: tls.current().chain != first)
    assert (
        choose_tls("0.0.0.0", tmp_path, None, None, ["ward.test"], False, away).current().chain == tls.current().chain
    )
    with pytest.raises(UnavailableError):
        choose_tls("0.0.0.0", tmp_path, None, None, ["other.test"], False, away)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "ward.test"])
def test_only_loopback_goes_without_tls_by_default(tmp_path, host):
    with pytest.raises(InputError, match="needs TLS"):
        choose_tls(host, tmp_path, None, None, [], False, None)
    assert choose_tls(host, tmp_path, None, None, [], True, None) is None
    assert choose_tls("::1", tmp_path, None, None, [], False, None) is None
