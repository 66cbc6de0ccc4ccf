"""Flower's FedAvg with `start_server`, its fastest mode, over TLS. One process for the server and one for each site."""

import datetime
import ipaddress
import socket
import subprocess
import sys
import time
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.client import Client, start_client
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters
from flwr.server import ServerConfig, start_server
from flwr.server.strategy import FedAvg

from loadtests.federation import model


class Echo(Client):
    """Sends back the bytes that it got, which spares Flower the NumPy conversions that a real site would make."""

    def fit(self, ins):
        return FitRes(Status(Code.OK, ""), ins.parameters, 1, {})


def strategy(sites, size, rounds, out):
    clock = model.Clock(size)

    def after_round(number, arrays, _config):
        clock.tick()
        if number == rounds:
            out.write_text(clock.report(arrays))

    return FedAvg(
        fraction_evaluate=0,
        min_fit_clients=sites,
        min_available_clients=sites,
        accept_failures=False,
        evaluate_fn=after_round,
        initial_parameters=ndarrays_to_parameters(list(model.weights(size).values())),
    )


def certificate():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=flower"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem), secret


def serve(sites, size, rounds, out):
    public, secret = certificate()
    (authority := out.with_name("authority.pem")).write_bytes(public)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    for _ in range(sites):
        subprocess.Popen([sys.executable, "-m", __spec__.name, "site", str(port), authority])
    start_server(
        server_address=f"127.0.0.1:{port}",
        config=ServerConfig(rounds),
        strategy=strategy(sites, size, rounds, out),
        certificates=(public, public, secret),
    )


def attend(port, authority):
    while True:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                break
        time.sleep(0.1)
    start_client(server_address=f"127.0.0.1:{port}", client=Echo(), root_certificates=authority.read_bytes())


if __name__ == "__main__":
    if sys.argv[1] == "site":
        attend(int(sys.argv[2]), Path(sys.argv[3]))
    else:
        serve(*map(int, sys.argv[1:4]), Path(sys.argv[4]))
