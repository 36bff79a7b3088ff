"""How much to bet. Everything here is computed from earlier rows, and affects power alone."""

import math
from itertools import pairwise

from scipy.special import ndtri_exp

from infobound.betting.forecasts import Forecast


def _shift(gains: list[float], edges: list[int], budget: float) -> float:
    """The x at which Σ rows · max(gain + x, 0)² over the blocks equals the budget. Gains do not fall."""
    rows = first = second = shift = 0.0
    for at in range(len(gains) - 1, -1, -1):
        gain, size = gains[at], edges[at + 1] - edges[at]
        if rows and gain + shift <= 0:
            break
        rows, first, second = rows + size, first + size * gain, second + size * gain * gain
        shift = (math.sqrt(max(first * first - rows * (second - budget), 0.0)) - first) / rows
    return shift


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
    need = -math.log(delta)
    best = int(forecast.bounds(edges[-1] - edges[0], delta).argmax())
    mean, variance = forecast.means.item(best), forecast.variances.item(best)
    depth, deficit, known = forecast.depths.item(best), forecast.deficit, forecast.rows
    gains = [deficit * (1 - (known / (start or 1)) ** 0.75) for start in edges[:-1]]
    shift = _shift(gains, edges, 2 * variance * need)
    margin = max(gains[block] + shift, 0.0)
    if aim is None:
        level, rate = mean + gains[block] - margin, margin / variance
    else:
        level, evidence = aim
        second_moment = variance + (mean - level) ** 2
        later = zip(pairwise(edges[block:]), gains[block:], strict=True)
        left = sum((stop - start) * max(gain + shift, 0.0) ** 2 for (start, stop), gain in later)
        rate = margin * _boldness(need - evidence) / math.sqrt(second_moment * max(left, 1e-300))
    max_loss = forecast.max_loss if aim else min(forecast.max_loss, forecast.max_unaimed_loss)
    rate = min(rate / forecast.mean_weight, max_loss / (depth + max(level, 0)))
    return min(rate / (1 - rate * level), max_loss / depth), forecast.mixes.item(best)
