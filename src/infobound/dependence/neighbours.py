"""Rows that nearly repeat: tight clusters with one label each, and rows interpolated between others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from infobound.data.checks import Array
from infobound.dependence.coded import (
    MANY,
    THIN_ROWS,
    CodedRows,
    Symptom,
    memorised,
    squared_distances,
    standard_points,
)

_SCREEN, _PROBES = 20, 160
_MOST_NEIGHBOURS = 64
_LEAST_ROWS = 150
"""In a smaller table, a dozen neighbours are no small part of it."""
_BATCH = 16
_PURITY = 0.35
_NAME_THE_OWNER = "Pass as groups a column that says whom each row belongs to"
_STRAIGHT = 1 - 2e-5
"""The cosine above which three rows lie on a line. It allows for numbers saved with few decimals."""


def _least(distances: Array, count: int) -> Array:
    """Where the ``count`` least values of each row are. In long rows, the best batches are found first."""
    length = distances.shape[1] // _BATCH
    if length < 4 * count:
        return np.argpartition(distances, count, axis=1)[:, :count]
    minima = distances[:, : length * _BATCH].reshape(len(distances), _BATCH, length).min(axis=1)
    places = (_least(minima, count)[:, :, None] + length * np.arange(_BATCH)).reshape(len(distances), -1)
    return np.take_along_axis(places, _least(np.take_along_axis(distances, places, 1), count), 1)


@dataclass(frozen=True)
class _Neighbours:
    """The nearest other rows of each probe, the nearest first."""

    probes: Array
    rows: Array
    offsets: Array
    """From the probe, by column, probe and neighbour."""
    squares: Array
    """The squared distances."""

    @classmethod
    def of(cls, points: Array, probes: Array) -> Self:
        count = min(max(points.shape[1] // MANY, 12), _MOST_NEIGHBOURS)
        found = []
        for some in np.array_split(probes, 1 + len(probes) * points.shape[1] // 2**22):
            distances = squared_distances(points, some)
            distances[np.arange(len(some)), some] = np.inf
            found.append(_least(distances, count))
        rows = np.concatenate(found)
        offsets = points.take(rows, axis=1) - points[:, probes, None]
        squares = np.einsum("cpn,cpn->pn", offsets, offsets)
        order = np.arange(len(probes))[:, None], squares.argsort(axis=1)
        return cls(probes, rows[order], offsets[:, order[0], order[1][:, :4]], squares[order])

    @cached_property
    def steps(self) -> Array:
        """j ln(r[j + 1] / r[j]) for the distances r.

        For rows drawn from a smooth density of dimension d, each is exponential with mean 1/d, whatever j is.
        """
        return np.diff(np.log(self.squares + 1e-12), axis=1) * np.arange(1, self.rows.shape[1]) / 2

    def likeness(self, sample: CodedRows) -> tuple[float, float]:
        """How far the nearest and the farthest neighbours share a probe's label: 0 by chance, 1 always."""
        labels = sample.label[self.probes]
        agree = (sample.label[self.rows] == labels[:, None]).mean(axis=0)
        chance = sample.shares[labels].mean()
        near, far = agree[:2].mean(), agree[-len(agree) // 4 :].mean()
        return (near - chance) / (1 - chance), (far - chance) / (1 - chance)

    @cached_property
    def cluster_sizes(self) -> Array:
        """How many neighbours come before a gap in the distances; 0 where there is none."""
        steps, place = self.steps, np.arange(1, self.rows.shape[1])
        typical = max(np.sort(steps, axis=None)[steps.size // 2] / np.log(2), 1 / len(self.offsets))
        gaps = steps > typical * (3.5 + 1.3 * np.log(place))
        sizes = np.where(gaps.any(axis=1), (steps / place * gaps).argmax(axis=1) + 1, 0)
        # Exact copies may be draws from a vocabulary, which `repeats` judges.
        return sizes * (self.squares[np.arange(len(sizes)), sizes // 2] > 0) * (self.squares[:, 0] > 0)

    def across_gaps(self) -> tuple[Array, Array, Array]:
        """The probes that lie in a cluster, another row of that cluster, and the nearest row beyond it."""
        sizes = self.cluster_sizes
        at = np.flatnonzero(sizes)
        return self.probes[at], self.rows[at, sizes[at] // 2], self.rows[at, sizes[at]]

    def on_lines(self) -> tuple[Array, Array]:
        """Whether each probe is in line with its nearest row and another, and the direction of the first."""
        directions = self.offsets / np.sqrt(self.squares[:, :4] + 1e-300)
        cosines = np.einsum("cp,cpn->pn", directions[:, :, 0], directions[:, :, 1:])
        apart = self.squares[:, 1:4] > self.squares[:, :1] * (1 + 1e-6)  # not copies, nor steps of a grid
        moved = np.abs(directions[:, :, 0]) > 0.05 / np.sqrt(len(directions))
        slanted = moved.sum(axis=0) > max(1, len(directions) // 4)
        return ((np.abs(cosines) > _STRAIGHT) & apart).any(axis=1) & slanted, directions[:, :, 0].T


def _clusters(sample: CodedRows, near: _Neighbours) -> Symptom | None:
    probes, related, other = near.across_gaps()
    if len(probes) < len(near.probes) / 4:
        return None
    size = 1 + int(np.median(near.cluster_sizes[near.cluster_sizes > 0]))
    if len(sample) / size < 3 * np.count_nonzero(sample.shares):
        return None  # With about as many clusters as classes, the clusters are the classes.
    inside, outside = (sample.label[rows] != sample.label[probes] for rows in (related, other))
    # Real embeddings hold some near copies, so the loss must be large against all probes, not just these.
    if not memorised(sample, probes, inside, outside, _PURITY, loss=0.3 * len(near.probes) / len(probes)):
        return None
    shared = [
        column for column in sample.fine if (column.values[probes] == column.values[related]).mean() > 0.8
    ]
    return Symptom(
        f"they lie in about {float(f'{len(sample) / size:.1g}'):,.0f} tight clusters with one label each, as "
        "several rows of one customer do, so a model can learn the labels by heart",
        _NAME_THE_OWNER,
        tuple((column.name,) for column in shared),
    )


def _loose_clusters(sample: CodedRows, points: Array, near: _Neighbours) -> Symptom | None:
    """Clusters that touch leave no gap, but the rows thin out around them just where the label is lost."""
    nearest, farthest = near.likeness(sample)
    if nearest < 0.4 or farthest > nearest / 3 or np.count_nonzero(sample.shares) > MANY / 3:
        return None
    if sample.shares[sample.shares > 0].min() * len(sample) < 4 * near.rows.shape[1]:
        return None  # A rare class is lost among so many neighbours anyway.
    if np.abs(points).mean(axis=1).min() < 0.6:
        return None  # A long tail squeezes the other rows together.
    inner, outer = near.steps[:, :3].mean(), near.steps[:, 3:].mean()
    if (near.squares[:, 0] == 0).mean() > 0.1 or outer < 1.15 * inner:
        return None
    return Symptom(
        "they lie in many small clusters that share a label, as several rows of one customer do, and the "
        "label cannot be told from the rows beyond",
        _NAME_THE_OWNER,
    )


def _interpolated(sample: CodedRows, near: _Neighbours) -> Symptom | None:
    straight, directions = near.on_lines()
    labels = sample.label[near.probes]
    probed, lined = np.bincount(labels), np.bincount(labels, straight)
    shares = (lined / np.maximum(probed, 1))[probed >= 8]
    if straight.sum() < 8 or len(shares) < 2 or shares.max() < max(0.15, 6 * shares.min()):
        return None
    if shares.min() > 0.05 or (sample.label[near.rows[straight, 0]] == labels[straight]).mean() < 0.9:
        return None
    parallel = np.abs(directions[straight] @ directions[straight].T) > 0.9999
    if (parallel.sum(axis=1) > max(3, straight.sum() / 8)).mean() > 0.5:
        return None  # A few lines are a formula that links the columns.
    return Symptom(
        "the rows of a class lie on straight lines between one another, as after SMOTE",
        "Certify on the rows as they were before oversampling",
    )


def _worth_searching(sample: CodedRows, few: _Neighbours) -> bool:
    """Whether a few probes show a hint of any of the three."""
    nearest, farthest = few.likeness(sample)
    own, related, other = (sample.label[rows] for rows in few.across_gaps())
    if nearest > max(0.3, 2 * farthest) or (own != other).sum() >= 3 + 2 * (own != related).sum():
        return True
    return bool((few.on_lines()[0] & (sample.label[few.rows[:, 0]] == sample.label[few.probes])).any())


def _search(sample: CodedRows) -> Symptom | None:
    columns = [column for column in sample.fine if column.kind == "number"]
    if len(columns) < 2 or len(sample) < _LEAST_ROWS:
        return None
    points, rows = standard_points(columns), np.arange(0, len(sample), 1 + len(sample) // THIN_ROWS)
    probes = sample.probes(rows, _PROBES)
    if not _worth_searching(sample, _Neighbours.of(points, probes[:_SCREEN])):
        return None
    near = _Neighbours.of(points, probes)
    return _interpolated(sample, near) or _clusters(sample, near) or _loose_clusters(sample, points, near)


def find_near_repeats(sample: CodedRows) -> Symptom | None:
    return _search(sample) or (_search(sample.thinned) if len(sample) > 2 * THIN_ROWS else None)
