"""Sections 4.2 and 4.3 of IB-MHT (Farzaneh and Simeone, arXiv 2409.07325): certify one of 100 encoders."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from infobound.betting.stakes import Forecast
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import split_rows
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed, Streams
from infobound.decoders.row_games import likelihood_ratios
from infobound.experiments.mnist_data import Digits
from infobound.experiments.mnist_report import BETTING, CONVENTIONAL, PAPER, Findings, write_up
from infobound.experiments.trials import Reproduction, Truth, conventional, run_trials
from infobound.metrics.requirement import Requirement
from infobound.neural.augment import Jitter
from infobound.neural.certifying import Ranking
from infobound.neural.population import Population
from infobound.neural.runtime import Device
from infobound.neural.settings import Settings
from infobound.neural.sweep import Sweep, train_sweep
from infobound.selection.candidates import Candidate, Codes, Likelihoods
from infobound.selection.certify import Rules, Split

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
    validation, fitting = split_rows(len(labels), [share], streams("validation rows"))
    return train_sweep(digits.training_images, labels, fitting, validation, settings, streams, **options)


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
    """Independent draws from the population: the first half ranks and the second tests."""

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
        split = Split(self.streams, len(self.rows), PART_ROWS, PART_ROWS, grouped=False, own=True)
        named = dict(zip(self.population.names, candidates, strict=True))
        return Ranking.of(
            self.sweep, named, self.population.labels[self.rows], Rules(DELTA, method=method), split
        )

    def choice(self, rule: str, floor: float) -> str | None:
        if rule == CONVENTIONAL:
            return conventional(self.estimates, self.sweep.rates, floor)
        chosen = self.rankings[rule].test(Requirement.of(floor, "nats")).chosen
        return None if chosen is None else str(chosen)

    def highest_floor(self, rule: str) -> float:
        """By bisection. There is an answer just if the candidate that is tested first passes."""
        first = max(self.rankings[rule].entries, key=lambda entry: entry.forecasts[0].estimate)
        steps = range(1, math.ceil(_STEPS_PER_NAT * math.log(self.population.heads.classes)))
        passed = bisect_left(
            steps, True, key=lambda step: not first.evidence(0).passes(step / _STEPS_PER_NAT, DELTA)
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
    if not isinstance(trials, Integral) or trials < 1:
        raise InputError(f"trials must be a positive whole number, not {trials!r}.")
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
    example = draw(streams("trial 0")).rankings[BETTING].test(Requirement.of(shown, "nats"))
    return write_up(
        Findings(digits, settings.to_dict(), truth, Truth(full, truth.cost), choices, highest, example)
    )
