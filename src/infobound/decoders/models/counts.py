"""A smoothed count table as a model of p(y|t), scored by leaving one row out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr, ndtri

from infobound.betting.forecasts import Tally, cells_met, stacked
from infobound.data.checks import Array
from infobound.decoders.models.boldness import boldness, is_scant

# Pseudo-rows that pull each p(y|t) toward p(y). The first makes the two equal, and wins ties.
_STRENGTHS = np.array([1e15, 1e4, 2e3, 500, 150, 60, 25, 12, 6, 3, 1.5, 0.6, 0.2])


def pair_codes(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Number the pairs that occur: each row's pair, then each pair's first and second member."""
    width = int(second.max()) + 1
    keys = first.astype(np.int64) * width + second
    if (int(first.max()) + 1) * width <= 4 * len(keys) + 4096:
        present = np.bincount(keys) > 0
        codes, found = (present.cumsum() - 1)[keys], present.nonzero()[0]
    else:
        codes, found = pd.factorize(keys)
    return codes, *np.divmod(found, width)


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


class CountTable(NamedTuple):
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


def _sums(index: Array, counts: Array, size: int) -> Array:
    """For each row of ``counts``, its sum over the entries that have each ``index``."""
    keys = index if len(counts) == 1 else (index + np.arange(0, len(counts) * size, size)[:, None]).ravel()
    return np.bincount(keys, counts.ravel(), len(counts) * size).reshape(-1, size)


def _pooled(cells: Cells, counts: Array, by_label: Array) -> tuple[Array, Array, Array, Array]:
    """By table and cell: the rows that count for the cell, for its code and for its label.

    Also, by cell, how much of one of its own rows counts for it.
    """
    codes = int(cells.code.max()) + 1
    if cells.blur is None:
        of_code = _sums(cells.code, counts, codes).take(cells.code, axis=1)
        return counts, of_code, by_label.take(cells.label, axis=1), np.ones(len(cells.code))
    over_codes, over_labels = cells.blur
    binned = 0 if over_codes is None else len(over_codes)
    tables = np.zeros((len(counts), max(binned, codes), len(over_labels)))
    tables[:, cells.code, cells.label] = counts
    if over_codes is not None:  # scaled so that a row counts once for its own code
        tables[:, :binned] = over_codes @ tables[:, :binned] / over_codes.diagonal()[:, None]
    tables = tables @ over_labels
    return (
        tables[:, cells.code, cells.label],
        tables.sum(axis=2).take(cells.code, axis=1),
        (by_label @ over_labels[: by_label.shape[1]]).take(cells.label, axis=1),
        over_labels.diagonal()[cells.label],
    )


def _bold(table: CountTable, code: Array, marginal: Array, uncounted_lift: Array) -> CountTable:
    """The table with its ratios raised to a power. ``uncounted_lift`` is that of a cell with no count."""
    rows, lifts = table.tally.mass, table.likelihood / np.maximum(marginal, 1e-300)
    seen = rows > 0
    power = boldness(float(np.sqrt(np.log(lifts[seen]) ** 2 @ rows[seen] / max(rows.sum(), 1e-300))))
    # A code's labels without a count share one lift, whether or not a later row has given them a cell.
    uncounted = 1 - np.bincount(code, marginal * seen)[code]
    raised = marginal * lifts**power
    sums: Array = np.bincount(code, raised * seen)[code]
    sums += np.maximum(uncounted, 0) * uncounted_lift**power
    return table._replace(likelihood=raised / sums, ratios=table.ratios**power / sums)


def fit_tables(cells: Cells, tallies: Sequence[Tally], to_bet: int = 0) -> list[CountTable]:
    """One table for each tally, from that tally alone. Small tables take far less time together than apart.

    The first so many are fitted ``to_bet`` with, and are made bold while their evidence is scant.
    """
    counts, squares = stacked(tallies)
    by_label = _sums(cells.label, counts, len(cells.stratum))
    cell_rows, code_rows, label_rows, spread = _pooled(cells, counts, by_label)
    by_stratum = np.maximum(_sums(cells.stratum, by_label, int(cells.stratum.max()) + 1), 1e-300)
    stratum_rows = by_stratum.take(cells.stratum[cells.label], axis=1)
    marginal, totals = label_rows / stratum_rows, by_stratum.sum(axis=1, keepdims=True)
    strengths = _STRENGTHS * np.maximum(squares.sum(axis=1, keepdims=True) / totals, 1e-12)

    met = cells_met(counts)
    rows = counts[:, met]
    seen, shares = rows > 0, rows / totals
    weight: Array | float = 1.0  # of a row that is left out
    if squares is not counts:
        weight = np.divide(squares[:, met], rows, out=np.ones(rows.shape), where=seen)
    own = weight * spread[met]
    others = np.maximum(code_rows[:, met] - weight, 0)
    prior = (label_rows[:, met] - own) / np.maximum(stratum_rows[:, met] - weight, weight)
    repeated = (prior > 1e-12) & seen
    scaled = np.divide(np.maximum(cell_rows[:, met] - own, 0), prior, out=others.copy(), where=repeated)
    ratios = scaled[:, None] + strengths[:, :, None]
    ratios /= others[:, None] + strengths[:, :, None]
    scores = (np.log(ratios) @ shares[:, :, None])[:, :, 0]
    best = (scores > scores.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)

    each, bold = np.arange(len(tallies)), []
    for at, score in enumerate(scores[each, best][:to_bet].tolist() if cells.blur is None else []):
        if is_scant(score, known := tallies[at].effective_rows):
            bold.append(at)  # Even a doubtful direction is better than none.
            best[at] = max(best[at], (max(3, known / 4) >= _STRENGTHS).argmax())
    scores, strength = scores[each, best], strengths[each, best, None]
    likelihood = (cell_rows + strength * marginal) / (code_rows + strength)
    lifts = np.divide(likelihood[:, met], marginal[:, met], out=np.ones(rows.shape), where=seen)
    deficits = np.maximum(np.vecdot(np.log(lifts), shares) - scores, 0) / 2
    held_out = np.zeros(counts.shape)
    held_out[:, met] = ratios[each, best] * repeated
    figures = scores.tolist(), deficits.tolist(), entr(by_label / totals).sum(axis=1).tolist()
    tables = [CountTable(*parts) for parts in zip(likelihood, held_out, tallies, *figures, strict=True)]
    for at in bold:
        tables[at] = _bold(
            tables[at], cells.code, marginal[at], strength[at] / (code_rows[at] + strength[at])
        )
    return tables


def fit_counts(cells: Cells, tally: Tally) -> CountTable:
    return fit_tables(cells, [tally])[0]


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
