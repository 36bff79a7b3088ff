"""What `compress` saves so that new rows can be judged: the baseline, and what each code did when tested."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from infobound.betting.games import Game, cut
from infobound.betting.shares import PairedRows, knows_something
from infobound.compression.families.base import DESCRIBED_ROWS, Encoder, Family, Proposal, Study
from infobound.compression.families.given import GivenModel
from infobound.compression.families.model import TableModel
from infobound.compression.families.partitions import Partition, Partitions
from infobound.compression.families.tiers import TierSums
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.data.schema import Schema
from infobound.decoders.calibration import Calibration, ScoreCalibration, chances, single_score
from infobound.decoders.models.tabular import Predictor
from infobound.decoders.quantisers import Bins, fit_bins
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.metrics.base import Decoding
from infobound.metrics.scores import MeanScore
from infobound.selection.result import Selection

BLEND = 0.01
"""So much of the base rate is mixed into the predictions that are scored, so that no loss is infinite."""
_LEVEL_RISK = 0.1
"""The share of δ with which the level of a code's predictions may be too high."""
_BANDS, _MAX_TIERS = 10, 32
_BOUNDED_ROWS = 30_000


class Coding(NamedTuple):
    """What a code makes of some rows."""

    predictions: Array
    codes: Array | None = None
    """Only where each row gets one of a few."""

    def take(self, rows: Array | slice) -> "Coding":
        return Coding(self.predictions[rows], None if self.codes is None else self.codes[rows])


@dataclass(frozen=True)
class SavedDecoder:
    """A code's probabilities for the label's levels, and the tiers in which its rows are counted."""

    base: Array
    """The rate of each level on the ranking rows."""
    laws: Array | None = None
    """For each of a few codes."""
    ceilings: Array | None = None
    """As in `Decoding`."""
    knots: Array | None = None
    table: Array | None = None
    """Without ``laws``, a predicted number has the law that lies between those at its ``knots``."""
    cuts: Array | None = None
    """Where the tiers are bands of the prediction. Otherwise they are the codes, or the likeliest classes."""

    @classmethod
    def fit(cls, family: Family, encoder: Encoder, model: TableModel, rank: Part) -> Self:
        target = encoder.study.labels.target(rank)
        width = model.calibration.bounds()[0].shape[1]
        counts = np.bincount(model.quantiser(target.values), target.weights, width)[:width]
        counts = counts + target.tally.mass.mean() / 2 + 1e-100
        base = counts / counts.sum()
        predictions = encoder.predictions(rank)
        ordered = predictions.ndim == 1 or predictions.shape[1] == 2
        cuts = fit_bins(single_score(predictions), [_BANDS])[0].edges if ordered else None
        if isinstance(family, Partitions) and isinstance(encoder, Partition):
            own = encoder.decoding(rank)
            return cls(base, own.floors, own.ceilings, cuts=cuts if encoder.count > _MAX_TIERS else None)
        if predictions.ndim == 2:
            return cls(base, cuts=cuts)
        levels = replace(target, fixed_bins=model.quantiser)
        fitted = ScoreCalibration.of_numbers(predictions, levels, len(rank))[0]
        return cls(base, knots=fitted.knots, table=fitted.table, cuts=cuts)

    @property
    def tier_count(self) -> int:
        if self.cuts is not None:
            return len(self.cuts) + 1
        return len(self.base) if self.laws is None else len(self.laws)

    def sums(self, output: Coding, y: Array | None, weights: Array | None) -> TierSums:
        if self.cuts is not None:
            tiers = np.searchsorted(self.cuts, single_score(output.predictions))
        elif self.laws is not None and output.codes is not None:
            tiers = output.codes
        else:
            tiers = output.predictions.argmax(axis=1)
        return TierSums.of(tiers, self.tier_count, output.predictions, y, weights)

    def decoding(self, output: Coding, levels: Array) -> Decoding:
        if self.laws is not None and output.codes is not None:
            known = levels < self.laws.shape[1]
            likelihoods = self.laws[output.codes, levels * known] * known
            return Decoding(likelihoods, levels, self.laws, self.ceilings, output.codes)
        if self.knots is None or self.table is None:
            return Decoding(chances(output.predictions, levels), levels)
        calibration = ScoreCalibration(self.knots, self.table, np.empty(0))
        return Decoding(calibration.likelihoods(output.predictions, levels), levels)

    def _blended(self, chances: Array, levels: Array | slice = slice(None)) -> Array:
        return (1 - BLEND) * chances + BLEND * self.base[levels]

    @cached_property
    def _extremes(self) -> Array:
        """Laws between which every prediction lies."""
        table = self.table if self.laws is None else self.laws
        if table is None:
            return np.array([np.zeros(len(self.base)), np.ones(len(self.base))])
        return np.pad(table, ((0, 0), (0, len(self.base))))[:, : len(self.base)]

    @property
    def most(self) -> Array:
        """For each level: the most probability that `scored` can give it."""
        return self._blended(self._extremes.max(axis=0))

    def scored(self, output: Coding, levels: Array, weights: Array | None) -> PairedRows:
        """The probability that the blended predictions gave to each row's level. New classes are left out."""
        known = levels < len(self.base)
        chance = self._blended(self.decoding(output, levels).likelihoods[known], levels[known])
        return PairedRows(levels[known], chance, chance, weights=None if weights is None else weights[known])

    def extraction(self, known: PairedRows, tested: PairedRows) -> Game:
        """The game on how far the `scored` predictions lower the log loss from the true base rate's."""
        least = float(self._blended(self._extremes.min(axis=0)).min())
        game = knows_something(known, tested, least, 0.0)
        game.least = math.log(least)
        return game

    def to_arrays(self) -> dict[str, Array]:
        return {
            name: getattr(self, name) for name in self.__dataclass_fields__ if getattr(self, name) is not None
        }


@dataclass(frozen=True)
class Expectation:
    """What one certified candidate did on the test rows."""

    decoder: SavedDecoder
    tiers: TierSums
    level: float
    """A lower bound on the nats that its predictions extract."""
    whole: bool = False
    """Whether the baseline's output is a function of the code."""
    latest: TierSums | None = None
    """Of the rows that ``time`` set aside."""

    @classmethod
    def of(cls, proposal: Proposal, encoder: Encoder, model: TableModel, latest: Part, risk: float) -> Self:
        rank, test, labels = proposal.ranking.holdout.rank, proposal.ranking.test, encoder.study.labels
        assert test is not None
        decoder = SavedDecoder.fit(proposal.family, encoder, model, rank)

        def first(part: Part, rows: int) -> tuple[Coding, Array, Array | None]:
            codes = encoder.parts(part) if isinstance(encoder, Partition) else None
            output = Coding(encoder.predictions(part), codes).take(slice(rows))
            return output, labels.on(part)[:rows], cut(part.weights, slice(rows))

        def scored(part: Part, rows: int) -> PairedRows:
            output, y, weights = first(part, rows)
            return decoder.scored(output, model.quantiser(y), weights)

        return cls(
            decoder,
            decoder.sums(*first(test, DESCRIBED_ROWS)),
            decoder.extraction(scored(rank, _BOUNDED_ROWS // 10), scored(test, _BOUNDED_ROWS)).lower(risk),
            encoder.determines(model),
            decoder.sums(*first(latest, DESCRIBED_ROWS)) if len(latest) else None,
        )

    def to_dict(self) -> dict[str, Any]:
        latest = self.latest and self.latest.to_dict()
        return {"tiers": self.tiers.to_dict(), "level": self.level, "whole": self.whole, "latest": latest}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        latest = saved["latest"] and TierSums.from_dict(saved["latest"])
        return cls(
            SavedDecoder(**arrays), TierSums.from_dict(saved["tiers"]), saved["level"], saved["whole"], latest
        )


@dataclass(frozen=True)
class SavedBaseline:
    """The full model, or the reading of the user's, as it was when shares and margins were certified."""

    predictor: Predictor | GivenModel
    calibration: Calibration
    face_value: Calibration | None = None
    """Of a user's probabilities, which count as predictions just as they are."""

    @classmethod
    def of(cls, model: TableModel) -> Self:
        given = model.predictor if model.target.kind == "class" else None
        plain = given.as_probabilities(model.out_of_fold) if isinstance(given, GivenModel) else None
        return cls(model.predictor, model.calibration, plain)

    def predictions(self, scores: Array, classes: bool) -> Array:
        if isinstance(self.predictor, GivenModel) and not classes:
            return scores
        return (self.face_value or self.calibration).predictions(scores)

    def pack(self, family: Family) -> dict[str, bytes]:
        """A predictor that the family saves is not saved again."""
        files = {} if getattr(family, "predictor", None) is self.predictor else self.predictor.pack()
        readings = {"calibration.npz": self.calibration, "face-value.npz": self.face_value}
        return files | {name: pack_arrays(vars(each)) for name, each in readings.items() if each}

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema | None, family: Family) -> Self:
        calibration, face_value = (
            Calibration.from_arrays(saved.arrays(name)) if name in saved.names else None
            for name in ("calibration.npz", "face-value.npz")
        )
        assert calibration is not None
        if schema is None:
            return cls(vars(family)["predictor"], calibration, face_value)
        return cls(
            GivenModel.unpack(saved, schema) or Predictor.unpack(saved, schema), calibration, face_value
        )


@dataclass(frozen=True)
class Reference:
    expectations: Mapping[str, Expectation]
    """For each certified candidate."""
    risk: float
    """The chance that the level of any of them is too high."""
    edges: list[float] | None
    """Of a numeric label's levels."""
    ranges: Mapping[str, list[float]]
    """Of each certified score: where its rows were capped."""
    baseline: SavedBaseline | None
    """Only if the certificate compares with it."""

    @classmethod
    def of(cls, study: Study, proposal: Proposal, selection: Selection) -> Self | None:
        """None if nothing is certified, or if the label is a vector, which no code predicts."""
        model, ranking, holdout = proposal.baseline, proposal.ranking, study.holdout
        if not selection.available or not isinstance(model, TableModel):
            return None
        rows = holdout.unseen_latest()[:DESCRIBED_ROWS]
        latest = Part(rows, holdout.streams, is_test=True, weights=holdout.weights_of(rows))
        # The test rows chose among the candidates, so the levels must hold for all of them at once.
        risk = _LEVEL_RISK * selection.delta
        expectations = {
            str(each.name): Expectation.of(
                proposal, each.fetch(), model, latest, risk / len(ranking.contenders)
            )
            for each in ranking.contenders
            if each.name in selection.available
        }
        compared = any(each.is_share or each.relative for each in selection.requirements)
        return cls(
            expectations,
            risk,
            model.quantiser.edges.tolist() if isinstance(model.quantiser, Bins) else None,
            {m.requirement.metric: [m.low, m.high] for m in ranking.metrics if isinstance(m, MeanScore)},
            SavedBaseline.of(model) if compared else None,
        )

    def levels(self, y: Array) -> Array:
        """Class numbers as they are, or numbers in the levels that the decoders and the baseline read."""
        return y if self.edges is None else Bins(np.array(self.edges))(y)

    def pack(self, family: Family) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Plain data for the certificate, and files."""
        entry: dict[str, Any] = {
            "risk": self.risk,
            "edges": self.edges,
            "ranges": self.ranges,
            "schema": None,
        }
        entry["expectations"] = [{"name": name, **each.to_dict()} for name, each in self.expectations.items()]
        arrays = {
            f"{number}.{name}": array
            for number, each in enumerate(self.expectations.values())
            for name, array in each.decoder.to_arrays().items()
        }
        files = {"decoders.npz": pack_arrays(arrays)}
        if self.baseline:
            files |= {f"baseline/{name}": content for name, content in self.baseline.pack(family).items()}
            if getattr(family, "predictor", None) is not self.baseline.predictor:
                entry["schema"] = self.baseline.predictor.schema.to_dict()
        return entry, files

    @classmethod
    def unpack(cls, saved: SavedFolder, family: Family) -> Self | None:
        if not (entry := saved.certificate.get("reference")):
            return None
        arrays: list[dict[str, Array]] = [{} for _ in entry["expectations"]]
        for key, array in saved.arrays("decoders.npz").items():
            number, name = key.split(".")
            arrays[int(number)][name] = array
        expectations = {
            each["name"]: Expectation.from_dict(each, own)
            for each, own in zip(entry["expectations"], arrays, strict=True)
        }
        folder, schema = saved.within("baseline"), entry["schema"] and Schema.from_dict(entry["schema"])
        baseline = SavedBaseline.unpack(folder, schema, family) if folder.names else None
        return cls(expectations, entry["risk"], entry["edges"], entry["ranges"], baseline)
