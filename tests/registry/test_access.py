"""Every call, with every role and with none, against the table in docs/access.md."""

import re
from dataclasses import replace
from pathlib import Path

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

from tests.registry.hubs import running
from wardround.errors import ForbiddenError, UnauthenticatedError, UnavailableError, WardroundError
from wardround.rpc import tls
from wardround.rpc.identity import Role
from wardround.rpc.registry import Registry
from wardround.rpc.status import UnreachableError, error_from
from wardround.rpc.v1 import registry_pb2 as pb
from wardround.rpc.v1.registry_pb2_grpc import RegistryStub
from wardround_registry.store import ITSELF

METHODS = pb.DESCRIPTOR.services_by_name["Registry"].methods


def documented():
    text = (Path(__file__).parents[2] / "docs" / "access.md").read_text()
    table = text[text.index("| Call |") :].partition("\n\n")[0]
    head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    return {
        call: {role for role, cell in zip(head[1:], row[1:], strict=True) if cell}
        for row in rows
        for call in re.findall(r"`(\w+)`", row[0])
    }


def attempt(channel, method):
    """The error for an empty request, if any. One that gets as far as complaining of the request was let in."""
    request = GetMessageClass(method.input_type)()
    try:
        reply = getattr(RegistryStub(channel), method.name)(iter([request]) if method.client_streaming else request, 20)
        if method.server_streaming:
            next(reply)
            reply.cancel()
    except grpc.RpcError as failure:
        return error_from(failure, "the registry")
    return None


def errors(hub, credentials):
    with tls.channel(hub.server.address, "registry", credentials) as channel:
        return {method.name: attempt(channel, method) for method in METHODS}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with running(tmp_path_factory.mktemp("hub")) as hub:
        yield hub


def test_the_table_names_every_call():
    assert set(documented()) == {method.name for method in METHODS}


@pytest.mark.parametrize("role", Role)
def test_a_role_can_make_exactly_the_calls_in_its_column(hub, role):
    own = hub.server.store.authority.credentials(ITSELF, 600) if role == Role.REGISTRY else hub.join(role).credentials
    found = errors(hub, own)
    assert not [error for error in found.values() if isinstance(error, UnavailableError | UnauthenticatedError)]
    allowed = {call for call, error in found.items() if not isinstance(error, ForbiddenError)}
    assert allowed == {call for call, roles in documented().items() if role in roles}


def test_with_no_certificate_nothing_is_allowed_on_either_port(hub):
    trust = grpc.ssl_channel_credentials(hub.admin.credentials.authority.encode())
    for address, why in ((hub.server.address, "cannot reach"), (hub.server.enrolment_address, "UNIMPLEMENTED")):
        with grpc.secure_channel(address, trust, tls.channel_options(address, "registry")) as channel:
            assert all(why in str(attempt(channel, method)) for method in METHODS)


def test_another_registrys_admin_is_nobody_here(hub, tmp_path):
    with running(tmp_path) as other:
        stranger = replace(other.admin.credentials, authority=hub.admin.credentials.authority)
    assert {type(error) for error in errors(hub, stranger).values()} == {UnreachableError}


def test_a_client_will_not_talk_to_another_registry(hub, tmp_path):
    with running(tmp_path) as other, pytest.raises(UnreachableError, match=r"(?i)certificate|handshake"):
        Registry(replace(hub.admin.credentials, address=other.server.address), patience=0).versions()


def test_a_certificate_for_hosts_opens_no_call(hub):
    issued = hub.admin.issue_for_hosts(["admin", "127.0.0.1"])
    found = errors(hub, replace(hub.admin.credentials, key=issued.key, certificate=issued.certificate))
    assert {type(error) for error in found.values()} <= {UnreachableError, UnauthenticatedError}


@pytest.mark.parametrize("host", ["registry.wardround", "Aggregator.Wardround.", "*.wardround", "a:443", ""])
def test_a_certificate_for_hosts_cannot_pass_for_a_service(hub, host):
    with pytest.raises(WardroundError, match=r"kept for|not a host name"):
        hub.admin.issue_for_hosts([host])


def test_a_revoked_admin_is_allowed_nothing(hub):
    gone = hub.join(Role.ADMIN, "gone").credentials
    hub.admin.revoke("gone")
    found = errors(hub, gone)
    assert {type(error) for error in found.values()} == {UnauthenticatedError, ForbiddenError}


@pytest.mark.parametrize("role", [Role.ADMIN, Role.OPERATOR, Role.AGGREGATOR, Role.SITE, Role.TRAINER])
def test_an_operator_cannot_issue_a_way_up(hub, role):
    with pytest.raises(ForbiddenError, match="only for inference, clinic"):
        hub.join(Role.OPERATOR).issue(role, "me")


def test_only_inference_is_sent_keys_and_only_the_aggregator_members(hub):
    hub.admin.create_key("pacs")
    states = {role: next(hub.join(role).watch()) for role in Role if role != Role.REGISTRY}
    assert [role for role, state in states.items() if state.keys] == [Role.INFERENCE]
    assert [role for role, state in states.items() if state.members] == [Role.AGGREGATOR]
