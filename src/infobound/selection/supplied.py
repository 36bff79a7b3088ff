"""What a user can give `select` as a candidate, besides plain codes. Making one checks it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from infobound.data.checks import Array, as_floats
from infobound.data.errors import InputError
from infobound.metrics.requirement import is_number

_ROUNDING = 1e-2
"""How far from one a row of probabilities may sum; half-precision outputs need this much."""


def probabilities(values: Any, name: str, complete: bool) -> Array:
    probs = as_floats(values, name, 2).astype(np.float64)
    totals = probs.sum(axis=1, keepdims=True)
    wrong = (
        (probs < 0).any(axis=1) | (totals[:, 0] > 1 + _ROUNDING) | complete & (totals[:, 0] < 1 - _ROUNDING)
    )
    if wrong.any():
        raise InputError(
            f"Each row of {name} must hold probabilities that sum to 1, and row {wrong.argmax()} does not: "
            "are these logits?"
        )
    return probs / (totals if complete else np.maximum(totals, 1))


class CategoricalChannel:
    """A candidate for `select` whose code T is a symbol drawn at random for each row.

    It is certified with its noise, and must be used with it. Its default cost is I(X;T).

    Parameters
    ----------
    probs
        ``probs[i, t]`` is the chance that row i gets the symbol t. Each row sums to 1.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> y = np.random.default_rng(0).integers(0, 2, 2000)
    >>> noisy = ib.CategoricalChannel(np.array([[0.9, 0.1], [0.1, 0.9]])[y])
    >>> ib.select({"noisy": noisy}, y, floor=0.25).chosen
    'noisy'
    """

    def __init__(self, probs: Any) -> None:
        self.probs = probabilities(probs, "probs", complete=True)


class GaussianChannel:
    """A candidate for `select` whose code T is drawn from N(mean, scale²) for each row.

    It is certified with its noise, and must be used with it. Its default cost is the mean KL divergence from
    a standard normal, which is an upper bound on I(X;T).

    Parameters
    ----------
    mean
        A number or a vector for each row.
    scale
        The standard deviation of the noise, which is independent in each dimension: a positive number, or an
        array that broadcasts to the shape of ``mean``.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> y = np.random.default_rng(0).integers(0, 2, 2000)
    >>> channels = {scale: ib.GaussianChannel(2.0 * y - 1, scale) for scale in (0.5, 4)}
    >>> ib.select(channels, y, floor=0.4).chosen
    0.5
    """

    def __init__(self, mean: Any, scale: Any) -> None:
        mean = as_floats(mean, "mean")
        scale = as_floats([scale] if np.ndim(scale) == 0 else scale, "scale")
        if mean.ndim > 2 or not mean.size:
            raise InputError(
                f"mean must have one or two dimensions and some rows, but its shape is {mean.shape}."
            )
        if (scale <= 0).any():
            raise InputError("scale is a standard deviation, and must be positive.")
        try:
            scale = np.broadcast_to(scale, mean.shape)
        except ValueError as error:
            raise InputError(
                f"scale has shape {scale.shape}, which does not fit mean's {mean.shape}."
            ) from error
        self.mean, self.scale = mean.reshape(len(mean), -1), scale.reshape(len(mean), -1)


class Scores:
    """A candidate for `select` that is judged by the mean of your own score, and needs no label.

    Any score for a row or a query serves: recall, nDCG, agreement with a larger model, pass or fail. Scores
    have no default cost, so several need ``cost``. They do not show whether rows are related, so nothing
    checks that: pass ``groups`` if, say, one user made several queries.

    Parameters
    ----------
    values
        A score for each row. Higher is better, so negate a loss.
    low, high
        The range outside which no score could ever lie. Take it from the score's definition, and not from the
        data.

    Attributes
    ----------
    range
        ``(low, high)``.

    Examples
    --------
    >>> import infobound as ib
    >>> passed = {"small": ib.Scores([1] * 400 + [0] * 100), "large": ib.Scores([1] * 490 + [0] * 10)}
    >>> ib.select(passed, floor=0.9, cost={"small": 1, "large": 8}).chosen
    'large'
    """

    def __init__(self, values: Any, low: float = 0.0, high: float = 1.0) -> None:
        if not (is_number(low) and is_number(high) and low < high):
            raise InputError(f"low and high must be numbers with low < high, not {low!r} and {high!r}.")
        values = as_floats(values, "Scores")
        self.values = as_floats(values[:, 0] if values.shape[1:] == (1,) else values, "Scores", 1).astype(
            np.float64
        )
        self.range = float(low), float(high)
        slack = 1e-6 * (high - low)  # a score computed in single precision can overshoot by a hair
        outside = (self.values < low - slack) | (self.values > high + slack)
        if outside.any():
            raise InputError(
                f"Row {outside.argmax()} has the score {self.values[outside][0]:g}, outside {low:g} to "
                f"{high:g}: give the score's whole possible range as low and high."
            )
        self.values = self.values.clip(low, high)


@dataclass(frozen=True)
class Decoded:
    """A candidate for `select` that is given by your own decoder's predictions from its code.

    The decoder must see the code alone, noise included, and must not have been fitted on these rows. What is
    certified is then a floor on the information in the code. There is no default cost, so several candidates
    need ``cost``.

    Parameters
    ----------
    probs
        ``probs[i, k]`` is the decoder's probability of ``classes[k]``, given the code of row i.
    classes
        The label's value for each column of ``probs``; by default 0, 1, 2 and so on.

    Examples
    --------
    >>> import numpy as np
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> chance = rng.choice([0.1, 0.9], 2000)
    >>> y = np.where(rng.random(2000) < chance, "yes", "no")
    >>> decoded = ib.Decoded(np.column_stack([1 - chance, chance]), classes=["no", "yes"])
    >>> ib.select({"mine": decoded}, y, floor=0.25).chosen
    'mine'
    """

    probs: Any
    classes: Any = None
