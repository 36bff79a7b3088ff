"""`Monitor`: takes batch after batch of new rows, and raises an alarm when the predictions have decayed."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from infobound.betting.shares import Envelope, ShareOutlook
from infobound.compression.families.tiers import TierSums
from infobound.compression.watching.alarm import Alarm
from infobound.compression.watching.comparison import Comparison
from infobound.compression.watching.log import Log
from infobound.compression.watching.marks import mark_hashes, row_hashes, share_met
from infobound.compression.watching.monitoring import BatchFigures, Monitoring
from infobound.compression.watching.rows import NewRows
from infobound.data.checks import Array, check_fraction
from infobound.data.errors import InputError
from infobound.data.streams import Seed
from infobound.measures.units import nats_per

if TYPE_CHECKING:
    from infobound.compression.result import Compression


@dataclass(frozen=True)
class _Batch:
    """One line of the log. It holds sums and hashes, and no row."""

    name: str
    sums: TierSums
    alarm: Alarm
    """As it stood after this batch."""
    extracted: float | None
    """In nats; None without labels."""
    doubt: str | None
    """Why its rows could not count toward an alarm."""
    digest: str
    marks: dict[str, Any]

    @property
    def labelled(self) -> bool:
        return self.extracted is not None

    def to_dict(self) -> dict[str, Any]:
        alarm = {name: np.asarray(value).tolist() for name, value in vars(self.alarm).items()}
        return vars(self) | {"sums": self.sums.to_dict(), "alarm": alarm}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        arrays = {name: np.array(saved["alarm"][name]) for name in ("rates", "wealth")}
        return cls(
            **{**saved, "sums": TierSums.from_dict(saved["sums"]), "alarm": Alarm(**saved["alarm"] | arrays)}
        )


class Monitor:
    """Watches one certified code, batch after batch. `Compression.monitor` makes it.

    It watches the lead of the saved predictions over the base rate, in log loss, and raises an alarm when
    that has fallen below a lower bound from the test rows. While new rows are independent draws from the
    certified source, the chance that it ever does so is at most ``delta``. An alarm stays on. No alarm is no
    proof that all is well.

    Parameters
    ----------
    result
        A `Compression` with a winner, and a label of classes or numbers.
    log
        A file that keeps the state, or None. Processes that share one take turns, and a kill loses at most
        the batch in hand.
    delta
        The largest chance of a false alarm, ever. None takes the log's, or else the certificate's.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(0, 2, (4000, 2))
    >>> y = rng.random(4000) < np.where(X[:, 0], 0.9, 0.1)
    >>> monitor = ib.compress(X[:2000], y[:2000], floor=0.2).monitor()
    >>> monitor.update(X[2000:3000], y[2000:3000], name="May").alarm
    False
    >>> monitor.update(X[3000:], ~y[3000:], name="June").alarm
    True
    """

    def __init__(self, result: "Compression", log: str | Path | None, delta: float | None) -> None:
        selection, name = result.selection, str(result.selection.winner())
        if result.reference is None:
            raise InputError(
                "This result holds no predictions to watch: its label is a vector, or it was saved in format "
                "1. Run compress again with a label of classes or numbers."
            )
        self._result, self._expectation = result, result.reference.expectations[name]
        self._risk, self._log = result.reference.risk, None if log is None else Log(Path(log))
        self._code = (
            f"{selection.data_hash[:16]}/{selection.seed}/{result.by}/{name}/{self._expectation.level!r}"
        )
        self._batches: list[_Batch] = []
        logged = self._log.read()[:1] if self._log else []
        unasked = logged[0].get("delta", selection.delta) if logged else selection.delta
        self.delta = check_fraction(unasked if delta is None else delta)
        if self.delta <= self._risk:
            raise InputError(
                f"delta must be above {self._risk:g}, the chance that the saved level is too high. For a "
                "smaller one, run compress with a smaller delta."
            )
        self._catch_up()

    @property
    def _heading(self) -> dict[str, Any]:
        return {"code": self._code, "delta": self.delta}

    def _catch_up(self) -> None:
        if not self._log or not (entries := self._log.read()):
            return
        path = self._log.path
        if entries[0].get("code") != self._code:
            raise InputError(f"{path} is the log of another code: give each code a log of its own.")
        if entries[0] != self._heading:
            raise InputError(f"{path} was started with delta {entries[0].get('delta')}, which cannot change.")
        try:
            self._batches = [_Batch.from_dict(entry) for entry in entries[1:]]
        except (KeyError, TypeError):
            raise InputError(f"{path} is damaged: a batch's line is not as it was written.") from None

    def _refuse_repeats(self, hashes: Array, digest: str, labelled: bool) -> None:
        """Rows that came without labels may come once more with them."""
        for number, batch in enumerate(self._batches, 1):
            share = (
                1.0
                if batch.digest == digest
                else share_met(batch.marks, hashes) * (batch.labelled == labelled)
            )
            if share:
                raise InputError(
                    f"The monitor has seen these rows: they include about {share:.0%} of batch {number} "
                    f"({batch.name!r}). Counting rows twice could raise a false alarm, so nothing was added. "
                    "If they are new and only look alike, pass allow_repeats=True (--allow-repeats)."
                )

    def _weights(self, rows: NewRows, order: Array) -> Array | None:
        """Capped as in the certificate, whose population the saved level is about."""
        weights, cap = rows.holdout.weights, self._result.selection.sampling.weight_cap
        if weights is not None and cap is None:
            raise InputError("This result was certified without weights, so its monitor takes none.")
        return None if weights is None else np.minimum(weights[order] / cap, 1)

    def update(
        self,
        X: Any,
        y: Any = None,
        *,
        name: str | None = None,
        groups: Any = None,
        weights: Any = None,
        independent: bool = False,
        allow_changes: bool = False,
        allow_repeats: bool = False,
        rng: Seed = 0,
    ) -> Monitoring:
        """Add a batch of new rows.

        A batch is a fresh random sample, in any order and of any size. Do not pick its rows by their label,
        or send the same customers every month. Evidently dependent rows, and rows of a class that the fit
        never saw, do not count toward an alarm.

        Parameters
        ----------
        X
            The rows, as for `Compression.transform`. Those that the code was fitted on are refused.
        y
            Their label. Without it the batch only gets a PSI, and may come once more with its labels.
        name
            For the report; by default the batch's number.
        groups
            A label for each row, where rows are not independent. It is needed if the certificate had groups.
        weights
            A sampling weight for each row, if and only if the certificate had weights.
        independent
            Vouches for the rows and skips the check for dependence.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.
        allow_repeats
            Take the rows even if they seem to be those of an earlier batch. Rows that really count twice can
            raise a false alarm.
        rng
            The seed: a whole number or a NumPy generator. None draws one from the operating system.

        Returns
        -------
        Monitoring
            The state after this batch.
        """
        reading: dict[str, Any] = {
            "groups": groups,
            "weights": weights,
            "independent": independent,
            "rng": rng,
        }
        rows = NewRows.read(self._result, X, y, allow_changes=allow_changes, **reading)
        assert rows.output is not None
        order, decoder = rows.holdout.independent(), self._expectation.decoder
        output, mass = rows.output.take(order), self._weights(rows, order)
        sums = decoder.sums(output, None if y is None else rows.y[order], mass)
        scored = None if y is None else decoder.scored(output, rows.levels[order], mass)
        hashes = row_hashes(rows.frame, self._result.family.schema, self._result.columns)
        digest = hashlib.sha256(hashes.tobytes() + (b"" if y is None else rows.levels.tobytes())).hexdigest()
        doubt = rows.holdout.sampling.withheld
        with self._log.locked() if self._log else nullcontext():
            self._catch_up()
            if not allow_repeats:
                self._refuse_repeats(hashes, digest, y is not None)
            alarm, extracted = self._batches[-1].alarm if self._batches else Alarm.start(decoder.base), None
            if scored is not None and len(scored.labels):
                level, delta = self._expectation.level, self.delta - self._risk
                alarm = alarm.after(scored, decoder.base, decoder.most, level, delta, trusted=not doubt)
                extracted = ShareOutlook.of(scored, Envelope.unknown(len(decoder.base))).full
            name = str(len(self._batches) + 1 if name is None else name)
            batch = _Batch(name, sums, alarm, extracted, doubt, digest, mark_hashes(hashes))
            if self._log:
                self._log.append(self._heading, batch.to_dict())
            self._batches.append(batch)
        return self._status()

    @property
    def status(self) -> Monitoring:
        """The state after every batch so far, those that other processes added to the log included."""
        self._catch_up()
        return self._status()

    @property
    def history(self) -> pd.DataFrame:
        """A row for each batch, as in `Monitoring.history`."""
        return self.status.history

    def _compared(self, batches: Sequence[_Batch]) -> Comparison | None:
        if not batches:
            return None
        sums = reduce(add, (batch.sums for batch in batches))
        return Comparison.of(sums, self._expectation, self._result.label, batches[0].labelled)

    def _status(self) -> Monitoring:
        selection, batches = self._result.selection, self._batches
        size, threshold = nats_per(selection.unit), -math.log(self.delta - self._risk)
        figures = tuple(
            BatchFigures(
                each.name,
                int(each.sums.rows.sum()),
                each.sums.stability(self._expectation.tiers),
                None if each.extracted is None else each.extracted / size,
                each.alarm.evidence,
                each.alarm.raised_at is not None,
                each.doubt,
            )
            for each in batches
        )
        labelled = [each for each in batches if each.labelled]
        return Monitoring(
            raised_at=batches[-1].alarm.raised_at if batches else None,
            level=self._expectation.level / size,
            threshold=threshold,
            delta=self.delta,
            unit=selection.unit,
            sampling=replace(selection.sampling, left_out=None, vouched=False),
            batches=figures,
            latest=self._compared(batches[-1:]),
            overall=self._compared(labelled or batches),
        )

    def __repr__(self) -> str:
        return str(self.status)
