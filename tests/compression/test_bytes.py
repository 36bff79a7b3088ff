"""compress by bytes, and the layout of its codes."""

import json

import faiss
import numpy as np
import pandas as pd
import pytest

import infobound as ib
from infobound.compression.families.vectors.candidates import nearest_rows, recall
from infobound.compression.families.vectors.codec import BITS, Codec, Projection
from infobound.compression.label import Label
from infobound.decoders.targets import Labels


def embeddings(rows, seed=0):
    """Six classes, told apart along a few quiet directions among 24."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    y = rng.integers(0, 6, rows)
    vectors = rng.normal(size=(rows, 24)) * np.linspace(3, 0.3, 24)
    vectors[:, -5:] += 1.5 * np.eye(6)[y][:, :5]
    return (vectors @ np.linalg.qr(fixed.normal(size=(24, 24)))[0]).astype(np.float32), y


def codec(bits, dimensions=11):
    vectors = embeddings(500)[0].astype(np.float64)
    matrix = np.random.default_rng(0).normal(size=(24, dimensions))
    project = Projection.linear(matrix, vectors.mean(axis=0), np.abs(vectors).max(axis=0))
    np.testing.assert_allclose(project(vectors), (vectors - vectors.mean(axis=0)) @ matrix, atol=2e-3)
    return Codec.fit(project, bits, project(vectors)), vectors


@pytest.mark.parametrize(("bits", "kind"), [(16, "QT_fp16"), (8, "QT_8bit"), (4, "QT_4bit")])
def test_faiss_reads_our_codes(bits, kind):
    ours, vectors = codec(bits)
    theirs = faiss.ScalarQuantizer(11, getattr(faiss.ScalarQuantizer, kind))
    if bits < 16:
        faiss.copy_array_to_vector(np.concatenate([ours.low, ours.span]).astype(np.float32), theirs.trained)
    codes = ours.encode(vectors)
    np.testing.assert_allclose(theirs.decode(codes), ours.decode(codes), atol=1e-4)
    assert (theirs.compute_codes(ours.project(vectors).astype(np.float32)) == codes).mean() > 0.999


def test_one_bit_codes_suit_a_binary_index():
    ours, vectors = codec(1, 16)
    codes, index = ours.encode(vectors), faiss.IndexBinaryFlat(16)
    index.add(codes)
    distances, found = index.search(codes[:1], 50)
    decoded = ours.decode(codes)
    np.testing.assert_array_equal(distances[0], ((decoded[found[0]] - decoded[0]) ** 2).sum(axis=1) / 4)


@pytest.mark.parametrize("bits", BITS)
def test_rows_are_packed_apart_and_far_values_are_clipped(bits):
    ours, vectors = codec(bits)
    codes = ours.encode(vectors)
    assert codes.shape == (500, -(-11 * bits // 8))
    np.testing.assert_array_equal(
        codes[:40], np.concatenate([ours.encode(row[None]) for row in vectors[:40]])
    )
    far = ours.decode(ours.pack(np.array([[1e30] * 11, [-1e30] * 11])))
    assert (far[0] >= ours.decode(codes).max(axis=0)).all()
    assert (far[1] <= ours.decode(codes).min(axis=0)).all()


def test_truncation_keeps_unit_length():
    np.testing.assert_allclose(
        Projection.truncation(2, True)(np.full((1, 4), 0.5)), [[0.7071, 0.7071]], atol=1e-4
    )


def test_labels_guide_the_projection(tmp_path):
    X, y = embeddings(4000)
    result = ib.compress(X, y, by="bytes", floor="90%", min_accuracy=0.8)
    result.save(tmp_path / "saved")
    new, labels = embeddings(5000, seed=1)
    loaded = ib.load(tmp_path / "saved")
    codes = loaded.transform(new)
    np.testing.assert_array_equal(codes, result.transform(new))
    assert codes.dtype == np.uint8
    assert codes.shape[1] <= 6
    assert result.chosen.startswith("label")
    assert (loaded.classify(codes) == labels).mean() >= 0.8
    assert "accuracy ≥ 0.8" in str(loaded)
    assert loaded.check(new, labels).verdict == "holds"
    assert result.quality.compressed["recall@10"] < 0.3


def test_a_floor_on_recall_buys_more_bytes():
    X, _ = embeddings(2500)
    loose, strict = (ib.compress(X, by="bytes", floor="60%", min_recall=wanted) for wanted in (None, 0.85))
    assert loose.transform(X).shape[1] < strict.transform(X).shape[1] <= 24
    indexed, queries = X[:1400], embeddings(500, seed=1)[0]
    found = nearest_rows(*(strict.decode(strict.transform(part)) for part in (queries, indexed)))
    assert recall(nearest_rows(queries, indexed), found).mean() >= 0.85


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
