"""What segments and rules share: each row gets one of a few codes, which is tested and described alike."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Tally
from infobound.betting.games import cut
from infobound.compression.families.base import DESCRIBED_ROWS, Details, Encoder, Family, Study, these
from infobound.compression.families.conditions import ComparedRows, Grid, best_masks, slot_sums
from infobound.compression.families.model import TableModel
from infobound.compression.families.ratings import is_rating, rating_values
from infobound.compression.families.tiers import TierSums, finite_or_none, watched_classes
from infobound.data.checks import Array
from infobound.data.holdout import Part, cached_by_part
from infobound.decoders.quantisers import medians_by
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.metrics.base import Decoding
from infobound.solvers.clusters import pool

_PROFILED_CELLS = 400_000
_TRAITS = 3
_STRENGTHS = np.array([1e6, 3000, 300, 50, 10, 2])
_OUTCOMES = "outcomes.npz"


@dataclass(frozen=True)
class Profiler:
    """Says what a part is like. All partitions of a study share one."""

    model: TableModel
    """The one that the partitions follow."""
    baseline: TableModel

    @cached_property
    def expected(self) -> Array:
        """The baseline's laws for the first ranking rows, each times the row's weight."""
        rank, calibration = self.model.holdout.rank, self.baseline.calibration
        rows = slice(max(5000, 2 * _PROFILED_CELLS // calibration.bounds()[0].size))
        weights = Tally.of_rows(len(rank), rank.weights).mass[rows, None]
        return calibration.laws(self.baseline.output(rank)[rows]) * weights

    @cached_by_part
    def rows(self, part: Part) -> ComparedRows:
        """For the conditions of a single grid."""
        return ComparedRows(self.model.study.inputs(part))

    @cached_property
    def _profile(self) -> tuple[Grid, Array, Array]:
        frame = (
            self.model.frame
            if self.model.frame.shape[1]
            else self.model.study.inputs(self.model.holdout.rank)
        )
        frame = frame.iloc[: max(2000, _PROFILED_CELLS // frame.shape[1])]
        grid = Grid.fit(frame)
        slots = grid.slots(frame)
        return grid, slots, slot_sums(slots, np.full(len(slots), 1 / len(slots)))

    def traits(self, inside: Array) -> str:
        """The conditions that hold far more often in the part than overall."""
        grid, slots, overall = self._profile
        members = slots[inside[: len(slots)]]
        if len(members) == 0:
            return ""
        shares = slot_sums(members, np.full(len(members), 1 / len(members)))
        masks, excess = best_masks(shares - overall, grid.nominal, toll=0.03)
        noise = 1.5 / np.sqrt(len(members))
        strongest = [
            at for at in np.argsort(-excess)[:_TRAITS] if excess[at] > max(0.08, noise, excess.max() / 3)
        ]
        return "; ".join(
            f"{grid.readable(at, masks[at])}: {shares[at] @ masks[at]:.0%} vs {overall[at] @ masks[at]:.0%}"
            for at in strongest
        )


@dataclass(frozen=True)
class Partition(Encoder):
    profiler: Profiler
    assign: Callable[[Part], Array]
    count: int
    noun: str
    rules: Sequence[str] = ()
    """Without any, parts are described by their traits."""
    ceilings: Array | None = None
    """The most probability that the baseline can give each label within each part, if that is known."""

    @property
    def study(self) -> Study:  # type: ignore[override]
        return self.profiler.model.study

    @property
    def _rank(self) -> Part:
        return self.profiler.model.holdout.rank

    def lead(self, name: Hashable) -> str:
        return these(self.count, self.noun)

    @cached_by_part
    def parts(self, part: Part) -> Array:
        return self.assign(part)

    def codes(self, part: Part) -> pd.DataFrame:
        return pd.DataFrame({"code": pd.Categorical.from_codes(self.parts(part), range(self.count))})

    @cached_property
    def _laws(self) -> tuple[Array, Array]:
        """Each part's law of the label, and each ranking row's likelihood with that row left out.

        The labels' counts are drawn toward the mean of the baseline's laws, which has far less noise.
        """
        rank, codes = self._rank, self.parts(self._rank)
        levels, weights = (
            self.profiler.baseline.quantiser(self.study.labels.on(rank)),
            Tally.of_rows(len(rank), rank.weights).mass,
        )
        expected = self.profiler.expected
        prior = pool(expected, codes[: len(expected)], self.count) + expected.mean(axis=0) / 100 + 1e-100
        prior /= prior.sum(axis=1, keepdims=True)
        counts = np.bincount(codes * prior.shape[1] + levels, weights, prior.size).reshape(prior.shape)
        sizes, strengths = counts.sum(axis=1), _STRENGTHS * weights.mean() + 1e-100
        others, rest = np.maximum(counts[codes, levels] - weights, 0), np.maximum(sizes[codes] - weights, 0)
        left_out = (others + strengths[:, None] * prior[codes, levels]) / (rest + strengths[:, None])
        fits = np.log(left_out) @ weights
        best = np.argmax(fits > fits.max() - weights.mean())  # the first that is nearly the best
        return (counts + strengths[best] * prior) / (sizes[:, None] + strengths[best]), left_out[best]

    def decoding(self, part: Part) -> Decoding:
        (laws, left_out), codes = self._laws, self.parts(part)
        levels = self.profiler.baseline.quantiser(self.study.labels.on(part))
        known = levels < laws.shape[1]
        likelihoods = laws[codes, levels * known] * known if part.is_test else left_out
        return Decoding(likelihoods, levels, laws, self.ceilings, codes)

    @cached_property
    def outcomes(self) -> Array:
        """What is predicted for each part: a law of the classes, or the median of a number."""
        if self.study.labels.kind == "class":
            return self._laws[0]
        rank = self._rank
        return medians_by(self.parts(rank), self.study.labels.on(rank), rank.weights, self.count)

    def predictions(self, part: Part) -> Array:
        return self.outcomes[self.parts(part)]

    def _figures(self, test: Part) -> list[dict[str, Any]]:
        """Each part's size and its mean, or the rate of a class: the rarer of two, or its likeliest."""
        rows, classes = slice(DESCRIBED_ROWS), self.study.classes
        codes, y, weights = self.parts(test)[rows], self.study.labels.on(test)[rows], cut(test.weights, rows)
        sums = TierSums.of(codes, self.count, self.outcomes[codes], y, weights)
        means, (low, high) = sums.means, sums.intervals(bool(classes))
        mass = Tally.of_rows(len(y), weights).mass + 1e-100
        if classes:
            watched = watched_classes(self.outcomes).clip(max=len(classes) - 1)
            overall = np.bincount(y, mass, len(classes))[watched] / mass.sum()
            about: list[dict[str, Any]] = [{"class": classes[at]} for at in watched]
        else:
            overall = np.full(self.count, np.average(y, weights=mass) if y.min() >= 0 else 0.0)
            about = [{"prediction": float(median)} for median in self.outcomes]
        figures = {"rate" if classes else "mean": means, "low": low, "high": high}
        if is_rating(self.study.labels) and (ratings := rating_values(self.study.labels)) is not None:
            rated = y < len(ratings)
            totals = TierSums.of(codes[rated], self.count, ratings[y[rated]], ratings[y[rated]], mass[rated])
            figures["mean"] = totals.means
        figures["lift"] = means / np.where(overall > 0, overall, np.nan)
        return [
            {"code": code, "rows": int(sums.rows[code]), "share": float(sums.shares[code]), **about[code]}
            | {name: finite_or_none(values[code]) for name, values in figures.items()}
            for code in range(self.count)
        ]

    def _runners_up(self, test: Part) -> list[dict[str, Any]]:
        """Among over two classes: each part's second likeliest, and its rate on the test rows."""
        rows, classes = slice(DESCRIBED_ROWS), self.study.classes
        if len(classes) <= 2:
            return [{}] * self.count
        second, codes = np.argsort(-self.outcomes, kind="stable")[:, 1], self.parts(test)[rows]
        hits = 1.0 * (self.study.labels.on(test)[rows] == second[codes])
        rates = TierSums.of(codes, self.count, hits, hits, cut(test.weights, rows)).means
        return [
            {"next class": classes[at], "next rate": finite_or_none(rate)}
            for at, rate in zip(second, rates, strict=True)
        ]

    def describe(self, test: Part) -> Details:
        known, runners_up = self.parts(self._rank), self._runners_up(test)
        parts = [
            figures
            | runners_up[code]
            | (
                {"rule": self.rules[code]}
                if self.rules
                else {"sets it apart": self.profiler.traits(known == code)}
            )
            for code, figures in enumerate(self._figures(test))
        ]
        summary = "Sizes and labels are those of the test rows."
        summary += " A row takes the first rule that it meets." if self.rules else ""
        return {"parts": parts, "summary": summary}


class Partitions(Family):
    """A family of `Partition` candidates."""

    outcomes: dict[str, Array]
    """For each certified candidate, what each of its parts predicts."""

    def keep(self, name: str, encoder: Partition) -> None:
        self.outcomes[name] = encoder.outcomes

    def predict(self, data: Any, name: str) -> Array | None:
        return self.encode_and_predict(data, name)[1]

    def encode_and_predict(self, data: Any, name: str) -> tuple[Array, Array | None]:
        codes = self.encode(data, name)
        return codes, self.outcomes[name][codes] if name in self.outcomes else None

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        return {_OUTCOMES: pack_arrays(self.outcomes)}

    @staticmethod
    def saved_outcomes(saved: SavedFolder) -> dict[str, Array]:
        return saved.arrays(_OUTCOMES) if _OUTCOMES in saved.names else {}
