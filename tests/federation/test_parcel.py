import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from wardround.errors import InputError
from wardround.federation import wire
from wardround.federation.journal import Journal
from wardround.federation.parcel import Parcel, open_parcel, read_parcel
from wardround.federation.status import Point
from wardround.rpc.v1.federation_pb2 import Chunk

any_array = arrays.arrays(st.sampled_from(["u1", "<i8", "<f4", "?"]), arrays.array_shapes(min_dims=0, min_side=0))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(max_size=4), any_array, max_size=3), st.integers(0, 400), st.integers(1, 200))
def test_arrays_arrive_whole_in_chunks_of_any_size_from_any_offset(sent, offset, size):
    parcel = Parcel({name: array.T for name, array in sent.items()}, "note")
    data = bytes(parcel)[:offset] + b"".join(b"".join(parts) for parts in parcel.chunks(offset, size))
    got, note = open_parcel(np.frombuffer(data, np.uint8))
    assert (note, len(data), got.keys()) == ("note", parcel.size, sent.keys())
    for name, array in sent.items():
        np.testing.assert_array_equal(got[name], array.T, strict=True)


def test_a_parcel_that_is_cut_short_newer_or_holds_objects_is_refused():
    whole = bytes(Parcel({"x": np.ones(64)}))
    for data in (b"", whole[:20], whole[:-8], whole.replace(b"WRP1", b"WRP2"), whole.replace(b'"<f8"', b'"|O8"')):
        with pytest.raises(InputError):
            open_parcel(np.frombuffer(data, np.uint8))


@pytest.mark.parametrize("call", ["fsync", "link", "replace"])
def test_a_crash_while_saving_leaves_the_checkpoint_before(tmp_path, monkeypatch, call):
    def crash(*_):
        raise KeyboardInterrupt

    for size in (900, 300, 500):
        Parcel({"x": np.full(size, size)}).rewrite(tmp_path / "checkpoint")
    with monkeypatch.context() as patch:
        patch.setattr(os, call, crash)
        with pytest.raises(KeyboardInterrupt):
            Parcel({"x": np.zeros(700)}).rewrite(tmp_path / "checkpoint")
    assert read_parcel(tmp_path / "checkpoint")[0]["x"].tolist() == [500] * 500
    Parcel({"x": np.ones(2)}).rewrite(tmp_path / "checkpoint")
    assert (tmp_path / "checkpoint").read_bytes() == bytes(Parcel({"x": np.ones(2)}))


@pytest.mark.parametrize("size", [1, 127, 128, 20_000, wire.CHUNK])
def test_a_chunk_framed_by_hand_is_what_protobuf_reads_and_writes(size):
    data = np.random.default_rng(size).bytes(size)
    assert Chunk.FromString(wire.frame([memoryview(data)])).data == data
    assert wire.unframe(Chunk(data=data).SerializeToString()).tobytes() == data
    with pytest.raises(InputError):
        wire.unframe(wire.frame([memoryview(data)])[:-1])


def test_half_a_line_in_a_journal_is_dropped_and_harms_no_other(tmp_path):
    journal, points = Journal(tmp_path / "log", Point), [Point(stage=stage, scores={}) for stage in "ab"]
    journal.append(points[0])
    with (tmp_path / "log").open("ab") as file:
        file.write(b'{"stage": "lo')
    assert journal.read() == points[:1]
    journal.append(points[1])
    assert journal.read() == points
