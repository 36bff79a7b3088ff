"""Rank rule lists on the rows that they were searched on, without being flattered by the search.

The search follows a model that has seen the labels, so a row's rule knows a little of that row's label.
A row is therefore ranked with the rule of its twin: another row, to which the model gives nearly the same
law. That rule says as much about the label as it would for a new row, and knows nothing of its luck.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from infobound.compression.families.partitions import Partition
from infobound.data.checks import Array
from infobound.data.holdout import Part, cached_by_part
from infobound.metrics.base import Decoding

_MOST_LUCK = 12.0
"""Nats over all rows, for each nat that the label can hold, that choosing one condition can gain by luck."""


def find_twins(scores: Array, searched: int) -> Array:
    """Each row's twin. If some rows come after the ``searched`` ones, twins are taken from those."""
    rows = np.arange(len(scores))
    likeliest = np.zeros(len(rows)) if scores.ndim == 1 else scores.argmax(axis=1)
    order = np.lexsort([scores if scores.ndim == 1 else scores.max(axis=1), likeliest])
    if searched >= len(rows):
        partners = np.minimum(rows ^ 1, len(rows) - 1)
    else:
        fresh = np.flatnonzero(order >= searched)
        partners = fresh[np.searchsorted((fresh[:-1] + fresh[1:]) / 2, rows)]
    twins = order[partners][np.argsort(order)]
    return np.where(likeliest[twins] == likeliest, twins, rows)


@dataclass(frozen=True)
class TwinnedRules(Partition):
    """Only what is forecast from the ranking rows differs from a plain partition's."""

    twins: Array = field(kw_only=True)
    conditions: int = field(kw_only=True)

    def _decoded_as(self, codes: Array, own: Decoding) -> Decoding:
        assert own.floors is not None
        likelihoods = np.where(codes == own.codes, own.likelihoods, own.floors[codes, own.levels])
        return own._replace(likelihoods=likelihoods, codes=codes)

    @cached_by_part
    def _ranked_parts(self, part: Part) -> Array:
        """Rules may truly know more than a noisy model. What luck cannot explain stays theirs."""
        codes = self.parts(part)
        if part.is_test:
            return codes
        own, borrowed = super().decoding(part), codes[self.twins]
        leads = np.log(own.likelihoods / self._decoded_as(borrowed, own).likelihoods)
        lead = len(part) * np.average(leads, weights=part.weights)
        luck = _MOST_LUCK * self.conditions * math.log(max(2, len(self.study.classes)))
        return np.where(np.arange(len(part)) * max(lead, 0) <= len(part) * luck, borrowed, codes)

    def codes(self, part: Part) -> pd.DataFrame:
        return pd.DataFrame({"code": pd.Categorical.from_codes(self._ranked_parts(part), range(self.count))})

    def decoding(self, part: Part) -> Decoding:
        own = super().decoding(part)
        return own if part.is_test else self._decoded_as(self._ranked_parts(part), own)

    def predictions(self, part: Part) -> Array:
        return self.outcomes[self._ranked_parts(part)]
