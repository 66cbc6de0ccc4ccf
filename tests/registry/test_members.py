import queue
import threading
import time
from dataclasses import replace

import pytest

from wardround.errors import InputError, RefusedError, UnauthenticatedError
from wardround.rpc.certificates import new_key
from wardround.rpc.identity import Role
from wardround.rpc.registry import Registry
from wardround.rpc.tokens import enrol, read_token, secret_digest


def member(hub, name):
    return next(each for each in hub.admin.members() if each.name == name)


def test_a_token_enrols_one_key_which_may_ask_twice(hub):
    token, key = hub.admin.invite("st-marys", Role.SITE), new_key()
    assert member(hub, "st-marys").state == "invited"
    assert enrol(token, key=key).identity == enrol(token, key=key).identity
    assert member(hub, "st-marys").state == "active"
    with pytest.raises(UnauthenticatedError, match="already been used"):
        enrol(token)
    with pytest.raises(RefusedError, match="already a member"):
        hub.admin.invite("st-marys", Role.SITE)


def test_a_token_ends_by_expiry_revocation_or_a_newer_one(hub):
    tokens = {
        "expired": hub.admin.invite("late", Role.VIEWER, valid_seconds=0.1),
        "revoked": hub.admin.invite("unwanted", Role.VIEWER),
        "replaced": hub.admin.invite("twice", Role.VIEWER),
    }
    hub.admin.revoke("unwanted")
    hub.admin.invite("twice", Role.VIEWER)
    time.sleep(0.1)
    for why, token in tokens.items():
        with pytest.raises(UnauthenticatedError, match=why):
            enrol(token)


def test_a_token_survives_a_mail_program_and_a_damaged_one_is_named(hub):
    token = hub.admin.invite("Zoë O'Neill", Role.VIEWER)
    assert read_token(f" {token[:70]}\r\n{token[70:]}\n") == read_token(token)
    for damaged in (token[:-9], token[:50] + token[54:], "wr1_", "wr1_é"):
        with pytest.raises(InputError, match="cut short or mistyped"):
            read_token(damaged)
    assert enrol(token).identity.name == "Zoë O'Neill"


def test_a_login_expires_on_a_connection_that_is_still_open(hub):
    person = hub.join(Role.OPERATOR, "brief")
    service = Registry(person.issue(Role.INFERENCE, "theirs"))
    service.renew()
    assert member(hub, "brief").expires < time.time() + 31 * 86400
    hub.sql("UPDATE members SET expires = 1 WHERE name = 'brief'")
    for client in (person, service):
        with pytest.raises(UnauthenticatedError, match="expired"):
            client.versions()


def test_a_site_renews_by_itself_and_keeps_its_key(hub):
    old, kept = hub.join(Role.SITE, "renews").credentials, []
    hub.sql(f"UPDATE members SET expires = {time.time() + 60} WHERE name = 'renews'")
    site = Registry(replace(old, issued=old.issued - 60 * 86400), keep=kept.append)
    site.versions()
    site.versions()
    assert [(each.key, each.identity) for each in kept] == [(old.key, old.identity)]
    assert kept[0].certificate != old.certificate
    assert member(hub, "renews").expires > time.time() + 89 * 86400


def test_revoking_cuts_a_live_watch_and_a_new_invitation_does_not_revive_the_old_key(hub):
    site, heard = hub.join(Role.SITE, "cut"), queue.Queue()
    threading.Thread(target=lambda: [heard.put(state) for state in site.watch(heard.put)], daemon=True).start()
    heard.get(timeout=10)
    hub.admin.revoke("cut")
    assert "revoked" in str(heard.get(timeout=20))
    again = hub.join(Role.SITE, "cut")
    with pytest.raises(UnauthenticatedError, match="revoked"):
        site.versions()
    site.close()
    state = next(hub.join(Role.AGGREGATOR).watch())
    assert [each.credentials.identity.member in state.members for each in (site, again)] == [False, True]


def test_a_key_is_stored_as_a_hash_and_leaves_the_state_when_revoked(hub):
    secret = hub.admin.create_key("pacs", ["pneumonia"], rate=5)
    states = hub.replica().watch()
    [key] = next(states).keys
    assert (key.digest, key.models, key.rate) == (secret_digest(secret), ["pneumonia"], 5)
    with pytest.raises(RefusedError, match="in use"):
        hub.admin.create_key("pacs")
    hub.admin.revoke_key("pacs")
    assert not next(states).keys
    assert not any(secret.encode() in file.read_bytes() for file in hub.home.rglob("*.json"))
