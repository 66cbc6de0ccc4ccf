"""The test plays the hub, and gives a site orders that the approved study does not allow."""

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from loadtests.federation.consortium import furnish
from tests import toy
from wardround.federation import attest
from wardround.federation.charter import Charter
from wardround.federation.fixed import RangeError
from wardround.federation.parcel import Parcel
from wardround.federation.task import Slot, Task
from wardround.rpc.certificates import load_key, new_key
from wardround.rpc.identity import Credentials, Identity, Role
from wardround.rpc.v1.federation_pb2 import Confirm
from wardround_trainer.party import Party
from wardround_trainer.policy import Policy, SiteError
from wardround_trainer.record import Record

NAMES = ("a", "b", "c", "d", "e")
ROUND = Task("train/0", "train", {"change": Slot((4,), 32, 20), "turns": Slot(())}, round=True)


class Cast:
    def __init__(self, path):
        self.folders = {name: furnish(path / name, Policy()) for name in NAMES}
        for name, folder in self.folders.items():
            Credentials(Identity(Role.SITE, name), new_key(), "", "", "", 0, 0).save(folder.credentials_file)
        members = {name: attest.key_fingerprint(folder.credentials()) for name, folder in self.folders.items()}
        self.charter = Charter(id="s", study=toy.study(federation={"quorum": 3}), members=members, salt="00")
        for folder in self.folders.values():
            Record(folder.studies / "s").offer(self.charter.model_dump_json())
        self.roster = [self.party(name, meet=False).join(lambda *_: None) for name in NAMES]

    def party(self, name, meet=True):
        """As after a restart, so that only what is on disk protects the site."""
        party = Party(self.folders[name], self.folders[name].record("s"), toy.Work)
        if meet:
            party.meet(self.roster)
        return party

    def step(self, task=ROUND, **changes):
        return self.charter.step(task).model_copy(update=changes).model_dump_json()

    def answer(self, name, text, weight=0):
        party = self.party(name)
        step, digest = party.read_step(text)
        if not party.answers.holds(step, digest):
            parcel = np.frombuffer(bytes(Parcel({"weights": np.full(4, weight, np.float32)})), np.uint8)
            party.answers.keep(step, digest, party.compute(step, parcel, "", lambda _: None), "", name)
        return party.seeds(step)

    def confirm(self, name, survivors, signatures=None):
        self.answer(name, self.step())
        return self.party(name).confirm(Confirm(step=self.step(), survivors=list(survivors), signatures=signatures))


@pytest.fixture
def cast(tmp_path):
    return Cast(tmp_path)


@pytest.mark.parametrize(
    "changes",
    [{"masked": False}, {"sites": NAMES[:4]}, {"needs": 1}, {"alone": True, "masked": False}, {"round": False}],
)
def test_a_step_with_fewer_sites_or_masks_than_the_study_states_is_refused(cast, changes):
    cast.party("a").read_step(cast.step())
    with pytest.raises(SiteError, match="the hub asked for"):
        cast.party("a").read_step(cast.step(**changes))


def test_a_step_is_never_answered_twice(cast):
    cast.answer("a", cast.step())
    with pytest.raises(SiteError, match="already answered"):
        cast.answer("a", cast.step(settings='{"again": 1}'))
    cast.answer("a", cast.step(name="train/1"))
    with pytest.raises(SiteError, match="already answered"):
        cast.answer("a", cast.step())


def test_masks_do_not_cancel_between_sites_that_were_given_different_weights(cast):
    a, b, c = (
        {seed.key for seed in cast.answer(name, cast.step(), weight)} for name, weight in (("a", 0), ("b", 0), ("c", 1))
    )
    assert (len(a & b), len(a & c)) == (1, 0)


def test_a_value_that_was_out_of_range_is_not_tried_at_another_scale(cast):
    with pytest.raises(RangeError):
        cast.answer("a", cast.step(slots={**ROUND.slots, "change": Slot((4,), 32, 40)}))
    with pytest.raises(SiteError, match="too large to sum"):
        cast.answer("a", cast.step())


def test_a_key_that_the_hub_made_up_or_left_out_is_refused(cast):
    digest, own = cast.folders["a"].record("s").digest, X25519PrivateKey.generate().public_key().public_bytes_raw()
    resigned = attest.sign_joining(load_key(new_key()), digest, "e", own)
    swapped = type(resigned).FromString(cast.roster[4].SerializeToString())
    swapped.exchange_key = own
    for last in ([resigned], [swapped], []):
        with pytest.raises(SiteError) as refusal:
            cast.party("a", meet=False).meet([*cast.roster[:4], *last])
        assert refusal.value.kind == "keys"


@pytest.mark.parametrize("survivors", ["ab", "bcd", "aab", "abz", "cba"])
def test_a_total_over_too_few_sites_is_not_opened(cast, survivors):
    with pytest.raises(SiteError, match="too few sites, or the wrong ones"):
        cast.confirm("a", survivors)


def test_a_site_signs_one_list_of_survivors_and_reveals_only_what_that_list_needs(cast):
    signatures = {name: cast.confirm(name, "abc").signature for name in "abc"}
    assert set(cast.confirm("a", "abc", signatures).seeds.keys) == set("ade")
    with pytest.raises(SiteError, match="changed the list"):
        cast.confirm("a", "ade")


def test_nothing_is_revealed_if_sites_were_shown_different_lists(cast):
    signatures = {name: cast.confirm(name, "abc").signature for name in "ab"}
    for shown in (signatures, signatures | {"c": cast.confirm("c", "cde").signature}):
        with pytest.raises(SiteError, match="disagree"):
            cast.confirm("a", "abc", shown)
