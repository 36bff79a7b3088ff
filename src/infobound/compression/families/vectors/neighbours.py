"""Search quality: how many of a query's nearest training vectors its code still finds."""

import numpy as np

from infobound.data.checks import Array

NEIGHBOURS = 10
MAX_INDEXED = 10_000


def nearest_rows(queries: Array, indexed: Array) -> Array:
    """For each query, the rows of its nearest ``indexed`` vectors by Euclidean distance."""
    centre = indexed.mean(axis=0)
    scale = np.abs(indexed - centre).max() + 1e-30
    indexed = ((indexed - centre) / scale).astype(np.float32)
    halves, count = (indexed**2).sum(axis=1) / 2, min(NEIGHBOURS, len(indexed))
    found = np.empty((len(queries), count), np.int64)
    for at in range(0, len(queries), 512):
        distances = halves - ((queries[at : at + 512] - centre) / scale).astype(np.float32) @ indexed.T
        found[at : at + 512] = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return found


def recall(truth: Array, found: Array) -> Array:
    """For each query, the share of its true neighbours that were found."""
    return (truth[:, :, None] == found[:, None, :]).any(axis=2).mean(axis=1)
