"""The information-bottleneck curve of a joint table."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from infobound.data.checks import Array, as_floats
from infobound.data.errors import InputError
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.measures.plugin import information
from infobound.measures.units import nats_per
from infobound.results.base import Result
from infobound.results.page import Section
from infobound.solvers.problem import MAX_BETA, MAX_ENCODER, IBProblem, Solution

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_BETAS = 10_000
ASSUMPTION = "the table is taken as the true law, and the search is local, so better encoders may exist"
_RIVAL_SPACING = 1.6
"""Rivals are tried each time β has fallen by this factor."""


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Result):
    """An encoder for each β, as `bottleneck_curve` found them.

    Every array is in the order of `betas`. The measures are exactly those of the encoders on the table,
    converged or not, and promise nothing of new rows.

    Attributes
    ----------
    betas
        As they were given.
    rate
        I(X;T), what the code holds about X.
    relevance
        I(T;Y), what it keeps about Y. It never falls as β rises.
    entropy
        H(T).
    objective
        H(T) − γ H(T|X) − β I(T;Y).
    n_clusters
        How many values T takes.
    converged
        Whether the iteration stopped before ``max_iter``.
    n_iter
        Steps taken in all, over every β and start.
    gamma
        γ.
    information
        The table's I(X;Y), which no relevance exceeds.
    unit
        That of every measure.

    Examples
    --------
    >>> import infobound as ib
    >>> curve = ib.bottleneck_curve([[9, 1], [8, 2], [1, 9]], [1, 5, 500], gamma=0)
    >>> curve.n_clusters.tolist()
    [1, 2, 3]
    >>> curve.encoder(1).shape
    (3, 2)
    """

    betas: Array
    rate: Array
    relevance: Array
    entropy: Array
    objective: Array
    n_clusters: Array
    converged: Array
    n_iter: int
    gamma: float
    information: float
    unit: str
    _solutions: list[Solution] = field(repr=False)
    _joint: Array = field(repr=False)
    _same: Array = field(repr=False)

    title = "Information-bottleneck curve"

    def encoder(self, index: int) -> Array:
        """Give the encoder P(T|X) at one β.

        Parameters
        ----------
        index
            A position in `betas`.

        Returns
        -------
        array
            A row for each row of the table, and a column for each cluster in use.
        """
        return self._solutions[index].encoder(self._joint)[self._same]

    def _columns(self) -> dict[str, list[Any]]:
        names = ("betas", "rate", "relevance", "entropy", "objective", "n_clusters", "converged")
        return {name: getattr(self, name).tolist() for name in names}

    def record(self) -> dict[str, Any]:
        return {"gamma": self.gamma, "unit": self.unit, "information": self.information, **self._columns()}

    def plot(self) -> "Figure":
        """Draw relevance against the cost that was minimised.

        Returns
        -------
        matplotlib.figure.Figure
            The curve, under the most that any encoder can keep.
        """
        from infobound.results.plots.information import curve_figure

        cost = (1 - self.gamma) * self.entropy + self.gamma * self.rate
        return curve_figure(self.betas, cost, self.relevance, self.information, self.gamma, self.unit)

    @property
    def statement(self) -> str:
        unconverged = int((~self.converged).sum())
        return (
            f"At γ = {self.gamma:g} and {len(self.betas):,} value(s) of β from {self.betas.min():g} to "
            f"{self.betas.max():g}, the encoders keep {self.relevance.min():.4g} to "
            f"{self.relevance.max():.4g} of the table's {self.information:.4g} {self.unit} about Y, at "
            f"rates of {self.rate.min():.4g} to {self.rate.max():.4g} {self.unit}"
            + (f" ({unconverged:,} did not converge: raise max_iter)" if unconverged else "")
            + f"; {ASSUMPTION}."
        )

    def sections(self) -> list[Section]:
        names = ("β", "rate", "relevance", "entropy", "objective", "clusters", "converged")
        rows = [dict(zip(names, row, strict=True)) for row in zip(*self._columns().values(), strict=True)]
        shown = rows[:: -(-len(rows) // 12)]
        title = "Encoders" if len(shown) == len(rows) else f"{len(shown)} of the {len(rows):,} encoders"
        return [Section("Information plane", figure=self.plot), Section(title, table=shown)]


def bottleneck_curve(
    joint: Any,
    betas: Any,
    gamma: float = 1.0,
    n_clusters: int | None = None,
    *,
    unit: str = "nats",
    restarts: int | None = None,
    tol: float | None = None,
    max_iter: int = 2000,
    rng: Seed = 0,
    progress: Progress = silent,
) -> Curve:
    """Trace the trade-off between the cost of a code T of X and the information that it keeps about Y.

    For each β, it minimises H(T) − γ H(T|X) − β I(T;Y) over encoders P(T|X).

    The table is taken as the true law, so the figures describe it and are not certificates. The search is
    local, so better encoders may exist.

    Parameters
    ----------
    joint
        A dense table of counts or probabilities, ``joint[x, y]``. A row of zeros is coded like the heaviest
        row.
    betas
        What a unit of information about Y is worth in cost: up to 10,000 values from 0 to 10⁹, in any order.
        They mean the same in either unit. Up to 1, the best encoder keeps nothing.
    gamma
        γ, from 0 to 1. At 1 the cost is the rate I(X;T): the classical bottleneck. At 0 it is the entropy
        H(T), and encoders are partitions: the deterministic bottleneck.
    n_clusters
        The most values that T may take; by default, as many as X. Set it past a few thousand rows.
    unit
        "nats" or "bits".
    restarts
        Fresh starts to try each time β falls by a factor of 1.6; by default more for smaller tables. Raise it
        when clusters are capped or γ < 1, and the last few percent matter.
    tol
        Stop when a step gains less than this share of the rate, or at γ = 0 moves at most 50 × ``tol`` of the
        rows. By default 2e-5, and tighter for tables under 1,400 cells.
    max_iter
        The most steps for one start at one β.
    rng
        The seed: a whole number or a NumPy generator. None draws one from the operating system.
    progress
        Called as ``progress(stage, done, total)`` while the work goes on.

    Returns
    -------
    Curve
        An encoder for each β, with its measures.

    Raises
    ------
    InputError
        If the input is bad, or rows × clusters is over 10⁸, or that times the columns is over 2 × 10⁹.

    Examples
    --------
    >>> import infobound as ib
    >>> curve = ib.bottleneck_curve([[0.45, 0.05], [0.05, 0.45]], [1.5, 100], unit="bits")
    >>> curve.rate.round(2).tolist(), curve.relevance.round(2).tolist()
    ([0.0, 1.0], [0.0, 0.53])
    """
    scale = nats_per(unit)
    values = as_floats([betas] if np.isscalar(betas) else betas, "betas", 1).astype(np.float64)
    if not 1 <= len(values) <= MAX_BETAS:
        raise InputError(f"betas must hold 1 to {MAX_BETAS:,} values, not {len(values):,}.")
    if len(outside := values[(values < 0) | (values > MAX_BETA)]):
        raise InputError(f"Each β must be from 0 to {MAX_BETA:g}, not {outside[0]:g}.")
    problem = IBProblem(joint, gamma, n_clusters, restarts, tol, max_iter, rng)
    rising, position = np.unique(values, return_inverse=True)
    if len(rising) * (problem.cap * len(problem.marginal) + len(problem.joint)) > 2 * MAX_ENCODER:
        raise InputError(
            f"The encoders for {len(rising):,} β would not fit in memory: use fewer β or clusters."
        )
    found = sweep(problem, rising, progress)
    solutions = [found[index] for index in position]
    entropy, rate, relevance = np.array([(s.entropy, s.rate, s.relevance) for s in solutions]).T / scale
    return Curve(
        betas=values,
        rate=rate,
        relevance=relevance,
        entropy=entropy,
        objective=(1 - problem.gamma) * entropy + problem.gamma * rate - values * relevance,
        n_clusters=np.array([len(solution.table) for solution in solutions]),
        converged=np.array([solution.converged for solution in solutions]),
        n_iter=problem.steps,
        gamma=problem.gamma,
        information=information(problem.joint) / scale,
        unit=unit,
        _solutions=solutions,
        _joint=problem.joint,
        _same=problem.same,
    )


def sweep(problem: IBProblem, betas: Array, progress: Progress) -> list[Solution]:
    """The best solution found for each of ``betas``, which are distinct and rising.

    The search runs downward: as β falls clusters merge, which the iteration does by itself, while a rising
    sweep never leaves the constant encoder. Now and then rivals are tried, and a winner is carried back up.
    """
    values: list[float] = betas.tolist()
    best = [problem.constant] * len(values)

    def offer(index: int, start: Solution) -> bool:
        found = problem.solve(start, values[index])
        if better := problem.beats(found, best[index], values[index]):
            best[index] = found
        return better

    start, due = problem.first(), np.inf
    # Up to β = 1 the constant encoder is optimal, as I(T;Y) ≤ I(X;T) ≤ H(T).
    for index in reversed(np.flatnonzero(betas > 1).tolist()):
        offer(index, start)
        holder, beta = best[index], values[index]
        if beta <= due or len(holder.table) == 1:
            best[index] = problem.challenge(holder, beta, thorough=due == np.inf)
            due = beta / _RIVAL_SPACING
        if best[index] is not holder:
            higher = index + 1
            while higher < len(values) and offer(higher, best[higher - 1]):
                higher += 1
        start = best[index]
        if len(start.table) == 1:  # What is not worth its rate here is not at any lower β.
            break
        progress("bottleneck", len(values) - index, len(values))
    progress("bottleneck", len(values), len(values))
    return _envelope(problem, values, best)


def _envelope(problem: IBProblem, betas: list[float], found: list[Solution]) -> list[Solution]:
    """Give each β the best of all the solutions, so that cost and relevance never fall as β rises."""
    costs = np.array([problem.cost(solution) for solution in found])
    relevances = np.array([solution.relevance for solution in found])
    chosen = []
    for at in range(0, len(betas), 256):
        chosen.extend((costs - np.outer(betas[at : at + 256], relevances)).argmin(axis=1).tolist())
    return [found[index] if beta > 1 else problem.constant for beta, index in zip(betas, chosen, strict=True)]
