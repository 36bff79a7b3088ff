"""Runs of a single score."""

import numpy as np

from infobound.data.checks import Array


def cuts_between(scores: Array, labels: Array) -> Array:
    """The points, midway between two scores, at which the label changes."""
    order = np.argsort(scores, kind="stable")
    scores, changes = scores[order], np.flatnonzero(np.diff(labels[order]))
    return (scores[changes] + scores[changes + 1]) / 2
