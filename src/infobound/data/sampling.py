"""`Sampling`: what a certificate says about how its rows were drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Sampling:
    """It is saved with the certificate, and words the end of its sentence."""

    grouped: bool = False
    vouched: bool = False
    """The user declared the rows independent, so they were not checked."""
    left_out: float | None = None
    """For rows in time order: the information that a simple model keeps on stretches that it did not see."""
    unit: str = "nats"
    withheld: str | None = None
    """Why nothing may be certified from these rows, and what to do about it."""
    weight_cap: float | None = None
    """With sampling weights: the largest before the test."""

    @classmethod
    def of_record(cls, record: Mapping[str, Any]) -> Self:
        """From a saved certificate. The earliest say only whether there were groups."""
        return cls(**record.get("sampling", {"grouped": record.get("grouped", False)}))

    @property
    def units(self) -> str:
        return "groups" if self.grouped else "rows"

    @property
    def ending(self) -> str:
        """What follows "wrong with probability at most δ,"."""
        whom = "for a random row of a random group, " if self.grouped else ""
        if self.weight_cap is not None:
            whom += (
                "with rows counting by their weights (capped at the largest seen before the test, "
                f"about {self.weight_cap:.4g}), "
            )
        if self.left_out is not None:
            return (
                f"{whom}for the period that the table covers and no later one, taking the {self.units} as "
                "independent draws from it (they are in time order; with whole stretches left out, a simple "
                f"model of the columns keeps about {self.left_out:.2g} {self.unit})"
            )
        vouching = " (vouched for by the user, and not checked)" if self.vouched else ""
        return f"{whom}if the {self.units} are independent draws from one source{vouching}"

    def assumptions(self) -> list[str]:
        if self.left_out is not None:
            source = (
                f"Neighbouring {self.units} are alike, so test rows lie between rows that were learnt from. "
                "A new period may keep much less. The figure with stretches left out is the better guide to "
                "that. It is not certified, and it takes a numeric label in quartiles."
            )
        elif self.grouped:
            source = "Groups are independent draws from one source."
        else:
            source = (
                "Rows are independent draws from one source. Repeated rows of one customer, patient or "
                "document are not: declare them as groups."
            )
        if self.grouped:
            source += (
                " The guarantee is about a random row of a random group, so every group counts alike, "
                "whatever its size."
            )
        if self.weight_cap is not None:
            source += " The guarantee is about the population that the capped weights describe."
        return [source, "New rows come from the same source. Nothing is promised once the data drift."]
