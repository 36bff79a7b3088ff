"""A model's segments as SQL, with the rounding of `transform`, so that both give a row the same code."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from infobound.compression.families.given import GivenModel
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Column
from infobound.decoders.calibration import single_score
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.tabular import Predictor
from infobound.files.sql import SqlWriter, double_literal, rounded_to_single, summed

if TYPE_CHECKING:
    from infobound.decoders.boosting.forest import Forest

MAX_TERMS = 200_000
"""Of tree nodes or weights. Databases take minutes to parse more."""
_MISSING = -1
_LARGEST_SINGLE = 3e38
_REACH = 8
"""Standard deviations, beyond which a `Standardiser` clips a number."""

Outputs = Callable[[Sequence[str]], list[str]]
"""From the names of a model's inputs to an expression for each of its outputs."""


def _check_size(terms: int) -> None:
    if terms > MAX_TERMS:
        raise InputError(
            f"This model has {terms:,} terms, and SQL is written for at most {MAX_TERMS:,}: use apply, or "
            "compress by rules."
        )


def _input(column: Column, levels: Sequence[int], writer: SqlWriter) -> str:
    """A number, or a level's position. Any level but the listed ones counts as new."""
    if column.kind != "category":
        return writer.number(column)
    cases = [f"WHEN {writer.among(column, [column.levels[at]])} THEN {at}" for at in levels]
    cases = [f"WHEN {writer.is_missing(column)} THEN {_MISSING}", *cases]
    return f"CASE {' '.join(cases)} ELSE {len(column.levels)} END"


def _compared(value: str, edge: float, at_least: bool) -> str:
    if math.isfinite(edge):
        return f"{value} {'>=' if at_least else '<'} {double_literal(edge)}"
    # Only trees of format 1 have such edges. NaN is one that no number reaches.
    reached = (
        f"{value} > {np.finfo(float).max}" if edge > 0 else f"{value} {'=' if edge < 0 else '<>'} {value}"
    )
    return reached if at_least else f"NOT ({reached})"


def _in_bins(value: str, chosen: Array, edges: Array) -> str:
    """Whether a number is in one of the ``chosen`` bins, the first of which is for a gap."""
    tests = [f"{value} IS NULL"] * bool(chosen[0])
    for first, after in np.flatnonzero(np.diff(chosen[1:], prepend=False, append=False)).reshape(-1, 2):
        ends = [_compared(value, edges[first - 1], True)] if first else []
        ends += [_compared(value, edges[after - 1], False)] if after <= len(edges) else []
        tests.append(" AND ".join(ends) or f"{value} IS NOT NULL")
    return " OR ".join(tests) or "FALSE"


def _in_levels(value: str, chosen: Array) -> str:
    """Whether a category is in one of the ``chosen`` bins. Levels that go with new ones are not listed."""
    listed = ", ".join(str(at + _MISSING) for at in np.flatnonzero(chosen != chosen[-1]))
    return (
        f"{value} {'NOT IN' if chosen[-1] else 'IN'} ({listed})" if listed else str(bool(chosen[-1])).upper()
    )


def _forest(forest: "Forest", writer: SqlWriter) -> tuple[dict[int, list[int]], Outputs]:
    """The columns that the trees read, each with the levels that they tell from new ones; and the margins."""
    nodes, bins, counts = forest.nodes, forest.bins, forest.bins.counts.tolist()
    left, columns, starts, bits = (
        nodes.left.tolist(),
        nodes.column.tolist(),
        nodes.side_starts.tolist(),
        nodes.sides.tobytes(),
    )
    splits: dict[int, tuple[int, bytes]] = {}
    waiting = nodes.roots.tolist()
    while waiting:
        if left[node := waiting.pop()] != node:
            column, start = columns[node], starts[node]
            splits[node] = column, bits[start : start + (counts[column] + 7) // 8]
            waiting += [left[node], left[node] + 1]
    _check_size(2 * len(splits) + len(nodes.roots))
    goes_right = {
        split: np.unpackbits(np.frombuffer(split[1], np.uint8), count=counts[split[0]], bitorder="little") > 0
        for split in dict.fromkeys(splits.values())
    }
    told_apart: dict[int, Array] = {}
    for (column, _), right in goes_right.items():
        told_apart[column] = told_apart.get(column, False) | (right[1:] != right[-1])
    read = {column: np.flatnonzero(told_apart[column]).tolist() for column in sorted(told_apart)}

    def margins(inputs: Sequence[str]) -> list[str]:
        names = dict(zip(read, inputs, strict=True))

        @cache
        def test(split: tuple[int, bytes], right: bool) -> str:
            column, chosen = split[0], goes_right[split] == right
            if bins.levels[column]:
                return _in_levels(names[column], chosen)
            return _in_bins(
                names[column], chosen, bins.edges[bins.edge_starts[column] : bins.edge_starts[column + 1]]
            )

        def branch(node: int) -> tuple[str, int]:
            """A subtree and its nesting, which stays low because the deeper side continues the CASE."""
            if node not in splits:
                return double_literal(nodes.value[node]), 0
            sides = [branch(left[node]), branch(left[node] + 1)]
            right = sides[1][1] < sides[0][1]
            (shallow, nesting), (rest, deepest) = sides[right], sides[not right]
            rest = rest.removeprefix("CASE ") if deepest else f"ELSE {rest} END"
            return f"CASE WHEN {test(splits[node], right)} THEN {shallow} {rest}", max(nesting + 1, deepest)

        trees, outputs = [branch(root)[0] for root in nodes.roots.tolist()], len(forest.base)
        return [
            writer.single_sum([double_literal(base), *trees[output::outputs]])
            for output, base in enumerate(forest.base)
        ]

    return read, margins


def _linear(model: Linear, columns: Sequence[Column], writer: SqlWriter) -> tuple[list[str], Outputs]:
    """The inputs, with numbers standardised, and the scores. Two classes get their log odds."""
    scaling, weights, intercept = model.standardiser, model.weights, model.intercept
    if len(intercept) == 2:
        weights, intercept = np.diff(weights), np.diff(intercept)
    _check_size(weights.size)
    inputs: list[str] = []
    rows: list[int | dict[int, int]] = []  # For each input: its row of the weights, or that of each level.
    for row, (at, centre, scale) in enumerate(
        zip(scaling.numbers, scaling.centre, scaling.scale, strict=True)
    ):
        if np.isfinite(scale):
            value = writer.number(columns[at])
            low, high = (double_literal(centre + side * _REACH * scale) for side in (-1, 1))
            scaled = f"COALESCE(({value} - {double_literal(centre)}) / {double_literal(scale)}, 0)"
            ends = f"WHEN {value} < {low} THEN {-_REACH} WHEN {value} > {high} THEN {_REACH}"
            inputs.append(f"CASE {ends} ELSE {scaled} END")
            rows.append(row)
    flags: dict[int, dict[int, int]] = {}
    for row, (at, level) in enumerate(scaling.flagged.tolist(), len(scaling.numbers)):
        flags.setdefault(at, {})[level] = row
    for at, levels in flags.items():
        gap = (
            f"CASE WHEN {writer.number(columns[at])} IS NULL THEN {_MISSING} END"
            if columns[at].kind != "category"
            else ""
        )
        inputs.append(gap or _input(columns[at], [level for level in levels if level != _MISSING], writer))
        rows.append(levels)

    def term(name: str, row: int | dict[int, int], output: int) -> str:
        if isinstance(row, int):
            return f"{name} * {double_literal(weights[row, output])}"
        cases = " ".join(
            f"WHEN {level} THEN {double_literal(weights[at, output])}" for level, at in row.items()
        )
        return f"CASE {name} {cases} ELSE 0 END"

    def scores(names: Sequence[str]) -> list[str]:
        return [
            summed(
                [writer.double(constant), *(term(*each, output) for each in zip(names, rows, strict=True))]
            )
            for output, constant in enumerate(intercept)
        ]

    return inputs, scores


def _thresholds(cuts: Array, link: Callable[[Array], Array]) -> Array:
    """For each cut, the largest output whose score, once it is rounded, is still at most that cut."""
    low, high = np.full(len(cuts), -_LARGEST_SINGLE), np.full(len(cuts), _LARGEST_SINGLE)
    for _ in range(340):  # enough to halve that range down to the last digit of the least single number
        middle = low / 2 + high / 2
        below = single_score(link(middle)) <= cuts
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return low


def _by_thresholds(output: str, thresholds: Array) -> str:
    cases = "".join(
        f"  WHEN {output} <= {double_literal(each)} THEN {at}\n" for at, each in enumerate(thresholds)
    )
    return f"CASE\n{cases}  WHEN {output} IS NOT NULL THEN {len(thresholds)}\nEND"


def _nearest(odds: Sequence[str], log_laws: Array, writer: SqlWriter) -> str:
    """The first of the laws under which these odds of the classes are likeliest."""

    def first_best(fits: Sequence[str]) -> str:
        cases = " ".join(f"WHEN {fit} THEN {at}" for at, fit in enumerate(fits))
        return f"CASE {writer.greatest(fits)} {cases} END"

    def by_chances(chances: Sequence[str]) -> str:
        fits = [
            summed([f"{chance} * {double_literal(each)}" for chance, each in zip(chances, law, strict=True)])
            for law in log_laws
        ]
        return writer.let(fits, first_best)

    def by_total(total: Sequence[str]) -> str:
        return writer.let([rounded_to_single(f"({each} / {total[0]})") for each in odds], by_chances)

    _check_size(log_laws.size)
    return writer.let([summed(odds)], by_total)


def _softmax_nearest(margins: Sequence[str], log_laws: Array, writer: SqlWriter) -> str:
    def by_top(top: Sequence[str]) -> str:
        # PostgreSQL fails where a power underflows, and so small a chance changes no sum.
        odds = [f"EXP({writer.greatest([f'{each} - {top[0]}', '-200'])})" for each in margins]
        return writer.let(odds, lambda names: _nearest(names, log_laws, writer))

    return writer.let([writer.greatest(margins)], by_top)


def _given(model: GivenModel, borders: Array, writer: SqlWriter) -> str:
    def segment(values: Sequence[str]) -> str:
        if borders.ndim == 2:
            return _nearest(values, np.pad(borders, ((0, 0), (0, len(values) - model.classes))), writer)
        score = f"{model.sign:g} * {values[0]}" if len(values) == 1 else f"{values[1]} / ({summed(values)})"
        return _by_thresholds(score, _thresholds(borders, np.asarray))

    return writer.let([writer.number(column) for column in model.schema.columns], segment)


def segments_sql(predictor: Predictor | GivenModel, borders: Array, writer: SqlWriter) -> str:
    """``borders`` are cuts on a single score, or the log of each segment's law."""
    if isinstance(predictor, GivenModel):
        return _given(predictor, borders, writer)
    model, columns = predictor.model, predictor.schema.columns
    if isinstance(model, Linear):
        inputs, outputs = _linear(model, columns, writer)
    else:
        read, outputs = _forest(model.forest, writer)
        inputs = [_input(columns[at], levels, writer) for at, levels in read.items()]

    def segment(margins: Sequence[str]) -> str:
        if borders.ndim == 2:
            return _softmax_nearest(margins, borders, writer)
        return _by_thresholds(margins[0], _thresholds(borders, expit if predictor.classes else np.asarray))

    return writer.let(inputs, lambda names: writer.let(outputs(names), segment))
