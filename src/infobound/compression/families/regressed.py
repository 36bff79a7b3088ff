"""What a model of a numeric label regresses: its rank or, where the columns say more of that, its spread."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import eigh

from infobound.compression.families.base import Study
from infobound.data.checks import Array
from infobound.decoders.models.canonical import correlations
from infobound.decoders.models.tabular import cross_fit, normal_scores
from infobound.decoders.models.weighting import effective
from infobound.decoders.targets import Labels

_MOST_ROWS = 40_000
_MOST_COLUMNS = 100
_CLEAR_GAIN = 3.0
"""Nats over the held-out rows. The rank serves predictions best, so it gives way only to a clear gain."""
_CLEAR_FACTOR = 1.3

_chosen: WeakKeyDictionary[Labels, Array] = WeakKeyDictionary()


def _aspects(values: Array) -> Array:
    """The rank, the distance from the middle and, beside a value that many rows share, the others' rank."""
    ranks = normal_scores(values)
    aspects = [ranks, normal_scores(np.abs(ranks))]
    distinct, counts = np.unique(values, return_counts=True)
    if 0.2 * len(values) < counts.max() < len(values):
        others, among_others = values != distinct[counts.argmax()], np.zeros(len(values))
        among_others[others] = normal_scores(values[others])
        aspects.append(among_others)
    return np.column_stack(aspects)


def _choose(study: Study) -> Array:
    aspects, first = _aspects(study.target.values), slice(_MOST_ROWS)
    held = study.holdout.folds(2, "aspects of the label")[first] == 0
    if study.frame.shape[1] > _MOST_COLUMNS or held.sum() < 50:
        return aspects[:, 0]
    weights = effective(study.target.weights, len(aspects))[first] + 1e-9
    predicted = np.column_stack(
        [
            cross_fit(study.frame.iloc[first], each, None, held - 1, weights=weights)[1]
            for each in aspects[first].T
        ]
    )
    # The mix of aspects that these predictions explain best: their first canonical variate.
    roots = np.sqrt(weights[held])[:, None]
    seen, said = (
        (each - np.average(each, axis=0, weights=weights[held])) * roots
        for each in (aspects[first][held], predicted)
    )
    explained = said @ np.linalg.lstsq(said, seen)[0]
    spread = seen.T @ seen + 1e-3 * len(seen) * np.eye(seen.shape[1])
    shares, mixes = eigh(explained.T @ explained, spread)
    plain = correlations(seen[:, :1], said[:, :1], np.ones(len(seen)))[0].clip(0, 1) ** 2
    before, after = -np.log1p(-np.minimum([plain, shares[-1]], 0.999)) / 2 * weights[held].sum()
    if after < _CLEAR_FACTOR * before + _CLEAR_GAIN + seen.shape[1]:
        return aspects[:, 0]
    mixed = aspects @ mixes[:, -1]
    return mixed / mixed.std() * np.copysign(1, mixes[np.abs(mixes[:, -1]).argmax(), -1])


def regressed_label(study: Study) -> Array:
    """A function of each training row's label. All models of a study share it.

    A model has one score, which its calibration turns into a whole law, so it follows one aspect or one mix.
    """
    if study.labels not in _chosen:
        wants_errors = any(each.metric == "mae" for each in study.terms.requirements)
        _chosen[study.labels] = normal_scores(study.target.values) if wants_errors else _choose(study)
    return _chosen[study.labels]
