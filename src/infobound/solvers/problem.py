"""One generalised IB problem, min H(T) − γ H(T|X) − β I(T;Y), and the local solvers for it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from infobound.data.checks import Array, check_count, check_range
from infobound.data.errors import InputError
from infobound.data.streams import Seed, Streams
from infobound.measures.plugin import as_weights
from infobound.solvers.clusters import equal_laws, laws, log, one_hot, pool, renumber
from infobound.solvers.iteration import blocks_of, relax
from infobound.solvers.moves import dense_rows, descend, measure, move_rows, tally
from infobound.solvers.partitions import nearest

MAX_ENCODER = 10**8
"""Of rows × clusters."""
MAX_WORK = 2 * 10**9
"""Of rows × clusters × labels, the cost of one step."""
MAX_BETA = 1e9

_SOFT_EFFORT, _HARD_EFFORT = 4_000, 100_000
"""Rows × clusters × labels to spend on each round of default restarts, at γ = 1 and below it."""


class Solution(NamedTuple):
    code: Array
    """A cluster for each row, or the logits of a soft encoder."""
    table: Array
    """The joint law of T and Y."""
    entropy: float
    rate: float
    relevance: float
    converged: bool

    def encoder(self, joint: Array) -> Array:
        if self.code.ndim == 1:
            return one_hot(self.code, len(self.table))
        return softmax(laws(joint) @ self.code.T, axis=1)


class IBProblem:
    """Checked inputs, with equal p(y|x) joined: row x of the input is row ``same[x]`` of ``joint``."""

    def __init__(
        self,
        joint: Any,
        gamma: float,
        n_clusters: int | None,
        restarts: int | None,
        tol: float | None,
        max_iter: int,
        rng: Seed,
    ) -> None:
        self.gamma = check_range(gamma, "gamma", 0, 1)
        self.max_iter = check_count(max_iter, "max_iter")
        self.restarts = None if restarts is None else check_count(restarts, "restarts", 0)
        if hasattr(joint, "toarray"):
            raise InputError("The joint table is sparse: pass joint.toarray(), or use SequentialIB.")
        weights = as_weights(joint, "The joint table", 2)
        weights /= weights.max()
        self.same = equal_laws(weights)
        self.joint = pool(weights / weights.sum(), self.same)
        rows, labels = self.joint.shape
        self.cap = rows if n_clusters is None else min(rows, check_count(n_clusters, "n_clusters"))
        if (cells := len(weights) * self.cap) > MAX_ENCODER or cells * labels > MAX_WORK:
            raise InputError(
                f"{len(weights):,} rows, {self.cap:,} clusters and {labels:,} labels are past the limits of "
                f"{MAX_ENCODER:.0e} rows × clusters and {MAX_WORK:.0e} with the labels: "
                "set a smaller n_clusters."
            )
        self.tol = min(2e-5, 1e-11 * self.joint.size**2) if tol is None else check_range(tol, "tol", 0, 1)
        self.rng = Streams.of(rng)("bottleneck")
        self.steps = 0
        self.marginal = self.joint.sum(axis=0)
        self.constant = Solution(np.zeros(rows, np.intp), self.marginal[None], 0.0, 0.0, 0.0, True)
        self._cumulative_mass = np.cumsum(self.joint.sum(axis=1))[:-1]
        self._rows, self._blocks = dense_rows(self.joint), blocks_of(self.joint)

    def cost(self, solution: Solution) -> float:
        """H(T) − γ H(T|X)."""
        return (1 - self.gamma) * solution.entropy + self.gamma * solution.rate

    def objective(self, solution: Solution, beta: float) -> float:
        return self.cost(solution) - beta * solution.relevance

    def beats(self, rival: Solution, solution: Solution, beta: float) -> bool:
        """Whether ``rival`` is better by more than stopping early or rounding can explain."""
        margin = 20 * self.tol * solution.rate * (self.gamma > 0) + 1e-14 * beta
        return self.objective(rival, beta) < self.objective(solution, beta) - margin

    def _hard(self, labels: Array, table: Array, converged: bool) -> Solution:
        entropy, relevance = measure(table)
        return Solution(labels, table[:-1].T.copy(), entropy, entropy, relevance, converged)

    def _descend(self, labels: Array, beta: float) -> Solution:
        labels, enough = labels.copy(), int(50 * self.tol * len(labels))
        table, converged, left = descend(self._rows, labels, self.cap, 1 / beta, self.max_iter, enough)
        self.steps += self.max_iter - left
        return self._hard(labels, table, converged)

    def _relax(self, table: Array, beta: float) -> Solution:
        # Below this γ the encoder is hard to within rounding, and the logits would overflow.
        gamma = max(self.gamma, 1e-100)
        found = relax(self._blocks, self.marginal, table, beta, gamma, self.tol, self.max_iter)
        self.steps += self.max_iter - found[-1]
        return Solution(*found[:-1])

    def solve(self, start: Solution, beta: float) -> Solution:
        """The local optimum at ``beta`` that ``start`` leads to."""
        if self.gamma == 0:
            return self._descend(start.code, beta)
        solution = self._relax(start.table, beta)
        if self.gamma == 1:
            return solution
        # Below γ = 1 clusters harden, and then the iteration does not merge them even where that pays.
        clusters = len(solution.table)
        groups = np.arange(clusters)
        if move_rows(dense_rows(solution.table), groups, clusters, (1 - self.gamma**2) / beta, 1, 0)[1]:
            merged = self._relax(pool(solution.table, renumber(groups)), beta)
            return min(solution, merged, key=lambda found: self.objective(found, beta))
        return solution

    def first(self) -> Solution:
        """Where to start at a high β: every row apart, or a random local maximum of I(T;Y) under the cap."""
        rows = len(self.joint)
        labels = np.arange(rows)
        if self.cap < rows:
            labels = self.rng.permutation(rows) % self.cap
            move_rows(self._rows, labels, self.cap, 0.0, 30, rows // 50)
        return self._hard(labels, tally(self._rows, labels, self.cap), True)

    def _from_clusters(self, table: Array, beta: float, harden: bool) -> Solution:
        """Hardening first moves single rows exactly, which escapes traps that hold the soft iteration."""
        if self.gamma > 0 and not harden:
            return self.solve(self.constant._replace(table=table), beta)
        hard = self._descend(nearest(self.joint, log(laws(table))), beta)
        return hard if self.gamma == 0 else self.solve(hard, beta)

    def _split(self, table: Array) -> Array:
        """Halve the heaviest clusters in random directions, up to the cap."""
        chosen = np.argsort(-table.sum(axis=1))[: self.cap - len(table)]
        halves = np.zeros_like(table)
        halves[chosen] = table[chosen] * self.rng.uniform(0.3, 0.7, (len(chosen), table.shape[1]))
        return np.vstack([table - halves, halves[chosen]])

    def _reseed(self, table: Array, restart: int) -> Array:
        """In turn: all new clusters; one cluster replaced; all new and one more; one dropped; one added."""
        clusters = len(table)
        kept, more = ((0, 0), (clusters - 1, 0), (0, 1), (clusters - 1, -1), (clusters, 1))[restart % 5]
        size = min(max(clusters + more, 2), self.cap)
        kept = min(kept, size - (more >= 0))
        rows = np.searchsorted(self._cumulative_mass, self.rng.random(size - kept))
        seeds = (0.8 * laws(self.joint[rows]) + 0.2 * self.marginal) / size
        return np.concatenate([table[self.rng.permutation(clusters)[:kept]], seeds])

    def challenge(self, solution: Solution, beta: float, thorough: bool) -> Solution:
        """``solution``, or a clearly better local optimum found by splitting or reseeding its clusters."""
        clusters, capped = len(solution.table), self.cap < len(self.joint)
        restarts = self.restarts
        if restarts is None:
            work = self.joint.size * min(clusters + 1, self.cap)
            most = 5 if self.gamma in (0, 1) else 15
            restarts = min(most, (_SOFT_EFFORT if self.gamma == 1 else _HARD_EFFORT) // work)
            restarts = 4 * restarts + 4 * capped if thorough else restarts
        for restart in range(-1 if capped and clusters < self.cap else 0, restarts):
            table = self._split(solution.table) if restart < 0 else self._reseed(solution.table, restart)
            rival = self._from_clusters(table, beta, harden=restart % 5 == 2)
            if self.beats(rival, solution, beta):
                solution = rival
        return solution
