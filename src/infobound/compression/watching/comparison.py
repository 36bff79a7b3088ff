"""`Comparison`: each tier on new rows, beside what was expected of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from infobound.compression.families.tiers import TierSums
from infobound.compression.label import Label
from infobound.compression.watching.reference import Expectation, SavedDecoder
from infobound.compression.watching.rows import NewRows
from infobound.data.checks import Array
from infobound.results.page import Percent, Section, cell_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def tier_names(decoder: SavedDecoder, label: Label) -> list[str]:
    if decoder.cuts is None:
        return [*map(str, range(decoder.tier_count) if decoder.laws is not None else label.classes)]
    cuts = [cell_text(Percent(cut) if label.kind == "class" else float(cut)) for cut in decoder.cuts]
    if not cuts:
        return ["all"]
    return [f"up to {cuts[0]}", *(f"{low} to {high}" for low, high in pairwise(cuts)), f"over {cuts[-1]}"]


def tier_heading(decoder: SavedDecoder) -> str:
    return "tier" if decoder.laws is not None and decoder.cuts is None else "predicted"


def stability_in_words(psi: float) -> str:
    """By the usual rule of thumb."""
    size = "little" if psi < 0.1 else "somewhat" if psi < 0.25 else "a lot"
    return f"The tiers' sizes have moved {size} (PSI {psi:.3f})."


@dataclass(frozen=True)
class Comparison:
    """It describes the rows, and is not certified."""

    tiers: Sequence[dict[str, Any]]
    psi: float
    """The population stability index: how far the tiers' shares are from those of the test rows."""
    measure: str
    """What "expected" and "actual" are, such as "rate of yes"."""
    rates: bool
    heading: str = "tier"

    @classmethod
    def of(cls, sums: TierSums, expectation: Expectation, label: Label, labelled: bool = True) -> Self:
        decoder, rates = expectation.decoder, label.kind == "class"
        tiers = sums.against(expectation.tiers, tier_names(decoder, label), rates, labelled)
        return cls(tiers, sums.stability(expectation.tiers), label.measure, rates, tier_heading(decoder))

    @classmethod
    def of_rows(cls, rows: NewRows, places: Array, weights: Array | None) -> Self | None:
        if rows.expectation is None or rows.output is None:
            return None
        sums = rows.expectation.decoder.sums(rows.output.take(places), rows.y[places], weights)
        return cls.of(sums, rows.expectation, rows.result.label)

    @property
    def table(self) -> pd.DataFrame:
        """For each tier: its rows and share and, given labels, the actual figure with a 95% interval."""
        return pd.DataFrame(self.tiers).set_index("tier")

    @property
    def labelled(self) -> bool:
        return "actual" in self.tiers[0]

    def _shown(self, value: float | None) -> float | None:
        return Percent(value) if self.rates and value is not None else value

    def furthest(self) -> str:
        """The tier that is furthest off, in words, if any is clearly so."""

        def miss(tier: dict[str, Any]) -> float:
            if not self.labelled or None in tier.values():
                return 0.0
            reach = tier["high"] - tier["low"]
            beyond = max(tier["low"] - tier["expected"], tier["expected"] - tier["high"])
            return beyond / reach if beyond > reach / 2 > 0 else 0.0

        worst = max(self.tiers, key=miss)
        if not miss(worst):
            return ""
        actual, expected = (cell_text(self._shown(worst[key])) for key in ("actual", "expected"))
        where = (
            f"in tier {worst['tier']}" if self.heading == "tier" else f"among rows predicted {worst['tier']}"
        )
        return f"The {self.measure} {where} is {actual}, where {expected} was expected."

    def plot(self) -> "Figure":
        from infobound.results.plots.tiers import actual_against_expected

        return actual_against_expected(self.tiers, self.heading, self.measure, self.rates)

    def section(self, title: str) -> Section:
        def row(tier: dict[str, Any]) -> dict[str, Any]:
            shown = {self.heading: tier["tier"]}
            if self.labelled:
                shown |= {key: self._shown(tier[key]) for key in ("expected", "actual")}
                shown["95% interval"] = interval_text(self._shown(tier["low"]), self._shown(tier["high"]))
            return (
                shown
                | {"rows": tier["rows"]}
                | {key: Percent(tier[key]) for key in ("share", "expected share")}
            )

        about = f"Expected and actual are the {self.measure}." * self.labelled
        text = [self.furthest(), stability_in_words(self.psi), about, "These figures are not certified."]
        return Section(title, " ".join(filter(None, text)), [*map(row, self.tiers)], self.plot, leads=True)


def interval_text(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{cell_text(low)} to {cell_text(high)}"
