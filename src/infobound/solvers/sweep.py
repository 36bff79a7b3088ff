"""The search over a list of β.

It runs downward: as β falls clusters merge, which the iteration does by itself, while a rising sweep never
leaves the constant encoder. Now and then rivals are tried, and one that wins is carried back up.
"""

import numpy as np

from infobound.data.checks import Array
from infobound.data.parallel import Progress
from infobound.solvers.problem import Problem, Solution

_RIVAL_SPACING = 1.6
"""Rivals are tried each time β has fallen by this factor."""


def sweep(problem: Problem, betas: Array, progress: Progress) -> list[Solution]:
    """The best solution found for each of ``betas``, which are distinct and rising."""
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


def _envelope(problem: Problem, betas: list[float], found: list[Solution]) -> list[Solution]:
    """Give each β the best of all the solutions, so that cost and relevance never fall as β rises."""
    costs = np.array([problem.cost(solution) for solution in found])
    relevances = np.array([solution.relevance for solution in found])
    chosen = []
    for at in range(0, len(betas), 256):
        chosen.extend((costs - np.outer(betas[at : at + 256], relevances)).argmin(axis=1).tolist())
    return [found[index] if beta > 1 else problem.constant for beta, index in zip(betas, chosen, strict=True)]
