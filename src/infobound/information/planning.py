"""Plan a sample size from a pilot."""

import math
from dataclasses import dataclass
from typing import Any

from infobound.data.checks import check_fraction
from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.data.streams import Seed
from infobound.information.bound import sample_of_rows
from infobound.measures.units import nats_per
from infobound.metrics.requirement import Requirement
from infobound.results.sampled import Sampled


@dataclass(frozen=True, repr=False)
class SampleSize(Sampled):
    """A plan and no guarantee: it takes the pilot's estimate for the truth."""

    rows: int | None
    """None unless the estimate is clearly positive and above the floor. With groups, the number of groups."""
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
    """How many rows `mutual_information` needs for its lower bound to reach ``floor``, from pilot rows.

    ``floor`` is an amount of information, or a share of the pilot's estimate such as "90%".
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
