"""Codecs against FAISS, and their codes under batching and saving."""

import io
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np
import pytest

import infobound as ib
from infobound.compression.families.vectors import faiss_index
from infobound.compression.families.vectors.codebooks import nearest
from infobound.compression.families.vectors.codec import Projection
from infobound.compression.families.vectors.scalar import ScalarCodec
from infobound.compression.families.vectors.training import Axes, CodecDesign, Trainer
from infobound.data.streams import Streams
from infobound.files.folder import pack_arrays
from infobound.metrics.neighbours import best_matches

DESIGNS = [
    CodecDesign("product", "pca", 12, 0, 4),
    CodecDesign("product", "pca", 21, 1, 7),
    CodecDesign("residual", "pca", 20, 3),
    CodecDesign("scalar", "pca", 11, bits=4),
    CodecDesign("scalar", "first", 20, bits=8),
    CodecDesign("scalar", "pca", 11, bits=16),
]


def vectors(rows, seed=0):
    return (np.random.default_rng(seed).normal(size=(rows, 20)) * np.linspace(2, 0.2, 20) + 1).astype("f4")


def fitted(design, metric="euclidean", scale=1.0):
    axes = Axes(vectors(1000).astype(float) * scale, None, metric)
    return replace(Trainer(axes, 1000, Streams.of(0)).fit(design), by_product=axes.rankings[-1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner-product"])
@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.name)
def test_faiss_gives_our_codes_and_finds_our_neighbours(design, metric):
    codec, indexed, queries = fitted(design, metric), vectors(600, seed=1), vectors(50, seed=2)
    codes = codec.encode(indexed.astype(float))
    empty, filled = (faiss_index.build(codec, 20, each) for each in (None, codes))
    assert (empty.is_trained, empty.ntotal, filled.ntotal, empty.d) == (True, 0, 600, 20)
    assert (empty.sa_encode(indexed) == codes).mean() > (0.95 if design.bits == 16 else 0.999)
    ours = best_matches(codec.project.of_queries(queries), [codec.decode(codes)], 5, codec.by_product)
    empty.add(indexed)
    for index in (filled, empty):
        assert (index.search(queries, 5)[1] == ours).mean() > 0.98


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.name)
def test_a_code_depends_on_neither_its_batch_nor_a_trip_through_a_file(design):
    codec, rows = fitted(design, "cosine"), vectors(300, seed=1).astype(float)
    codes = codec.encode(rows)
    assert codes.shape == (300, codec.size)
    np.testing.assert_array_equal(codes[:20], np.concatenate([codec.encode(row[None]) for row in rows[:20]]))
    restored = type(codec).from_arrays(dict(np.load(io.BytesIO(pack_arrays(codec.to_arrays())))))
    np.testing.assert_array_equal(restored.encode(np.asfortranarray(rows)), codes)
    assert restored.by_product is True
    assert np.isfinite(codec.decode(codec.encode(np.array([[1e30] * 20, [0.0] * 20])))).all()


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_unit_of_the_vectors_does_not_matter(scale):
    def error(scale):
        codec, rows = fitted(DESIGNS[1], scale=scale), vectors(300, seed=1).astype(float) * scale
        exact = codec.project(rows)
        return np.linalg.norm(codec.decode(codec.encode(rows)) - exact) / np.linalg.norm(exact)

    assert error(scale) == pytest.approx(error(1.0), rel=0.1)


@pytest.mark.parametrize("width", [1, 3, 4, 5, 8, 13])
def test_distances_are_summed_column_by_column_in_single_precision(width):
    """Centres a rounding error apart, so that any other arithmetic would change saved codes."""
    rng = np.random.default_rng(width)
    rows, centres = rng.normal(size=(300, width)).astype("f4"), rng.normal(1, 2e-7, (256, width)).astype("f4")
    distances = np.cumsum((rows[:, None] - centres) ** 2, axis=2)[:, :, -1]
    np.testing.assert_array_equal(nearest(rows, centres), distances.argmin(axis=1))


def test_the_nearest_centre_is_the_first_of_equals():
    rows, centres = vectors(333), np.tile(vectors(128, seed=1), (2, 1))
    np.testing.assert_array_equal(nearest(rows, centres), ((rows[:, None] - centres) ** 2).sum(2).argmin(1))


@pytest.mark.parametrize(("bits", "kind"), [(8, "QT_8bit"), (4, "QT_4bit")])
def test_low_and_span_train_a_scalar_quantiser(bits, kind):
    ours, theirs = (
        fitted(CodecDesign("scalar", "pca", 11, bits=bits)),
        faiss.ScalarQuantizer(11, getattr(faiss.ScalarQuantizer, kind)),
    )
    faiss.copy_array_to_vector(np.concatenate([ours.low, ours.span]).astype(np.float32), theirs.trained)
    codes = ours.encode(vectors(100, seed=1).astype(float))
    np.testing.assert_allclose(theirs.decode(codes), ours.decode(codes), atol=1e-4)


def test_one_bit_codes_of_format_1_suit_a_binary_index():
    ours = ScalarCodec(Projection.identity(16, False), False, 1, np.ones(16), np.ones(1))
    codes, index = ours.encode(vectors(200)), faiss.IndexBinaryFlat(16)
    index.add(codes)
    distances, found = index.search(codes[:1], 50)
    decoded = ours.decode(codes)
    np.testing.assert_array_equal(distances[0], ((decoded[found[0]] - decoded[0]) ** 2).sum(axis=1) / 4)


def test_a_truncation_of_format_1_keeps_unit_length_in_faiss_too():
    rows = vectors(50)
    codec = ScalarCodec.fit(replace(Projection.identity(4, False), unit_length=True), 8, rows)
    np.testing.assert_allclose(np.linalg.norm(codec.project(rows), axis=1), 1)
    assert (faiss_index.build(codec, 20, None).sa_encode(rows) == codec.encode(rows)).mean() > 0.98


def test_two_bits_of_format_1_have_no_index():
    saved = ib.load(Path(__file__).parents[3] / "saved" / "bytes")
    assert saved.family.codecs[saved.chosen].low.shape == (3,)
    with pytest.raises(ib.InputError, match="2 bits"):
        saved.to_faiss()
