"""A few bits for each dimension, laid out as FAISS's ScalarQuantizer lays out QT_fp16, QT_8bit and QT_4bit.

Folders of format 1 may also hold codes of two bits, in the same pattern, or of one, for IndexBinaryFlat.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from infobound.compression.families.base import counted
from infobound.compression.families.vectors.codec import Codec, Projection
from infobound.data.checks import Array

BITS = (4, 8, 16)
_REACH = {8: 4.0, 4: 2.7}
"""Standard deviations on each side of the mean that the levels span: near the best for normal data."""


@dataclass(frozen=True)
class ScalarCodec(Codec):
    bits: int
    low: Array
    """FAISS's vmin; for one bit, each dimension's threshold."""
    span: Array
    """FAISS's vdiff; for 16 bits, a power of two that brings large values into range."""

    @classmethod
    def fit(cls, project: Projection, bits: int, vectors: Array) -> Self:
        reduced = project(vectors)
        if bits == 16:
            largest = max(float(np.abs(reduced).max()), 1e-300)
            unit = 1.0 if 1e-3 < largest < 1e4 else 2.0 ** round(np.log2(largest))
            return cls(project, False, bits, np.zeros(1), np.array([unit]))
        mean, spread = reduced.mean(axis=0), reduced.std(axis=0)
        low = np.maximum(mean - _REACH[bits] * spread, reduced.min(axis=0))
        high = np.minimum(mean + _REACH[bits] * spread, reduced.max(axis=0))
        # FAISS gives its top level only to values past vmin + vdiff, so the span stops one level short.
        return cls(project, False, bits, low, np.maximum((high - low) * (1 - 2.0**-bits), 1e-30))

    @property
    def size(self) -> int:
        return -(-self.project.dimensions * self.bits // 8)

    @property
    def description(self) -> str:
        return f"{counted(self.project.dimensions, 'dimension')} of {counted(self.bits, 'bit')} each"

    def encode(self, vectors: Array) -> Array:
        reduced = self.project(vectors)
        if self.bits == 16:
            largest = np.finfo(np.float16).max
            return np.ascontiguousarray(np.clip(reduced / self.span, -largest, largest), "<f2").view(np.uint8)
        if self.bits == 1:
            return np.packbits(reduced > self.low, axis=1, bitorder="little")
        levels = np.zeros((len(reduced), self.size * 8 // self.bits), np.uint8)
        levels[:, : reduced.shape[1]] = np.clip((reduced - self.low) / self.span, 0, 1) * (2**self.bits - 1)
        per_byte = 8 // self.bits
        return np.bitwise_or.reduce([levels[:, at::per_byte] << (at * self.bits) for at in range(per_byte)])

    def _decoded(self, codes: Array) -> Array:
        """One bit decodes to ±1, so that distance follows Hamming's."""
        if self.bits == 16:
            return np.ascontiguousarray(codes).view("<f2") * self.span
        top = 2**self.bits - 1
        levels = (codes[:, :, None] >> np.arange(0, 8, self.bits, dtype=np.uint8)) & top
        levels = levels.reshape(len(codes), self.size * 8 // self.bits)[:, : self.project.dimensions]
        return 2.0 * levels - 1 if self.bits == 1 else self.low + (levels + 0.5) / top * self.span
