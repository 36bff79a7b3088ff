"""Turn what users pass into arrays and frames, or say what is wrong with it."""

import math
from collections.abc import Collection
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from infobound.data.errors import InputError

Array = NDArray[Any]


def check_fraction(value: float, name: str = "delta") -> float:
    """A number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number strictly between 0 and 1, not {value!r}.")
    return float(value)


def check_range(value: float, name: str, low: float = 0.0, high: float = math.inf) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def check_count(value: Any, name: str, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        limit = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {limit}, not {value!r}.")
    return int(value)


def check_choice(value: str, options: Collection[str], name: str) -> str:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def as_array(value: Any, name: str) -> Array:
    """A NumPy array from a list, an array, a pandas or polars object, or a tensor on any device."""
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        # NumPy has no bfloat16.
        return np.asarray(tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor)
    if hasattr(value, "toarray"):
        raise InputError(f"{name} is a sparse matrix: pass {name}.toarray(), or reduce its width first.")
    if np.ma.is_masked(value):
        return value.astype(np.float64 if value.dtype.kind in "iuf" else object).filled(np.nan)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length.") from error
    if array.ndim == 0:
        raise InputError(f"{name} must hold one entry a row, not a single {type(value).__name__}.")
    if array.dtype.kind in "US" and not isinstance(value, np.ndarray):
        return np.asarray(value, dtype=object)  # NumPy would spell a NaN among strings as "nan".
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_floats(value: Any, name: str, ndim: int | None = None) -> Array:
    """A finite floating-point array; float32 stays float32."""
    array = as_array(value, name)
    if array.dtype.kind == "c":
        raise InputError(f"{name} must hold real numbers, not complex ones.")
    if array.dtype not in (np.float32, np.float64):
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers only: {error}.") from error
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must have {ndim} dimension(s), but its shape is {array.shape}.")
    if not np.isfinite(array).all():
        row = int(np.argwhere(~np.isfinite(array))[0][0])
        raise InputError(f"{name} has a missing or infinite value, first in row {row}.")
    return array


def whole_numbers(value: Any) -> Array | None:
    """The values of a plain array or Series of integers, which need no checking. None for anything else."""
    values = value.to_numpy() if type(value) is pd.Series and isinstance(value.dtype, np.dtype) else value
    plain = type(values) is np.ndarray and values.ndim == 1 and values.dtype.isnative
    return values if plain and values.dtype.kind in "iu" else None


@lru_cache(maxsize=16)
def _positional_names(count: int) -> pd.Index:
    return pd.Index([f"x{position}" for position in range(count)])


def as_frame(value: Any, name: str) -> pd.DataFrame:
    """A data frame with text column names and a plain index. Array columns are named x0, x1, ..."""
    if _library(value) in ("polars", "pyarrow"):
        value = value.to_pandas()
    if isinstance(value, pd.Series | pd.Categorical | pd.Index):
        label = getattr(value, "name", None)
        frame = pd.DataFrame({"x0" if label is None else label: value})
    elif isinstance(value, pd.DataFrame):
        frame = value
    elif isinstance(value, np.ndarray) and value.dtype.names:
        frame = pd.DataFrame(as_array(value, name))
    elif isinstance(value, dict) and not hasattr(value, "shape"):
        same_rows(**{str(key): column for key, column in value.items()})
        frame = pd.DataFrame(value)
    else:
        array = as_array(value, name)
        if array.ndim > 2:
            raise InputError(f"{name} must have one or two dimensions, but its shape is {array.shape}.")
        if array.dtype == np.float16:
            array = array.astype(np.float32)
        array = array[:, None] if array.ndim == 1 else array
        frame = pd.DataFrame(array, columns=_positional_names(array.shape[1]).copy(), copy=False)
        if array.dtype.kind in "biuf" and array.shape[1]:
            return frame
    if frame.shape[1] == 0:
        raise InputError(f"{name} has no columns.")
    if not all(type(label) is str for label in frame.columns.tolist()):
        frame = frame.set_axis([str(label) for label in frame.columns], axis=1)
    if not (isinstance(frame.index, pd.RangeIndex) and frame.index.start == 0 and frame.index.step == 1):
        frame = frame.copy(deep=False)  # Before pandas 3, `reset_index` copies the values.
        frame.index = pd.RangeIndex(len(frame))
    if frame.columns.has_duplicates:
        raise InputError(f"{name} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
    kinds = {dtype.kind for dtype in set(frame.dtypes)}
    if "c" in kinds:
        raise InputError(f"{name} must hold real numbers, not complex ones.")
    return _settle_objects(frame, name) if kinds & {"O", "V"} else frame


def _settle_objects(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Give columns of Python objects the type of what they hold."""
    frame = frame.copy(deep=False)
    for label, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype) and dtype.type in (list, dict, Decimal):
            frame[label] = frame[label].astype(object).where(frame[label].notna(), None)
        elif dtype != np.dtype(object):
            continue
        held = pd.api.types.infer_dtype(frame[label], skipna=True)
        if held == "integer" and frame[label].hasnans and frame[label].dropna().abs().max() >= 2**53:
            frame[label] = pd.array(frame[label].tolist())  # Gaps would make floats of them.
        elif held in ("integer", "floating", "mixed-integer-float", "decimal"):
            frame[label] = pd.to_numeric(frame[label])
        elif held in ("date", "datetime", "datetime64"):
            frame[label] = frame[label].astype("datetime64[us, UTC]")
        elif held.startswith("mixed") and frame[label].map(pd.api.types.is_list_like).any():
            raise InputError(f"Column {label!r} of {name} holds lists: pass vectors as a 2-D array.")
    return frame


def same_rows(**inputs: Any) -> int:
    """The number of rows that the inputs share. Inputs that are None are skipped."""
    given = {name: value for name, value in inputs.items() if value is not None}
    lengths = {}
    for name, value in given.items():
        if isinstance(value, dict) and not hasattr(value, "shape"):  # a sparse DOK matrix is a dict too
            value = next(iter(value.values()), ())
        shape = getattr(value, "shape", None)
        if isinstance(value, str) or not (shape or (shape is None and hasattr(value, "__len__"))):
            raise InputError(f"{name} must hold one entry a row, not a single {type(value).__name__}.")
        lengths[name] = int(shape[0]) if shape else len(value)
    first, rows = next(iter(lengths.items()))
    for name, length in lengths.items():
        if length != rows:
            raise InputError(f"{first} has {rows:,} rows but {name} has {length:,}.")
    indexed = [(n, v.index) for n, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise InputError(
                f"The indexes of {indexed[0][0]} and {name} differ: align them, "
                "or pass .to_numpy() to match rows by position."
            )
    if rows == 0:
        raise InputError(f"{first} has no rows.")
    return rows


def no_missing(frame: pd.DataFrame, name: str) -> None:
    """Labels and groups must be known in every row."""
    missing = frame.isna().any(axis=1).to_numpy()
    if missing.any():
        raise InputError(
            f"{name} is missing in {missing.sum():,} of {len(frame):,} rows, first at position "
            f"{missing.argmax()}: drop those rows (--drop-missing on the command line) or fill them in."
        )


def value_codes(values: Array) -> Array:
    """Number the distinct values from 0 in order of appearance. Missing is a value of its own."""
    return pd.factorize(values, use_na_sentinel=False)[0]


def row_codes(frame: pd.DataFrame) -> Array:
    """Number the distinct rows from 0 in order of appearance. Missing is a value of its own."""
    codes = np.zeros(len(frame), np.int64)
    for position, (_, values) in enumerate(frame.items()):
        more, found = pd.factorize(values, use_na_sentinel=False)
        codes = pd.factorize(codes * len(found) + more)[0] if position else more
    return codes
