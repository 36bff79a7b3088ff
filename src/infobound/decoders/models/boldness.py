"""Why a decoder that has seen little evidence exaggerates it.

Its errors in the label's shares are then as large as the signal. The bet mixes the decoder with the true
shares, which shrinks both alike. So exaggerating the signal first leaves it whole, while the
errors shrink.
"""

_SCANT = 12.0
"""Nats over all rows."""
_BOLD_SPREAD = 0.7
_MOST_POWER = 6.0


def is_scant(information: float, rows: float) -> bool:
    return information * rows < _SCANT


def boldness(spread: float) -> float:
    """The power to which to raise ratios q(y|t)/p(y) whose logarithms have this standard deviation."""
    return max(1.0, _BOLD_SPREAD / max(spread, _BOLD_SPREAD / _MOST_POWER))
