"""What a candidate must keep."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from infobound.data.errors import InputError
from infobound.measures.units import nats_per, rounded_down

Floor = float | str | None


@dataclass(frozen=True)
class Requirement:
    """A floor on the information about a label, or on the mean of a score between 0 and 1."""

    name: str
    unit: str | None
    """None for a score."""
    floor: float | None = None
    share: float | None = None
    """Set when the floor was given as a percentage of the ``reference`` estimate."""
    reference: float | None = None
    metric: str = "information"
    """Its name in the catalogue of metrics."""
    label: str | None = None
    """Which label it is about, if there are several."""

    @classmethod
    def of(cls, floor: Any, unit: str | None, name: str = "I(T;Y)") -> Self:
        what = "floor" if unit else f"The floor on {name}"
        if floor is None:
            return cls(name, unit)
        if isinstance(floor, str) and floor.strip().endswith("%"):
            try:
                share = float(floor.strip()[:-1]) / 100
            except ValueError:
                share = math.nan
            if not 0 < share <= 1:
                raise InputError(f"A percentage floor must be above 0% and at most 100%, not {floor!r}.")
            return cls(name, unit, share=share)
        if isinstance(floor, bool) or not isinstance(floor, Real) or not 0 < float(floor) < math.inf:
            raise InputError(
                f"{what} must be a positive number or a percentage such as '90%', not {floor!r}."
            )
        if unit is None and float(floor) >= 1:
            raise InputError(f"{what} must lie between 0 and 1, not {floor!r}.")
        return cls(name, unit, float(floor))

    def about(self, metric: str = "information", label: str | None = None) -> Self:
        return replace(self, metric=metric, label=label)

    @property
    def binding(self) -> bool:
        return self.floor is not None or self.share is not None

    @property
    def size(self) -> float:
        """Nats in one unit of the floor; 1 for a score."""
        return nats_per(self.unit) if self.unit else 1.0

    def resolved(self, reference: float) -> Self:
        """With a percentage turned into a number. The reference must owe nothing to the test rows."""
        return replace(self, reference=reference, floor=self.share * reference if self.share else self.floor)

    def amount(self, value: float) -> str:
        return rounded_down(value) + (f" {self.unit}" if self.unit else "")

    def __str__(self) -> str:
        assert self.floor is not None
        origin = f" ({100 * self.share:g}% of the estimated {self.reference:.4g})" if self.share else ""
        return f"{self.name} ≥ {self.amount(self.floor)}{origin}"
