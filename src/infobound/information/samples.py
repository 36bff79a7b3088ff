"""Checked, independent rows of a code and a label, made into a game to bet in."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from infobound.betting.games import Game, cut
from infobound.data.checks import (
    Array,
    as_frame,
    check_choice,
    row_codes,
    same_rows,
    whole_numbers,
)
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout, group_codes
from infobound.data.sampling import Sampling
from infobound.data.schema import kind_of
from infobound.data.streams import Seed, Streams
from infobound.decoders.base import Sequenced
from infobound.decoders.methods import BETTING, Method
from infobound.decoders.plans import MAX_PILOT
from infobound.decoders.targets import TARGET_TYPES, Target, label_frame, read_target
from infobound.dependence.review import passes_as_it_is, review_rows
from infobound.information.pairs import Pairs


class Exact(NamedTuple):
    """Codes and labels with nothing merged: distinct pairs with their counts, or rows in random order."""

    codes: Array
    labels: Array
    strata: Array | None = None
    counts: Array | None = None
    weights: Array | None = None
    pilot: int = 0
    """With weights: so many of the first rows set their cap, and are not bet on."""


@dataclass(frozen=True)
class Sample:
    """Checked, independent rows of (T, Y) or (T, Y, C), as a game to bet in."""

    game: Game
    streams: Streams
    exact: Exact | None
    sampling: Sampling


def sample_of_pairs(pairs: Pairs, rng: Seed, method: Method, target_type: str, sampling: Sampling) -> Sample:
    if pairs.counts.sum() < 2:
        raise InputError("At least 2 independent rows are needed, but there is 1.")
    streams = pairs.streams(rng)
    exact = Exact(pairs.t, pairs.y, counts=pairs.counts)
    return Sample(pairs.game(streams, method, target_type), streams, exact, sampling)


def _pairs(inputs: pd.DataFrame, labels: pd.DataFrame) -> Pairs:
    return Pairs.of_columns(inputs[inputs.columns[0]], labels[labels.columns[0]])


def _pairs_of_integers(t: Any, y: Any) -> Pairs | None:
    """A short way to the same pairs, for two columns of integers in which the check finds nothing."""
    codes, labels = whole_numbers(t), whole_numbers(y)
    if codes is None or labels is None or not passes_as_it_is(str(getattr(t, "name", "")), codes, labels):
        return None
    return Pairs.of_columns(codes, labels)


def check_target_type(labels: pd.DataFrame, target_type: str) -> None:
    check_choice(target_type, TARGET_TYPES, "target_type")
    if target_type == "numeric" and kind_of(labels.iloc[:, 0]) == "category":
        raise InputError("target_type is 'numeric', but the label does not hold numbers.")


def lower_and_estimate(sample: Sample, method: Method, delta: float) -> tuple[float, float]:
    """In nats."""
    lower = method.evidence(sample.game).lower(delta)
    return lower, max(lower, sample.game.overall().estimate)


def sample_of_rows(
    t: Any,
    y: Any,
    given: Any = None,
    groups: Any = None,
    rng: Seed = 0,
    method: Method = BETTING,
    target_type: str = "auto",
    exact_codes: bool = False,
    independent: bool = False,
    unit: str = "nats",
    weights: Any = None,
) -> Sample:
    rows = same_rows(t=t, y=y, given=given, groups=groups, weights=weights)
    plain = given is None and groups is None and weights is None and independent is False
    if plain and (pairs := _pairs_of_integers(t, y)) is not None:
        check_choice(target_type, TARGET_TYPES, "target_type")
        return sample_of_pairs(pairs, rng, method, target_type, Sampling(unit=unit))
    inputs, labels = as_frame(t, "t"), label_frame(y)
    strata = None if given is None else discrete_codes(as_frame(given, "given"), "given")
    check_target_type(labels, target_type)
    groups = group_codes(groups)
    sampling = review_rows(inputs, labels, groups, independent=independent, unit=unit)
    single = inputs.shape[1] == labels.shape[1] == 1 and strata is None and weights is None
    if single and groups is None:
        return sample_of_pairs(_pairs(inputs, labels), rng, method, target_type, sampling)

    holdout = Holdout.of(rows, rng, inputs, labels, strata, groups=groups, weights=weights)
    streams, order = holdout.streams, holdout.independent()
    inputs, labels = inputs.iloc[order], labels.iloc[order]
    if single or len(order) < 2:
        return sample_of_pairs(_pairs(inputs, labels), streams("pairs"), method, target_type, sampling)
    strata = None if strata is None else strata[order]
    share = (
        0.45
        if labels.shape[1] > 64
        else 0.3
        if max(inputs.shape[1], labels.shape[1]) > 1
        else len(order) ** -0.2
    )
    pilot = int(np.clip(share * len(order), 1, min(MAX_PILOT, len(order) - 1)))
    holdout = replace(holdout, sampling=sampling).in_sequence(order, pilot)
    weighing = holdout.weights_of(order)
    kind, values = read_target(labels, pilot, target_type)
    first = slice(pilot)
    target = Target(kind, values[first], streams, strata=cut(strata, first), weights=cut(weighing, first))
    plan = method.plan(inputs.iloc[first], target, len(order) - pilot)
    exact = (
        Exact(row_codes(inputs), row_codes(labels), strata, None, weighing, pilot) if exact_codes else None
    )
    return Sample(
        plan.game(Sequenced(inputs, values, pilot, strata, weighing)), streams, exact, holdout.drawn
    )


def discrete_codes(frame: pd.DataFrame, name: str) -> Array:
    fractions = frame.select_dtypes("floating") % 1
    if ((fractions > 0) & (frame.select_dtypes("floating").nunique() > len(frame) / 2)).any(axis=None):
        raise InputError(
            f"{name} must be discrete here, but it holds continuous numbers: binning it changes the answer."
        )
    return row_codes(frame)
