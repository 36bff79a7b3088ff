"""Sections 4.2 and 4.3 of IB-MHT (Farzaneh and Simeone, arXiv 2409.07325): certify one of 100 encoders."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Forecast
from infobound.data.checks import Array, check_count
from infobound.data.holdout import Holdout
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed, Streams
from infobound.decoders.row_games import likelihood_ratios
from infobound.decoders.targets import Labels
from infobound.experiments.datasets import Digits
from infobound.experiments.trials import Choices, Reproduction, Truth, conventional, run_trials
from infobound.metrics.base import Candidate
from infobound.metrics.requirement import Requirement
from infobound.neural.inputs import Jitter
from infobound.neural.runtime import Device
from infobound.neural.sweep import Population, TrainedGrid, train_sweep
from infobound.neural.training import Settings
from infobound.results.page import Section
from infobound.results.plots.trials import joint_figure, sequence_figure
from infobound.selection.candidates import Codes, Likelihoods
from infobound.selection.certify import certify
from infobound.selection.ranking import Ranking, Terms
from infobound.selection.result import Selection

DELTA = 0.1
_RULES = BETTING, PAPER, CONVENTIONAL = "betting test", "paper's test", "conventional"
PART_ROWS = 2_500
FLOORS = (2.10, 2.20, 2.25, 2.28)
EPOCHS = {"gaussian": 50, "categorical": 25}
_NOISE_DRAWS = 20
_VALIDATION_ROWS = 2_000
_STEPS_PER_NAT = 1_000


def settings_of(deterministic: bool, epochs: int | None = None) -> Settings:
    """The paper's grids, as weights on the rate. On I(T;Y) they would give only the constant code."""
    code, gammas = ("categorical", np.geomspace(1e-3, 1, 10)) if deterministic else ("gaussian", None)
    epochs = EPOCHS[code] if epochs is None else epochs
    return Settings(code, gammas=gammas, epochs=epochs, learning_rate=6e-3, augment=Jitter(binary=True))


def train_on(digits: Digits, settings: Settings, streams: Streams, **options: Any) -> TrainedGrid:
    """Train on the training images alone. ``options`` go to `train_sweep`."""
    labels = digits.training_labels.astype(np.int64)
    share = min(0.1, _VALIDATION_ROWS / len(labels))
    holdout = Holdout(len(labels), streams).split(1 - share)
    images = digits.training_images
    return train_sweep(images, labels, holdout.train, holdout.held, settings, streams, **options)


def decoded_information(likelihoods: Sequence[Array], labels: Array) -> list[float]:
    """For each candidate, the mean of ln q(y|t)/p(y): in expectation a lower bound on I(T;Y)."""
    inverse_frequency = likelihood_ratios(np.ones(len(labels)), labels)
    return [Forecast.of_ratios(q * inverse_frequency).estimate for q in likelihoods]


def decoder_truth(population: Population, rng: np.random.Generator) -> Truth:
    """What each candidate's own decoder extracts on the whole population, over many draws of the noise."""
    rows = np.tile(np.arange(len(population.labels)), _NOISE_DRAWS)
    information = decoded_information(list(population.likelihoods(rows, rng)), population.labels[rows])
    names, rates = population.names, population.heads.rates(population.law)
    return Truth(dict(zip(names, information, strict=True)), dict(zip(names, rates, strict=True)))


class _MnistTrial:
    """Independent draws from the population: half rank and half test."""

    def __init__(self, sweep: TrainedGrid, population: Population, rng: np.random.Generator) -> None:
        self.sweep, self.population, self.streams = sweep, population, Streams.of(rng)
        rows = self.streams("rows").integers(len(population.labels), size=2 * PART_ROWS)
        self.labels = population.labels[rows]
        self.likelihoods = list(population.likelihoods(rows, self.streams("noise")))
        # The paper's test needs a discrete code and suffers from every symbol: it gets the decoded digit.
        guesses = population.guesses(rows, self.streams("noise"))
        self.rankings = {
            BETTING: self._rank([Likelihoods(q) for q in self.likelihoods], "betting"),
            PAPER: self._rank([Codes(pd.Categorical(each), "guesses") for each in guesses], "stefani"),
        }

    @cached_property
    def estimates(self) -> dict[str, float]:
        estimates = decoded_information(self.likelihoods, self.labels)
        return dict(zip(self.population.names, estimates, strict=True))

    def _rank(self, candidates: Sequence[Candidate], method: str) -> Ranking:
        holdout = Holdout(len(self.labels), self.streams).split().ranked_on_held(0.5)
        labels = Labels(pd.DataFrame(self.labels), holdout.rank.rows, "class")
        terms = Terms([Requirement.of(None, "nats")], DELTA, method=method)
        named = dict(zip(self.population.names, candidates, strict=True))
        return self.sweep.ranking(terms, holdout, labels, named)

    def selection(self, rule: str, floor: float) -> Selection:
        terms = replace(self.rankings[rule].terms, requirements=[Requirement.of(floor, "nats")])
        return certify(replace(self.rankings[rule], terms=terms))

    def choice(self, rule: str, floor: float) -> str | None:
        if rule == CONVENTIONAL:
            return conventional(self.estimates, self.sweep.rates, floor)
        chosen = self.selection(rule, floor).chosen
        return None if chosen is None else str(chosen)

    def highest_floor(self, rule: str) -> float:
        """By bisection. There is an answer just if the candidate that is tested first passes."""
        ranking = self.rankings[rule]
        first = max(ranking.contenders, key=lambda entry: entry.forecasts[0].estimate)
        steps = range(1, math.ceil(_STEPS_PER_NAT * math.log(self.population.heads.classes)))
        passed = bisect_left(
            steps, True, key=lambda step: not ranking.evidence(first, 0).passes(step / _STEPS_PER_NAT, DELTA)
        )
        return passed / _STEPS_PER_NAT


def reproduce_mnist(
    digits: Digits,
    *,
    deterministic: bool = False,
    floors: Sequence[float] = FLOORS,
    trials: int = 50,
    epochs: int | None = None,
    checkpoint: str | Path | None = None,
    device: Device = None,
    rng: Seed = 0,
    progress: Progress = silent,
) -> Reproduction:
    """Train the grid once, then compare the three ways to choose from it on many samples of test images."""
    check_count(trials, "trials")
    for floor in floors:
        Requirement.of(floor, "nats")
    settings = settings_of(deterministic, epochs)
    streams = Streams.of(rng, digits.training_images, digits.training_labels)
    sweep = train_on(digits, settings, streams, device=device, checkpoint=checkpoint, progress=progress)

    progress("Measuring the truth", 0, 1)
    population = Population.of(sweep, digits.test_images, digits.test_labels.astype(np.int64))
    truth = decoder_truth(population, streams("truth"))
    full = dict(zip(population.names, population.informations(streams("full truth")), strict=True))
    progress("Measuring the truth", 1, 1)

    draw = partial(_MnistTrial, sweep, population)
    searches = {rule: partial(_MnistTrial.highest_floor, rule=rule) for rule in (BETTING, PAPER)}
    reached = run_trials(draw, searches, trials, streams, progress, "Finding the highest floor")
    highest = {rule: median_high(values) for rule, values in reached.items()}
    # Only a floor fixed in advance is certified. This one describes the test's power.
    tried = sorted({*floors, highest[BETTING]} - {0.0})
    rules = {(f, r): partial(_MnistTrial.choice, rule=r, floor=f) for f in tried for r in _RULES}
    choices = run_trials(draw, rules, trials, streams, progress)
    # The example is at the highest floor asked for at which the betting test mostly answers.
    shown = max((floor for floor in floors if floor <= highest[BETTING]), default=min(floors))
    example = draw(streams("trial 0")).selection(BETTING, shown)
    return _write_up(digits, settings, truth, Truth(full, truth.cost), choices, highest, example)


def _write_up(
    digits: Digits,
    settings: Settings,
    truth: Truth,
    full_truth: Truth,
    choices: Mapping[tuple[float, str], Choices],
    highest: dict[str, float],
    example: Selection,
) -> Reproduction:
    """``truth`` is what each candidate's decoder extracts, and ``full_truth`` all of I(T;Y).

    ``choices`` are by floor and rule. ``highest`` has each test's highest floor that half of the trials pass.
    """
    summary: list[dict[str, Any]] = []
    for (floor, rule), chosen in choices.items():
        row = {key.replace("cost", "rate"): value for key, value in truth.summary(chosen, floor).items()}
        row |= {"full outage": full_truth.outage(chosen, floor), "least rate": truth.least_cost(floor)}
        summary.append({"floor": floor, "rule": rule, **row})
    floor, code = example.floor, settings.code
    trials, images = len(choices[floor, BETTING]), len(digits.test_labels)
    shown = [row for row in summary if row["floor"] == floor]
    outcomes = "; ".join("{rule}: answers in {answered:.0%}, outage {outage:.2f}".format(**r) for r in shown)
    statement = (
        f"{len(truth.cost)} {code} encoders of {digits.name}, {trials} trials at "
        f"δ = {example.delta:g}. At a floor of {floor:g} nats, {outcomes}. "
        f"Half of the trials pass a floor of {highest[BETTING]:g} nats by the betting test "
        f"and {highest[PAPER]:g} by the paper's."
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
    true = truth.outcomes(list(example.table["name"]))
    figure = partial(sequence_figure, example.table, true, example.chosen, floor, example.cost_name)
    trial = Section("One trial of the betting test (the paper's figure 3)", str(example), figure=figure)
    sections = {"summary": Section("Results", "All amounts are in nats.", summary), "figure-3": trial}
    for each in dict.fromkeys(each for each, _ in choices):
        answers = {rule: truth.outcomes(choices[each, rule]) for rule in _RULES}
        figure = partial(joint_figure, answers, each, example.cost_name)
        title = f"What was chosen at floor {each:g} (the paper's figure {number})"
        sections[f"figure-{number}-floor-{each:g}"] = Section(title, figure=figure)
    full = full_truth.information
    candidates = [
        {"name": name, "information": value, "full information": full[name], "rate": truth.cost[name]}
        for name, value in truth.information.items()
    ]
    results = {
        "delta": example.delta,
        "unit": example.unit,
        "trials": trials,
        "settings": settings.to_dict(),
        "highest_floor": highest,
        "summary": summary,
        "candidates": candidates,
    }
    title = f"IB-MHT on MNIST: {'deterministic' if code == 'categorical' else 'classical'} IB"
    return Reproduction(title, statement, assumptions, sections, results)
