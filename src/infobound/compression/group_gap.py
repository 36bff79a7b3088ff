"""`group_gap`: how much a code that you already have can favour one group over another."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame, row_codes, same_rows
from infobound.data.holdout import Holdout
from infobound.data.sampling import Sampling
from infobound.data.streams import Seed
from infobound.decoders.targets import Labels
from infobound.dependence.review import review_rows
from infobound.metrics.gap import GroupTable, gap_requirement, group_sizes, hidden_frame
from infobound.results.page import Section
from infobound.results.sampled import Sampled
from infobound.selection.candidates import Codes
from infobound.selection.certify import certify
from infobound.selection.ranking import Ranking, Terms

_PILOT_SHARE = 0.1
"""Of weighted rows, to fix the cap on their weights. Without weights a single row is set aside."""
_ROWS_A_VALUE = 30


@dataclass(frozen=True, repr=False)
class GroupGap(Sampled):
    """P(the true gap is above ``upper``) ≤ δ."""

    upper: float
    estimate: float
    """The gap in these rows themselves, which tends to overstate the true one."""
    delta: float
    claim: str
    caveat: str
    pairs: list[dict[str, Any]]
    """For each pair of groups: their names, their rows, and the gap between them in these rows."""
    values: int
    """How many the code takes in these rows."""
    sampling: Sampling

    title = "The gap between groups"
    kind = "gap"

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.pairs)

    @property
    def statement(self) -> str:
        if self.sampling.withheld:
            return f"Nothing certified: {self.sampling.withheld}"
        return (
            f"Certified: this code has {self.claim} on rows unseen in its training, wrong with probability "
            f"at most {self.delta:g}, {self.sampling.ending}. In these rows the gap is {self.estimate:.3f}."
        )

    @property
    def notes(self) -> list[str]:
        fewest = min(min(pair["rows"], pair["other's rows"]) for pair in self.pairs)
        if fewest >= _ROWS_A_VALUE * self.values:
            return []
        return [
            f"The code takes {self.values:,} values and the smallest group has {fewest:,} of the rows, so "
            "chance alone may make much of this gap. Bands of the code or larger groups would help."
        ]

    def assumptions(self) -> list[str]:
        unseen = "The code was not fitted or tuned on any of these rows."
        return [self.caveat, unseen, *super().assumptions()[1:]]

    def sections(self) -> list[Section]:
        return [Section("Each pair of groups (not certified)", table=self.pairs)]


def _pairs(hidden: pd.DataFrame, codes: Array, weights: Array | None) -> list[dict[str, Any]]:
    gaps = GroupTable.of(row_codes(hidden), codes, weights).gaps.tolist()
    pairs = [
        {"group": first, "other": second, "rows": rows, "other's rows": others, "gap": gap}
        for ((first, rows), (second, others)), gap in zip(
            combinations(group_sizes(hidden).items(), 2), gaps, strict=True
        )
    ]
    return sorted(pairs, key=lambda pair: -pair["gap"])


def group_gap(
    code: Any,
    hide: Any,
    *,
    delta: float = 0.05,
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    rng: Seed = 0,
) -> GroupGap:
    """An upper bound on how much more often any rule that reads the code can select one group than another.

    The rows must be independent draws, and the code must not have been fitted or tuned on them.

    Args:
        code: Each row's tier, segment or decision. Several columns count as one code, and so does missing.
        hide: Each row's group, such as its sex. With several columns, each combination is a group.
        groups: Marks rows that are not independent. One random row of each is used.
        weights: Sampling weights. The bound is then about the population that they describe.
        independent: Vouches for the rows. Otherwise nothing is certified if they are evidently dependent.
    """
    rows = same_rows(code=code, hide=hide, groups=groups, weights=weights)
    frame, hidden = as_frame(code, "code"), hidden_frame(hide)
    requirement = gap_requirement(hidden, None)
    terms = Terms([requirement], delta)
    holdout = Holdout.of(rows, rng, frame, hidden, groups=groups, weights=weights)
    holdout = replace(holdout, sampling=review_rows(frame, hidden, holdout.groups, independent=independent))
    holdout = holdout.split().ranked_on_held(0 if weights is None else _PILOT_SHARE)
    labels = {requirement.label: Labels(hidden, holdout.rank.rows, "class")}
    ranking: Ranking[Codes] = Ranking.of(terms, holdout, labels, "codes")
    ranking.add("the code", Codes(frame, "code"), 0)
    selection = certify(ranking, own_split=False)

    bound, [worded] = selection.candidates[0].lower, selection.requirements
    upper, codes = 1.0 if bound is None else bound, row_codes(frame)
    used = np.arange(rows) if groups is None else holdout.held
    used = used if len(group_sizes(hidden.take(used))) > 1 else np.arange(rows)
    pairs = _pairs(hidden.take(used), codes[used], holdout.weights_of(used))
    claim, values = str(worded.at(upper)), int(codes.max()) + 1
    return GroupGap(
        upper, pairs[0]["gap"], terms.delta, claim, worded.caveat, pairs, values, selection.sampling
    )
