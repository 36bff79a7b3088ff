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
    """Bound the mean gap between risk and training risk, for a loss in [0, 1].

    |E[risk − training risk]| ≤ √(I/2n) (Catoni 2007; Russo and Zou 2019).

    Parameters
    ----------
    information
        I(θ̂;S), the information between the estimator and its sample, in nats.
    n
        The number of independent rows.

    Returns
    -------
    float
        A bound on a mean over samples, not on one sample's gap.

    Examples
    --------
    >>> from infobound import bayes
    >>> bayes.generalization_bound(2, 100)
    0.1
    """
    return math.sqrt(check_range(information, "information") / (2 * check_count(n, "n")))


def pac_bayes_bound(risk: float, kl: float, n: int) -> float:
    """Bound the mean risk over samples, for a loss in [0, 1]. For one sample use `pac_bayes_kl`.

    E[risk] ≤ E[training risk] + √(E KL/2n).

    Parameters
    ----------
    risk
        The training risk, averaged over the posterior and over samples.
    kl
        KL(posterior ‖ prior) in nats, averaged over samples, for a prior fixed in advance.
    n
        The number of independent rows.

    Returns
    -------
    float
        A bound on the risk, averaged over the posterior and over samples.

    Examples
    --------
    >>> from infobound import bayes
    >>> round(bayes.pac_bayes_bound(0.2, 2, 100), 6)
    0.3
    """
    return check_range(risk, "risk", high=1) + generalization_bound(check_range(kl, "kl"), n)


def renyi_bound(log_ratio: float, information: float, n: int, *, order: float = 0.5) -> float:
    """Bound any estimator's mean Rényi divergence from the truth, which the model must contain.

    E D_α(P_θ̂‖P₀) ≤ (α E[LR] + I/n)/(1 − α) (Khribch and Alquier).

    Parameters
    ----------
    log_ratio
        The mean, over samples and draws, of LR = (ℓ(θ₀) − ℓ(θ̂))/n, where ℓ is the total log-likelihood.
    information
        I(θ̂;S), the information between the estimator and its sample, in nats.
    n
        The number of independent rows.
    order
        The order α of the Rényi divergence, between 0 and 1.

    Returns
    -------
    float
        The bound, in nats a row.

    Examples
    --------
    >>> from infobound import bayes
    >>> round(bayes.renyi_bound(0.005, 0.2, 100), 6)
    0.009
    """
    order = check_fraction(order, "order")
    cost = check_range(information, "information") / check_count(n, "n")
    return (order * check_range(log_ratio, "log_ratio", -1e300) + cost) / (1 - order)


def hellinger_bound(log_ratio: float, information: float, n: int, *, sharp: bool = True) -> float:
    """Bound any estimator's mean squared Hellinger distance from the truth, which the model must contain.

    E H²(P_θ̂, P₀) ≤ E[LR]/2 + I/n.

    Parameters
    ----------
    log_ratio
        The mean, over samples and draws, of LR = (ℓ(θ₀) − ℓ(θ̂))/n, where ℓ is the total log-likelihood.
    information
        I(θ̂;S), the information between the estimator and its sample, in nats.
    n
        The number of independent rows.
    sharp
        False gives the form on Khribch and Alquier's poster, which is twice as large.

    Returns
    -------
    float
        The bound.

    Examples
    --------
    >>> from infobound import bayes
    >>> round(bayes.hellinger_bound(0.005, 0.2, 100), 6)
    0.0045
    """
    return renyi_bound(log_ratio, information, n) / (2 if sharp else 1)


def renyi_pac_bayes_bound(log_ratio: float, kl: float, n: int, *, order: float = 0.5) -> float:
    """Give `renyi_bound` with the mean KL to a prior in place of the information.

    The posterior tempered at ``order`` minimises it.

    Parameters
    ----------
    log_ratio
        The mean, over samples and draws, of LR = (ℓ(θ₀) − ℓ(θ̂))/n, where ℓ is the total log-likelihood.
    kl
        KL(posterior ‖ prior) in nats, averaged over samples, for a prior fixed in advance.
    n
        The number of independent rows.
    order
        The order α of the Rényi divergence, between 0 and 1.

    Returns
    -------
    float
        A bound on E D_α(P_θ̂‖P₀), in nats a row.

    Examples
    --------
    >>> from infobound import bayes
    >>> round(bayes.renyi_pac_bayes_bound(0.005, 2, 100), 6)
    0.045
    """
    return renyi_bound(log_ratio, check_range(kl, "kl"), n, order=order)


def kl_renyi_ratio(least_ratio: float, *, order: float = 0.5) -> float:
    """Give a constant c with KL(P₀‖P_θ) ≤ c D_α(P_θ‖P₀), from a lower limit on the likelihood ratio.

    For a Poisson rate λ ≥ λ_min, the least such c is the value at λ_min/λ₀.

    Parameters
    ----------
    least_ratio
        A number from 0 to 1 that p_θ/p₀ never falls below.
    order
        The order α of the Rényi divergence, between 0 and 1.

    Returns
    -------
    float
        The constant, which is infinite at 0.

    Examples
    --------
    >>> from infobound import bayes
    >>> round(bayes.kl_renyi_ratio(0.25), 3)
    2.545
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
    """Bound the exact tempered posterior's mean KL divergence from the truth, which the model must contain.

    With u = 2c/(1 − α), E KL(P₀‖P_θ) ≤ u log(αu) d/n. For a variational fit use `variational_rate`.

    Parameters
    ----------
    ratio
        A constant c with KL(P₀‖P_θ) ≤ c D_α(P_θ‖P₀) throughout the model.
    dimension
        Catoni's d, as `GaussianLocation.dimension` or `QuadratureModel.dimension` gives it.
    n
        The number of independent rows.
    temperature
        The power α on the likelihood, between 0 and 1.
    sharp
        False gives the larger αu²d/n of Khribch and Alquier's poster.

    Returns
    -------
    float
        The bound, in nats a row.

    Examples
    --------
    >>> from infobound import bayes
    >>> round(bayes.posterior_rate(2, 0.5, 100), 4), bayes.posterior_rate(2, 0.5, 100, sharp=False)
    (0.0555, 0.16)
    """
    alpha = check_fraction(temperature, "temperature")
    factor = 2 * check_range(ratio, "ratio", (1 - alpha) / alpha) / (1 - alpha)
    share = check_range(dimension, "dimension") / check_count(n, "n")
    if factor == math.inf:
        return math.inf
    return factor * (math.log(alpha * factor) if sharp else alpha * factor) * share


def variational_rate(ratio: float, dimension: float, n: int, *, temperature: float = 0.5) -> float:
    """Bound a variational posterior's mean KL divergence from the truth, which the model must contain.

    E KL(P₀‖P_θ) ≤ α(2c/(1 − α))² d′/n, for the law with the largest tempered ELBO in a family.

    Parameters
    ----------
    ratio
        A constant c with KL(P₀‖P_θ) ≤ c D_α(P_θ‖P₀) throughout the model.
    dimension
        The corrected d′ of that family, as `GaussianLocation.variational_dimension` gives it. The bound is
        false with the d′ of Khribch and Alquier's poster.
    n
        The number of independent rows.
    temperature
        The power α on the likelihood, between 0 and 1.

    Returns
    -------
    float
        The bound, in nats a row.

    Examples
    --------
    >>> from infobound import bayes
    >>> dimension = bayes.GaussianLocation(truth=1.0).variational_dimension()
    >>> round(bayes.variational_rate(2, dimension, 100), 4)
    0.1109
    """
    return posterior_rate(ratio, dimension, n, temperature=temperature, sharp=False)


def pac_bayes_kl(risk: float, kl: float, n: int, *, delta: float = 0.05) -> float:
    """Bound the risk of any posterior of your own, from its training risk and its distance from a prior.

    With probability at least 1 − δ, the bound holds for every posterior at once. It is the largest R with
    kl(risk ‖ R) ≤ (KL + log(2√n/δ))/n (Maurer 2004).

    Parameters
    ----------
    risk
        The mean of a loss in [0, 1] on the rows, averaged over the posterior.
    kl
        KL(posterior ‖ prior) in nats. The prior and the loss must be chosen without those rows.
    n
        The number of independent rows.
    delta
        The largest chance that the guarantee is false.

    Returns
    -------
    float
        An upper bound on the loss for a new row, averaged over the posterior.

    Examples
    --------
    >>> import infobound as ib
    >>> round(ib.pac_bayes_kl(0.1, 5, 1000), 6)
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
    """Bound a posterior's Rényi divergence from the truth with one sample, if the model contains the truth.

    With probability at least 1 − δ, the bound holds for every posterior at once.

    Parameters
    ----------
    shortfall
        A proved upper bound on the total log-likelihood, less its mean under the posterior.
    kl
        With one fold, KL(posterior ‖ prior) for a prior fixed in advance. With more, the mean of that over
        priors that each saw one fold. In nats.
    n
        The number of independent rows.
    folds
        Into how many parts the rows were dealt, without regard to their outcomes.
    order
        The order α of the Rényi divergence, between 0 and 1.
    delta
        The largest chance that the guarantee is false.

    Returns
    -------
    float
        A bound on D_α(P_θ‖P₀), averaged over the posterior, in nats a row.

    Examples
    --------
    >>> from infobound import bayes
    >>> round(bayes.divergence_bound(shortfall=1, kl=2, n=100), 4)
    0.1099
    """
    order = check_fraction(order, "order")
    unseen = 1.0 if check_count(folds, "folds") == 1 else 1 - 1 / folds
    cost = check_range(kl, "kl", -1e300) - math.log(check_fraction(delta))
    total = order * check_range(shortfall, "shortfall", -1e300) + cost / unseen
    return max(0.0, total / (check_count(n, "n") * (1 - order)))
