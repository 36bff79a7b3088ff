"""The bound of Stefani et al. that IB-MHT uses, with the paper's p-value corrected."""

import math
from dataclasses import dataclass

from scipy.special import entr

from infobound.betting.games import Evidence


def stefani_margin(codes: int, labels: int, rows: float, delta: float) -> float:
    """The plug-in exceeds the truth by more than this with probability at most δ."""
    return _margin(codes, labels, rows, math.log(delta))


def _margin(codes: int, labels: int, rows: float, log_delta: float) -> float:
    u, v = sorted((codes, labels))
    subsets = u * v * math.log(2) + math.log1p(-(2.0 ** (1 - u * v)))
    distance = math.sqrt((subsets - log_delta) / (2 * rows))
    if distance > 1 - 1 / u:
        return math.log(u)
    binary_entropy = float(entr(distance) + entr(1 - distance))
    return distance * math.log((u * v - 1) * (u - 1) * (v - 1)) + 3 * binary_entropy


@dataclass(frozen=True)
class StefaniEvidence(Evidence):
    information: float
    """The plug-in on the test rows."""
    codes: int
    labels: int
    rows: int

    def _bound(self, log_delta: float) -> float:
        return self.information - _margin(self.codes, self.labels, self.rows, log_delta)

    def lower(self, delta: float) -> float:
        return max(0.0, self._bound(math.log(delta)))

    def p_value(self, floor: float) -> float:
        """The least level at which the bound exceeds the floor, or 1 if there is none."""
        failing, passing = -700.0, 0.0
        for _ in range(60):
            middle = (failing + passing) / 2
            failing, passing = (failing, middle) if self._bound(middle) > floor else (middle, passing)
        return math.exp(passing)

    def passes(self, floor: float, delta: float) -> bool:
        return self.lower(delta) > floor

    def reach(self, floor: float, delta: float) -> float:
        return min(self.lower(delta), floor)
