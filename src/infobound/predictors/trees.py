"""Boosted trees for mixed columns with missing values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import expit, softmax

from infobound.data.checks import Array
from infobound.data.schema import Schema

if TYPE_CHECKING:
    from xgboost import Booster

_MAX_ROUNDS = 400
_PATIENCE = 15
_THREADED_CELLS = 2_000_000
_LARGEST = 1e37


def _narrow(matrix: Array, origin: Array) -> Array:
    """The booster works in float32, where a timestamp loses its seconds and 1e40 is an error."""
    return np.clip(matrix - origin, -_LARGEST, _LARGEST).astype(np.float32)


@dataclass(frozen=True)
class Trees:
    booster: "Booster"
    origin: Array
    classes: int | None

    @classmethod
    def fit(
        cls,
        matrix: Array,
        schema: Schema,
        y: Array,
        classes: int | None,
        rounds: int = _MAX_ROUNDS,
        held_out: tuple[Array, Array] | None = None,
    ) -> Self:
        """With ``held_out`` (matrix, y), keep the number of rounds that does best on it."""
        import xgboost

        nominal = np.array([column.kind == "category" for column in schema.columns])
        middle = np.sort(np.nan_to_num(matrix[:1000], posinf=0, neginf=0), axis=0)[
            min(len(matrix), 1000) // 2
        ]
        origin = np.where(nominal, 0.0, middle)
        layout: dict[str, Any] = {
            "feature_types": ["c" if n else "q" for n in nominal],
            "enable_categorical": True,
        }
        # On a small table threads gain little, and on a busy machine their waiting costs ten times the work.
        layout["nthread"] = 1 if matrix.size < _THREADED_CELLS else None
        train = xgboost.QuantileDMatrix(_narrow(matrix, origin), y, **layout)
        settings: dict[str, Any] = {
            "eta": 0.15 if len(y) < 100_000 else 0.25,
            "max_depth": 6,
            "nthread": layout["nthread"],
            "min_child_weight": min(8.0, max(0.5, len(y) / 2000)),
            "lambda": 2.0,
            "colsample_bynode": 0.5 if len(nominal) > 32 else 1.0,
            "objective": {None: "reg:squarederror", 2: "binary:logistic"}.get(classes, "multi:softprob"),
        }
        if classes == 2:
            settings["base_score"] = (float(y.sum()) + 0.5) / (len(y) + 1)
        elif classes:
            settings["num_class"] = classes
        if held_out is None:
            return cls(xgboost.train(settings, train, rounds), origin, classes)
        watched = xgboost.DMatrix(_narrow(held_out[0], origin), held_out[1], **layout)
        stop = xgboost.callback.EarlyStopping(rounds=_PATIENCE, min_delta=1e-4, save_best=True)
        booster = xgboost.train(
            settings, train, rounds, evals=[(watched, "held")], callbacks=[stop], verbose_eval=False
        )
        return cls(booster, origin, classes)

    @property
    def rounds(self) -> int:
        return int(self.booster.num_boosted_rounds())

    def predict(self, matrix: Array) -> Array:
        margins = self.booster.inplace_predict(_narrow(matrix, self.origin), predict_type="margin")
        margins = np.asarray(margins, np.float64)
        if self.classes is None:
            return margins
        return expit(np.stack([-margins, margins], axis=1)) if self.classes == 2 else softmax(margins, axis=1)

    def to_json(self) -> bytes:
        return bytes(self.booster.save_raw("json"))

    @classmethod
    def from_json(cls, model: bytes, origin: Array, classes: int | None) -> Self:
        import xgboost

        return cls(xgboost.Booster(model_file=bytearray(model)), origin, classes)
