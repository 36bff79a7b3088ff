"""Runs of a single score, and how small a segment or tier may be."""

import math

import numpy as np

from infobound.compression.families.base import Study
from infobound.data.checks import Array
from infobound.solvers.clusters import pool
from infobound.solvers.partitions import ordered_partitions

_PLACES = 400


def least_share(study: Study) -> float:
    """Of the training rows: ``min_share``, and two standard errors more so that new rows keep to it too."""
    share = study.options["min_share"]
    if share is None:
        return 0.0
    variance = share * (1 - share) * (1 / study.target.tally.effective_rows + 1 / study.holdout.test_rows)
    return float(max(share, min(share + 2 * math.sqrt(variance), 1.25 * share, 0.49)))


def cuts_between(scores: Array, labels: Array) -> Array:
    """The points, midway between two scores, at which the label changes."""
    order = np.argsort(scores, kind="stable")
    scores, changes = scores[order], np.flatnonzero(np.diff(labels[order]))
    return (scores[changes] + scores[changes + 1]) / 2


def best_cuts(scores: Array, joint: Array, most: int, share: float) -> list[Array]:
    """For one run, two runs and so on, the cuts that keep the most while each run holds that share of rows.

    ``joint`` has each row's law of the label, times the row's weight.
    """
    edges = np.unique(np.quantile(scores, np.arange(1, _PLACES) / _PLACES, method="lower"))
    places = np.unique(np.searchsorted(edges, scores), return_inverse=True)[1]
    runs = ordered_partitions(pool(joint, places), most, share)
    return [cuts_between(scores, labels[places]) for labels in runs]
