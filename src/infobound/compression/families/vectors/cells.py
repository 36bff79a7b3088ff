"""When only a label matters: quantise the law that a model predicts for it, and not the vector."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from infobound.compression.families.base import counted
from infobound.compression.families.borders import assign, borders_for
from infobound.compression.families.model import TableModel
from infobound.compression.families.vectors.codec import Codec, Projection
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.decoders.calibration import single_score
from infobound.decoders.models.linear import Linear
from infobound.decoders.quantisers import medians_by
from infobound.solvers.clusters import pool

CELLS = {1: 256, 2: 1024}
"""For each size in bytes."""
_MODEL = "model/"
_TABLES = ("borders", "laws", "medians", "means")


def _cell_means(values: Array, cells: Array, count: int, weights: Array) -> Array:
    """A cell without rows gets the mean of all."""
    prior = 1e-3 * weights.mean()
    sums = pool(values * weights[:, None], cells, count) + prior * np.average(values, 0, weights)
    return sums / (np.bincount(cells, weights, count)[:, None] + prior)


@dataclass(frozen=True)
class LabelCodec(Codec):
    """The code is the number of a cell of predictions, low byte first. It decodes to the cell's mean."""

    model: Linear
    borders: Array
    laws: Array
    """Of the classes, or of a number's levels, in each cell."""
    medians: Array
    """Of a numeric label in each cell; empty for classes."""
    means: Array

    @classmethod
    def fit(cls, model: TableModel, size: int, project: Projection, vectors: Array) -> Self:
        """``vectors`` are those of the model's ranking rows. Their labels only calibrate the model."""
        linear, scores = getattr(model.predictor, "model", None), model.out_of_fold
        assert isinstance(linear, Linear)
        borders = borders_for(model, [CELLS[size]])[0]
        cells, count = assign(scores, borders), len(borders) + (borders.ndim == 1)
        weights, medians = model.target.tally.mass + 1e-12, np.empty(0)
        if model.target.kind == "numeric":
            medians = medians_by(cells, model.calibration.predictions(scores), weights, count)
        laws = _cell_means(model.calibration.laws(scores), cells, count, weights)
        means = _cell_means(project(vectors), cells, count, weights).astype(np.float32)
        return cls(project, False, linear, borders, laws, medians, means)

    @property
    def size(self) -> int:
        return 1 if len(self.laws) <= CELLS[1] else 2

    @property
    def description(self) -> str:
        return f"which of {counted(len(self.laws), 'cell')} a linear model's prediction of the label is in"

    def encode(self, vectors: Array) -> Array:
        cells = assign(single_score(self.model.predict(vectors)), self.borders)
        return cells.astype(f"<u{self.size}")[:, None].view(np.uint8)

    def cells(self, codes: Any) -> Array:
        cells = np.ascontiguousarray(self.checked(codes)).view(f"<u{self.size}")[:, 0].astype(np.int64)
        if cells.max(initial=0) >= len(self.laws):
            raise InputError(f"codes name the cell {cells.max()}, but there are only {len(self.laws)}.")
        return cells

    def predictions(self, cells: Array) -> Array:
        return self.medians[cells] if self.medians.size else self.laws[cells]

    def _decoded(self, codes: Array) -> Array:
        return self.means[self.cells(codes)]

    def to_arrays(self) -> dict[str, Any]:
        model = {_MODEL + name: array for name, array in self.model.to_arrays().items()}
        return self.project.to_arrays() | model | {name: getattr(self, name) for name in _TABLES}

    @classmethod
    def from_arrays(cls, saved: dict[str, Array]) -> Self:
        model = {name.removeprefix(_MODEL): each for name, each in saved.items() if name.startswith(_MODEL)}
        tables = (saved[name] for name in _TABLES)
        return cls(Projection.from_arrays(saved), False, Linear.from_arrays(model), *tables)
