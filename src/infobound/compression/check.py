"""Retest a certified code on new labelled rows, and notice when they are not new."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from infobound.compression.watching.marks import mark_rows as mark_rows
from infobound.compression.watching.marks import row_hashes, share_met
from infobound.data.checks import Array, row_codes
from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.data.schema import Schema
from infobound.data.streams import Streams
from infobound.decoders.base import Sequenced
from infobound.decoders.row_games import plan_given
from infobound.decoders.targets import Target
from infobound.information.bound import Exact, mutual_information, upper_bound
from infobound.information.pairs import first_rows
from infobound.measures.units import rounded_down, rounded_up
from infobound.results.page import Section
from infobound.results.sampled import Sampled


@dataclass(frozen=True, repr=False)
class Check(Sampled):
    """``lower`` and ``upper`` hold together with probability at least 1 − δ, and so does the verdict."""

    verdict: Literal["holds", "fails", "undecided"]
    floor: float
    estimate: float
    lower: float
    upper: float | None
    """On the information about the label at its fitted ``resolution``; None if that has no fixed levels."""
    resolution: str
    delta: float
    unit: str
    rows: int
    sampling: Sampling
    untested: Sequence[str] = ()
    """Floors of the certificate other than that on information."""

    title = "Check on new rows"
    kind = "check"

    @property
    def statement(self) -> str:
        return self._verdict() + "".join(f" The floor on {name} was not retested." for name in self.untested)

    def _verdict(self) -> str:
        if self.sampling.withheld:
            return f"Undecided: {self.sampling.withheld}"
        floor = f"the floor of {rounded_down(self.floor)} {self.unit}"
        risk = f"wrong with probability at most {self.delta:g}, {self.sampling.ending}."
        if self.verdict == "holds":
            shown = f"I(T;Y) ≥ {rounded_down(self.lower)}"
            return f"Holds: {self.rows:,} new rows show {shown}, which meets {floor}, {risk}"
        if self.verdict == "fails" and self.upper is not None:
            return (
                f"Fails: {self.rows:,} new rows show I(T;Y) ≤ {rounded_up(self.upper)} for the label "
                f"{self.resolution}, which misses {floor}, {risk}"
            )
        side = "above" if self.estimate >= self.floor else "below"
        return (
            f"Undecided: {self.rows:,} new rows neither prove nor refute {floor}; their estimate is "
            f"{self.estimate:.4g}, {side} it."
        )

    def assumptions(self) -> list[str]:
        return ["None of these rows played a part in the fit.", *super().assumptions()]

    def sections(self) -> list[Section]:
        shown = ("rows", "floor", "lower", "estimate", "upper", "unit")
        return [Section("On the new rows", table=[{name: getattr(self, name) for name in shown}])]


def bounds_on_new_rows(
    variables: pd.DataFrame,
    y: Any,
    levels: tuple[Array, int] | None,
    likelihoods: Array | None,
    target_type: str,
    delta: float,
    streams: Streams,
) -> tuple[float, float, float | None]:
    """The estimate, and bounds at δ/2 each, in nats, from rows that passed `review_rows`, in random order.

    ``levels`` gives each row's label among a number of levels fixed at fitting, and ``likelihoods`` a saved
    decoder's q(y|t) for them.
    """
    if likelihoods is not None and levels is not None and len(variables) > 1:
        pilot = first_rows(len(variables))
        plan = plan_given(likelihoods[:pilot], Target("class", levels[0][:pilot], streams))
        game = plan.game(Sequenced(pd.DataFrame(likelihoods), levels[0], pilot))
        lower = game.lower(delta / 2)
        estimate = max(lower, game.overall().estimate)
    else:
        found = mutual_information(
            variables, y, delta=delta / 2, target_type=target_type, rng=streams("lower"), independent=True
        )
        estimate, lower = found.estimate, found.lower
    if levels is None:
        return estimate, lower, None
    return (
        estimate,
        lower,
        upper_bound(Exact(row_codes(variables), levels[0]), levels[1], delta / 2, streams),
    )


def refuse_fitted_rows(
    frame: pd.DataFrame, schema: Schema, names: Sequence[str], marks: dict[str, Any]
) -> None:
    if share := share_met(marks, row_hashes(frame, schema, names)):
        raise InputError(
            f"These rows include about {share:.0%} of those that the code was fitted on, which "
            "would flatter it: check new rows only."
        )
