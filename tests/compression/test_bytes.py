"""compress by bytes, as a whole."""

import json

import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.compression.label import Label
from infobound.decoders.targets import Labels


def embeddings(rows, seed=0):
    """Six classes, told apart along a few quiet directions among 24."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    y = rng.integers(0, 6, rows)
    vectors = rng.normal(size=(rows, 24)) * np.linspace(3, 0.3, 24)
    vectors[:, -5:] += 1.5 * np.eye(6)[y][:, :5]
    return (vectors @ np.linalg.qr(fixed.normal(size=(24, 24)))[0]).astype(np.float32), y


@pytest.mark.parametrize(("codec", "most"), [(None, 1), ("product", 3), ("scalar", 6)])
def test_labels_guide_the_code(tmp_path, codec, most):
    X, y = embeddings(4000)
    result = ib.compress(X, y, by="bytes", floor="90%", min_accuracy=0.8, codec=codec)
    result.save(tmp_path / "saved")
    new, labels = embeddings(5000, seed=1)
    loaded = ib.load(tmp_path / "saved")
    codes = loaded.transform(new)
    np.testing.assert_array_equal(codes, result.transform(new))
    assert codes.dtype == np.uint8
    assert codes.shape[1] <= most
    assert result.chosen.startswith("label")
    assert (loaded.classify(codes) == labels).mean() >= 0.8
    np.testing.assert_array_equal(loaded.classify(codes), loaded.predict(new))
    assert len(loaded.decode(codes)) == len(new)
    assert "accuracy ≥ 0.8" in str(loaded)
    assert loaded.check(new, labels).verdict == "holds"
    assert result.quality.compressed["recall@10"] < 0.3
    assert (tmp_path / "saved" / "index.faiss").exists() == (codec is not None)


def test_one_byte_keeps_two_classes_or_a_number():
    X, y = embeddings(3000)
    for label in (y < 2, X[:, 0] + np.random.default_rng(0).normal(size=len(X))):
        result = ib.compress(X, label, by="bytes", floor="80%")
        assert result.transform(X).shape == (3000, 1)
        assert np.corrcoef(result.predict(X), label)[0, 1] > 0.6
        with pytest.raises(ib.InputError, match="min_recall"):
            result.to_faiss()


def test_a_floor_on_recall_buys_more_bytes():
    X, y = embeddings(2500)
    loose, strict = (ib.compress(X, y, by="bytes", floor="70%", min_recall=wanted) for wanted in (None, 0.85))
    assert loose.transform(X).shape[1] < strict.transform(X).shape[1] <= 16
    assert "in an index of 1,750 of these 2,500 vectors" in strict.statement


def test_vectors_may_be_their_own_label():
    result = ib.compress(embeddings(1500)[0], by="bytes", floor="60%")
    assert result.transform(embeddings(3)[0]).shape[1] <= 4


def test_vectors_of_bits_need_no_label():
    bits = np.random.default_rng(0).random((1200, 16)) < 0.5
    assert ib.compress(bits, by="bytes", min_recall=0.5, codec="scalar").certified


def test_noise_and_tiny_inputs_certify_nothing():
    rng = np.random.default_rng(0)
    for rows in (5, 14, 800):
        X = rng.normal(size=(rows, 6))
        for y in (rng.integers(0, 3, rows), rng.normal(size=rows)):
            assert ib.compress(X, y, by="bytes", floor=0.02).chosen is None
        assert ib.compress(np.ones((rows, 6)), by="bytes", floor="90%").chosen is None


def test_repeated_vectors_are_named():
    X, y = embeddings(200)
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    assert "repeat another row" in ib.compress(X, y, by="bytes", floor="50%").statement
    assert "copies" in ib.compress(X, by="bytes", floor="50%").notes[0]


def test_bad_vectors_are_named():
    X, y = embeddings(100)
    with pytest.raises(ib.InputError, match="'word'"):
        ib.compress({"x": X[:, 0], "word": y.astype(str)}, y, by="bytes")
    with pytest.raises(ib.InputError, match="classes"):
        ib.compress(X, by="bytes", min_accuracy=0.9)
    X[7, 3] = np.nan
    with pytest.raises(ib.InputError, match="position 7"):
        ib.compress(X, y, by="bytes")


@pytest.mark.parametrize(
    "classes",
    [
        pd.Series([7, 2**60 + 1]),
        pd.Series([True, False]),
        pd.Series([0.1, 2.0], dtype="float32"),
        pd.Series([3, 4], dtype="category"),
        pd.Series(["1", "2"]),
        pd.Series(pd.to_datetime(["2024-01-01", "2024-02-01"])),
    ],
)
def test_classes_come_back_in_their_own_type(classes):
    label = Label.of(Labels(classes.to_frame(), np.arange(2), "class"), named=True)
    restored = Label(**json.loads(json.dumps(label.to_dict())))
    np.testing.assert_array_equal(restored.typed_classes, np.asarray(classes))
    assert restored.typed_classes.dtype.kind == np.asarray(classes).dtype.kind.replace("O", "U")
