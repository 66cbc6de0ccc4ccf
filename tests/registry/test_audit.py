import pytest

from tests.registry.hubs import command, running
from wardround.errors import RefusedError
from wardround.rpc.identity import Role


@pytest.fixture
def hub(tmp_path, settings):
    with running(tmp_path, settings=settings) as hub:
        hub.model(versions=3)  # six entries, with the two from starting
        yield hub


def test_each_change_is_logged_with_who_made_it_and_a_refusal_is_not(hub):
    model, ann = hub.model(), hub.join(Role.OPERATOR, "ann")
    ann.promote(model, 2)
    ann.rollback(model)
    with pytest.raises(RefusedError):
        ann.rollback(model)
    assert [(each.who, each.role, each.action, each.detail) for each in hub.admin.audit(2)] == [
        ("ann", "operator", "promote", "version 2"),
        ("ann", "operator", "rollback", "from version 2 to 1"),
    ]
    assert command(hub.home, "audit", "verify", "--json")["ok"]


@pytest.mark.parametrize(
    ("tampering", "fault"),
    [
        ("UPDATE audit SET who = 'ann' WHERE number = 3", "entry 3 was edited"),
        ("UPDATE audit SET at = at + 1 WHERE number = 6", "entry 6 was edited"),
        ("DELETE FROM audit WHERE number = 3", "entry 3 is missing"),
        ("DELETE FROM audit WHERE number > 4", "entries 5 to 6 are missing"),
        ("DELETE FROM audit", "entries 1 to 6 are missing"),
    ],
)
def test_tampering_is_found_and_later_entries_do_not_hide_it(hub, tampering, fault):
    hub.sql(tampering)
    assert fault in command(hub.home, "audit", "verify", code=1)
    hub.model(versions=6)
    assert hub.admin.verify_audit().faults == [fault]


def test_what_others_wrote_cannot_forge_a_line(hub):
    hub.admin.append_audit("note", "x", "a\n99  forged\x1b[2J")
    assert len(shown := command(hub.home, "audit", "show", "x").splitlines()) == 2
    assert "\x1b" not in shown[1]
