"""Gaussian laws over parameters, held by a triangular root of the covariance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag, lapack, rq, solve_triangular

from infobound.data.checks import Array

COVARIANCES = ("full", "diagonal")


def normal_log_likelihood(rows: float, squares: Array | float, log_noise: Array | float) -> Array:
    """Of ``rows`` residuals whose squares sum to ``squares``."""
    return -rows * (log_noise + math.log(2 * math.pi) / 2) - squares * np.exp(-2 * log_noise) / 2


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: Array
    root: Array
    """Upper triangular, with ``covariance = root @ root.T``."""

    @classmethod
    def independent(cls, mean: Array, scales: Array) -> Self:
        return cls(mean, np.diag(scales))

    @classmethod
    def from_precision(cls, mean: Array, precision: Array) -> Self:
        """Raises LinAlgError if ``precision`` is not positive definite in floating point."""
        return cls(mean, lapack.dtrtri(np.linalg.cholesky(precision).T)[0])

    @cached_property
    def covariance(self) -> Array:
        return self.root @ self.root.T

    @property
    def scales(self) -> Array:
        return np.linalg.norm(self.root, axis=1)

    @property
    def log_volume(self) -> float:
        return float(np.log(np.abs(self.root.diagonal())).sum())

    def whiten(self, offsets: Array) -> Array:
        return solve_triangular(self.root, offsets, check_finite=False)

    def kl(self, other: "Gaussian") -> float:
        """KL(self ‖ other) in nats."""
        return self.kl_to_wider(other)(1.0)

    def kl_to_wider(self, other: "Gaussian") -> Callable[[float], float]:
        """KL(self ‖ other) as a function of a factor on the other's covariance."""
        spread = float(np.square(other.whiten(np.column_stack([self.root, self.mean - other.mean]))).sum())
        size, volumes = len(self.mean), other.log_volume - self.log_volume
        return lambda factor: max(0.0, (spread / factor + size * (math.log(factor) - 1)) / 2 + volumes)

    def log_density(self, points: Array) -> Array:
        distances = np.square(self.whiten((points - self.mean).T)).sum(axis=0)
        return -(distances + len(self.mean) * math.log(2 * math.pi)) / 2 - self.log_volume

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.mean + rng.standard_normal((count, len(self.mean))) @ self.root.T

    def extended(self, mean: float, scale: float) -> "Gaussian":
        """With one more parameter, independent of the others."""
        return Gaussian(np.append(self.mean, mean), block_diag(self.root, scale))

    def mapped(self, matrix: Array) -> "Gaussian":
        """The law of ``matrix @ θ``, for a matrix with independent rows."""
        return Gaussian(matrix @ self.mean, rq(matrix @ self.root, mode="r")[:, -len(matrix) :])

    def along(self, columns: Array) -> tuple[Array, Array]:
        """Mean and variance of θ·c for each column c. Parameters past the columns' length are left out."""
        size = len(columns)
        spread = self.root[:size].T @ columns
        return self.mean[:size] @ columns, np.einsum("ij,ij->j", spread, spread)
