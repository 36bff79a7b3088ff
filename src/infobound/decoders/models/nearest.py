"""A decoder for a quantised vector: regress the vector, then take a softmax over the centres."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from infobound.data.checks import Array
from infobound.decoders.models.ridge import Ridge
from infobound.decoders.quantisers import Centroids

_BATCH = 1024


@dataclass(frozen=True)
class CentroidDecoder:
    """q(level | t) is a softmax of four weighted terms, which `tuned` weighs on held-out rows.

    They are the prediction's product and cosine with a centre, the centre's squared length, and the
    log of its share of the rows.
    """

    regression: Ridge
    centroids: Centroids
    log_shares: Array
    weights: Array

    @classmethod
    def fit(cls, t: Array, y: Array, centroids: Centroids, weights: Array | None = None) -> Self:
        """Until it is tuned, or given the ``weights`` of a tuned decoder, it ignores ``t``."""
        regression = Ridge.fit(np.asarray(t, np.float32), np.asarray(y, np.float32))
        sizes = np.bincount(centroids(y), minlength=len(centroids.centres)) + 1.0
        weights = np.array([0.0, 0.0, 0.0, 1.0]) if weights is None else weights
        return cls(regression, centroids, np.log(sizes / sizes.sum()), weights)

    def _terms(self, t: Array) -> list[Array]:
        centres = self.centroids.centres
        predicted = self.regression.predict(np.asarray(t, np.float32))
        products = predicted @ centres.T
        lengths = np.linalg.norm(centres, axis=1) + np.float32(1e-12)
        cosines = products / (np.linalg.norm(predicted, axis=1, keepdims=True) + np.float32(1e-12)) / lengths
        return [products, cosines, lengths**2, self.log_shares.astype(np.float32)]

    def tuned(self, t: Array, labels: Array) -> Self:
        """Maximise the likelihood of rows that neither the regression nor the centres have seen."""
        t, labels = t[:_BATCH], labels[:_BATCH]
        terms = np.stack(np.broadcast_arrays(*self._terms(t)), axis=1)
        terms = terms - terms[np.arange(len(t)), :, labels][:, :, None]
        scales = np.sqrt((terms[:64] ** 2).mean(axis=(0, 2))) + np.float32(1e-3)
        terms /= scales[:, None]
        penalty = 0.01  # keeps the weights finite when every row is decoded rightly

        def evaluate(weights: Array) -> tuple[float, Array]:
            logits = weights.astype(np.float32) @ terms
            top = logits.max(axis=1, keepdims=True)
            odds = np.exp(np.maximum(logits - top, -60))
            totals = odds.sum(axis=1, keepdims=True)
            return float((np.log(totals) + top).sum() + penalty * weights @ weights / 2), odds / totals

        weights = self.weights * scales
        loss, probabilities = evaluate(weights)
        for _ in range(25):
            weighted = terms * probabilities[:, None, :]
            means = weighted.sum(axis=2).astype(np.float64)
            curvature = (weighted @ terms.transpose(0, 2, 1)).sum(axis=0, dtype=np.float64) - means.T @ means
            gradient = means.sum(axis=0) + penalty * weights
            step = np.linalg.lstsq(curvature + penalty * np.eye(4), gradient)[0]
            if step @ gradient < 1e-3 * len(t):
                break
            for shrink in 0.5 ** np.arange(8):
                new_loss, new_probabilities = evaluate(weights - shrink * step)
                if new_loss < loss:
                    weights, loss, probabilities = weights - shrink * step, new_loss, new_probabilities
                    break
            else:
                break
        return replace(self, weights=weights / scales)

    def likelihood(self, t: Array, labels: Array) -> Array:
        """q(labels[i] | t[i])."""
        result = np.empty(len(t))
        for start in range(0, len(t), _BATCH):
            rows = slice(start, start + _BATCH)
            products, cosines, *fixed = self._terms(t[rows])
            logits = (
                self.weights[0] * products + self.weights[1] * cosines + self.weights[2:] @ np.stack(fixed)
            )
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            result[rows] = odds[np.arange(len(odds)), labels[rows]] / odds.sum(axis=1)
        return result
