"""Sections 4.2 and 4.3 of IB-MHT (Farzaneh and Simeone, arXiv 2409.07325): certify one of 100 encoders."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from infobound.betting.stakes import Forecast
from infobound.data.checks import Array, check_count
from infobound.data.holdout import Holdout
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed, Streams
from infobound.decoders.row_games import likelihood_ratios
from infobound.decoders.targets import Labels
from infobound.experiments.mnist_data import Digits
from infobound.experiments.mnist_report import BETTING, CONVENTIONAL, PAPER, MnistFindings, write_up
from infobound.experiments.trials import Reproduction, Truth, conventional, run_trials
from infobound.metrics.base import Candidate
from infobound.metrics.requirement import Requirement
from infobound.neural.augment import Jitter
from infobound.neural.population import Population
from infobound.neural.runtime import Device
from infobound.neural.settings import Settings
from infobound.neural.sweep import Sweep, train_sweep
from infobound.selection.candidates import Codes, Likelihoods
from infobound.selection.certify import certify
from infobound.selection.ranking import Ranking, Terms
from infobound.selection.result import Selection

DELTA = 0.1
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


def train_on(digits: Digits, settings: Settings, streams: Streams, **options: Any) -> Sweep:
    """Train on the training images alone. ``options`` go to `train_sweep`."""
    labels = digits.training_labels.astype(np.int64)
    share = min(0.1, _VALIDATION_ROWS / len(labels))
    holdout = Holdout(len(labels), streams).split(1 - share)
    return train_sweep(
        digits.training_images, labels, holdout.train, holdout.held, settings, streams, **options
    )


def decoded_information(likelihoods: Sequence[Array], labels: Array) -> list[float]:
    """For each candidate, the mean of ln q(y|t)/p(y): in expectation a lower bound on I(T;Y)."""
    inverse_frequency = likelihood_ratios(np.ones(len(labels)), labels)
    return [Forecast.of_ratios(q * inverse_frequency).estimate for q in likelihoods]


def decoder_truth(population: Population, rng: np.random.Generator) -> Truth:
    """What each candidate's own decoder extracts on the whole population, over many draws of the noise."""
    rows = np.tile(np.arange(len(population.labels)), _NOISE_DRAWS)
    information = decoded_information(list(population.likelihoods(rows, rng)), population.labels[rows])
    return Truth(
        *(dict(zip(population.names, each, strict=True)) for each in (information, population.rates()))
    )


@dataclass(frozen=True)
class _Trial:
    """Independent draws from the population: half rank and half test."""

    sweep: Sweep
    population: Population
    streams: Streams

    @cached_property
    def rows(self) -> Array:
        return self.streams("rows").integers(len(self.population.labels), size=2 * PART_ROWS)

    @cached_property
    def likelihoods(self) -> list[Array]:
        return list(self.population.likelihoods(self.rows, self.streams("noise")))

    @cached_property
    def estimates(self) -> dict[str, float]:
        estimates = decoded_information(self.likelihoods, self.population.labels[self.rows])
        return dict(zip(self.population.names, estimates, strict=True))

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        # The paper's test needs a discrete code and suffers from every symbol: it gets the decoded digit.
        guesses = self.population.guesses(self.rows, self.streams("noise"))
        return {
            BETTING: self._rank([Likelihoods(q) for q in self.likelihoods], "betting"),
            PAPER: self._rank([Codes(pd.Categorical(each), "guesses") for each in guesses], "stefani"),
        }

    def _rank(self, candidates: Sequence[Candidate], method: str) -> Ranking:
        holdout = Holdout(len(self.rows), self.streams).split().ranked_on_held(0.5)
        labels = Labels(pd.DataFrame(self.population.labels[self.rows]), holdout.rank.rows, "class")
        terms = Terms([Requirement.of(None, "nats")], DELTA, method=method)
        return self.sweep.ranking(
            terms, holdout, labels, dict(zip(self.population.names, candidates, strict=True))
        )

    def selection(self, rule: str, floor: float) -> Selection:
        ranking = self.rankings[rule]
        return certify(
            replace(ranking, terms=replace(ranking.terms, requirements=[Requirement.of(floor, "nats")]))
        )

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

    def draw(rng: np.random.Generator) -> _Trial:
        return _Trial(sweep, population, Streams.of(rng))

    searches = {rule: partial(_Trial.highest_floor, rule=rule) for rule in (BETTING, PAPER)}
    reached = run_trials(draw, searches, trials, streams, progress, "Finding the highest floor")
    highest = {rule: median_high(values) for rule, values in reached.items()}
    # Only a floor fixed in advance is certified. This one describes the test's power.
    tried = sorted({*floors, highest[BETTING]} - {0.0})
    rules = {
        f"{rule} {floor}": partial(_Trial.choice, rule=rule, floor=floor)
        for floor in tried
        for rule in (BETTING, PAPER, CONVENTIONAL)
    }
    found = run_trials(draw, rules, trials, streams, progress)
    choices = {floor: {r: found[f"{r} {floor}"] for r in (BETTING, PAPER, CONVENTIONAL)} for floor in tried}
    # The example is at the highest floor asked for at which the betting test mostly answers.
    shown = max((floor for floor in floors if floor <= highest[BETTING]), default=min(floors))
    example = draw(streams("trial 0")).selection(BETTING, shown)
    return write_up(
        MnistFindings(digits, settings.to_dict(), truth, Truth(full, truth.cost), choices, highest, example)
    )
