import json
import os
import struct

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import deepbelief as db
from deepbelief.persistence import archive

X = np.random.default_rng(0).integers(2, size=(30, 4))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "model.safetensors"
    db.RBM(3, n_epochs=1, random_state=0).fit(X).save(path)
    return path


def rewritten(saved, target, change):
    """The file with a changed header, and a checksum that still matches."""
    with safetensors.safe_open(saved, "numpy") as file:
        header = json.loads(file.metadata()["deepbelief"])
    tensors = safetensors.numpy.load_file(saved)
    change(header)
    header["sha256"] = archive.checksum(header["content"], tensors)
    safetensors.numpy.save_file(tensors, target, {"deepbelief": json.dumps(header)})
    return target


def test_values_of_every_kind_come_back(tmp_path):
    value = {
        "a": [1, 2.5, None, (True, "x")],
        (0, 1): float("inf"),
        "t": np.arange(6).reshape(2, 3).T,
    }
    archive.write(tmp_path / "f", "model", value)
    np.testing.assert_equal(archive.read(tmp_path / "f", "model"), value)


def test_the_same_seed_gives_the_same_bytes(saved, tmp_path):
    db.RBM(3, n_epochs=1, random_state=0).fit(X).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_files_that_are_not_models(saved, tmp_path):
    data, absurd = (
        saved.read_bytes(),
        json.dumps({"w": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}).encode(),
    )
    for content, message in [
        (data[:-10], "truncated"),
        (b"", "truncated"),
        (b"a,b\n1,2\n" * 9, "not a safetensors file"),
        (struct.pack("<Q", 2**60) + data[8:], "not a safetensors file"),
        (struct.pack("<Q", len(absurd)) + absurd, "not a safetensors file"),
        (data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (safetensors.numpy.save({"w": np.zeros(3)}), "another program"),
    ]:
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(ValueError, match=message):
            db.load(tmp_path / "bad")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(format_version=99), "newer format version 99"),
        (lambda header: header.update(kind="checkpoint"), "is a checkpoint file"),
        (lambda header: header["content"].update({"tag": "Path"}), "unknown kind of 'Path'"),
        (lambda header: header["content"]["state"].update(__class__=1), "unknown kind"),
        (lambda header: header["content"]["fields"].update(surprise=1), "malformed"),
        (lambda header: header["content"].update(state={}), "no fitted estimator"),
        (
            lambda header: header["content"]["state"]["hidden_units_"]["fields"]["blocks"]["tuple"][
                0
            ]["fields"].update(count=10**12),
            "sizes",
        ),
    ],
)
def test_headers_that_cannot_be_trusted(saved, tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        db.load(rewritten(saved, tmp_path / "bad", change))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.floats(0, 0.999), st.binary(max_size=4), st.integers(0, 4))
def test_a_damaged_file_gives_a_plain_error_or_the_same_model(saved, place, inserted, removed):
    data, path = saved.read_bytes(), saved.with_name("damaged")
    start = int(place * len(data))
    path.write_bytes(data[:start] + inserted + data[start + removed :])
    try:
        model = db.load(path)
    except ValueError as error:
        assert "Cannot read" in str(error)
    else:
        assert archive.fingerprint(model) == archive.fingerprint(db.load(saved))


def test_a_full_disk_leaves_the_old_file(saved, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        db.load(saved).save(tmp_path / "model")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("model", "old")]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (db.PriorKnowledgeClassifier(LogisticRegression()), "estimator holds a LogisticRegression"),
    ],
)
def test_foreign_objects_are_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        model.check_savable()
