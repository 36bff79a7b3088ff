"""`Monitoring`: what a monitor has found so far."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from infobound.compression.watching.comparison import Comparison, stability_in_words
from infobound.data.sampling import Sampling
from infobound.measures.units import rounded_up
from infobound.results.page import Section
from infobound.results.sampled import Sampled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED = 24


@dataclass(frozen=True)
class BatchFigures:
    name: str
    rows: int
    psi: float
    extracted: float | None
    """By how much the predictions beat the batch's base rate in log loss; None without labels."""
    evidence: float
    """The log of the monitor's capital after the batch."""
    alarm: bool
    doubt: str | None = None
    """Why its rows could not count toward an alarm."""


@dataclass(frozen=True, repr=False)
class Monitoring(Sampled):
    """What a `Monitor` has found so far.

    While new rows come from the certified source, the chance that an alarm is ever raised is at most
    ``delta``. Only the alarm carries a guarantee; the other figures describe the rows.

    Attributes
    ----------
    raised_at
        The number of labelled rows after which the alarm was raised, or None.
    level
        The lead over the base rate, in log loss, that the predictions must keep. It is a lower bound from the
        test rows, and does not depend on the floor.
    threshold
        The evidence at which the alarm is raised.
    delta
        The largest chance of a false alarm, ever.
    unit
        Of ``level`` and of each batch's lead.
    batches
        Each batch's figures. `history` shows them.
    latest
        The last batch's tiers, actual against expected, like the ``comparison`` of a `Check`; see its
        ``table``. None before the first batch.
    overall
        The same for all labelled batches together or, if there are none, for all batches.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(0, 2, (3000, 2))
    >>> y = rng.random(3000) < np.where(X[:, 0], 0.9, 0.1)
    >>> monitor = ib.compress(X[:2000], y[:2000], floor=0.2).monitor()
    >>> status = monitor.update(X[2000:], y[2000:], name="May")
    >>> status.history[["name", "rows", "alarm"]]
      name  rows  alarm
    0  May  1000  False
    """

    raised_at: int | None
    level: float
    threshold: float
    delta: float
    unit: str
    sampling: Sampling
    batches: Sequence[BatchFigures]
    latest: Comparison | None
    overall: Comparison | None

    title = "Monitoring"
    kind = "monitoring"

    @property
    def alarm(self) -> bool:
        """Whether the alarm has been raised. It then stays on."""
        return self.raised_at is not None

    @property
    def rows(self) -> int:
        """How many labelled rows there have been; with groups, one of each counts."""
        return sum(each.rows for each in self.batches if each.extracted is not None)

    @property
    def psi(self) -> float | None:
        """The population stability index of the last batch: how far the tiers' sizes have moved.

        It needs no labels. By the usual rule of thumb, under 0.1 is little change and over 0.25 is a lot.
        """
        return self.latest.psi if self.latest else None

    @property
    def history(self) -> pd.DataFrame:
        """A row for each batch, with its "name", "rows" and "psi".

        "extracted" is the predictions' lead over the batch's base rate in log loss, if it had labels.
        "evidence" and "alarm" are as they stood after it, and "doubt" says why its rows could not count, if
        they could not.
        """
        return pd.DataFrame([*map(vars, self.batches)], columns=list(BatchFigures.__dataclass_fields__))

    @property
    def statement(self) -> str:
        units, level = self.sampling.units, f"{rounded_up(self.level)} {self.unit}"
        if not self.rows:
            return "No alarm can be raised yet: the monitor has had no labelled rows."
        if self.raised_at is None:
            return (
                f"No alarm after {self.rows:,} labelled {units}: they do not show that the saved predictions "
                f"beat the base rate by less than {level} in log loss. That is no proof that they still do."
            )
        batch = next(each.name for each in self.batches if each.alarm)
        return (
            f"Alarm, raised in batch {batch!r} after {self.raised_at:,} labelled {units}: the saved "
            f"predictions have not kept their lead of {level} over the base rate in log loss. The chance of "
            f"ever raising it on unchanged data is at most {self.delta:g}, {self.sampling.ending}."
        )

    @property
    def opening(self) -> str:
        if self.latest is None:
            return ""
        found = (
            "Alarm: the predictions have become less accurate than they were when certified."
            if self.alarm
            else "No alarm: nothing shows so far that the predictions have become less accurate."
            if self.rows
            else "No batch has had labels yet, so only the sizes of the tiers are watched."
        )
        size = f"The last batch has {self.batches[-1].rows:,} {self.sampling.units}."
        last = filter(None, [size, stability_in_words(self.latest.psi), self.latest.furthest()])
        return f"{found}\n\n{' '.join(last)}"

    @property
    def notes(self) -> list[str]:
        doubted = [each for each in self.batches if each.doubt]
        if not doubted:
            return []
        more = f" The same goes for {len(doubted) - 1} earlier batch(es)." * (len(doubted) > 1)
        return [
            f"Batch {doubted[-1].name!r} could not count toward an alarm, because {doubted[-1].doubt}{more}"
        ]

    def assumptions(self) -> list[str]:
        units = self.sampling.units
        return [
            f"Each batch is a fresh random sample: its {units} are independent of each other and of all "
            "earlier ones, and were not picked by their label.",
            "The level is a lower bound on what the predictions achieved on the test rows. The chance that "
            "it is too high is part of the stated risk.",
            "There is one log. Starting a new one after an alarm, or several at once, adds to the risk.",
            "Only the alarm carries a guarantee. All other figures describe the rows.",
        ]

    def plot(self) -> "Figure":
        """Draw each batch's lead over the base rate, the evidence for an alarm, and the PSI.

        Returns
        -------
        Figure
            A Matplotlib figure.
        """
        from infobound.results.plots.tiers import over_time

        return over_time([*map(vars, self.batches)], self.level, self.threshold, self.unit)

    def sections(self) -> list[Section]:
        if self.latest is None or self.overall is None:
            return []
        table = [
            {"batch": each.name, "rows": each.rows, "PSI": round(each.psi, 3)}
            | {f"lead ({self.unit})": each.extracted, "alarm": each.alarm}
            for each in self.batches[-_LISTED:]
        ]
        text = "The lead is how far the predictions' log loss is below that of the batch's own base rate."
        text += f" The table has the last {_LISTED} batches." * (len(self.batches) > _LISTED)
        together = f"All {'labelled ' * self.overall.labelled}batches together"
        return [
            Section("Over time", text, table, self.plot, file="monitor.png", leads=True),
            self.latest.section("The last batch"),
            *([self.overall.section(together)] if self.overall != self.latest else []),
        ]

    def record(self) -> dict[str, Any]:
        figures = {"alarm": self.alarm, "rows": self.rows, "psi": self.psi}
        return figures | super().record() | {"batches": [*map(asdict, self.batches)]}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        rebuilt = {name: record[name] and Comparison(**record[name]) for name in ("latest", "overall")}
        batches = tuple(BatchFigures(**each) for each in record["batches"])
        return super().from_dict({**record, **rebuilt, "batches": batches})
