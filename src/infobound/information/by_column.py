"""Every column of a table against one label, with bounds that hold together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from infobound.data.checks import as_frame, check_fraction, row_codes, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import group_codes, sampling_weights
from infobound.data.parallel import Progress, silent, sweep
from infobound.data.sampling import Sampling
from infobound.data.schema import kind_of
from infobound.data.streams import Seed, Streams
from infobound.decoders.methods import method_named
from infobound.decoders.targets import label_frame
from infobound.dependence.review import review_rows
from infobound.information.bound import Information, mutual_information
from infobound.information.pairs import Coded, Pairs
from infobound.information.samples import check_target_type, lower_and_estimate, sample_of_pairs
from infobound.measures.units import nats_per, rounded_down
from infobound.results.page import Section
from infobound.results.sampled import Sampled

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class ColumnInformation(Sampled):
    """A lower bound for each column, from `information_by_column`.

    The chance that any column's bound exceeds its information is at most ``delta``.

    Attributes
    ----------
    columns
        For each column, a dict of its "name", its "estimate" and its "lower" bound, the highest estimate
        first.
    rows
        How many independent rows were used: with groups, one of each.
    delta
        The largest chance that any bound is false.
    unit
        Of the estimates and the bounds: "nats" or "bits".
    method
        The test that gave the bounds: "betting" or "stefani".

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> signal, noise, extra = np.random.default_rng(0).normal(size=(3, 1000))
    >>> found = ib.information_by_column({"noise": noise, "signal": signal}, signal + extra > 0)
    >>> found.table["name"].tolist()
    ['signal', 'noise']
    """

    columns: Sequence[Mapping[str, Any]]
    rows: int
    delta: float
    unit: str
    method: str
    sampling: Sampling

    title = "Information by column"
    kind = "information"

    @property
    def table(self) -> pd.DataFrame:
        """`columns` as a data frame."""
        return pd.DataFrame(list(self.columns))

    @property
    def statement(self) -> str:
        if self.sampling.withheld:
            return f"Nothing certified: {self.sampling.withheld}"
        return (
            f"Each of {len(self.columns):,} columns holds at least its lower bound of information about the "
            f"label, and any of these bounds is wrong with probability at most {self.delta:g}, "
            f"{self.sampling.ending}."
        )

    def record(self) -> dict[str, Any]:
        return {**super().record(), "columns": [dict(each) for each in self.columns]}

    def plot(self) -> "Figure":
        """Draw the estimates and lower bounds of the most informative columns.

        Returns
        -------
        Figure
            A Matplotlib figure.
        """
        from infobound.results.plots.information import information_bars

        return information_bars(self.columns, self.unit)

    def sections(self) -> list[Section]:
        rows = [
            {
                "column": each["name"],
                f"estimate ({self.unit})": each["estimate"],
                "lower bound": float(rounded_down(each["lower"])),
            }
            for each in self.columns
        ]
        return [
            Section("The most informative columns", figure=self.plot),
            Section("Columns", "Each column is taken alone, so redundant columns all score high.", rows),
        ]


def _bound(t: Any, y: pd.DataFrame, coded: Coded | None, settings: dict[str, Any]) -> Information:
    """A ``coded`` label spares a single column the checks that the whole table has passed."""
    if coded is None or not isinstance(t, pd.Series):
        return mutual_information(t, y, **settings)
    delta, unit, method = settings["delta"], settings["unit"], method_named(settings["method"])
    pairs, size = Pairs.of_columns(t, coded), nats_per(unit)
    sample = sample_of_pairs(pairs, settings["rng"], method, settings["target_type"], Sampling())
    lower, estimate = lower_and_estimate(sample, method, delta)
    return Information(estimate / size, lower / size, None, delta, unit, method.name, sample.game.total)


def information_by_column(
    X: Any,
    y: Any,
    *,
    vectors: Mapping[str, Sequence[str]] | None = None,
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    delta: float = 0.05,
    method: str = "betting",
    target_type: str = "auto",
    unit: str = "nats",
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> ColumnInformation:
    """Bound how much each column of ``X``, taken alone, tells about ``y``.

    The bounds share ``delta``, so all hold together and any may be quoted afterwards. The rows are checked
    once, on the whole table; if they are evidently dependent, every lower bound is 0.

    Parameters
    ----------
    X
        A table of numbers, text and dates, with or without missing values.
    y
        The label: classes, numbers or vectors, with none missing.
    vectors
        For each set of columns that counts as one variable, such as an embedding, its name and its columns.
    groups
        A label for each row, where rows are not independent, such as several for one customer. One random row
        of each group is used, so the guarantee is about a random row of a random group.
    weights
        A sampling weight for each row; not a count of identical rows. The guarantee is then about the
        population that the weights describe, with none above the largest seen before the test.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The result records it.
    delta
        The largest chance that any of the bounds is false.
    method
        "betting", or "stefani" for the far looser bound of the IB-MHT paper.
    target_type
        "class" or "numeric" overrides the guess for a label of numbers. The guess is classes for whole
        numbers with at most 20 values, or that run from 0 or 1 with none rare.
    unit
        "nats" or "bits", for every amount of information.
    rng
        The seed: a whole number or a NumPy generator. None draws one from the operating system.
    n_jobs
        How many processes share the work, as in joblib.
    progress
        Called as ``progress(stage, done, total)`` while the work goes on.

    Returns
    -------
    ColumnInformation
        An estimate and a lower bound for each column.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> signal, noise, extra = np.random.default_rng(0).normal(size=(3, 1000))
    >>> found = ib.information_by_column({"noise": noise, "signal": signal}, signal + extra > 0)
    >>> [column["name"] for column in found.columns if column["lower"] > 0]
    ['signal']
    """
    labels = label_frame(y)
    same_rows(X=X, y=y, groups=groups, weights=weights)
    frame = as_frame(X, "X")
    check_target_type(labels, target_type)
    if target_type != "numeric" and all(kind_of(values) == "category" for _, values in labels.items()):
        labels, target_type = pd.DataFrame(row_codes(labels)), "class"
    variables = variables_of(frame, vectors or {})
    groups = group_codes(groups)
    sampling = review_rows(frame, labels, groups, independent=independent, unit=unit)
    settings = {
        "groups": groups,
        "weights": sampling_weights(weights),
        "independent": True,  # checked above
        "delta": check_fraction(delta) / len(variables),
        "method": method,
        "target_type": target_type,
        "unit": unit,
        "rng": Streams.of(rng).seed,
    }
    columns: list[dict[str, Any]] = []
    plain = labels.shape[1] == 1 and groups is None and weights is None
    coded = Coded.of(labels.iloc[:, 0]) if plain else None
    caps, bounds = [], sweep(_bound, ((t, labels, coded, settings) for t in variables.values()), n_jobs)
    for name, found in zip(variables, bounds, strict=True):
        columns.append(
            {"name": name, "estimate": found.estimate, "lower": 0.0 if sampling.withheld else found.lower}
        )
        caps.append(found.sampling.weight_cap or 0)
        progress("Bounding", len(columns), len(variables))
    rows, sampling = (
        found.rows,
        replace(sampling, weight_cap=min(caps) or None),
    )  # each column has its own split
    columns.sort(key=lambda column: -column["estimate"])
    return ColumnInformation(tuple(columns), rows, float(delta), unit, method, sampling)


def variables_of(frame: pd.DataFrame, vectors: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Each column alone, but those that belong to a vector together."""
    vectors = {str(name): [str(column) for column in columns] for name, columns in vectors.items()}
    taken = {column for columns in vectors.values() for column in columns}
    if unknown := sorted(taken.difference(frame.columns)):
        raise InputError(f"vectors names the column {unknown[0]!r}, which X lacks.")
    single = {str(name): values for name, values in frame.items() if name not in taken}
    if clashes := sorted(single.keys() & vectors.keys()):
        raise InputError(f"{clashes[0]!r} names both a column and a vector.")
    return single | {name: frame[list(columns)] for name, columns in vectors.items() if columns}
