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
    """An upper bound on how far a code can favour one group, as `group_gap` returns it.

    The chance that the true gap is above ``upper`` is at most ``delta``.

    Attributes
    ----------
    upper
        The bound. It is 1 if nothing could be certified.
    estimate
        The gap in these rows themselves, which tends to overstate the true one. It is not certified.
    delta
        The largest chance that the guarantee is false.
    claim
        The bound in words, as the statement has it.
    caveat
        What the gap does and does not mean, for the report.
    pairs
        The rows of `table`, as dicts.
    values
        How many distinct values the code takes in these rows.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> sex = rng.choice(["female", "male"], 4000)
    >>> approved = rng.random(4000) < np.where(sex == "male", 0.7, 0.4)
    >>> gap = ib.group_gap(approved, sex)
    >>> round(gap.estimate, 1), gap.estimate < gap.upper < 0.4
    (0.3, True)
    >>> list(gap.table.columns)
    ['group', 'other', 'rows', "other's rows", 'gap']
    """

    upper: float
    estimate: float
    delta: float
    claim: str
    caveat: str
    pairs: list[dict[str, Any]]
    values: int
    sampling: Sampling

    title = "The gap between groups"
    kind = "gap"

    @property
    def table(self) -> pd.DataFrame:
        """Each pair of groups, with their rows and the gap between them, largest first. Not certified."""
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
    """Bound how far a code that you already have can favour one group over another.

    The code's *gap* is the most by which a rule that reads only the code can select one group at a higher
    rate than another. The chance that it is above the bound is at most ``delta``, if the rows are independent
    draws from one source and the code was not fitted or tuned on them. This is demographic parity, for every
    such rule at once. It says nothing about error rates, about a rule that reads other columns too, or about
    a group that the rows lack.

    Parameters
    ----------
    code
        Each row's tier, segment or decision. Several columns count as one code, and a missing value as one of
        its values.
    hide
        Each row's group, such as its sex. With several columns, each combination is a group. There may be 50
        groups, and no missing value. The smallest group sets how tight the bound is.
    delta
        The largest chance that the guarantee is false.
    groups
        A label for each row, where rows are not independent, such as several for one customer. The guarantee
        is then about a random row of a random group.
    weights
        A sampling weight for each row; not a count of identical rows. The guarantee is then about the
        population that the weights describe, with none above the largest seen before the test.
    independent
        Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee where
        rows are evidently related. The certificate records it.
    rng
        The seed: a whole number or a NumPy generator. None draws one from the operating system.

    Returns
    -------
    GroupGap
        The bound, as ``upper``, and the gap between each pair of groups in these rows.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> sex, tier = rng.choice(["female", "male"], 4000), rng.integers(0, 3, 4000)
    >>> ib.group_gap(tier, sex).upper < 0.1
    True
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
