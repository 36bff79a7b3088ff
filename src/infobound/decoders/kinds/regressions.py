"""A numeric label, from regressions of its level and of its spread."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from infobound.betting.games import Game
from infobound.data.checks import Array
from infobound.decoders.base import Plan, Problem, Sequenced
from infobound.decoders.models.tabular import Predictor, cross_fit, normal_scores
from infobound.decoders.smooth_plan import plan_smooth_number
from infobound.decoders.table_plan import TablePlan, plan_table
from infobound.decoders.targets import Target


@dataclass(frozen=True)
class RegressionPlan(Plan):
    """Regress first, then count the binned prediction against the binned label."""

    predictor: Predictor
    held_out: Array
    table: TablePlan

    def _regressed(self, rows: Sequenced) -> Sequenced:
        predicted = self.predictor.predict(rows.inputs.iloc[rows.pilot :])
        return replace(rows, t=pd.DataFrame(np.concatenate([self.held_out, predicted])))

    def likelihoods(self, rows: Sequenced) -> Array:
        return self.table.likelihoods(self._regressed(rows))

    def game(self, rows: Sequenced) -> Game:
        return self.table.game(self._regressed(rows))


def _predict(predictors: list[Predictor], inputs: pd.DataFrame) -> Array:
    return np.column_stack([predictor.predict(inputs) for predictor in predictors])


def offer(problem: Problem, best: Plan | None) -> list[Plan]:
    target: Target = problem.target
    if target.kind != "numeric":
        return []
    regress = partial(cross_fit, problem.inputs, classes=None, fold=target.fold, weights=target.weights)
    ranks = normal_scores(target.values)
    level = regress(ranks)
    misses = np.sqrt(np.abs(ranks - level[1]))  # The root makes them nearly normal.
    spread = regress(misses)
    spread_varies = np.square(misses - spread[1]).sum() < misses.var() * (len(misses) - 4)
    fits = [level, spread] if spread_varies else [level]
    plans: list[Plan] = []
    for predictor, held_out in fits:
        table = plan_table(held_out, True, target, problem.test_rows)
        plans.append(
            RegressionPlan(table.quantiser, table.ratios, table.forecast, predictor, held_out, table)
        )
    read = partial(_predict, [predictor for predictor, _ in fits])
    scores = np.column_stack([held_out for _, held_out in fits])
    found = max(plan.forecast.estimate for plan in plans)
    return [*plans, plan_smooth_number(read, scores, target, problem.test_rows, found)]
