"""Mutual information with bounds that hold at every sample size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from infobound.betting.games import Game
from infobound.data.checks import (
    as_array,
    as_frame,
    check_choice,
    check_fraction,
)
from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.data.streams import Seed, Streams
from infobound.decoders.methods import method_named
from infobound.decoders.models.counts import tabulate
from infobound.decoders.table_games import BlockCounts, UpperGame, draw_counts
from infobound.decoders.targets import label_frame
from infobound.information.pairs import Pairs, first_rows
from infobound.information.samples import (
    Exact,
    discrete_codes,
    lower_and_estimate,
    sample_of_pairs,
    sample_of_rows,
)
from infobound.measures.units import nats_per, rounded_down, rounded_up
from infobound.results.sampled import Sampled


@dataclass(frozen=True, repr=False)
class Information(Sampled):
    """Bounds on mutual information, from `mutual_information`.

    ``lower`` and ``upper`` hold together, but for a chance of at most ``delta``.

    Attributes
    ----------
    estimate
        What a decoder achieves on rows that it did not see. It errs low, and carries no guarantee.
    lower
        The lower bound; 0 if the rows are evidently dependent.
    upper
        The upper bound, if ``side="both"`` asked for one and the rows passed the check; otherwise None.
    delta
        The largest chance that a bound is false.
    unit
        Of the estimate and the bounds: "nats" or "bits".
    method
        The test that gave the bounds: "betting" or "stefani".
    rows
        How many independent rows were used: with groups, one of each.
    conditional
        Whether the bounds are on I(T;Y|C).
    merged_after
        Unless the labels were listed, ``upper`` counts as one all those that so many random rows did not
        show.
    near_ceiling
        Whether the number of rows, more than the law, seems to limit the estimate. No valid bound from n rows
        exceeds about ln n.

    Examples
    --------
    >>> import infobound as ib
    >>> found = ib.mutual_information(counts=[[4000, 1000], [1000, 4000]], side="both")
    >>> 0.16 < found.lower < found.estimate < found.upper < 0.23
    True
    """

    estimate: float
    lower: float
    upper: float | None
    delta: float
    unit: str
    method: str
    rows: int
    conditional: bool = False
    sampling: Sampling = field(default_factory=Sampling)
    merged_after: int | None = None
    near_ceiling: bool = False

    title = "Mutual information"

    @property
    def statement(self) -> str:
        if self.sampling.withheld:
            return f"Nothing certified: {self.sampling.withheld}"
        name = "I(T;Y|C)" if self.conditional else "I(T;Y)"
        claim = f"{name} ≥ {rounded_down(self.lower)}"
        if self.upper is not None:
            claim = f"{rounded_down(self.lower)} ≤ {name} ≤ {rounded_up(self.upper)}"
        merged = ""
        if self.merged_after is not None:
            merged = (
                " If Y can take values that its type or table does not list, the upper bound is for Y with "
                f"all values that {self.merged_after:,} random rows did not show counted as one."
            )
        ceiling = ""
        if self.near_ceiling:
            ceiling = (
                f" The truth may be far higher: {self.rows:,} rows can show at most about "
                f"{math.log(self.rows) / nats_per(self.unit):.2g} {self.unit}, and less where the "
                "information is spread over many directions."
            )
        return (
            f"{claim} {self.unit} (estimate {self.estimate:.4g}), wrong with probability at most "
            f"{self.delta:g}, {self.sampling.ending}.{merged}{ceiling}"
        )


def _declared_labels(y: Any, labels: Any) -> int:
    """How many values Y can take. Counting them in the data would miss rare ones, and void the bound."""
    frame = label_frame(y)
    column = frame.iloc[:, 0]
    if frame.shape[1] > 1:
        raise InputError("An upper bound needs a label of one column.")
    if labels is not None:
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise InputError(f"labels must list every value that the label can take, not {labels!r}.")
        declared = set(pd.Index(as_array(list(labels), "labels")).unique())
        strays = [value for value in column.unique().tolist() if value not in declared]
        if strays:
            raise InputError(f"The label takes the value {strays[0]!r}, which is not among labels.")
        return len(declared)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return len(column.cat.categories)
    if column.dtype.kind == "b":
        return 2
    raise InputError(
        "An upper bound needs every value that the label can take: pass labels=, or give y a boolean "
        "or categorical type."
    )


def upper_bound(exact: Exact, labels: int | None, delta: float, streams: Streams) -> float:
    """In nats, for a label with that many possible values.

    With None, it is for the label in which all values that the pilot rows lack are one.
    """
    codes, values, strata, counts, weights, first = exact
    if weights is None:  # rows that are alike are drawn as counts
        index = tabulate(codes, values, strata)[1]
        row, counts = np.unique(index, return_index=True)[1], np.bincount(index, counts).astype(np.int64)
        codes, values, strata = codes[row], values[row], None if strata is None else strata[row]
        rng = streams("upper bound")
        pilot = draw_counts(counts, first_rows(int(counts.sum())), rng)
    else:
        pilot = np.arange(len(codes)) < first
    if labels is None:
        met = np.bincount(values, pilot) > 0
        values, labels = (np.cumsum(met) * met)[values], int(met.sum()) + 1
    cells, index = tabulate(codes, values, strata)
    if weights is None:
        before, total = (np.bincount(index, each).astype(np.int64) for each in (pilot, counts))
        counted = BlockCounts.of_counts(before, total, rng)
    else:
        counted = BlockCounts.of_rows(index, first, weights)
    return max(0.0, -UpperGame(cells, counted, labels).lower(delta))


def _near_ceiling(estimate: float, game: Game) -> bool:
    """Much was found, in levels so many that the rows could hardly fill more."""
    levels = 0 if game.stratum is None else len(game.stratum)
    return bool(
        estimate > 1.5 and levels > 20 and (levels > game.total / 25 or estimate > math.log(game.total) / 2.5)
    )


def mutual_information(
    t: Any = None,
    y: Any = None,
    *,
    counts: Any = None,
    given: Any = None,
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    side: str = "lower",
    labels: Any = None,
    delta: float = 0.05,
    method: str = "betting",
    target_type: str = "auto",
    unit: str = "nats",
    rng: Seed = 0,
) -> Information:
    """Bound how much ``t`` tells about ``y``: their mutual information, I(T;Y).

    The chance that the lower bound exceeds the truth is at most ``delta``, for any law and any number of
    rows, if the rows are independent draws from one source.

    Parameters
    ----------
    t
        Codes, numbers, a table of mixed columns, or vectors. A missing value counts as a value of its own.
    y
        The label: classes, numbers or vectors, with none missing.
    counts
        In place of ``t`` and ``y``, a table of how many rows have each code (down) and label (across). It may
        hold fewer than 10⁹ rows.
    given
        A discrete C for each row, for the information that remains once C is known, I(T;Y|C).
    groups
        A label for each row, where rows are not independent, such as several for one customer. One random row
        of each group is used, so the guarantee is about a random row of a random group.
    weights
        A sampling weight for each row; not a count of identical rows. The guarantee is then about the
        population that the weights describe, with none above the largest seen before the test.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The result records it.
    side
        "lower", or "both" to add an upper bound; the two then share ``delta``. An upper bound needs a
        discrete ``t``, and the values that ``y`` can take.
    labels
        For an upper bound, every value that ``y`` could take, whether or not the rows show it. A boolean type
        declares them too. A categorical type or ``counts`` will also do, but the bound then counts as one all
        the values that its first rows did not show.
    delta
        The largest chance that the guarantee is false.
    method
        "betting", or "stefani" for the far looser bound of the IB-MHT paper.
    target_type
        "class" or "numeric" overrides the guess for a label of numbers. The guess is classes for whole
        numbers with at most 20 values, or that run from 0 or 1 with none rare.
    unit
        "nats" or "bits", for every amount of information.
    rng
        The seed: a whole number or a NumPy generator. None draws one from the operating system.

    Returns
    -------
    Information
        The bounds and an estimate. Printing it gives the guarantee in words.

    Raises
    ------
    InputError
        If the input is bad, or an upper bound is asked for without the values that ``y`` can take.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=2000)
    >>> found = ib.mutual_information(x, 0.8 * x + 0.6 * rng.normal(size=2000))  # the truth is 0.51
    >>> 0.35 < found.lower < 0.51
    True
    >>> print(found)
    I(T;Y) ≥ 0.4... nats (estimate ...), wrong with probability at most 0.05, ...
    """
    delta, size = check_fraction(delta), nats_per(unit)
    test = method_named(method)
    both = check_choice(side, ("lower", "both"), "side") == "both"
    if both or given is not None or weights is not None:
        test.require_betting("side, given or weights")
    if counts is not None:
        if any(part is not None for part in (t, y, given, groups, weights, labels)):
            raise InputError(
                "counts stands in place of t, y, given, groups, weights and labels: pass it alone."
            )
        sample = sample_of_pairs(
            Pairs.of_table(counts), rng, test, "class", Sampling(vouched=bool(independent))
        )
        declared = np.shape(counts)[1]
    elif t is None or y is None:
        raise InputError("Pass both t and y, or a table of counts as counts=.")
    else:
        if both:
            declared, target_type = _declared_labels(y, labels), "class"
            discrete_codes(as_frame(t, "t"), "t")
        sample = sample_of_rows(t, y, given, groups, rng, test, target_type, both, independent, unit, weights)

    lower, estimate = lower_and_estimate(sample, test, delta / 2 if both else delta)
    upper, merged_after = None, None
    if sample.sampling.withheld:
        lower = 0.0
    elif both and sample.exact is not None:
        # Categories and tables are often made from the data. The larger bound holds whether or not they were.
        listed = labels is not None or (counts is None and label_frame(y).iloc[:, 0].dtype.kind == "b")
        alphabets = [declared] if listed else [declared, None]
        upper = max(
            lower, *(upper_bound(sample.exact, each, delta / 2, sample.streams) for each in alphabets)
        )
        merged_after = None if listed else first_rows(sample.game.total)
        estimate, upper = min(estimate, upper), upper / size
    return Information(
        estimate / size,
        lower / size,
        upper,
        delta,
        unit,
        method,
        sample.game.total,
        given is not None,
        sample.sampling,
        merged_after=merged_after,
        near_ceiling=upper is None and _near_ceiling(estimate, sample.game),
    )
