"""I(T;Y), the information that a code keeps about a label."""

import math

import numpy as np
import pandas as pd

from infobound.betting.games import Evidence
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.decoders.base import Plan, Sequenced
from infobound.decoders.row_games import GivenPlan, plan_given
from infobound.decoders.targets import Labels, Target
from infobound.measures.plugin import entropy
from infobound.metrics.base import Candidate, Metric, Reading
from infobound.metrics.requirement import Requirement

_NEAR_CEILING = 0.85
"""Of the entropy of its levels. A candidate's own decoder that finds so much leaves little to another."""


def _own(candidate: Candidate, labels: Labels, part: Part) -> tuple[pd.DataFrame, Array]:
    """The likelihoods from the candidate's own decoder, and the levels that they are of."""
    own = candidate.decoding(part)
    assert own is not None
    return pd.DataFrame(own.likelihoods), labels.on(part) if own.levels is None else own.levels


def _shared(candidate: Candidate, labels: Labels, part: Part) -> tuple[pd.DataFrame, Array]:
    """What a shared decoder reads, and the labels that it decodes."""
    codes = candidate.codes(part)
    reading = candidate.reading(part) if codes is None else Reading(codes, labels)
    assert reading is not None
    return reading.codes, reading.labels.on(part)


def sequenced(plan: Plan, candidate: Candidate, labels: Labels, rank: Part, test: Part) -> Sequenced:
    """The rows as that plan reads them."""
    read = _own if isinstance(plan, GivenPlan) else _shared
    codes, values = zip(read(candidate, labels, rank), read(candidate, labels, test), strict=True)
    weights = None if rank.weights is None or test.weights is None else np.append(rank.weights, test.weights)
    return Sequenced(pd.concat(codes, ignore_index=True), np.concatenate(values), len(rank), weights=weights)


def constant_label(labels: Labels) -> str | None:
    first = labels.frame.iloc[0]
    if (labels.values != labels.values[0]).any() or (labels.frame != first).any(axis=None):
        return None
    return f"{labels.name} is {first.iloc[0]} in every row, so there is nothing to keep."


class MutualInformation(Metric):
    keeps_learning = True

    def prepare(self, candidate: Candidate) -> Plan:
        rank, method = self.task.rank, self.task.method
        if rank.weights is not None:
            method.require_betting("sampling weights")
        if (codes := candidate.codes(rank)) is not None:
            return method.plan(codes, self.labels.target(rank), self.task.test_rows)
        method.require_betting("a candidate's own likelihoods")
        likelihoods, levels = _own(candidate, self.labels, rank)
        own = plan_given(
            likelihoods.to_numpy()[:, 0], Target("class", levels, rank.streams, weights=rank.weights)
        )
        # A number's own levels are few, so their entropy says nothing of what is left.
        ceiling = math.inf if self.labels.kind == "numeric" else entropy(np.bincount(levels, rank.weights))
        if own.merit >= _NEAR_CEILING * ceiling or (reading := candidate.reading(rank)) is None:
            return own
        shared = method.plan(reading.codes, reading.labels.target(rank), self.task.test_rows)
        return shared if shared.forecast.estimate > own.merit else own

    def evidence(self, prepared: Plan, candidate: Candidate, test: Part) -> Evidence:
        return self.task.method.evidence(
            prepared.game(sequenced(prepared, candidate, self.labels, self.task.rank, test))
        )

    def inner(self, level: float) -> float:
        return level * self.requirement.size

    def outer(self, value: float) -> float:
        return value / self.requirement.size

    def obstacle(self, requirement: Requirement) -> str | None:
        if self.labels.kind != "class" or requirement.floor is None:
            return constant_label(self.labels)
        if requirement.floor <= self.outer(math.log(len(self.labels.examples))):
            return None
        classes = len(self.labels.frame.drop_duplicates())
        most = self.outer(math.log(classes))
        if classes == 1 or requirement.floor <= most:
            return constant_label(self.labels)
        hint = f" Did you mean {requirement.floor:g}%?" if 10 <= requirement.floor <= 100 else ""
        return (
            f"{requirement} is out of reach, since a label with {classes} classes holds at most "
            f"{requirement.amount(most)}.{hint}"
        )
