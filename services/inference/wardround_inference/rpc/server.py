"""The gRPC server: three protocols, health and reflection, on one port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection

from wardround.errors import InputError
from wardround.web.listening import DRAIN_SECONDS, address
from wardround.web.tls import Tls
from wardround_inference import limits
from wardround_inference.handler import Call, Handler
from wardround_inference.rpc import native, open_inference, tf_serving
from wardround_inference.rpc.method import Method, serve

OPTIONS = (
    ("grpc.max_receive_message_length", limits.BODY_BYTES),
    ("grpc.so_reuseport", 0),  # or a second server would share a busy port in silence
    ("grpc.server_handshake_timeout_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
)


async def _health(handler: Handler, _call: Call, _request: object) -> health_pb2.HealthCheckResponse:
    return health_pb2.HealthCheckResponse(status="SERVING" if handler.ready else "NOT_SERVING")


SERVICES = {
    "wardround.v1.Diagnosis": ("grpc", native.METHODS),
    "tensorflow.serving.PredictionService": ("tf-serving-grpc", tf_serving.PREDICTION),
    "tensorflow.serving.ModelService": ("tf-serving-grpc", tf_serving.MODEL),
    "inference.GRPCInferenceService": ("oip-grpc", open_inference.METHODS),
    "grpc.health.v1.Health": ("grpc", {"Check": Method(health_pb2.HealthCheckRequest, _health, public=True)}),
}


@asynccontextmanager
async def serving_grpc(handler: Handler, host: str, port: int, tls: Tls | None, age: int) -> AsyncIterator[str]:
    """Serves while the block runs, then finishes the calls under way. Yields the address."""
    # A client would keep one connection for good, and never reach a new replica. Calls under way are finished.
    server = grpc.aio.server(options=(*OPTIONS, ("grpc.max_connection_age_ms", age * 1000)))
    for service, (protocol, methods) in SERVICES.items():
        handlers = {name: serve(handler, protocol, method) for name, method in methods.items()}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    reflection.enable_server_reflection([*SERVICES, reflection.SERVICE_NAME], server)
    try:
        where = address(host, port)
        port = server.add_secure_port(where, _credentials(tls)) if tls else server.add_insecure_port(where)
    except RuntimeError:
        raise InputError(f"cannot listen on {where}; choose another port with --grpc-port") from None
    await server.start()
    try:
        yield address(host, port)
    finally:
        await server.stop(DRAIN_SECONDS)


def _credentials(tls: Tls) -> grpc.ServerCredentials:
    shown = tls.current()

    def configuration() -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([(shown.key, shown.chain)])

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal shown
        before, shown = shown, tls.current()
        return None if shown is before else configuration()

    return grpc.dynamic_ssl_server_credentials(configuration(), renewed)  # type: ignore[arg-type]
