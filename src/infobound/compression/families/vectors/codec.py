"""What all codecs share: a projection of the vector, and a fixed number of bytes for the result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from infobound.data.checks import Array, as_array
from infobound.data.errors import InputError
from infobound.metrics.neighbours import unit_rows

MAX_WIDTH = 8192

# Inputs and weights are whole numbers this small, so their products sum exactly in float64, in any order.
# A row's code then cannot depend on how a matrix library cuts up its batch.
_INPUT_LIMIT, _WEIGHT_LIMIT = 2**22, 2**17
_HEADROOM = 16
_FARTHEST = 1000


@dataclass(frozen=True)
class Projection:
    """Onto the leading dimensions of the input, or of ``weights`` if there are any."""

    dimensions: int
    unit_length: bool
    """Whether the leading dimensions are then scaled to unit length."""
    centre: Array
    steps: Array
    weights: Array
    scales: Array
    cosine: bool = False
    """Whether the input is first scaled to unit length."""

    @classmethod
    def identity(cls, dimensions: int, cosine: bool) -> Self:
        nothing = np.empty(0)
        return cls(dimensions, False, nothing, nothing, nothing, nothing, cosine)

    @classmethod
    def linear(cls, matrix: Array, centre: Array, reach: Array, cosine: bool = False) -> Self:
        """(x − centre) @ matrix, for columns that stay within about ``reach`` of the centre."""
        steps = np.where(reach > 0, reach, 1.0) * _HEADROOM / _INPUT_LIMIT
        weights = matrix * steps[:, None] * (reach > 0)[:, None]
        scales = np.maximum(np.abs(weights).max(axis=0), 1e-300) / _WEIGHT_LIMIT
        return cls(matrix.shape[1], False, centre, steps, np.rint(weights / scales), scales, cosine)

    @property
    def matrix(self) -> Array:
        return self.weights * self.scales / self.steps[:, None]

    @property
    def suits_single_precision(self) -> bool:
        """Whether the centre is near enough to zero, beside the spread, for float32 to tell vectors apart."""
        return not (np.abs(self.centre) > _FARTHEST * self.steps * _INPUT_LIMIT / _HEADROOM).any()

    def _input(self, vectors: Array) -> Array:
        return unit_rows(np.ascontiguousarray(vectors, np.float64)) if self.cosine else vectors

    def __call__(self, vectors: Array) -> Array:
        vectors = self._input(vectors)
        if self.weights.size:
            whole = vectors - self.centre
            whole /= self.steps
            np.clip(np.rint(whole, out=whole), -_INPUT_LIMIT, _INPUT_LIMIT, out=whole)
            return whole @ self.weights * self.scales
        cut = np.array(vectors[:, : self.dimensions], np.float64, order="C")
        return unit_rows(cut) if self.unit_length else cut

    def of_queries(self, queries: Array) -> Array:
        """As FAISS projects them: in single precision, and neither rounded nor clipped."""
        projected = (self._input(queries) - self.centre) @ self.matrix if self.weights.size else self(queries)
        return projected.astype(np.float32)

    def to_arrays(self) -> dict[str, Any]:
        return {**vars(self), "weights": self.weights.astype(np.int32)}

    @classmethod
    def from_arrays(cls, saved: dict[str, Array]) -> Self:
        centre, steps, weights, scales = (
            saved[name].astype(np.float64) for name in ("centre", "steps", "weights", "scales")
        )
        dimensions, unit_length = int(saved["dimensions"]), bool(saved["unit_length"])
        return cls(dimensions, unit_length, centre, steps, weights, scales, bool(saved.get("cosine")))


@dataclass(frozen=True)
class Codec(ABC):
    """Vectors to bytes and back. A subclass's own fields are arrays and whole numbers."""

    project: Projection
    by_product: bool
    """Whether a search ranks decoded vectors by their inner product with the query, and not by distance."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Bytes a row."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What the bytes hold."""

    @abstractmethod
    def encode(self, vectors: Array) -> Array:
        """A uint8 row for each vector."""

    @abstractmethod
    def _decoded(self, codes: Array) -> Array: ...

    def checked(self, codes: Any) -> Array:
        codes = as_array(codes, "codes")
        if codes.dtype != np.uint8 or codes.shape[1:] != (self.size,):
            raise InputError(
                f"codes must be uint8 with {self.size} bytes a row, not {codes.dtype} of shape {codes.shape}."
            )
        return codes

    def decode(self, codes: Any) -> Array:
        """float32 vectors in the projected space."""
        return self._decoded(self.checked(codes)).astype(np.float32, copy=False)

    @property
    def codebook_bytes(self) -> int:
        """What an index keeps once, however many rows it has."""
        return sum(np.asarray(each).nbytes for each in self.to_arrays().values())

    def to_arrays(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return self.project.to_arrays() | own

    @classmethod
    def from_arrays(cls, saved: dict[str, Array]) -> Self:
        own: list[Any] = [saved[field.name] for field in fields(cls)[2:]]
        own = [each if each.ndim else each.item() for each in own]
        return cls(Projection.from_arrays(saved), bool(saved.get("by_product")), *own)
