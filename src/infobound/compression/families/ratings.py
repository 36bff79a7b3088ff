"""The order of a label's classes, which are numbered commonest first."""

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.schema import kind_of
from infobound.decoders.targets import Labels
from infobound.solvers.clusters import laws


def _classes(labels: Labels) -> pd.DataFrame:
    return labels.frame.take(labels.examples).reset_index(drop=True)


def last_class(labels: Labels) -> int:
    """The class that sorts last, such as 1, True or "yes"."""
    classes = _classes(labels)
    return int(classes.sort_values(list(classes.columns)).index[-1])


def rating_values(labels: Labels) -> Array | None:
    """Each class as a number, if there are over two and they are numbers or ordered categories."""
    if len(labels.examples) <= 2 or labels.frame.shape[1] > 1:
        return None
    classes = _classes(labels).iloc[:, 0]
    if isinstance(classes.dtype, pd.CategoricalDtype):
        ordered = classes.cat.ordered
        classes = classes.cat.codes if ordered else classes.astype(classes.cat.categories.dtype)
    return (
        classes.to_numpy(np.float64) if kind_of(classes) == "number" and classes.dtype.kind != "m" else None
    )


def is_rating(labels: Labels) -> bool:
    """Whether these are over two classes whose type is a number's."""
    return rating_values(labels) is not None and kind_of(labels.frame.iloc[:, 0]) == "number"


def segment_order(table: Array, labels: Labels) -> Array:
    """Segments by their rising mean where the label has an order, or else the largest first.

    ``table`` is their joint table with the classes, or with a number's levels.
    """
    values = rating_values(labels)
    if values is None and len(labels.examples) > 2:
        return np.argsort(-table.sum(axis=1), kind="stable")
    return np.argsort(laws(table) @ (np.arange(table.shape[1]) if values is None else values), kind="stable")
