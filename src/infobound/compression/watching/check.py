"""`check`: retest a certified code's predictions and requirements on new labelled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from infobound.betting.games import Game
from infobound.compression.families.hiding.column import hidden_values
from infobound.compression.watching.comparison import Comparison
from infobound.compression.watching.retest import KEEPS, Retest, Trial
from infobound.compression.watching.rows import NewRows
from infobound.data.checks import as_frame, check_fraction, no_missing
from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.data.schema import Column, named_frame
from infobound.files.fitted import find_by_name, frame_reading
from infobound.files.names import listing
from infobound.measures.units import nats_per, rounded_down
from infobound.metrics.gap import gap_columns
from infobound.metrics.requirement import Requirement
from infobound.results.page import Percent, Section
from infobound.results.sampled import Sampled

if TYPE_CHECKING:
    from infobound.compression.result import Compression

Verdict = Literal["holds", "fails", "undecided"]

PREDICTIONS = "predictions"
_PROVING = 0.8
"""The share of δ with which every claim must be proved. The tests that refute one divide the rest."""
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Finding:
    name: str
    """Of the requirement, or "predictions"."""
    claim: str
    verdict: Verdict | Literal["not retested"]
    level: float | None = None
    estimate: float | None = None
    reason: str = ""
    """Why it was not retested."""

    @property
    def seems_met(self) -> bool | None:
        """Judged by the estimate alone, if there is one."""
        if self.estimate is None or self.level is None:
            return None
        return self.estimate <= self.level if self.name == "gap" else self.estimate >= self.level


@dataclass(frozen=True, repr=False)
class Check(Sampled):
    """Whether a certificate still holds on new rows, as `Compression.check` returns it.

    The statement is wrong with probability at most ``delta``. The claims are each certified requirement, and
    one about the saved predictions: that they beat the base rate in log loss by half of what they were shown
    to, or by the floor on information if that is less.

    Attributes
    ----------
    verdict
        "holds" if the rows prove every claim, "fails" if they refute one, and otherwise "undecided". That is
        common for a healthy code that was certified with little to spare.
    sentence
        The same as `statement`.
    delta
        The largest chance that the statement is false.
    unit
        Of every amount of information.
    rows
        How many new rows there were or, with groups, how many groups.
    findings
        For each claim: its ``name``, ``claim``, ``verdict``, ``level`` and ``estimate``, and the ``reason``
        if it was not retested.
    comparison
        Each tier on these rows beside what was expected, or None. It is not certified. Its ``table`` has each
        tier's "rows", its "share" and "expected share", and its "expected" and "actual" rate or mean, with a
        95% interval from "low" to "high".
    floor
        The certified floor on information, if it was an amount.
    estimate
        Of I(T;Y) on these rows, or None.
    lower
        The lower end of an interval for I(T;Y), which misses with probability at most ``delta`` on its own.
    upper
        Its upper end, or None, as for a label of vectors. It is useful only where codes repeat.
    resolution
        How the label is read for ``upper``: with new classes merged, or in its fitted bins.
    untested
        The names of the claims that were not retested.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(0, 2, (4000, 2))
    >>> y = rng.random(4000) < np.where(X[:, 0], 0.9, 0.1)
    >>> code = ib.compress(X[:2000], y[:2000], floor=0.2)
    >>> code.check(X[2000:], y[2000:]).verdict
    'holds'
    >>> code.check(X[2000:], ~y[2000:]).verdict
    'fails'
    """

    verdict: Verdict
    sentence: str
    delta: float
    unit: str
    rows: int
    sampling: Sampling
    findings: Sequence[Finding] = ()
    comparison: Comparison | None = None
    floor: float | None = None
    estimate: float | None = None
    lower: float = 0.0
    upper: float | None = None
    resolution: str = ""
    untested: Sequence[str] = ()

    title = "Check on new rows"
    kind = "check"

    @property
    def statement(self) -> str:
        return self.sentence

    @property
    def psi(self) -> float | None:
        """The population stability index: how far the tiers' sizes are from those of the test rows.

        By the usual rule of thumb, under 0.1 is little change and over 0.25 is a lot. It is not certified.
        """
        return self.comparison.psi if self.comparison else None

    def assumptions(self) -> list[str]:
        return ["None of these rows played a part in the fit.", *super().assumptions()]

    def sections(self) -> list[Section]:
        def shown(finding: Finding, value: float | None) -> float | None:
            return Percent(value) if finding.name == "share" and value is not None else value

        claims = [
            {"claim": each.claim, "verdict": each.verdict, "estimate": shown(each, each.estimate)}
            for each in self.findings
        ]
        interval = {name: getattr(self, name) for name in ("rows", "lower", "estimate", "upper", "unit")}
        return [
            *([Section("Each claim", table=claims, leads=True)] if claims else []),
            *([self.comparison.section("Actual against expected")] if self.comparison else []),
            *([Section("The information on these rows", table=[interval])] * (self.estimate is not None)),
        ]

    def record(self) -> dict[str, Any]:
        record = super().record() | {"findings": [vars(each) for each in self.findings], "psi": self.psi}
        del record["sentence"]
        return record

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        rebuilt = {
            "sentence": record["statement"],
            "findings": tuple(Finding(**each) for each in record.get("findings", ())),
            "comparison": record.get("comparison") and Comparison(**record["comparison"]),
        }
        return super().from_dict({**record, **rebuilt})


def columns_of_saved_baseline(result: "Compression") -> Sequence[Column]:
    """What the new rows need, besides the winner's columns, for every requirement to be retested."""
    asked = any(each.binding and (each.is_share or each.relative) for each in result.selection.requirements)
    baseline = result.reference.baseline if result.reference and asked else None
    return baseline.predictor.schema.columns if baseline else ()


def _lacking(result: "Compression", X: Any, columns: Sequence[Column]) -> list[str]:
    found, reading = (
        named_frame(X, result.inputs).columns.tolist(),
        result.reading or frame_reading(result.inputs),
    )

    def present(names: list[str]) -> bool:
        try:
            find_by_name("X", found, names, reading)
        except InputError:
            return False
        return True

    names = [column.name for column in columns]
    return [] if present(names) else [name for name in names if not present([name])]


def _prediction_level(rows: NewRows, floor: float | None) -> float:
    """Half of what the predictions were shown to extract, so that healthy rows can prove it."""
    assert rows.expectation is not None
    half = max(rows.expectation.level, 0) / 2 / nats_per(rows.result.selection.unit)
    return float(rounded_down(half if floor is None else min(half, floor)))


def risks(delta: float, claims: int) -> tuple[float, float]:
    """The δ with which each claim must be proved, and that with which it may be refuted."""
    return _PROVING * delta, (1 - _PROVING) * delta / claims


def decide(name: str, level: float | None, trial: Trial, proving: float, refuting: float) -> Finding:
    if trial.refuted(refuting):
        return Finding(name, trial.claim + trial.reservation, "fails", level, trial.estimate)
    return Finding(
        name, trial.claim, "holds" if trial.proved(proving) else "undecided", level, trial.estimate
    )


def _verdict(findings: Sequence[Finding]) -> Verdict:
    """Only predictions that were never saved may be left out of "holds"."""
    verdicts = {
        each.verdict for each in findings if (each.name, each.verdict) != (PREDICTIONS, "not retested")
    }
    return "fails" if "fails" in verdicts else "holds" if verdicts == {"holds"} else "undecided"


def _sentence(check: Check) -> str:
    def claims(verdict: str) -> str:
        listed = ", and that ".join(each.claim for each in check.findings if each.verdict == verdict)
        return listed.replace(f", and that {KEEPS}", " and")

    rows = f"{check.rows:,} new {check.sampling.units}"
    risk = f"wrong with probability at most {check.delta:g}, {check.sampling.ending}."
    if check.verdict == "holds":
        text = f"Holds: {rows} show that {claims('holds')}, {risk}"
    elif check.verdict == "fails":
        text = f"Fails: {rows} refute that {claims('fails')}, {risk}"
    elif claims("undecided"):
        text = f"Undecided: {rows} neither prove nor refute that {claims('undecided')}."
        doubtful = [each for each in check.findings if each.verdict == "undecided"]
        if all(each.seems_met for each in doubtful):
            text += " The estimates are on the right side, but too near the line for so many rows to show it."
        elif missed := [each for each in doubtful if each.seems_met is False]:
            text += f" The estimate for {listing([each.name for each in missed])} is on the wrong side."
    else:
        text = f"Undecided: {rows} refute nothing that was retested."
    skipped = (each for each in check.findings if each.verdict == "not retested")
    return text + "".join(f" Not retested: that {each.claim}, because {each.reason}." for each in skipped)


def concluded(blank: Check, findings: Sequence[Finding]) -> Check:
    """With the verdict and the sentence that these findings come to."""
    found = replace(
        blank,
        verdict=_verdict(findings),
        findings=tuple(findings),
        untested=[each.name for each in findings if each.verdict == "not retested"],
    )
    return replace(found, sentence=_sentence(found))


def _hidden(asked: Sequence[Requirement], X: Any, hide: Any) -> pd.DataFrame | None:
    """The new rows' groups. By default they are in the column of X that has the certified name."""
    gap = next((each for each in asked if each.metric == "gap"), None)
    if gap is None:
        if hide is not None:
            raise InputError("hide applies only to a result that certifies a gap between groups.")
        return None
    table = as_frame(X, "X")
    if hide is None:
        hide = gap_columns(gap, table.columns) or None
    if hide is None:
        return None
    hidden = as_frame(hidden_values(hide, table), "hide")
    no_missing(hidden, "hide")
    return hidden


def check(result: "Compression", X: Any, y: Any, *, hide: Any, delta: float | None, **reading: Any) -> Check:
    """``reading`` holds the other arguments of `Compression.check`."""
    selection = result.selection
    selection.winner()
    delta, size = check_fraction(selection.delta if delta is None else delta), nats_per(selection.unit)
    if y is None and result.label.name is not None:
        raise InputError(f"check needs y, the new rows' label {result.label.name!r}.")
    asked = [each for each in selection.requirements if each.binding]
    hidden = _hidden(asked, X, hide)
    wanted = columns_of_saved_baseline(result)
    lacking = _lacking(result, X, wanted)
    rows = NewRows.read(result, X, y, more=() if lacking else wanted, **reading)
    floor = next((each.floor for each in asked if each.metric == "information"), None)
    sampling, units = rows.holdout.sampling, rows.holdout.units
    blank = Check("undecided", "", delta, selection.unit, units, sampling, floor=floor)
    if units < _FEWEST_ROWS:
        return replace(blank, sentence=f"Undecided: a check needs at least {_FEWEST_ROWS} {sampling.units}.")
    baseline = result.reference.baseline if result.reference and wanted and not lacking else None
    retest = Retest(rows, baseline, hidden)
    blank = replace(
        blank,
        sampling=retest.holdout.drawn,
        comparison=Comparison.of_rows(rows, retest.every.rows, retest.every.weights),
        resolution=retest.resolution,
    )
    if sampling.withheld:
        return replace(blank, sentence=f"Undecided: {sampling.withheld}")

    proving, refuting = risks(delta, len(asked) + 1)
    if rows.expectation or any(each.unit for each in asked):
        game, upper = retest.information(), retest.most_information(refuting)
        assert isinstance(game, Game)
        lower = game.lower(delta / 2) / size
        estimate = max(lower, game.overall().estimate / size)
        blank = replace(blank, estimate=estimate, lower=lower, upper=upper and upper / size)

    def finding(each: Requirement) -> Finding:
        if reason := retest.obstacle(each):
            reason += f" ({listing(lacking)})" if lacking and (each.is_share or each.relative) else ""
            return Finding(each.column, f"{KEEPS} {each}", "not retested", each.level, reason=reason)
        own = each.metric == "information"
        trial = (
            retest.of_information(each, blank.estimate, blank.upper) if own else retest.of_requirement(each)
        )
        return decide(each.column, each.level, trial, proving, refuting)

    findings = [finding(each) for each in asked]
    if rows.expectation:
        level = _prediction_level(rows, floor)
        findings.append(decide(PREDICTIONS, level, retest.of_predictions(level), proving, refuting))
    elif result.label.kind != "vector":
        reason = (
            "the folder is of format 1, which keeps no record of them; reversed labels would go unnoticed"
        )
        findings.append(
            Finding(PREDICTIONS, "its predictions are still right", "not retested", reason=reason)
        )
    return concluded(blank, findings)
