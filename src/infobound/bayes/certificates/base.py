"""What the certificates of a posterior share."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from decimal import ROUND_FLOOR, Context, Decimal
from typing import Any, Self

from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.results.base import Result

FEWEST_ROWS = 4
INDEPENDENT = "The rows are independent draws from one population, and new rows come from it too."
_INDEPENDENT_GROUPS = (
    "The groups are independent draws from one population; a new row is a random row of a new group."
)
NO_GAIN = ", so this certificate does not show that the model beats guessing"
ONE_TRY = (
    "The model, its columns and the seed were chosen before the outcomes were seen. "
    "To pick among m fits, divide delta by m."
)


def strict(value: Any) -> Any:
    """Plain JSON values, with None for NaN and infinity."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()), parse_constant=lambda _: None)


@dataclass(frozen=True, repr=False)
class PosteriorCertificate(Result):
    """A bound that a posterior issued.

    Attributes
    ----------
    subject
        What the bound is about: predict, or the distribution of parameters that it averages over.
    delta
        The largest chance that the bound is false.
    conditions
        What it assumes, in words.
    sampling
        How the rows were drawn, and what the check for dependence found.
    """

    subject: str
    delta: float
    conditions: tuple[str, ...]
    sampling: Sampling = field(default_factory=Sampling, kw_only=True)

    @property
    def opening(self) -> str:
        level = Context(prec=10, rounding=ROUND_FLOOR).subtract(1, Decimal(repr(self.delta)))
        return f"With probability at least {float(100 * level):.10g}%,"

    @property
    def closing(self) -> str:
        """A last sentence, where the rows are in time order or were not checked."""
        plain = self.sampling.left_out is None and not self.sampling.vouched
        return "" if plain else f" This holds {self.sampling.ending}."

    def assumptions(self) -> list[str]:
        return list(self.conditions)

    def record(self) -> dict[str, Any]:
        record = asdict(self)
        record["assumptions"] = record.pop("conditions")
        return strict(record)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        conditions, sampling = tuple(record["assumptions"]), Sampling.of_record(record)
        return super().from_dict({**record, "conditions": conditions, "sampling": sampling})

    def text(self) -> str:
        return "\n".join([self.statement, *(f"  - {line}" for line in self.conditions)])


def prior_temperature(temperature: float, share: float) -> float:
    """The temperature at which a fit to ``share`` of the rows is, on average, closest to the posterior."""
    return temperature / (share + temperature * (1 - share))


def independence(sampling: Sampling) -> tuple[str, ...]:
    """What a bound for new rows assumes of the rows that it saw."""
    if sampling.left_out is not None:
        return tuple(sampling.assumptions())
    return (_INDEPENDENT_GROUPS if sampling.grouped else INDEPENDENT,)


def check_enough(rows: int) -> None:
    if rows < FEWEST_ROWS:
        raise InputError(f"A certificate needs at least {FEWEST_ROWS} rows, but there are {rows}.")
