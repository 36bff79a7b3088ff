"""A smoothed count table as a model of p(y|t), scored by leaving one row out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from infobound.betting.forecasts import Tally
from infobound.data.checks import Array
from infobound.decoders.models.boldness import boldness, is_scant
from infobound.measures.plugin import entropy

# Pseudo-rows that pull each p(y|t) toward p(y). The first makes the two equal, and wins ties.
_STRENGTHS = np.array([1e15, 1e4, 2e3, 500, 150, 60, 25, 12, 6, 3, 1.5, 0.6, 0.2])


def pair_codes(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Number the pairs that occur: each row's pair, then each pair's first and second member."""
    width = int(second.max()) + 1
    keys = first.astype(np.int64) * width + second
    if (int(first.max()) + 1) * width <= 4 * len(keys) + 4096:
        present = np.bincount(keys) > 0
        codes, found = (np.cumsum(present) - 1)[keys], np.flatnonzero(present)
    else:
        codes, found = pd.factorize(keys)
    return codes, found // width, found % width


@dataclass(frozen=True)
class Cells:
    """The (code, label) pairs that occur. Given strata, codes and labels are numbered apart in each."""

    code: Array
    label: Array
    stratum: Array
    """Of each label."""
    blur: tuple[Array | None, Array] | None = None
    """Kernels that spread a row over neighbouring codes and labels. Codes past the kernel keep their own."""


def tabulate(codes: Array, labels: Array, strata: Array | None = None) -> tuple[Cells, Array]:
    """The cells, and each row's cell."""
    if strata is None:
        stratum = np.zeros(int(labels.max()) + 1, np.int64)
    else:
        codes = pair_codes(strata, codes)[0]
        labels, stratum, _ = pair_codes(strata, labels)
    index, code, label = pair_codes(codes, labels)
    return Cells(code, label, stratum), index


@dataclass(frozen=True)
class CountTable:
    likelihood: Array
    """q(y|t) in each cell. Cells with no count play no part in the fit, and an unseen label gets 0."""
    ratios: Array
    """q(y|t)/p(y) for a row left out of both, in each cell; 0 in one that has no count."""
    tally: Tally
    score: float
    """Mean log of the ratios, with a label that occurs once counted as uninformed."""
    deficit: float
    """About how many nats more the table would score with endless rows."""
    label_entropy: float


def _blurred(cells: Cells, counts: Array) -> tuple[Array, Array, Array | float]:
    """For each cell: its count and its code's, and what one of its own rows adds to the first."""
    if cells.blur is None:
        return counts, np.bincount(cells.code, counts)[cells.code], 1.0
    over_codes, over_labels = cells.blur
    binned = 0 if over_codes is None else len(over_codes)
    table = np.zeros((max(binned, int(cells.code.max()) + 1), len(over_labels)))
    table[cells.code, cells.label] = counts
    if over_codes is not None:  # scaled so that a row counts once for its own code
        table[:binned] = over_codes @ table[:binned] / np.diag(over_codes)[:, None]
    table = table @ over_labels
    return table[cells.code, cells.label], table.sum(axis=1)[cells.code], np.diag(over_labels)[cells.label]


def fit_counts(cells: Cells, tally: Tally, to_bet: bool = False) -> CountTable:
    """A table that is fitted ``to_bet`` with is made bold while its evidence is scant."""
    counts, seen = tally.mass, tally.mass > 0
    by_label = np.bincount(cells.label, counts, len(cells.stratum))
    cell_rows, code_rows, spread = _blurred(cells, counts)
    label_rows = by_label[cells.label]
    if cells.blur is not None:
        label_rows = (by_label @ cells.blur[1][: len(by_label)])[cells.label]
    stratum_rows = np.bincount(cells.stratum, by_label)[cells.stratum][cells.label]

    rows, total = counts[seen], max(counts.sum(), 1e-300)
    weight = np.divide(
        tally.squares, counts, out=np.ones(len(counts)), where=seen
    )  # of a row that is left out
    strengths = _STRENGTHS * max(tally.squares.sum() / total, 1e-12)
    others = np.maximum(code_rows - weight, 0)[seen]
    prior = (label_rows - weight * spread)[seen] / np.maximum(stratum_rows - weight, weight)[seen]
    repeated = prior > 1e-12
    scaled = np.divide(
        np.maximum(cell_rows - weight * spread, 0)[seen], prior, out=others.copy(), where=repeated
    )
    ratios = (scaled + strengths[:, None]) / (others + strengths[:, None])
    scores = np.log(ratios) @ rows / total
    best = int(np.argmax(scores > scores.max() - 1e-12))
    bold = to_bet and cells.blur is None and is_scant(scores[best], tally.effective_rows)
    if bold:  # Even a doubtful direction is better than none.
        best = max(best, int(np.argmax(max(3, tally.effective_rows / 4) >= _STRENGTHS)))

    marginal = label_rows / np.maximum(stratum_rows, 1e-300)
    likelihood = (cell_rows + strengths[best] * marginal) / (code_rows + strengths[best])
    fitted = np.log(likelihood[seen] / marginal[seen]) @ rows / total
    deficit = max(0.0, (fitted - scores[best]) / 2)
    held_out = np.zeros(len(counts))
    held_out[seen] = ratios[best] * repeated
    if bold:
        lifts = likelihood / np.maximum(marginal, 1e-300)
        power = boldness(float(np.sqrt(np.log(lifts[seen]) ** 2 @ rows / total)))
        # A code's labels without a count share one lift, whether or not a later row has given them a cell.
        uncounted = 1 - np.bincount(cells.code, marginal * seen)[cells.code]
        sums = np.bincount(cells.code, marginal * lifts**power * seen)[cells.code]
        sums += uncounted.clip(0) * (strengths[best] / (code_rows + strengths[best])) ** power
        likelihood, held_out = marginal * lifts**power / sums, held_out**power / sums
    return CountTable(likelihood, held_out, tally, float(scores[best]), float(deficit), entropy(by_label))


def blur_kernel(sizes: Array, width: float) -> Array:
    """kernel[i, j] is the share of a row in bin i that counts for bin j. Each row sums to one.

    Bins lie at their ranks on a normal scale, and ``width`` is in its units. The kernel is balanced so that
    it leaves the bins' shares as they are.
    """
    shares = (sizes + 0.5) / (sizes + 0.5).sum()
    places = ndtri(np.cumsum(shares) - shares / 2)
    kernel = np.exp(-(((places[:, None] - places) / width) ** 2) / 2)
    scale = np.sqrt(shares)
    for _ in range(8):
        scale = np.sqrt(scale * shares / (kernel @ scale))
    kernel *= scale
    return kernel / kernel.sum(axis=1, keepdims=True)
