"""Random streams that repeat for the same seed and data, yet are unrelated to the data's order.

One fixed permutation is not a random split of a sorted file, and noise from ``default_rng(0)`` is not
independent of labels that a user drew from ``default_rng(0)``. So every stream is seeded by a hash of
the seed, the data and the stream's purpose.
"""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import as_numbers, kind_of, plain_numbers

Seed = int | np.random.Generator | np.random.RandomState | None

Hashed: TypeAlias = Array | pd.DataFrame | pd.Series | str | None

_FEW_VALUES = 32
_WIDE, _VERY_WIDE = 64, 2000


def _pattern(values: pd.Series) -> Array:
    """What survives recoding a category or rescaling a number: which rows are equal, or their order."""
    ordered = kind_of(values) != "category"
    if not ordered or values.iloc[: 4 * _FEW_VALUES].nunique() <= _FEW_VALUES:
        codes, found = pd.factorize(values)
        if not ordered or len(found) <= _FEW_VALUES:
            return codes.astype(np.int8 if len(found) < 128 else np.int32)
    return np.unique(as_numbers(values), return_inverse=True)[1].astype(np.int32)


def fingerprint(*parts: Hashed) -> str:
    """A hash of parsed data. Arrays count byte for byte; the columns of a narrow frame, by their pattern."""
    digest = hashlib.sha256()
    for part in parts:
        arrays: Iterable[Array]
        if part is None:
            continue
        if isinstance(part, str):
            arrays = [np.frombuffer(part.encode(), np.uint8)]
        elif isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            arrays = [part]
        else:
            frame = pd.DataFrame(part)
            if frame.shape[1] > _VERY_WIDE and not plain_numbers(frame):
                plain = np.array([isinstance(t, np.dtype) and t.kind in "iuf" for t in frame.dtypes])
                if plain.any():  # by column, its numbers would take longer than the job
                    digest.update(fingerprint(frame.loc[:, plain], frame.loc[:, ~plain]).encode())
                    continue
            if frame.shape[1] > _WIDE and plain_numbers(frame):
                arrays = (
                    frame.iloc[at : at + 4096].to_numpy(np.float64) for at in range(0, len(frame), 4096)
                )
            else:  # in an order that does not depend on the columns' own
                arrays = sorted((_pattern(values) for _, values in frame.items()), key=np.ndarray.tobytes)
        for array in arrays:
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


@dataclass(frozen=True)
class Streams:
    """``streams("split")`` is a new generator; each purpose gives an independent one."""

    seed: int
    data_hash: str

    @classmethod
    def of(cls, rng: Seed, *data: Hashed) -> Self:
        if rng is None:
            seed = secrets.randbits(52)
        elif isinstance(rng, np.random.Generator | np.random.RandomState):
            seed = int.from_bytes(rng.bytes(6))
        elif isinstance(rng, Integral):
            seed = int(rng)
        else:
            raise InputError(f"rng must be a whole number, a NumPy generator or None, not {rng!r}.")
        return cls(seed, fingerprint(*data))

    def __call__(self, purpose: str) -> np.random.Generator:
        key = hashlib.sha256(f"{self.seed}/{self.data_hash}/{purpose}".encode()).digest()
        return np.random.default_rng(int.from_bytes(key))
