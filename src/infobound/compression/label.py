"""The label as `compress` read it, so that new rows can be read alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError
from infobound.data.levels import as_text, skeleton
from infobound.data.schema import Column, kind_of
from infobound.decoders.kinds.classes import check_classes
from infobound.decoders.quantisers import Bins
from infobound.decoders.targets import Labels, TargetKind

_DAY_IN_MILLISECONDS = 86_400_000


def _texts(frame: pd.DataFrame) -> list[str]:
    return [" / ".join(map(as_text, row)) for row in frame.astype(object).itertuples(index=False)]


def _dtype(frame: pd.DataFrame) -> str | None:
    values = frame.iloc[:, 0]
    dtype = values.dtype if values.dtype.kind != "O" else pd.Series(values.tolist()).dtype
    return (
        str(getattr(dtype, "numpy_dtype", dtype)) if frame.shape[1] == 1 and dtype.kind in "biufMm" else None
    )


def _date_type(frame: pd.DataFrame) -> str | None:
    return _dtype(frame) if kind_of(frame.iloc[:, 0]) == "date" else None


@dataclass(frozen=True)
class Label:
    name: str | None
    """None when the vectors are their own label."""
    kind: TargetKind
    classes: Sequence[str]
    """Those of the training rows, commonest first."""
    columns: Sequence[str]
    dtype: str | None = None
    """Of classes that are no text, and of dates."""

    @classmethod
    def of(cls, labels: Labels, named: bool) -> "Label":
        check_classes(len(labels.examples))
        frame = labels.frame
        name = "y" if frame.shape[1] > 1 or frame.columns[0] == "x0" else str(frame.columns[0])
        columns = [name] if frame.shape[1] == 1 else list(frame.columns)
        return cls(
            name if named else None,
            labels.kind,
            _texts(frame.take(labels.examples)),
            columns if named else [],
            _dtype(frame.take(labels.examples)) if labels.kind == "class" else _date_type(frame),
        )

    @property
    def typed_classes(self) -> Array:
        """The classes in the type that the label had."""
        texts = pd.Series(list(self.classes), dtype=object)
        if self.dtype is None:
            return np.array(self.classes)
        return (texts == "True" if self.dtype == "bool" else texts.astype(self.dtype)).to_numpy()

    def predicted(self, predictions: Array) -> Array:
        """The likeliest classes, predicted numbers as they are, or dates from their days since 1970."""
        if self.is_date:
            moments = np.rint(predictions.astype(np.float64) * _DAY_IN_MILLISECONDS).astype("datetime64[ms]")
            zone = getattr(pd.api.types.pandas_dtype(self.dtype), "tz", None)
            return pd.DatetimeIndex(moments, tz="UTC").tz_convert(zone).to_numpy()
        return predictions if predictions.ndim == 1 else self.typed_classes[predictions.argmax(axis=1)]

    def predicted_columns(self, predictions: Array) -> dict[str, Array]:
        """For a file: the prediction and, for classes, the chance of the rarer of two or of the likeliest."""
        columns = {"prediction": self.predicted(predictions)}
        if predictions.ndim == 2 and len(self.classes) == 2:
            columns[f"chance of {self.classes[1]}"] = predictions[:, 1]
        elif predictions.ndim == 2:
            columns["chance of prediction"] = predictions.max(axis=1)
        return columns

    def respelled(self, y: Any) -> pd.DataFrame:
        """New labels. One that differs from a single class in case, spaces or a full stop is that class."""
        frame = as_frame(y, "y")
        if self.kind != "class" or frame.shape[1] > 1:
            return frame
        texts = Column("", "category", tuple(dict.fromkeys(self.classes))).spell(frame.iloc[:, 0])
        copies = Counter(map(skeleton, self.classes))
        alike = {skeleton(name): name for name in self.classes if copies[skeleton(name)] == 1}
        return texts.map(
            {text: alike.get(skeleton(text), text) for text in texts.dropna().unique()}
        ).to_frame()

    @property
    def is_date(self) -> bool:
        return self.kind == "numeric" and self.dtype is not None

    @property
    def measure(self) -> str:
        """What a tier's figure is."""
        if self.kind != "class":
            return f"mean {self.name}" + " (in days from 1970)" * self.is_date
        return "rate of the predicted class" if len(self.classes) > 2 else f"rate of “{self.classes[-1]}”"

    def values(self, frame: pd.DataFrame) -> Array:
        """New labels as numbers, or as the numbers of their classes, with one more for any new class."""
        values = frame.iloc[:, 0]
        if self.kind != "class":
            return Column(str(self.name), "date" if kind_of(values) == "date" else "number").encode(values)
        distinct = tuple(dict.fromkeys(self.classes))
        codes = Column("", "category", distinct).encode(
            values if frame.shape[1] == 1 else pd.Series(_texts(frame))
        )
        if (codes == len(distinct)).all():
            raise InputError(f"None of the new labels is a fitted class, such as {self.classes[0]!r}.")
        return np.array([*map(self.classes.index, distinct), len(self.classes)])[codes.astype(np.int64)]

    def levels(self, values: Array, edges: Sequence[float] | None) -> tuple[Array, int] | None:
        """Such `values` as levels that were fixed at fitting, and how many levels there are."""
        if self.kind == "class":
            return values, len(self.classes) + 1
        return None if edges is None else (Bins(np.array(edges))(values), len(edges) + 1)

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "classes": list(self.classes), "columns": list(self.columns)}


def vectors_as_label(vectors: pd.DataFrame) -> pd.DataFrame:
    """Columns of True and False become numbers, or they would count as classes."""
    bits = {name: np.float32 for name, dtype in vectors.dtypes.items() if dtype.kind == "b"}
    return vectors.astype(bits) if bits else vectors
