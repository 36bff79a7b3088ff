import itertools
import subprocess
import sys

import numpy as np
import pytest

from infobound import InputError
from infobound.measures.plugin import information
from infobound.solvers.clusters import pool
from infobound.solvers.partitions import binary_partitions, hard_partitions, ordered_partitions


def kept(joint, labels):
    return information(pool(joint, np.asarray(labels)))


@pytest.mark.parametrize("seed", range(10))
def test_ordered_partitions_match_brute_force(seed):
    joint = np.random.default_rng(seed).poisson(1.5, (8, 3))
    partitions = ordered_partitions(joint, 20)
    assert len(partitions) == 8
    for k, labels in enumerate(partitions, 1):
        cuts = itertools.combinations(range(1, 8), k - 1)
        best = max(kept(joint, np.searchsorted(cut, np.arange(8), side="right")) for cut in cuts)
        assert kept(joint, labels) == pytest.approx(best, abs=1e-12)
        assert set(labels) == set(range(k))
        assert (np.diff(labels) >= 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_binary_partitions_beat_every_partition(seed):
    joint = np.random.default_rng(seed).poisson(2, (6, 2))
    for k, labels in enumerate(binary_partitions(joint, 3), 1):
        best = max(kept(joint, other) for other in itertools.product(range(k), repeat=6))
        assert kept(joint, labels) == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("rows", [1, 2, 3, 64, 65, 300])
def test_the_fast_binary_programme_equals_the_plain_one(rows):
    joint = np.random.default_rng(rows).gamma(0.5, size=(rows, 2))
    ordered = joint[np.argsort(joint[:, 1] / joint.sum(axis=1))]
    for fast, plain in zip(binary_partitions(joint, 70), ordered_partitions(ordered, 70), strict=True):
        assert kept(joint, fast) == pytest.approx(kept(ordered, plain), abs=1e-12)


def test_hard_partitions_come_near_the_exact_optimum():
    rng = np.random.default_rng(0)
    joint = rng.dirichlet([0.3, 0.3], 3000)
    exact = binary_partitions(joint, 16)
    for size, labels in zip([2, 5, 16], hard_partitions(joint, [2, 5, 16], rng), strict=True):
        assert labels.max() + 1 == size
        assert kept(joint, labels) >= 0.998 * kept(joint, exact[size - 1])


def test_hard_partitions_of_one_hot_rows_stop_at_the_classes():
    rng = np.random.default_rng(0)
    joint = np.vstack([np.eye(4)[np.arange(1000) % 4], np.zeros(4)])
    two, many = hard_partitions(joint, [2, 50], rng)
    assert kept(joint, two) == pytest.approx(np.log(2))
    assert kept(joint, many) == pytest.approx(np.log(4))
    assert many.max() == 3


def test_every_row_ends_in_its_nearest_cluster():
    rng = np.random.default_rng(0)
    joint = rng.dirichlet(np.full(6, 0.2), 4000)
    for labels in hard_partitions(joint, [3, 20, 100], rng):
        table = pool(joint, labels)
        np.testing.assert_array_equal((joint @ np.log(table.T / table.sum(axis=1))).argmax(axis=1), labels)


def test_limits():
    with pytest.raises(InputError, match="too large"):
        ordered_partitions(np.ones((200_000, 2)), 4)
    with pytest.raises(InputError, match="two values"):
        binary_partitions(np.ones((4, 3)), 2)


def test_partitions_import_nothing_heavy():
    code = "import sys, infobound.solvers.partitions; assert not {'sklearn', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
