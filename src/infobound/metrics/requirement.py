"""`Requirement`: a level that a metric must reach, as the user asked for it and as a certificate says it."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from infobound.data.errors import InputError
from infobound.measures.units import nats_per, percent_down, rounded_down, rounded_up

Floor = float | str | None


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


@dataclass(frozen=True)
class Requirement:
    """Plain data, which is saved with the certificate. Without a level it asks for a lower bound."""

    name: str
    unit: str | None = None
    """Of information; None for a score."""
    floor: float | None = None
    """For a share this is only an estimate: the share times the ``reference``."""
    share: float | None = None
    reference: float | None = None
    """The baseline's estimated value."""
    metric: str = "information"
    """Its name in the catalogue of metrics."""
    label: str | None = None
    """Which label it is about, if there are several."""
    relative: bool = False
    """Whether the floor is on the lead over the baseline: −0.01 then means "at most 0.01 worse"."""
    ceiling: bool = False
    """Whether less is better. ``floor`` is then the most that is allowed, and a bound is an upper one."""
    before: str = ""
    after: str = ""
    """The words on either side of the amount."""
    caveat: str = ""
    """What a reader must know besides, for the report."""

    @classmethod
    def of(cls, floor: Any, unit: str, label: str | None = None) -> Self:
        """From a ``floor`` on information: an amount, a percentage or None."""
        asked = cls(f"I(T;{'Y' if label is None else label})", unit, label=label)
        if floor is None:
            return asked
        if isinstance(floor, str) and floor.strip().endswith("%"):
            try:
                share = float(floor.strip()[:-1]) / 100
            except ValueError:
                share = math.nan
            if not 0 < share <= 1:
                raise InputError(f"A percentage floor must be above 0% and at most 100%, not {floor!r}.")
            return replace(asked, share=share, metric="share")
        if not is_number(floor) or floor <= 0:
            raise InputError(f"floor must be a positive number or a percentage such as '90%', not {floor!r}.")
        return replace(asked, floor=float(floor))

    @property
    def is_share(self) -> bool:
        return self.metric == "share"

    @property
    def level(self) -> float | None:
        """What is certified."""
        return self.share if self.is_share else self.floor

    @property
    def binding(self) -> bool:
        return self.level is not None

    @property
    def size(self) -> float:
        """Nats in one unit of information; 1 for a score."""
        return nats_per(self.unit) if self.unit else 1.0

    @property
    def column(self) -> str:
        """The heading of a table's column of levels."""
        if self.is_share:
            return "share" if self.label is None else f"share of {self.label}"
        return f"{self.name}, lead" if self.relative else self.name

    def at(self, level: float | None) -> Self:
        if not self.is_share:
            return replace(self, floor=level)
        known = level is not None and self.reference is not None
        return replace(self, share=level, floor=level * self.reference if known else None)  # type: ignore[operator]

    def amount(self, level: float) -> str:
        """Rounded so as to claim no more than the level does."""
        if self.is_share:
            return percent_down(level)
        if self.relative:
            return rounded_up(0.0 - level)
        if self.ceiling:
            return rounded_up(level)
        return rounded_down(level) + (f" {self.unit}" if self.unit else "")

    def __str__(self) -> str:
        assert self.level is not None
        return f"{self.before or f'{self.name} ≥ '}{self.amount(self.level)}{self.after}"
