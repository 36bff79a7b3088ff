"""How much to bet. Everything here is computed from earlier rows, and affects power alone."""

import math
from itertools import pairwise

from scipy.special import ndtri_exp

from infobound.betting.forecasts import Forecast


def _margins(gains: list[float], sizes: list[int], budget: float) -> list[float]:
    """max(gains + x, 0), for the x at which Σ sizes · margin² = budget. Gains do not fall."""
    rows = first = second = shift = 0.0
    for gain, size in zip(reversed(gains), reversed(sizes), strict=True):
        if rows and gain + shift <= 0:
            break
        rows, first, second = rows + size, first + size * gain, second + size * gain**2
        shift = (math.sqrt(max(first**2 - rows * (second - budget), 0)) - first) / rows
    return [max(gain + shift, 0.0) for gain in gains]


def _boldness(missing: float) -> float:
    """The bet, in standard errors of the rows left, that is likeliest to supply the missing log evidence.

    For normal scores it copies the best one-sided test: the wealth is kept in proportion to that test's
    chance of still passing. It aims a tenth higher than needed, since blocks copy it only roughly.
    """
    log_chance = -missing - math.log(1.1)
    return math.exp(-(float(ndtri_exp(log_chance)) ** 2) / 2 - log_chance) / math.sqrt(2 * math.pi)


def choose_stake(
    forecast: Forecast, edges: list[int], block: int, delta: float, aim: tuple[float, float] | None = None
) -> tuple[float, float]:
    """The stake κ and mix ε for the rows from ``edges[block]`` to ``edges[block + 1]``.

    Each block gets the Kelly bet against the bound that all blocks together are expected to reach, so
    little is staked while the decoder is still poor. With ``aim``, a floor and the log evidence so far,
    the bets are scaled so that the rows left would just supply the missing evidence.
    """
    sizes = [stop - start for start, stop in pairwise(edges)]
    need = -math.log(delta)
    best = int(forecast.bounds(edges[-1] - edges[0], delta).argmax())
    mean, variance, depth = (
        forecast.means.item(best),
        forecast.variances.item(best),
        forecast.depths.item(best),
    )
    gains = [forecast.deficit * (1 - (forecast.rows / (start or 1)) ** 0.75) for start in edges[:-1]]
    margins = _margins(gains, sizes, 2 * variance * need)
    if aim is None:
        level, rate = mean + gains[block] - margins[block], margins[block] / variance
    else:
        level, evidence = aim
        second_moment = variance + (mean - level) ** 2
        left = max(
            sum(size * margin**2 for size, margin in zip(sizes[block:], margins[block:], strict=True)), 1e-300
        )
        rate = margins[block] * _boldness(need - evidence) / math.sqrt(second_moment * left)
    rate = min(rate / forecast.mean_weight, forecast.max_loss / (depth + max(level, 0)))
    return min(rate / (1 - rate * level), forecast.max_loss / depth), forecast.mixes.item(best)
