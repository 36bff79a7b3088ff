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


def _frame_of(matrix: Array, nominal: Array) -> Array:
    """An origin and a scale for each column, where float32 alone would lose its differences.

    Elsewhere they are 0 and 1. The booster's thresholds are data values, so a shift would let 0.3 in single
    and in double precision fall on different sides.
    """
    known = np.ma.masked_invalid(matrix[:2000] / 4)
    middle, spread = 4 * np.ma.median(known, axis=0).filled(0), known.ptp(axis=0).filled(0)
    origin = np.where(~nominal & (np.abs(middle) / 4e4 > spread), middle, 0.0)
    extreme = (spread > 1e30) | ((spread > 0) & (spread < 1e-30))
    return np.stack([origin, np.where(extreme, np.ldexp(1.0, np.frexp(spread)[1]), 1.0)])


def _narrow(matrix: Array, frame: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.clip((matrix - frame[0]) / frame[1], -_LARGEST, _LARGEST).astype(np.float32)


@dataclass(frozen=True)
class Trees:
    booster: "Booster"
    frame: Array
    classes: int | None
    rare_levels: bool = False
    """The booster ignores a level lighter than its least leaf. This allows tiny leaves, at some risk."""

    def __post_init__(self) -> None:
        self.booster.set_param({"nthread": 0})  # predicting has no waiting to fear, and may use every core

    @classmethod
    def fit(
        cls,
        matrix: Array,
        schema: Schema,
        y: Array,
        classes: int | None,
        rare_levels: bool,
        rounds: int = _MAX_ROUNDS,
        held_out: tuple[Array, Array] | None = None,
        smooth: bool = False,
    ) -> Self:
        """With ``held_out`` (matrix, y), keep the number of rounds that does best on it.

        A ``smooth`` fit takes more and smaller steps on random rows and columns: slower, and a little better.
        """
        import xgboost

        nominal = np.array([column.kind == "category" for column in schema.columns])
        frame = _frame_of(matrix, nominal)
        layout: dict[str, Any] = {
            "feature_types": ["c" if n else "q" for n in nominal],
            "enable_categorical": True,
        }
        # On a small table threads gain little, and on a busy machine their waiting costs ten times the work.
        layout["nthread"] = 1 if matrix.size < _THREADED_CELLS else None
        train = xgboost.QuantileDMatrix(_narrow(matrix, frame), y, **layout)
        settings: dict[str, Any] = {
            "eta": 0.15 if len(y) < 100_000 else 0.25,
            "max_depth": 6,
            "max_cat_threshold": 4096,
            "nthread": layout["nthread"],
            "min_child_weight": 0.05 if rare_levels else min(8.0, max(0.5, len(y) / 2000)),
            "lambda": 2.0,
            "colsample_bynode": 0.5 if len(nominal) > 32 else 1.0,
            "objective": {None: "reg:squarederror", 2: "binary:logistic"}.get(classes, "multi:softprob"),
        }
        if smooth:
            columns = min(0.7, settings["colsample_bynode"]) if len(nominal) > 5 else 1.0
            settings |= {"eta": settings["eta"] / 2, "subsample": 0.7, "colsample_bynode": columns}
            rounds = round(2.5 * rounds)
        if classes == 2:
            settings["base_score"] = (float(y.sum()) + 0.5) / (len(y) + 1)
        elif classes:
            settings["num_class"] = classes
        if held_out is None:
            return cls(xgboost.train(settings, train, rounds), frame, classes, rare_levels)
        watched = xgboost.DMatrix(_narrow(held_out[0], frame), held_out[1], **layout)
        stop = xgboost.callback.EarlyStopping(rounds=_PATIENCE, min_delta=1e-4, save_best=True)
        booster = xgboost.train(
            settings, train, rounds, evals=[(watched, "held")], callbacks=[stop], verbose_eval=False
        )
        return cls(booster, frame, classes, rare_levels)

    @property
    def rounds(self) -> int:
        return int(self.booster.num_boosted_rounds())

    def predict(self, matrix: Array) -> Array:
        margins = self.booster.inplace_predict(_narrow(matrix, self.frame), predict_type="margin")
        margins = np.asarray(margins, np.float64)
        if self.classes is None:
            return margins
        return expit(np.stack([-margins, margins], axis=1)) if self.classes == 2 else softmax(margins, axis=1)

    def to_json(self) -> bytes:
        return bytes(self.booster.save_raw("json"))

    @classmethod
    def from_json(cls, model: bytes, frame: Array, classes: int | None) -> Self:
        import xgboost

        return cls(xgboost.Booster(model_file=bytearray(model)), frame, classes)
