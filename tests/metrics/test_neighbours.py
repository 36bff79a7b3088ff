"""Exhaustive search, and recall against it."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from infobound.metrics.neighbours import ExactSearch, best_matches
from infobound.metrics.recall import Search


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner-product"])
def test_recall_is_the_overlap_with_the_true_neighbours(metric):
    rng = np.random.default_rng(0)
    queries, vectors = rng.normal(size=(300, 5)) + 1, rng.normal(size=(4500, 5)) + 1
    distances = -queries @ vectors.T if metric == "inner-product" else cdist(queries, vectors, metric)
    order, exact = np.argsort(distances, axis=1), ExactSearch.among(Search(metric, 4), queries, vectors)
    for skipped in range(5):
        np.testing.assert_array_equal(exact.recalls(order[:, skipped : skipped + 4]), 1 - skipped / 4)


def test_tight_clusters_far_from_zero_keep_their_order():
    rng = np.random.default_rng(0)
    points = 1e9 + 1000 * rng.integers(0, 2, (400, 3)) + 0.01 * rng.normal(size=(400, 3))
    order = np.argsort(cdist(points[:50], points[50:]), axis=1)
    assert ExactSearch.among(Search(k=3), points[:50], points[50:]).recalls(order[:, 3:6]).max() == 0


def test_either_copy_of_a_vector_counts_and_a_gap_does_not():
    exact = ExactSearch.among(Search(k=1), np.zeros((3, 1)), np.array([[1.0], [2.0], [1.0]]))
    assert exact.recalls(np.array([[2], [1], [-1]])).tolist() == [1, 0, 0]


def test_ties_go_to_the_earlier_row_across_blocks():
    blocks = [np.array([[1.0], [3.0], [1.0]]), np.array([[1.0], [0.5]])]
    assert best_matches(np.zeros((1, 1)), blocks, 3, by_product=False).tolist() == [[4, 0, 2]]
