"""Exact evidence about a chance from independent trials. With a fixed number of them, no bet does better."""

from dataclasses import dataclass

from scipy.special import betainc, betaincinv

from infobound.betting.games import Evidence


@dataclass(frozen=True)
class BinomialEvidence(Evidence):
    """The binomial test, and the Clopper–Pearson bound that inverts it."""

    successes: int
    trials: int

    def lower(self, delta: float) -> float:
        return (
            float(betaincinv(self.successes, self.trials - self.successes + 1, delta))
            if self.successes
            else 0.0
        )

    def p_value(self, floor: float) -> float:
        """The chance of so many successes or more, if each has the chance ``floor``."""
        return (
            float(betainc(self.successes, self.trials - self.successes + 1, floor)) if self.successes else 1.0
        )

    def passes(self, floor: float, delta: float) -> bool:
        return self.p_value(floor) <= delta

    def reach(self, floor: float, delta: float) -> float:
        return min(floor, self.lower(delta))
