"""Decoders of a single column, or of whole rows that recur."""

from dataclasses import replace

from infobound.data.checks import Array
from infobound.decoders.base import ColumnPlan, Plan, Problem
from infobound.decoders.smooth_plan import MAX_FITTED_ROWS, plan_smooth_column
from infobound.decoders.table_plan import column_values, plan_table
from infobound.decoders.targets import Target, repeats

MIN_MODEL_ROWS = 12


def plan_column(values: Array, ordered: bool, target: Target, test_rows: int) -> ColumnPlan:
    """A count table or, between two numbers on few enough rows to need it, a smooth law."""
    plans: list[ColumnPlan] = [plan_table(values, ordered, target, test_rows)]
    rows = target.rows
    if (
        ordered
        and target.kind == "numeric"
        and target.strata is None
        and 8 <= rows <= MAX_FITTED_ROWS - test_rows
    ):
        plans.append(plan_smooth_column(values, target, test_rows, plans[0].forecast.estimate))
    return max(plans, key=lambda plan: plan.merit)


def offer(problem: Problem, best: Plan | None) -> list[Plan]:
    t, target = problem.t, problem.target
    if t.shape[1] == 1 or len(t) < MIN_MODEL_ROWS:
        plan = plan_column(*column_values(t), target, problem.test_rows)
        return [replace(plan, conclusive=target.kind != "vector" or len(t) < MIN_MODEL_ROWS)]
    if not repeats(t):
        return []
    values = column_values(t)[0]
    table = plan_table(values, False, target, problem.test_rows)
    learnt = table.forecast.deficit < 0.01 * table.forecast.estimate or values.max() < len(t) / 200
    return [replace(table, conclusive=bool(learnt) and target.kind != "vector")]
