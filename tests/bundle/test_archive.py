import io
import random
import zipfile
from dataclasses import replace

import pytest

from tests.bundles import FINGERPRINT, changed, signed, table_bundle
from wardround.bundle.archive import pack, unpack
from wardround.bundle.signing import verify
from wardround.errors import BundleError


def with_member(packed, name, data, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO(packed)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(name, data, compression)
    return buffer.getvalue()


def test_a_bundle_comes_back_whole_and_packs_to_the_same_bytes(tmp_path):
    bundle = signed(table_bundle(), 7)
    (tmp_path / "b").write_bytes(pack(bundle))
    opened = unpack(tmp_path / "b")
    assert (opened.manifest, dict(opened.files)) == (bundle.manifest, bundle.files)
    assert opened.digest == table_bundle().digest
    assert verify(opened, [FINGERPRINT]).version == 7
    assert pack(opened) == pack(bundle)


def test_no_flipped_bit_changes_what_is_loaded():
    bundle, chance, refused = signed(table_bundle()), random.Random(0), 0
    packed = pack(bundle)
    for place in range(len(packed)):
        damaged = bytearray(packed)
        damaged[place] ^= 1 << chance.randrange(8)
        try:
            opened = unpack(bytes(damaged))
            verify(opened, [FINGERPRINT])
        except BundleError:
            refused += 1
        else:  # A zip header has fields, such as dates, that mean nothing.
            assert (opened.manifest, dict(opened.files), opened.seal) == (bundle.manifest, bundle.files, bundle.seal)
    assert refused > 0.9 * len(packed)


@pytest.mark.parametrize(
    ("name", "compression", "cause"),
    [
        ("../outside", zipfile.ZIP_STORED, "escape"),
        ("/etc/outside", zipfile.ZIP_STORED, "escape"),
        ("zeros", zipfile.ZIP_DEFLATED, "inflate"),
        ("extra", zipfile.ZIP_STORED, "not those in its index"),
    ],
)
def test_a_member_that_does_not_belong_is_refused(name, compression, cause):
    with pytest.raises(BundleError, match=cause):
        unpack(with_member(pack(signed(table_bundle())), name, bytes(1 << 20), compression))


def test_a_seal_covers_one_model_version_and_digest():
    bundle = signed(table_bundle())
    forgeries = {
        "not signed": replace(bundle, seal=None),
        "altered": replace(changed(bundle, thresholds=(0.1,)), seal=bundle.seal),
        "not valid": replace(bundle, seal=bundle.seal.model_copy(update={"version": 2})),
    }
    for cause, forgery in forgeries.items():
        with pytest.raises(BundleError, match=cause):
            verify(unpack(pack(forgery)), [FINGERPRINT])
    with pytest.raises(BundleError, match=f"--trust {FINGERPRINT}"):
        verify(bundle, [])


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(BundleError, match=r"format 2.*upgrade"):
        unpack(pack(changed(table_bundle(), format=2)))
