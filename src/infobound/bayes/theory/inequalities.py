"""The information and PAC-Bayes inequalities, as functions of the numbers that enter them.

All information is in nats. ``n`` counts independent rows. Proofs are in docs/posterior-theory.md.
"""

import math
from numbers import Real

from scipy.special import rel_entr

from infobound.data.checks import check_count, check_fraction, check_range
from infobound.data.errors import InputError
from infobound.measures.divergences import hellinger_distance as hellinger_distance
from infobound.measures.divergences import kl_divergence as kl_divergence
from infobound.measures.divergences import renyi_divergence as renyi_divergence


def check_scale(value: float, name: str) -> float:
    return check_range(value, name, 1e-50, 1e50)


def check_temperature(value: float) -> float:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"temperature must be a number above 0 and at most 1, not {value!r}.")
    return float(value)


def generalization_bound(information: float, n: int) -> float:
    """|E[risk − training risk]| ≤ √(I/2n), for a loss in [0, 1] (Catoni 2007; Russo and Zou 2019).

    ``information`` is I(θ̂;S) between a randomised estimator and its sample.
    """
    return math.sqrt(check_range(information, "information") / (2 * check_count(n, "n")))


def pac_bayes_bound(risk: float, kl: float, n: int) -> float:
    """E[risk] ≤ E[training risk] + √(E KL(ρ̂‖π)/2n), for a loss in [0, 1] and a prior fixed in advance.

    Both arguments and the result are means over samples. For one sample use `pac_bayes_kl`.
    """
    return check_range(risk, "risk", high=1) + generalization_bound(check_range(kl, "kl"), n)


def renyi_bound(log_ratio: float, information: float, n: int, *, order: float = 0.5) -> float:
    """E D_α(P_θ̂‖P₀) ≤ (α E[LR] + I/n)/(1 − α), for any estimator (Khribch and Alquier).

    ``log_ratio`` is the mean of LR = (ℓ(θ₀) − ℓ(θ̂))/n, and α is ``order``.
    """
    order = check_fraction(order, "order")
    cost = check_range(information, "information") / check_count(n, "n")
    return (order * check_range(log_ratio, "log_ratio", -1e300) + cost) / (1 - order)


def hellinger_bound(log_ratio: float, information: float, n: int, *, sharp: bool = True) -> float:
    """E H²(P_θ̂, P₀) ≤ E[LR]/2 + I/n. With ``sharp=False``, the poster's bound, which is twice that."""
    return renyi_bound(log_ratio, information, n) / (2 if sharp else 1)


def renyi_pac_bayes_bound(log_ratio: float, kl: float, n: int, *, order: float = 0.5) -> float:
    """`renyi_bound` with E KL(ρ̂‖π) for I. The posterior tempered at ``order`` minimises it."""
    return renyi_bound(log_ratio, check_range(kl, "kl"), n, order=order)


def kl_renyi_ratio(least_ratio: float, *, order: float = 0.5) -> float:
    """A constant c with KL(P₀‖P_θ) ≤ c D_α(P_θ‖P₀) whenever p_θ/p₀ ≥ ``least_ratio`` everywhere.

    It is infinite at 0. For a Poisson rate λ ≥ λ_min it is the smallest such c, at λ_min/λ₀.
    """
    order = check_fraction(order, "order")
    if check_range(least_ratio, "least_ratio", high=1) == 0:
        return math.inf
    log = math.log(least_ratio)
    if log > -1e-6:
        return (1 - order * log / 3) / order
    return (1 - order) * (math.expm1(log) - log) / (order * math.expm1(log) - math.expm1(order * log))


def posterior_rate(
    ratio: float, dimension: float, n: int, *, temperature: float = 0.5, sharp: bool = True
) -> float:
    """A bound on E KL(P₀‖P_θ) for θ drawn from the tempered posterior, given c_α and Catoni's d.

    With u = 2c/(1 − α) it is u log(αu) d/n, or the poster's αu²d/n with ``sharp=False``. For a variational
    posterior use `variational_rate`.
    """
    alpha = check_fraction(temperature, "temperature")
    factor = 2 * check_range(ratio, "ratio", (1 - alpha) / alpha) / (1 - alpha)
    share = check_range(dimension, "dimension") / check_count(n, "n")
    if factor == math.inf:
        return math.inf
    return factor * (math.log(alpha * factor) if sharp else alpha * factor) * share


def variational_rate(ratio: float, dimension: float, n: int, *, temperature: float = 0.5) -> float:
    """α(2c/(1 − α))² d′/n bounds E KL(P₀‖P_θ) under the variational posterior, with the corrected d′."""
    return posterior_rate(ratio, dimension, n, temperature=temperature, sharp=False)


def pac_bayes_kl(risk: float, kl: float, n: int, *, delta: float = 0.05) -> float:
    """The largest R with kl(risk ‖ R) ≤ (KL + log(2√n/δ))/n (Maurer 2004).

    With probability at least 1 − δ it bounds the risk averaged over ρ, for every ρ at once. ``risk`` is the
    ρ-average of a loss in [0, 1] over ``n`` independent rows, and ``kl`` is KL(ρ‖π) in nats, for a prior π
    chosen without those rows.

    >>> round(pac_bayes_kl(0.1, 5, 1000), 6)
    0.15311
    """
    risk, n = check_range(risk, "risk", high=1), check_count(n, "n")
    budget = (check_range(kl, "kl") + math.log(2 * math.sqrt(n) / check_fraction(delta))) / n
    low, high = risk, 1.0
    for _ in range(60):  # bisection keeps the upper end, so that stopping early errs on the safe side
        middle = (low + high) / 2
        inside = rel_entr(risk, middle) + rel_entr(1 - risk, 1 - middle) <= budget
        low, high = (middle, high) if inside else (low, middle)
    return high


def divergence_bound(
    shortfall: float, kl: float, n: int, *, folds: int = 1, order: float = 0.5, delta: float = 0.05
) -> float:
    """With probability at least 1 − δ, a bound on ρ[D_a(P_θ‖P₀)] for every ρ, if the model holds the truth.

    ``shortfall`` is a proved upper bound on the total log-likelihood, less its mean under ρ. With one fold,
    ``kl`` is KL(ρ‖π) for a prior fixed in advance. With more, it is the mean of KL(ρ‖π_j) over priors
    that each saw one fold.
    """
    order = check_fraction(order, "order")
    unseen = 1.0 if check_count(folds, "folds") == 1 else 1 - 1 / folds
    cost = check_range(kl, "kl", -1e300) - math.log(check_fraction(delta))
    total = order * check_range(shortfall, "shortfall", -1e300) + cost / unseen
    return max(0.0, total / (check_count(n, "n") * (1 - order)))
