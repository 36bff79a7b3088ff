"""Repeat selection rules on fresh samples, and judge their choices against known truths."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from infobound.data.checks import Array
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Streams
from infobound.results.base import Result
from infobound.results.page import Section

Sample = TypeVar("Sample")
Answer = TypeVar("Answer")
Name = TypeVar("Name")

Choices = Sequence[str | None]
"""What one rule chose in each trial: a candidate's name, or None for no answer."""


def run_trials(
    draw: Callable[[np.random.Generator], Sample],
    rules: Mapping[Name, Callable[[Sample], Answer]],
    count: int,
    streams: Streams,
    progress: Progress = silent,
    stage: str = "Trials",
) -> dict[Name, list[Answer]]:
    """Show every rule the same ``count`` samples. The same ``streams`` give the same samples again."""
    choices: dict[Name, list[Answer]] = {name: [] for name in rules}
    for trial in range(count):
        sample = draw(streams(f"trial {trial}"))
        for name, rule in rules.items():
            choices[name].append(rule(sample))
        progress(stage, trial + 1, count)
    return choices


def conventional(estimates: Mapping[str, float], costs: Mapping[str, float], floor: float) -> str | None:
    """The cheapest candidate whose estimate meets the floor. It guarantees nothing."""
    meeting = [name for name, estimate in estimates.items() if estimate >= floor]
    return min(meeting, key=lambda name: (costs[name], name), default=None)


@dataclass(frozen=True)
class Truth:
    """Each candidate's information I(T;Y) and cost on the population that the trials draw from."""

    information: Mapping[str, float]
    cost: Mapping[str, float]

    def outcomes(self, choices: Choices) -> Array:
        """A row (information, cost) for each trial that gave an answer."""
        chosen = [name for name in choices if name is not None]
        return np.array([(self.information[name], self.cost[name]) for name in chosen]).reshape(-1, 2)

    def least_cost(self, floor: float, among: Iterable[str] = ()) -> float | None:
        """What a rule that knew the truth would pay, if it chose ``among`` some candidates or else all."""
        meeting = [name for name in among or self.cost if self.information[name] >= floor]
        return min((self.cost[name] for name in meeting), default=None)

    def outage(self, choices: Choices, floor: float) -> float:
        """The share of all trials that answered with a candidate below the floor: what δ bounds."""
        return int((self.outcomes(choices)[:, 0] < floor).sum()) / len(choices)

    def summary(self, choices: Choices, floor: float) -> dict[str, float | None]:
        """A table row. Means and standard deviations are over the trials that answered."""
        outcomes = self.outcomes(choices)
        row: dict[str, float | None] = {
            "answered": len(outcomes) / len(choices),
            "outage": self.outage(choices, floor),
        }
        for name, values in zip(("information", "cost"), outcomes.T, strict=True):
            row[f"{name} mean"] = float(values.mean()) if len(values) else None
            row[f"{name} sd"] = float(np.std(values - values[0])) if len(values) else None
        return row


@dataclass(frozen=True, repr=False)
class Reproduction(Result):
    """An experiment's findings."""

    heading: str
    finding: str
    caveats: Sequence[str]
    parts: Mapping[str, Section]
    """By name: a section's figure is saved as NAME.png."""
    results: Mapping[str, Any]
    """Strict JSON."""

    kind = "experiment"

    @property
    def title(self) -> str:
        return self.heading

    @property
    def statement(self) -> str:
        return self.finding

    def assumptions(self) -> list[str]:
        return list(self.caveats)

    def sections(self) -> list[Section]:
        return [
            replace(part, file=f"{name}.png") if part.figure else part for name, part in self.parts.items()
        ]

    def record(self) -> dict[str, Any]:
        return {"assumptions": self.assumptions(), **self.results}

    def text(self) -> str:
        return " ".join([self.finding, *self.caveats])
