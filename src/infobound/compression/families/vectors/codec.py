"""Vectors to packed bytes and back: a projection, then a few bits for each dimension.

The bytes are laid out as FAISS lays them out: ScalarQuantizer's QT_fp16, QT_8bit and QT_4bit, and
IndexBinaryFlat for one bit. Two bits follow the same pattern.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from infobound.data.checks import Array, as_array
from infobound.data.errors import InputError

BITS = (16, 8, 4, 2, 1)
MAX_WIDTH = 8192

# Inputs and weights are whole numbers this small, so their products sum exactly in float64, in any order.
# A row's code then cannot depend on how a matrix library cuts up its batch.
_INPUT_LIMIT, _WEIGHT_LIMIT = 2**22, 2**17
_HEADROOM = 16
_REACH = {8: 4.0, 4: 2.7, 2: 2.0}
"""Standard deviations on each side of the mean that the levels span: near the best for normal data."""


@dataclass(frozen=True)
class Projection:
    """Onto the leading dimensions of the input, or of ``weights`` if there are any."""

    dimensions: int
    unit_length: bool
    centre: Array
    steps: Array
    weights: Array
    scales: Array

    @classmethod
    def truncation(cls, dimensions: int, unit_length: bool) -> Self:
        return cls(dimensions, unit_length, *[np.empty(0)] * 4)

    @classmethod
    def linear(cls, matrix: Array, centre: Array, reach: Array) -> Self:
        """(x − centre) @ matrix, for columns that stay within about ``reach`` of the centre."""
        steps = np.where(reach > 0, reach, 1.0) * _HEADROOM / _INPUT_LIMIT
        weights = matrix * steps[:, None] * (reach > 0)[:, None]
        scales = np.maximum(np.abs(weights).max(axis=0), 1e-300) / _WEIGHT_LIMIT
        return cls(matrix.shape[1], False, centre, steps, np.rint(weights / scales), scales)

    def __call__(self, vectors: Array) -> Array:
        if self.weights.size:
            whole = vectors - self.centre
            whole /= self.steps
            np.clip(np.rint(whole, out=whole), -_INPUT_LIMIT, _INPUT_LIMIT, out=whole)
            return whole @ self.weights * self.scales
        cut = np.array(vectors[:, : self.dimensions], np.float64, order="C")
        return (
            cut / np.maximum(np.linalg.norm(cut, axis=1, keepdims=True), 1e-300) if self.unit_length else cut
        )


@dataclass(frozen=True)
class Codec:
    project: Projection
    bits: int
    low: Array
    """FAISS's vmin; for one bit, each dimension's threshold."""
    span: Array
    """FAISS's vdiff; for 16 bits, a power of two that brings large values into range."""

    @classmethod
    def fit(cls, project: Projection, bits: int, reduced: Array) -> Self:
        """``reduced`` holds training vectors after the projection."""
        if bits == 16:
            largest = max(float(np.abs(reduced).max()), 1e-300)
            return cls(
                project,
                bits,
                np.zeros(1),
                np.array([1.0 if 1e-3 < largest < 1e4 else 2.0 ** round(np.log2(largest))]),
            )
        mean, spread = reduced.mean(axis=0), reduced.std(axis=0)
        if bits == 1:
            return cls(project, bits, mean, np.ones(1))
        low = np.maximum(mean - _REACH[bits] * spread, reduced.min(axis=0))
        high = np.minimum(mean + _REACH[bits] * spread, reduced.max(axis=0))
        # FAISS gives its top level only to values past vmin + vdiff, so the span stops one level short.
        span = np.maximum((high - low) * (1 - 2.0**-bits), 1e-30)
        return cls(project, bits, low, span)

    @property
    def size(self) -> int:
        """Bytes a row."""
        return -(-self.project.dimensions * self.bits // 8)

    def pack(self, reduced: Array) -> Array:
        if self.bits == 16:
            largest = np.finfo(np.float16).max
            return np.ascontiguousarray(np.clip(reduced / self.span, -largest, largest), "<f2").view(np.uint8)
        if self.bits == 1:
            return np.packbits(reduced > self.low, axis=1, bitorder="little")
        levels = np.zeros((len(reduced), self.size * 8 // self.bits), np.uint8)
        levels[:, : reduced.shape[1]] = np.clip((reduced - self.low) / self.span, 0, 1) * (2**self.bits - 1)
        per_byte = 8 // self.bits
        return np.bitwise_or.reduce([levels[:, at::per_byte] << (at * self.bits) for at in range(per_byte)])

    def encode(self, vectors: Array) -> Array:
        return self.pack(self.project(vectors))

    def decode(self, codes: Any) -> Array:
        """float32 vectors in the projected space; one bit decodes to ±1, so distance follows Hamming's."""
        codes = as_array(codes, "codes")
        if codes.dtype != np.uint8 or codes.shape[1:] != (self.size,):
            raise InputError(
                f"codes must be uint8 with {self.size} bytes a row, not {codes.dtype} of shape {codes.shape}."
            )
        if self.bits == 16:
            return (np.ascontiguousarray(codes).view("<f2") * self.span).astype(np.float32)
        top = 2**self.bits - 1
        levels = (codes[:, :, None] >> np.arange(0, 8, self.bits, dtype=np.uint8)) & top
        levels = levels.reshape(len(codes), self.size * 8 // self.bits)[:, : self.project.dimensions]
        values = 2.0 * levels - 1 if self.bits == 1 else self.low + (levels + 0.5) / top * self.span
        return values.astype(np.float32)

    def to_arrays(self) -> dict[str, Any]:
        weights = self.project.weights.astype(np.int32)
        return {
            **vars(self.project),
            "weights": weights,
            "bits": self.bits,
            "low": self.low,
            "span": self.span,
        }

    @classmethod
    def from_arrays(cls, saved: dict[str, Array]) -> Self:
        arrays = (saved[name].astype(np.float64) for name in ("centre", "steps", "weights", "scales"))
        project = Projection(int(saved["dimensions"]), bool(saved["unit_length"]), *arrays)
        return cls(project, int(saved["bits"]), saved["low"], saved["span"])
