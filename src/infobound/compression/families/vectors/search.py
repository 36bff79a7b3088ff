"""Which sizes are tried, and at each the codec that promises the most."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from infobound.compression.families.base import Encoder, Study
from infobound.compression.families.borders import assign
from infobound.compression.families.model import TableModel
from infobound.compression.families.vectors.candidates import LabelCells, Packed
from infobound.compression.families.vectors.cells import CELLS, LabelCodec
from infobound.compression.families.vectors.codec import Codec, Projection
from infobound.compression.families.vectors.index import SearchIndex
from infobound.compression.families.vectors.rows import VectorRows
from infobound.compression.families.vectors.training import Axes, CodecDesign, Trainer, class_moments, ridged
from infobound.data.checks import check_choice
from infobound.data.errors import InputError
from infobound.decoders.calibration import ScoreCalibration
from infobound.selection.ranking import Contender, Ranking

KINDS = ("product", "residual", "scalar", "label")
_SCREENING_ROWS, _SCREENING_QUERIES = 5000, 500
_FITTING_ROWS = 32_000


def chosen_kind(study: Study) -> str | None:
    """The one kind of codec that the user allows, if any."""
    if (kind := study.options["codec"]) is None:
        return None
    if check_choice(kind, KINDS, "codec") == "label":
        if study.target.kind == "vector":
            raise InputError("codec='label' needs a label y of classes or of one number.")
        if study.options["min_recall"] is not None:
            raise InputError("The bytes of codec='label' cannot be searched, so it takes no min_recall.")
    return str(kind)


def sizes(largest: int, fine: bool) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12, 16, ... bytes, and the largest; if ``fine``, with 5, 7, 10, 14, ... between."""
    bases = range(1, 8) if fine else (1, 3)
    return sorted({min(base << shift, largest) for base in bases for shift in range(15)})


class _Screened(NamedTuple):
    design: CodecDesign
    codec: Codec
    recall: float
    relevance: float
    """Held-out log-likelihood of the labels under a quick Gaussian decoder."""


@dataclass
class CodecSearch:
    """Adds codecs to a ranking. Each is first fitted and judged on a few rows, where most drop out."""

    rows: VectorRows
    ranking: Ranking[Encoder]
    only: str | None
    codecs: dict[str, Codec] = field(default_factory=dict)
    _ranked: dict[str, Contender[Encoder]] = field(default_factory=dict)
    _finalists: dict[int, list[Contender[Encoder]]] = field(default_factory=dict)

    @cached_property
    def _for_label(self) -> bool:
        asked = {each.metric for each in self.ranking.terms.requirements if each.binding}
        return self.rows.target.kind != "vector" and asked != {"recall"}

    @cached_property
    def _for_search(self) -> bool:
        return self.rows.certifies_recall or not self._for_label

    @cached_property
    def _quick(self) -> Trainer:
        rows = self.rows
        axes = Axes(rows.fitting, rows.fitting_levels if self._for_label else None, rows.search.metric)
        return Trainer(axes, _SCREENING_ROWS, rows.holdout.streams)

    @cached_property
    def _thorough(self) -> Trainer:
        return replace(self._quick, rows=_FITTING_ROWS)

    @cached_property
    def _small_index(self) -> SearchIndex:
        rng = self.rows.holdout.streams("screening")
        return self.rows.index.sample(_SCREENING_ROWS, _SCREENING_QUERIES, rng)

    def _relevance(self, codec: Codec) -> float:
        rows, rank = self.rows, self.rows.holdout.rank
        decoded = codec.decode(codec.encode(rows.fitting[:_SCREENING_ROWS])).astype(np.float64)
        shift, scale = decoded.mean(axis=0), np.ptp(decoded, axis=0).max() + 1e-30
        counts, means, within = class_moments((decoded - shift) / scale, rows.fitting_levels[: len(decoded)])
        weights = np.linalg.solve(ridged(within, 0.02) + 1e-9 * np.eye(len(within)), means.T)
        known = np.flatnonzero((rows.levels(rank) >= 0) & (rows.levels(rank) < len(counts)))[:2000]
        logits = (codec.decode(codec.encode(rows.vectors(rank)[known])) - shift) / scale @ weights
        logits -= np.einsum("kd,dk->k", means, weights) / 2
        fits = (log_softmax(logits * sharp + np.log(counts + 0.5), axis=1) for sharp in (0.15, 0.35, 0.8))
        return max(float(fit[np.arange(len(known)), rows.levels(rank)[known]].sum()) for fit in fits)

    def _screen(self, design: CodecDesign) -> _Screened:
        rankings, recall = self._quick.axes.rankings, 0.0
        codec = replace(self._quick.fit(design), by_product=rankings[0])
        if self._for_search:
            index, rank = self._small_index, self.rows.holdout.rank
            codes, ways = index.encode(codec), [replace(codec, by_product=each) for each in rankings]
            recalls = [float(index.recalls(way, codes, rank).mean()) for way in ways]
            codec, recall = ways[int(np.argmax(recalls))], max(recalls)
        return _Screened(design, codec, recall, self._relevance(codec) if self._for_label else 0.0)

    def _add(self, name: str, candidate: Packed) -> None:
        assert candidate.codec is not None
        self.codecs[name] = candidate.codec
        self._ranked[name] = self.ranking.add(name, candidate, candidate.codec.size)

    def _try(self, size: int) -> list[Contender[Encoder]]:
        """Rank the codec of at most that size that finds the most, and the one that tells the label best."""
        if size not in self._finalists:
            self.rows.study.progress("Trying sizes", len(self._finalists), 0)
            screened = [self._screen(design) for design in self._quick.axes.designs(size, self.only)]
            best = [max(screened, key=lambda each: each.recall)] if screened and self._for_search else []
            best += [max(screened, key=lambda each: each.relevance)] if screened and self._for_label else []
            for design, codec, _, _ in best:
                if design.name not in self.codecs:
                    if len(self.rows.fitting) > _SCREENING_ROWS:
                        codec = replace(self._thorough.fit(design), by_product=codec.by_product)
                    self._add(design.name, Packed(self.rows, codec))
            self._finalists[size] = [self._ranked[each.design.name] for each in best]
        return self._finalists[size]

    def _label_cells_suffice(self, model: TableModel, is_baseline: bool, largest: int) -> bool:
        rows = self.rows
        project = Projection.identity(rows.fitting.shape[1], rows.search.metric == "cosine")
        for size in CELLS if model.out_of_fold.ndim > 1 else [1]:
            if size > largest:
                break
            codec = LabelCodec.fit(model, size, project, rows.vectors(model.holdout.rank))
            name, calibration = f"label-{len(codec.laws)}cells", model.calibration
            ceilings = None
            if is_baseline and isinstance(calibration, ScoreCalibration):
                ceilings = calibration.ceilings(codec.borders)
            if name not in self.codecs:
                ranked = assign(model.output(rows.holdout.rank), codec.borders)
                self._add(name, LabelCells(rows, codec, ranked, ceilings))
            if self.ranking.suffices(self._ranked[name]):
                return True
        return False

    def _has_a_chance(self, contender: Contender[Encoder]) -> bool:
        return all(contender.forecasts[at].estimate > level for at, level in self.ranking.levels.items())

    def run(self, model: TableModel | None, is_baseline: bool) -> None:
        """``model`` predicts the label, if there is one, from the uncompressed vectors."""
        most = 2 * self.rows.fitting.shape[1]
        largest = min(self.rows.study.max_size or most, most)
        if model and self.only in (None, "label") and not self.rows.certifies_recall:
            enough = self._label_cells_suffice(model, is_baseline, largest)
            if enough or self.only == "label":
                return
        ladder = sizes(largest, fine=self.rows.certifies_recall and bool(self.ranking.levels))
        ladder = [size for size in ladder if self._quick.axes.designs(size, self.only)]
        if not self.ranking.levels:
            for size in ladder:
                self._try(size)
            return
        # Halve the way to the first size that is all but sure to pass. Then step down while there is hope.
        sure = bisect_left(ladder, True, key=lambda size: any(map(self.ranking.suffices, self._try(size))))
        for size in reversed(ladder[:sure]):
            if not any(map(self._has_a_chance, self._try(size))):
                break
