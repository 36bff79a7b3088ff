"""I(T;Y), the information that a code keeps about a label."""

import math

import numpy as np
import pandas as pd

from infobound.betting.games import Evidence
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.decoders.plans import Plan
from infobound.decoders.row_games import plan_given
from infobound.decoders.targets import Target
from infobound.metrics.base import Candidate, Metric
from infobound.metrics.requirement import Requirement


class MutualInformation(Metric):
    def _rows(self, candidate: Candidate, part: Part) -> tuple[pd.DataFrame, Array]:
        """What the decoder reads, and the labels that it decodes."""
        own = candidate.decoding(part)
        if own is None:
            return candidate.codes(part), self.labels.on(part)
        return pd.DataFrame(own.likelihoods), self.labels.on(part) if own.levels is None else own.levels

    def prepare(self, candidate: Candidate) -> Plan:
        rank = self.task.rank
        own = candidate.decoding(rank)
        if own is None:
            return self.task.method.plan(candidate.codes(rank), self.labels.target(rank), self.task.test_rows)
        self.task.method.require_betting("a candidate's own likelihoods")
        levels = self.labels.on(rank) if own.levels is None else own.levels
        return plan_given(own.likelihoods, Target("class", levels, rank.streams))

    def evidence(self, prepared: Plan, candidate: Candidate, test: Part) -> Evidence:
        rank = self.task.rank
        codes, labels = zip(self._rows(candidate, rank), self._rows(candidate, test), strict=True)
        game = prepared.game(pd.concat(codes, ignore_index=True), np.concatenate(labels), None, len(rank))
        return self.task.method.evidence(game)

    def obstacle(self, requirement: Requirement, test: Part) -> str | None:
        if self.labels.kind != "class" or requirement.floor is None:
            return None
        classes = max(len(self.labels.examples), int(self.labels.on(test).max()) + 1)
        most = math.log(classes) / requirement.size
        if requirement.floor <= most:
            return None
        label = f"{classes} classes" if classes > 1 else "one class"
        hint = f" Did you mean {requirement.floor:g}%?" if 10 <= requirement.floor <= 100 else ""
        return (
            f"{requirement} is out of reach, since a label with {label} holds at most "
            f"{requirement.amount(most)}.{hint}"
        )
