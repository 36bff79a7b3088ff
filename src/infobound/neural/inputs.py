"""From users' tables, arrays and data sets to batches of tensors, distorted if they are for training."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import Dataset, IterableDataset

from infobound.data.checks import Array, as_array, as_frame
from infobound.data.errors import InputError
from infobound.data.schema import Column, Schema
from infobound.data.standardiser import ONE_HOT_LEVELS, Standardiser, column_statistics

_FITTING_VALUES = 20_000_000
_MAX_CHANNELS = 4


class DatasetRows:
    """The inputs of a map-style data set, read on demand. Its items are x, or (x, y)."""

    shape: tuple[int, ...]

    def __init__(self, dataset: Any) -> None:
        if isinstance(dataset, IterableDataset) or not hasattr(dataset, "__len__"):
            raise InputError("X must be a Dataset with a length and indexing, so that its rows can be split.")
        if not len(dataset):
            raise InputError("X has no rows.")
        self.dataset, self.shape = dataset, ()
        first = self._item(0)[0]
        self.shape, self.dtype = (len(dataset), *first.shape), first.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def _item(self, row: int) -> tuple[Array, Any]:
        item = self.dataset[row]
        x, *rest = item if isinstance(item, tuple | list) else (item,)
        if len(rest) > 1 or isinstance(x, dict):
            raise InputError("Each item of the Dataset must be an input, or a pair (input, label).")
        x = _plain(x)
        if x.dtype.kind not in "biuf":
            raise InputError(f"The inputs of the Dataset must be numbers, but item {row} is not.")
        if self.shape and x.shape != self.shape[1:]:
            raise InputError(
                f"Item {row} of the Dataset has shape {x.shape}, but item 0 has {self.shape[1:]}."
            )
        if not np.isfinite(x).all():
            raise InputError(f"Item {row} of the Dataset has a missing or infinite value.")
        return x, _plain(rest[0]).tolist() if rest else None

    def __getitem__(self, rows: Array) -> Array:
        return np.stack([self._item(row)[0] for row in rows.tolist()])

    def scan(self) -> tuple[str, list[Any]]:
        """In one pass: a hash of the inputs, and the labels."""
        digest, labels = hashlib.sha256(), []
        for row in range(len(self)):
            x, label = self._item(row)
            digest.update(x.tobytes())
            labels.append(label)
        return digest.hexdigest(), labels


def _plain(value: Any) -> Array:
    return as_array(value[None], "X")[0, ...] if isinstance(value, Tensor) else np.asarray(value)


Source: TypeAlias = Array | pd.DataFrame | DatasetRows
InputRows: TypeAlias = Array | DatasetRows


def as_source(X: Any) -> Source:
    """A frame for anything with named or non-numeric columns; otherwise numbers, one entry a row."""
    if isinstance(X, Dataset):
        return DatasetRows(X)
    if hasattr(X, "columns") or isinstance(X, dict | pd.Series):
        return as_frame(X, "X")
    array = as_array(X, "X")
    if array.dtype.kind not in "biuf":
        return as_frame(array, "X")
    if not math.prod(array.shape[1:]):
        raise InputError("X has no columns.")
    return array[:, None] if array.ndim == 1 else array


@dataclass(frozen=True)
class InputEncoding:
    """How rows become the trunk's input. It is fitted on training rows, and then acts on each row alone."""

    style: Literal["table", "image", "floats", "integers"]
    """The last two leave the values as they are, for a user's trunk."""
    shape: tuple[int, ...]
    schema: Schema | None
    centre: Array
    spread: Array
    gaps: Array
    """The columns that had missing values, and so get an indicator."""

    @classmethod
    def fit(cls, source: Source, training: Array, trunk: nn.Module | None) -> Self:
        """``training`` is in random order, so its start is a sample."""
        schema, shape = None, tuple(source.shape[1:])
        training = training[: max(100, _FITTING_VALUES // math.prod(shape))]
        nothing = np.zeros(0, int)
        if trunk is not None:
            schema = _numeric_schema(source) if isinstance(source, pd.DataFrame) else None
            dtypes = source.dtypes if isinstance(source, pd.DataFrame) else [source.dtype]
            # To an embedding, whole numbers are tokens, and must not be turned into floats.
            embeds = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in trunk.modules())
            whole = embeds and all(dtype.kind in "iu" for dtype in dtypes)
            return cls("integers" if whole else "floats", shape, schema, nothing, nothing, nothing)
        if isinstance(source, pd.DataFrame):
            schema = Schema.fit(source.iloc[training], ONE_HOT_LEVELS)
            sample = schema.encode(source.iloc[training])
        else:
            sample = source[training]
        values = sample.reshape(len(sample), -1).astype(np.float64)
        if len(shape) in (2, 3):
            known = np.ma.masked_invalid(values, copy=False)
            low, high = np.ma.filled(known.min(), 0), np.ma.filled(known.max(), 0)
            return cls("image", shape, None, np.array([low]), np.array([high - low or 1.0]), nothing)
        return cls("table", shape, schema, *column_statistics(values))

    def rows(self, X: Any) -> InputRows:
        """The numbers in ``X``, checked against what was fitted."""
        source = X if isinstance(X, DatasetRows) else as_source(X)
        if self.schema is not None:
            if isinstance(source, DatasetRows):
                raise InputError("The encoder was fitted on a table with named columns, not on a Dataset.")
            source = self.schema.encode(X)
        elif isinstance(source, pd.DataFrame):
            source = _numeric_schema(source).encode(source)
        if not len(source):
            raise InputError("X has no rows.")
        if source.shape[1:] != self.shape:
            raise InputError(f"A row of X has shape {source.shape[1:]}, but {self.shape} was fitted.")
        if isinstance(source, np.ndarray) and source.dtype.kind == "f":
            bad = np.isinf(source) if self.style == "table" else ~np.isfinite(source)
            if bad.any():
                what = "an infinite" if self.style == "table" else "a missing or infinite"
                raise InputError(f"X has {what} value, first in row {bad.argmax() // bad[0].size}.")
        return source

    def batch(self, rows: InputRows, positions: Array, device: torch.device) -> Tensor:
        values = rows[positions]
        if self.style == "table":
            values = self._standardiser(values.reshape(len(values), -1), tails=np.arcsinh)
        elif self.style == "image":
            values = self._image(values)
        dtype = np.int64 if self.style == "integers" else np.float32
        return torch.from_numpy(values.astype(dtype)).to(device)

    @cached_property
    def _standardiser(self) -> Standardiser:
        columns = self.schema.columns if self.schema else ()
        return Standardiser.of(self.centre, self.spread, self.gaps, columns)

    def _image(self, values: Array) -> Array:
        """Channels first, with the training rows' range mapped to [0, 1]."""
        if values.ndim == 3:
            values = values[:, None]
        elif values.shape[3] <= _MAX_CHANNELS < values.shape[1]:
            values = np.moveaxis(values, 3, 1)
        return (values - self.centre) / self.spread


def _numeric_schema(frame: pd.DataFrame) -> Schema:
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise InputError(f"Column {name!r} of X is not numeric, but this network takes numbers only.")
    return Schema(tuple(Column(name, "number") for name in frame.columns))


@dataclass(frozen=True)
class Jitter:
    """Moves, turns and stretches each image of a batch a little. Pass one to `variational_ib` as ``augment``.

    Parameters
    ----------
    shift
        The largest move, as a share of the side.
    degrees
        The largest turn.
    stretch
        The largest change of length along either axis, and of shear.
    binary
        Round the result, so that black-and-white images stay so.

    Examples
    --------
    >>> import torch
    >>> import infobound as ib
    >>> ib.neural.Jitter(degrees=5)(torch.rand(16, 1, 28, 28)).shape
    torch.Size([16, 1, 28, 28])
    """

    shift: float = 0.07
    degrees: float = 12.0
    stretch: float = 0.12
    binary: bool = False

    def __call__(self, images: Tensor) -> Tensor:
        if images.ndim not in (3, 4):
            raise InputError(f"Jitter needs images, but a row of X has shape {tuple(images.shape[1:])}.")
        planes = images.reshape(len(images), -1, *images.shape[-2:])
        draws = images.new_empty(len(images), 2, 4).uniform_(-1, 1)
        angle = draws[:, 0, 3] * math.radians(self.degrees)
        turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
        affine = torch.cat([turn + self.stretch * draws[..., :2], 2 * self.shift * draws[..., 2:3]], dim=2)
        grid = functional.affine_grid(affine, list(planes.shape), align_corners=False)
        moved = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
        return (moved.round() if self.binary else moved).view(images.shape)
