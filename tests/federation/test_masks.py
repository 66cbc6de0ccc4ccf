import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from wardround.federation.fixed import Layout
from wardround.federation.masks import Mask, Secrets, seeds_of
from wardround.federation.task import Slot

KEYS = {site: X25519PrivateKey.generate() for site in "abcde"}
SECRETS = {
    site: Secrets(site, key, {n: k.public_key().public_bytes_raw() for n, k in KEYS.items()})
    for site, key in KEYS.items()
}
LAYOUT = Layout({"wide": Slot((9001,)), "narrow": Slot((20_001,), 32)})


def masked(site, peers, step=b"1"):
    buffer = LAYOUT.encode({name: np.ones(slot.shape) for name, slot in LAYOUT.slots.items()}, 5)
    Mask(LAYOUT, seeds_of(site, SECRETS[site].keys(step, peers))).apply(buffer)
    return buffer


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from("abcde"), min_size=1))
def test_the_survivors_seeds_open_exactly_their_total(survivors):
    total = np.zeros(LAYOUT.size, np.uint8)
    for site in survivors:
        LAYOUT.add(0, total, masked(site, KEYS))
        revealed = SECRETS[site].keys(b"1", [site, *KEYS.keys() - survivors])
        Mask(LAYOUT, seeds_of(site, revealed), remove=True).apply(total)
    assert all((array == len(survivors)).all() for array in LAYOUT.decode(total, len(survivors)).values())


def test_a_late_upload_stays_hidden_after_its_pairwise_seeds_are_revealed():
    late = masked("e", KEYS)
    for site in "abcd":
        Mask(LAYOUT, seeds_of(site, SECRETS[site].keys(b"1", "e"))).apply(late)
    assert np.array_equal(late, masked("e", "e"))
    assert (late == masked("e", "")).mean() < 0.01


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, LAYOUT.size // 16))
def test_a_mask_resumes_at_any_offset(block):
    rest = masked("a", "")[block * 16 :]
    Mask(LAYOUT, seeds_of("a", SECRETS["a"].keys(b"1", "bc")), block * 16).apply(rest)
    assert np.array_equal(rest, masked("a", "bc")[block * 16 :])


def test_no_two_steps_share_a_mask():
    assert (masked("a", "b", b"1") == masked("a", "b", b"2")).mean() < 0.01
