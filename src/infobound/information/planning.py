"""Plan a sample size from a pilot."""

import math
from dataclasses import dataclass
from typing import Any

from infobound.data.checks import check_fraction
from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.data.streams import Seed
from infobound.information.samples import sample_of_rows
from infobound.measures.units import nats_per
from infobound.metrics.requirement import Requirement
from infobound.results.sampled import Sampled


@dataclass(frozen=True, repr=False)
class SampleSize(Sampled):
    """How many rows a bound needs, from `rows_needed`.

    It is a plan and no guarantee: it takes the pilot's estimate for the truth.

    Attributes
    ----------
    rows
        The rows needed or, with groups, the groups. None unless the estimate is clearly positive and above
        the floor.
    floor
        The amount of information to be shown.
    estimate
        The information in the pilot rows, as a decoder finds it on rows that it did not see.
    standard_error
        Of that estimate.
    power
        The chance of success that was planned for.
    delta
        That of the planned bound.
    unit
        Of the floor, the estimate and its error: "nats" or "bits".

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> t = rng.integers(0, 2, 500)
    >>> y = np.where(rng.random(500) < 0.8, t, 1 - t)  # the truth is 0.19 nats
    >>> print(ib.rows_needed(t, y, floor=0.5).rows)
    None
    """

    rows: int | None
    floor: float
    estimate: float
    standard_error: float
    power: float
    delta: float
    unit: str
    sampling: Sampling

    title = "Rows needed"

    @property
    def statement(self) -> str:
        if self.sampling.withheld:
            return f"No plan: {self.sampling.withheld}"
        pilot = f"the pilot's estimate of {self.estimate:.4g} ± {self.standard_error:.2g} {self.unit}"
        if self.rows is None:
            return (
                f"No number of rows is expected to show I(T;Y) ≥ {self.floor:.4g} {self.unit}, given {pilot}."
            )
        return (
            f"About {self.rows:,} new independent rows would show I(T;Y) ≥ {self.floor:.4g} {self.unit} at "
            f"δ = {self.delta:g} with probability {self.power:g}, if {pilot} is right."
        )


def rows_needed(
    t: Any,
    y: Any,
    *,
    floor: float | str,
    delta: float = 0.05,
    power: float = 0.8,
    given: Any = None,
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    target_type: str = "auto",
    unit: str = "nats",
    rng: Seed = 0,
) -> SampleSize:
    """Plan how many rows `mutual_information` needs for its lower bound to reach ``floor``.

    This takes the estimate from some pilot rows for the truth, so it is a plan and no guarantee. Near that
    estimate, the answer is very sensitive to it.

    Parameters
    ----------
    t
        The pilot's codes, numbers, table of mixed columns, or vectors.
    y
        The pilot's label: classes, numbers or vectors, with none missing.
    floor
        The information to be shown: an amount in ``unit``, or a share of the pilot's estimate such as "90%".
    delta
        That of the planned bound.
    power
        The chance with which the bound should reach the floor.
    given
        A discrete C for each row, for the information that remains once C is known, I(T;Y|C).
    groups
        A label for each row, where rows are not independent. The plan then counts groups.
    weights
        A sampling weight for each row, like those that the planned rows will have.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the plan where rows
        are evidently related.
    target_type
        "class" or "numeric" overrides the guess for a label of numbers. The guess is classes for whole
        numbers with at most 20 values, or that run from 0 or 1 with none rare.
    unit
        "nats" or "bits", for every amount of information.
    rng
        The seed: a whole number or a NumPy generator. None draws one from the operating system.

    Returns
    -------
    SampleSize
        The number of new rows, and the estimate that it rests on.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> t = rng.integers(0, 2, 500)
    >>> y = np.where(rng.random(500) < 0.8, t, 1 - t)  # the truth is 0.19 nats
    >>> print(ib.rows_needed(t, y, floor="80%"))
    About ... new independent rows would show I(T;Y) ≥ 0.1... nats at δ = 0.05 with probability 0.8, ...
    """
    delta, power, size = check_fraction(delta), check_fraction(power, "power"), nats_per(unit)
    requirement = Requirement.of(floor, unit)
    sample = sample_of_rows(
        t, y, given, groups, rng, target_type=target_type, independent=independent, unit=unit, weights=weights
    )
    game, sampling = sample.game, sample.sampling
    game.lower(delta)
    forecast = game.overall()
    level = requirement.share * forecast.estimate / size if requirement.share else requirement.floor
    if level is None:
        raise InputError("rows_needed needs a floor.")
    tested = forecast.rows_for(level * size, delta, power) if level > 0 and not sampling.withheld else None
    rows = None if tested is None else math.ceil(tested * game.total / (game.total - game.pilot))
    error = forecast.spread / math.sqrt(forecast.rows)
    return SampleSize(rows, level, forecast.estimate / size, error / size, power, delta, unit, sampling)
