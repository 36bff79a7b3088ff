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
from infobound.information.bound import (
    Information,
    check_target_type,
    lower_and_estimate,
    mutual_information,
    sample_of_pairs,
)
from infobound.information.pairs import Coded, Pairs
from infobound.measures.units import nats_per, rounded_down
from infobound.results.page import Section
from infobound.results.sampled import Sampled

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class ColumnInformation(Sampled):
    """P(some column's lower bound exceeds its information) ≤ δ."""

    columns: Sequence[Mapping[str, Any]]
    """Name, estimate and lower bound, the highest estimate first."""
    rows: int
    delta: float
    unit: str
    method: str
    sampling: Sampling

    title = "Information by column"
    kind = "information"

    @property
    def table(self) -> pd.DataFrame:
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
    """`mutual_information` of each column with ``y``. The bounds share δ, so any may be quoted afterwards.

    ``vectors`` names sets of columns that count as one variable. The rows are checked once, on the whole
    table; if they are evidently dependent, every lower bound is 0.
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
