"""Tables, figures and words for the MNIST experiments."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from infobound.experiments.mnist_data import Digits
from infobound.experiments.trials import Choices, Reproduction, Truth
from infobound.results.page import Section
from infobound.results.plots.trials import joint_figure, sequence_figure
from infobound.selection.result import Selection

BETTING, PAPER, CONVENTIONAL = "betting test", "paper's test", "conventional"


@dataclass(frozen=True)
class MnistFindings:
    digits: Digits
    settings: dict[str, Any]
    truth: Truth
    """What each candidate's decoder extracts."""
    full_truth: Truth
    """All of I(T;Y)."""
    choices: Mapping[float, Mapping[str, Choices]]
    """By floor, then by rule."""
    highest: Mapping[str, float]
    """For each test, the highest floor that half of the trials pass."""
    example: Selection
    """The first trial of the betting test, at the floor that the figures show."""


def _summary(found: MnistFindings) -> list[dict[str, Any]]:
    rows = []
    for floor, rules in found.choices.items():
        for rule, choices in rules.items():
            summary = {
                key.replace("cost", "rate"): value
                for key, value in found.truth.summary(choices, floor).items()
            }
            extra = {
                "full outage": found.full_truth.outage(choices, floor),
                "least rate": found.truth.least_cost(floor),
            }
            rows.append({"floor": floor, "rule": rule, **summary, **extra})
    return rows


def _sequence(found: MnistFindings) -> Section:
    example = found.example
    table = example.table
    marks = {
        "front": table["front"],
        "passed": table["passed"],
        "failed": table["tested"] & ~table["passed"],
        "chosen": table["name"] == example.chosen,
    }
    figure = partial(
        sequence_figure,
        table[["estimate", "cost"]].to_numpy(),
        found.truth.outcomes(list(table["name"])),
        {name: np.asarray(mask) for name, mask in marks.items()},
        example.floor,
        example.cost_name,
    )
    return Section("One trial of the betting test (the paper's figure 3)", str(example), figure=figure)


def write_up(found: MnistFindings) -> Reproduction:
    example, truth, summary = found.example, found.truth, _summary(found)
    floor, code = example.floor, found.settings["code"]
    shown = {row["rule"]: row for row in summary if row["floor"] == floor}
    trials, images = len(found.choices[floor][BETTING]), len(found.digits.test_labels)
    outcomes = "; ".join(
        f"{rule}: answers in {row['answered']:.0%}, outage {row['outage']:.2f}" for rule, row in shown.items()
    )
    statement = (
        f"{len(truth.cost)} {code} encoders of {found.digits.name}, {trials} trials at "
        f"δ = {example.delta:g}. At a floor of {floor:g} nats, {outcomes}. "
        f"Half of the trials pass a floor of {found.highest[BETTING]:g} nats by the betting test "
        f"and {found.highest[PAPER]:g} by the paper's."
    )
    assumptions = [
        f"The population is the {images:,} test images, which training never saw. Each trial draws "
        f"{example.ranking_rows:,} ranking rows and {example.test_rows:,} test rows from it "
        "with replacement and fresh noise.",
        "Information and outage refer to what a candidate's decoder extracts on the whole population. "
        "That is at most I(T;Y), so it can only overstate an outage.",
        "Full outage refers to all of I(T;Y) on the population: a finite sum for categorical codes, "
        "and for Gaussian codes a Monte Carlo mean under the exact mixture density.",
        "The rate is I(X;T) on the population for categorical codes, and for Gaussian codes the mean KL "
        "divergence from the prior, an upper bound on it. Least rate is that of the cheapest candidate "
        "that truly meets the floor.",
        "Conventional selection estimates on both parts together. The paper's test needs a discrete code, "
        "and is given the decoded digit.",
    ]
    number = 5 if code == "categorical" else 4
    sections = {
        "summary": Section("Results", "All amounts are in nats.", summary),
        "figure-3": _sequence(found),
    }
    for each, rules in found.choices.items():
        figure = partial(
            joint_figure, {r: truth.outcomes(c) for r, c in rules.items()}, each, example.cost_name
        )
        title = f"What was chosen at floor {each:g} (the paper's figure {number})"
        sections[f"figure-{number}-floor-{each:g}"] = Section(title, figure=figure)
    candidates = [
        {
            "name": name,
            "information": value,
            "full information": found.full_truth.information[name],
            "rate": truth.cost[name],
        }
        for name, value in truth.information.items()
    ]
    results = {
        "delta": example.delta,
        "unit": example.unit,
        "trials": trials,
        "settings": found.settings,
        "highest_floor": dict(found.highest),
        "summary": summary,
        "candidates": candidates,
    }
    title = f"IB-MHT on MNIST: {'deterministic' if code == 'categorical' else 'classical'} IB"
    return Reproduction(title, statement, assumptions, sections, results)
