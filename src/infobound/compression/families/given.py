"""The predictions of the user's own model, which ``baseline`` finds among the columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Schema, as_text, kind_of
from infobound.decoders.calibration import Calibration, ScoreCalibration, Tempering
from infobound.decoders.targets import Labels
from infobound.files.folder import SavedFolder, pack_arrays

BaselineColumns = str | Sequence[str] | Mapping[Any, str] | None
_FILE = "given.npz"


def baseline_columns(baseline: BaselineColumns, frame: pd.DataFrame) -> list[str]:
    if baseline is None:
        return []
    listed = (
        baseline.values()
        if isinstance(baseline, Mapping)
        else [baseline]
        if np.ndim(baseline) == 0
        else baseline
    )
    if np.ndim(list(listed)) != 1 or not 0 < len(listed) <= frame.shape[1]:
        raise InputError(
            "baseline names the column or columns of X that hold the predictions: add them to X."
        )
    names = [str(name) for name in listed]
    for name in names:
        if name not in frame.columns:
            raise InputError(f"baseline names the column {name!r}, which X lacks.")
        if kind_of(frame[name]) == "category":
            raise InputError(f"The baseline {name!r} must hold numbers, such as probabilities or scores.")
    if len(set(names)) < len(names):
        raise InputError("baseline names a column twice.")
    return names


def _by_class(baseline: BaselineColumns, names: list[str], labels: Labels) -> list[str]:
    """The columns in the order of the class numbers, then those of classes that the training rows lack."""
    every = labels.frame.iloc[:, 0].drop_duplicates()
    texts = [
        as_text(value)
        for value in (every.astype(object) if every.dtype == "category" else every).sort_values()
    ]
    if isinstance(baseline, Mapping):
        column_of = {as_text(key): name for key, name in zip(baseline, names, strict=True)}
    elif set(texts) <= set(names):
        column_of = {name: name for name in names}
    elif len(names) == len(texts):
        column_of = dict(zip(texts, names, strict=True))
    else:
        raise InputError(
            f"baseline names {len(names):,} column(s), but the label has {len(texts):,} classes: give one "
            "for each class in sorted order, or a dict from class to column. If the label is a quantity, "
            "pass target_type='numeric' (--target-type numeric)."
        )
    known = [as_text(value) for value in labels.frame.iloc[labels.examples, 0]]
    if lacking := [text for text in known if text not in column_of]:
        raise InputError(f"baseline has no column for the class {lacking[0]!r}.")
    return list(dict.fromkeys([*(column_of[text] for text in known), *names]))


@dataclass(frozen=True)
class GivenModel:
    """Reads predictions from the columns of its schema, where a `Predictor` would compute them."""

    schema: Schema
    sign: float = 1.0
    """Makes a single column rise with the rarer of two classes."""
    classes: int = 0
    """Of several columns, so many are of classes that the training rows have."""

    @classmethod
    def fit(cls, baseline: BaselineColumns, training: pd.DataFrame, labels: Labels) -> Self:
        names = baseline_columns(baseline, training)
        if labels.kind != "class" and (len(names) > 1 or labels.kind == "vector"):
            raise InputError(
                "For a label that is not of classes, baseline is one column that predicts a number."
            )
        if len(names) > 1 or len(labels.examples) > 2:
            return cls(
                Schema.fit(training[_by_class(baseline, names, labels)]), classes=max(2, len(labels.examples))
            )
        model = cls(Schema.fit(training[names]))
        ranks = pd.Series(model.predict(training)).rank().to_numpy() - (len(training) + 1) / 2
        return replace(model, sign=-1.0) if labels.kind == "class" and ranks @ labels.values < 0 else model

    @property
    def title(self) -> str:
        names = self.schema.names
        return (
            f"the model in {names[0]!r}"
            if len(names) == 1
            else f"the model in the {len(names)} baseline columns"
        )

    def predict(self, data: Any) -> Array:
        values = self.schema.encode(data)
        if not (usable := np.abs(values) < 3e38).all():
            name = self.schema.names[np.argwhere(~usable)[0][1]]
            raise InputError(
                f"The baseline {name!r} is missing or infinite in {(~usable).any(axis=1).sum():,} rows."
            )
        if values.shape[1] == 1:
            return self.sign * values[:, 0]
        totals = values.sum(axis=1, keepdims=True)
        if (values < 0).any() or (np.abs(totals - 1) > 0.02).any():
            raise InputError("In each row, the baseline's columns must be probabilities that sum to 1.")
        return values[:, : self.classes] / totals

    def as_probabilities(self, scores: Array) -> Calibration | None:
        """The reading of these training scores at face value, if they are probabilities of classes."""
        if scores.ndim > 1:
            return Tempering.identity(scores.shape[1])
        inside = (self.sign * scores >= 0) & (self.sign * scores <= 1)
        return ScoreCalibration.identity(self.sign) if inside.all() else None

    def pack(self) -> dict[str, bytes]:
        return {_FILE: pack_arrays({"sign": self.sign, "classes": self.classes})}

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self | None:
        if _FILE not in saved.names:
            return None
        return cls(schema, **{name: value.item() for name, value in saved.arrays(_FILE).items()})
