"""The cheapest encoder of a joint table that keeps a given amount about Y."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.measures.plugin import entropy, information
from infobound.measures.units import nats_per
from infobound.metrics.requirement import Requirement
from infobound.results.base import Result
from infobound.solvers.clusters import merge_tree, one_hot
from infobound.solvers.curve import ASSUMPTION, sweep
from infobound.solvers.problem import MAX_BETA, IBProblem, Solution

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class FloorSolution(Result):
    """The cheapest encoder that `solve_floor` found. Its measures describe the table, and not new rows.

    Attributes
    ----------
    encoder
        P(T|X): a row for each row of the table, and a column for each cluster.
    rate
        I(X;T).
    relevance
        I(T;Y). It is at least the floor, to within 1e-12 nats of rounding.
    entropy
        H(T).
    floor
        As a number.
    information
        The table's I(X;Y).
    beta
        The β at which the curve crosses the floor.
    gamma
        γ.
    converged
        Whether the iteration at that β stopped before ``max_iter``.
    n_iter
        Steps taken in all, over every β and start.
    unit
        That of every measure.

    Examples
    --------
    >>> import infobound as ib
    >>> found = ib.solve_floor([[9, 1], [8, 2], [1, 9]], "90%", gamma=0)
    >>> found.encoder.shape, bool(found.relevance >= found.floor)
    ((3, 2), True)
    """

    encoder: Array
    rate: float
    relevance: float
    entropy: float
    floor: float
    information: float
    beta: float
    gamma: float
    converged: bool
    n_iter: int
    unit: str

    title = "Cheapest encoder above a floor"

    def record(self) -> dict[str, Any]:
        return {**vars(self), "encoder": self.encoder.tolist()}

    @property
    def statement(self) -> str:
        return (
            f"An encoder with {self.encoder.shape[1]:,} cluster(s) keeps {self.relevance:.4g} of the table's "
            f"{self.information:.4g} {self.unit} about Y (the floor is {self.floor:.4g}) at a rate of "
            f"{self.rate:.4g} {self.unit}; {ASSUMPTION}."
        )


def floor_in_nats(floor: float | str, total: float, unit: str) -> float:
    """A floor given as a number in ``unit``, or as a percentage of the table's ``total`` nats."""
    scale = nats_per(unit)
    wanted = Requirement.of(floor, unit)
    asked = wanted.share * total / scale if wanted.share else wanted.floor
    if asked is None:
        raise InputError("A floor is needed: a positive number, or a percentage such as '90%'.")
    nats = asked * scale
    if nats > total + _ROUNDING:
        raise InputError(f"The floor {floor} is above the {total / scale:.6g} {unit} that the table holds.")
    return min(nats, total)


def _bracket(
    problem: IBProblem, floor: float, total: float, progress: Progress
) -> tuple[Solution, Solution, float]:
    """Solutions just under and just over the floor, and the β between them. The second may fall short."""
    top = min(MAX_BETA, 1e3 * entropy(problem.joint.sum(axis=1)) / total)
    betas = np.geomspace(1, top, round(4 * np.log(top)))
    found = sweep(problem, betas, progress)
    over = next((index for index, s in enumerate(found) if s.relevance >= floor - _ROUNDING), None)
    if over is None:
        return found[-1], max(problem.first(), found[-1], key=lambda s: s.relevance), top
    lower, upper, low, high = found[over - 1], found[over], betas[over - 1], betas[over]
    for step in range(20):
        beta = float(low + high) / 2
        both = (problem.solve(start, beta) for start in (lower, upper, found[over]))
        middle = min(both, key=lambda s: problem.objective(s, beta))
        if step < 3:
            middle = problem.challenge(middle, beta, thorough=step == 0)
        if middle.relevance >= floor - _ROUNDING:
            upper, high = middle, beta
        else:
            lower, low = middle, beta
        if upper.relevance - floor < problem.tol * total:
            break
    return lower, upper, float(high)


def _dilute(joint: Array, encoder: Array, floor: float) -> Array:
    """Mix the encoder with its own marginal until only the floor is left."""
    table = encoder.T @ joint
    independent = np.outer(table.sum(axis=1), table.sum(axis=0))
    low, high = 0.0, 1.0
    for _ in range(45):
        share = (low + high) / 2
        kept = information(share * table + (1 - share) * independent)
        low, high = (low, share) if kept >= floor else (share, high)
    return high * encoder + (1 - high) * table.sum(axis=1)


def _encoders(
    problem: IBProblem, lower: Solution, upper: Solution, floor: float, limit: float
) -> Iterator[Array]:
    """Encoders that meet the floor. Where the curve jumps over it, no β gives the cheapest."""
    encoder = upper.encoder(problem.joint)
    tree = merge_tree(upper.table)
    merges = int(np.searchsorted(np.cumsum(tree.costs), upper.relevance - floor + _ROUNDING))
    groups = tree.cut(len(upper.table) - merges)
    merged = encoder @ one_hot(groups, groups.max() + 1)
    yield merged
    if problem.gamma == 0:
        return
    floor += _ROUNDING / 10
    yield _dilute(problem.joint, merged, floor)
    yield _dilute(problem.joint, encoder, floor)
    if lower.relevance < floor < upper.relevance and len(lower.table) + len(upper.table) <= limit:
        # Toss a coin between two encoders and tell T the outcome: rate and relevance both mix linearly.
        share = (floor - lower.relevance) / (upper.relevance - lower.relevance)
        yield np.hstack([share * encoder, (1 - share) * lower.encoder(problem.joint)])


def _measured(joint: Array, encoder: Array) -> Solution:
    """With P(T|X) itself as its code."""
    table = encoder.T @ joint
    spread = entropy(table.sum(axis=1))
    rate = max(0.0, spread - float(joint.sum(axis=1) @ entr(encoder).sum(axis=1)))
    return Solution(encoder, table, spread, rate, information(table), True)


def solve_floor(
    joint: Any,
    floor: float | str,
    gamma: float = 1.0,
    n_clusters: int | None = None,
    *,
    unit: str = "nats",
    restarts: int | None = None,
    tol: float | None = None,
    max_iter: int = 2000,
    rng: Seed = 0,
    progress: Progress = silent,
) -> FloorSolution:
    """Find the cheapest encoder of a joint table that keeps a given amount about Y.

    It minimises H(T) − γ H(T|X) over encoders P(T|X), subject to I(T;Y) ≥ ``floor``. Where the curve jumps
    over the floor, it mixes the encoders at the two ends, adds noise to the upper one or merges its clusters;
    at γ = 0 it only merges.

    The table is taken as the true law, so the figures describe it and are not certificates. The search is
    local, so better encoders may exist.

    Parameters
    ----------
    joint
        A dense table of counts or probabilities, ``joint[x, y]``. A row of zeros is coded like the heaviest
        row.
    floor
        An amount in ``unit``, or a percentage of the table's I(X;Y), such as "90%".
    gamma
        γ, from 0 to 1. At 1 the cost is the rate I(X;T): the classical bottleneck. At 0 it is the entropy
        H(T), and encoders are partitions: the deterministic bottleneck.
    n_clusters
        The most values that T may take. By default there is no cap; set one past a few thousand rows.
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
    FloorSolution
        The encoder, with its measures.

    Raises
    ------
    InputError
        If the floor is above I(X;Y), or no encoder with ``n_clusters`` was found to reach it. The limits are
        those of `bottleneck_curve`.

    Examples
    --------
    >>> import infobound as ib
    >>> parity = [[1, 0], [0, 1], [1, 0], [0, 1]]
    >>> round(ib.solve_floor(parity, 0.25).rate, 6)
    0.25
    """
    scale = nats_per(unit)
    problem = IBProblem(joint, gamma, n_clusters, restarts, tol, max_iter, rng)
    total = information(problem.joint)
    target = floor_in_nats(floor, total, unit)
    if target <= _ROUNDING:
        lower, upper, beta = problem.constant, problem.constant, 0.0
    else:
        lower, upper, beta = _bracket(problem, target, total, progress)
    if upper.relevance < target - _ROUNDING:
        raise InputError(
            f"The best encoder found with {n_clusters} clusters keeps {upper.relevance / scale:.6g} {unit}, "
            f"under the floor of {target / scale:.6g}: raise n_clusters or lower the floor."
        )
    encoders = _encoders(problem, lower, upper, target, n_clusters or np.inf)
    best = _measured(problem.joint, next(encoders))
    for rival in (_measured(problem.joint, encoder) for encoder in encoders):
        # Later encoders are less plain, so they must be cheaper, and clearly so if they add clusters.
        margin = 1e-4 if len(rival.table) > len(upper.table) else max(1e-7, problem.tol)
        if problem.cost(rival) < problem.cost(best) * (1 - margin):
            best = rival
    return FloorSolution(
        encoder=best.code[problem.same],
        rate=best.rate / scale,
        relevance=best.relevance / scale,
        entropy=best.entropy / scale,
        floor=target / scale,
        information=total / scale,
        beta=beta,
        gamma=problem.gamma,
        converged=upper.converged,
        n_iter=problem.steps,
        unit=unit,
    )
