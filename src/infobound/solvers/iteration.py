"""The Blahut-Arimoto iteration for the generalised IB with γ > 0, at one β.

An encoder is held as logits[t, y], meaning q(t|x) ∝ exp(Σ_y p(y|x) logits[t, y]). The plain update sets
logits = (log p(t) + β log p(y|t)) / γ and never raises the objective. Any logits are a valid encoder, so the
update is extrapolated with momentum, and a step that does not help is taken back.
"""

from typing import NamedTuple

import numpy as np

from infobound.data.checks import Array
from infobound.data.compiled import compiled, reordered
from infobound.solvers.clusters import laws
from infobound.solvers.simd import exp, log, xlogx

_BLOCK = 64
_STEPS_BETWEEN_MERGES = 40


class RowBlocks(NamedTuple):
    """A joint law in blocks of rows that stay in the cache, padded with rows of no mass."""

    laws: Array
    """[block, y, x]"""
    mass: Array
    """[block, x]"""


def blocks_of(joint: Array) -> RowBlocks:
    size = min(_BLOCK, len(joint))
    padded = np.vstack([joint, np.zeros((-len(joint) % size, joint.shape[1]))])
    by_block = laws(padded).reshape(-1, size, joint.shape[1]).transpose(0, 2, 1)
    return RowBlocks(by_block.copy(order="C"), padded.sum(axis=1).reshape(-1, size))


@reordered
def _encode(blocks: RowBlocks, logits: Array) -> tuple[Array, float]:
    """The encoder's joint table of T and Y, and H(T|X)."""
    (clusters, width), size = logits.shape, blocks.mass.shape[1]
    table, part = np.zeros((clusters, width)), np.empty((clusters, width))
    scores, weighted = np.empty((clusters, size)), np.empty((width, size))
    top, total, mean = np.empty(size), np.empty(size), np.empty(size)
    noise = 0.0
    for block in range(len(blocks.mass)):
        np.dot(logits, blocks.laws[block], scores)
        for x in range(size):
            top[x], total[x], mean[x] = scores[0, x], 0.0, 0.0
        for t in range(clusters):
            for x in range(size):
                top[x] = max(top[x], scores[t, x])
        for t in range(clusters):
            for x in range(size):
                score = scores[t, x] - top[x]
                scores[t, x] = odds = exp(score)
                total[x] += odds
                mean[x] += odds * score
        for x in range(size):
            noise += blocks.mass[block, x] * (log(total[x]) - mean[x] / total[x])
            total[x] = blocks.mass[block, x] / total[x]
        for y in range(width):
            for x in range(size):
                weighted[y, x] = blocks.laws[block, y, x] * total[x]
        np.dot(scores, weighted.T, part)
        _add(table.reshape(-1), part.reshape(-1))
    return table, noise


@compiled
def _add(total: Array, part: Array) -> None:
    for at in range(len(total)):
        total[at] += part[at]


@reordered
def _update(table: Array, beta: float, gamma: float) -> tuple[Array, float, float]:
    """The plain update's logits, with the table's H(T) and H(T,Y)."""
    logits = np.empty(table.shape)
    cells, logs = table.reshape(-1), logits.reshape(-1)
    entropy = joint_entropy = 0.0
    for at in range(len(cells)):
        logs[at] = log(cells[at])
        joint_entropy -= cells[at] * logs[at]
    for t in range(len(table)):
        mass = 0.0
        for y in range(table.shape[1]):
            mass += table[t, y]
        log_mass = log(mass)
        entropy -= mass * log_mass
        # An empty cluster has no law; it must stay empty.
        shift = (1 - beta) * log_mass if mass > 1e-200 else 0.0
        for y in range(table.shape[1]):
            logits[t, y] = (beta * logits[t, y] + shift) / gamma
    return logits, entropy, joint_entropy


@reordered
def _merge(table: Array, reach: float) -> Array:
    """Drop empty clusters, and join those whose laws lie within ``reach`` in squared Hellinger distance."""
    clusters, width = table.shape
    roots, mass = np.empty((width, clusters)), np.zeros(clusters)
    for t in range(clusters):
        for y in range(width):
            mass[t] += table[t, y]
        for y in range(width):
            roots[y, t] = np.sqrt(table[t, y] / max(mass[t], 1e-200))
    merged, distance, count = np.zeros((clusters, width)), np.empty(clusters), 0
    for t in range(clusters - 1, -1, -1):
        if mass[t] < 1e-13:
            continue
        distance[: t + 1] = 0.0
        for y in range(width):
            root = roots[y, t]
            for u in range(t):
                distance[u] += (roots[y, u] - root) ** 2
        for u in range(t + 1):
            if distance[u] <= reach and mass[u] > 0:
                mass[u] = 0.0
                _add(merged[count], table[u])
        count += 1
    return merged[:count]


@compiled
def _smooth(table: Array, marginal: Array, share: float) -> Array:
    """A zero in p(y|t) would never grow again, so each law gets a trace of p(y)."""
    smooth = np.empty(table.shape)
    for t in range(len(table)):
        mass = 0.0
        for y in range(len(marginal)):
            mass += table[t, y]
        for y in range(len(marginal)):
            smooth[t, y] = max(table[t, y], share * mass * marginal[y])
    return smooth


@compiled
def relax(
    blocks: RowBlocks, marginal: Array, table: Array, beta: float, gamma: float, tol: float, steps: int
) -> tuple[Array, Array, float, float, float, bool, int]:
    """Iterate from the clusters in ``table`` until a step gains less than ``tol`` times the rate.

    Returns the logits, their table, H(T), I(X;T), I(T;Y), whether it converged, and the ``steps`` left.
    """
    label_entropy = 0.0
    for y in range(len(marginal)):
        label_entropy -= xlogx(marginal[y])
    reach = np.sqrt(tol) / beta
    table = _smooth(table, marginal, 1e-9)
    while True:
        trial = plain = logits = _update(table, beta, gamma)[0]
        best, entropy, rate, relevance = np.inf, 0.0, 0.0, 0.0
        run, converged = 0, False
        for _ in range(min(steps, _STEPS_BETWEEN_MERGES)):
            steps -= 1
            new_table, noise = _encode(blocks, trial)
            update, new_entropy, joint_entropy = _update(new_table, beta, gamma)
            new_relevance = new_entropy + label_entropy - joint_entropy
            objective = new_entropy - gamma * noise - beta * new_relevance
            if objective > best and run > 2:
                trial, run = plain, 1
                continue
            gain, best = best - objective, objective
            logits, table = trial, new_table
            entropy, rate, relevance = new_entropy, new_entropy - noise, new_relevance
            converged = gain <= tol * max(rate, 1e-3)
            if converged:
                break
            momentum, trial = max(run - 1, 0) / (run + 1), np.empty(update.shape)
            for t in range(len(update)):
                for y in range(len(marginal)):
                    trial[t, y] = update[t, y] + momentum * (update[t, y] - plain[t, y])
            plain, run = update, run + 1
        merged = _merge(table, reach)
        if steps <= 0 or (converged and len(merged) == len(table)):
            return logits, table, max(entropy, 0.0), max(rate, 0.0), max(relevance, 0.0), converged, steps
        table = merged
