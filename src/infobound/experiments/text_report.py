"""The tables, figures and words of the text experiments."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from infobound.experiments.text_tasks import Task
from infobound.experiments.trials import Choices, Reproduction, Truth, conventional
from infobound.results.page import Section
from infobound.results.plots.trials import joint_figure

DELTA = 0.1
PAPER_FLOOR = 17.8


@dataclass(frozen=True)
class Setting:
    teacher: str
    teacher_score: float
    mode: str
    width: int
    levels: int
    training_texts: int
    triples: int
    pool: int
    pilot: int
    """The number of texts that set the floors; none if the user did."""
    trials: int
    seed: int


@dataclass(frozen=True)
class TextFindings:
    """Of one backbone."""

    student: str
    grid: Mapping[str, float]
    """Each candidate's λ."""
    usual: str
    truth: Truth
    choices: Mapping[float, Choices]
    """IB-MHT's at each floor, the main floor first."""
    scores: Mapping[str, tuple[str, float]]
    """By role: a student's name and its task score."""

    @property
    def floor(self) -> float:
        return next(iter(self.choices))

    def rules(self, floor: float) -> dict[str, Choices]:
        return {"IB-MHT": self.choices[floor], "λ = 1": [self.usual] * len(self.choices[floor])}

    def summary(self) -> list[dict[str, Any]]:
        rows = []
        for floor in sorted(self.choices):
            best = conventional({n: self.truth.information[n] for n in self.grid}, self.truth.cost, floor)
            least = {"least cost": None if best is None else self.truth.cost[best]}
            for rule, choices in self.rules(floor).items():
                rows.append({"floor": floor, "rule": rule, **self.truth.summary(choices, floor), **least})
        return rows

    def described(self, name: str) -> dict[str, Any]:
        return {"name": name, "information": self.truth.information[name], "cost": self.truth.cost[name]}

    def score_rows(self, score_name: str) -> list[dict[str, Any]]:
        return [
            {"encoder": role, **self.described(name), score_name: score}
            for role, (name, score) in self.scores.items()
        ]

    def verdict(self) -> str:
        certified, usual = (self.truth.summary(each, self.floor) for each in self.rules(self.floor).values())
        return (
            f"{self.student}, floor {self.floor:g} nats: IB-MHT answered in {certified['answered']:.0%} of "
            f"trials with outage {certified['outage']:.2f}, and λ = 1 had outage {usual['outage']:.2f}."
        )


def _assumptions(setting: Setting) -> list[str]:
    tested = setting.pool - setting.pool // 2
    floors = (
        f"The floors are the middle and quarter points of the candidates' estimates on {setting.pilot:,} "
        "texts that no trial draws."
    )
    return [
        f"Each trial draws {setting.pool:,} texts with replacement from a pool of as many, none of them "
        "used in training; half rank the candidates and half test them.",
        "The true I(T;Y) is unknown. In its place stands a lower bound that is exact on the pool: what each "
        f"student's fixed decoder extracts about the teacher's vector, quantised to {setting.levels:,} "
        "levels. An outage measured so can only overstate the real one.",
        *([floors] if setting.pilot else []),
        "The cost is normalised HSIC between the student's vector and its embedding layer.",
        "λ = 1 is the same student in every trial, so its outage is 0 or 1 and it has no spread.",
        f"The paper's floor of {PAPER_FLOOR} nats is out of reach of any valid test on {tested:,} texts: "
        f"such bounds are of the order of ln {tested:,} = {math.log(tested):.2f}.",
    ]


def write_up(task: Task, setting: Setting, findings: Sequence[TextFindings]) -> Reproduction:
    sections, students = {}, []
    for number, each in enumerate(findings):
        # The paper has two students for each data set.
        name = f"figure-{task.first_figure + number}" if number < 2 else f"student-{number + 1}"
        outcomes = {rule: each.truth.outcomes(choices) for rule, choices in each.rules(each.floor).items()}
        axes = "normalised HSIC", "decoded I(T;Y) on the pool, nats"
        figure = partial(joint_figure, outcomes, each.floor, *axes, title=f"{task.title}: {each.student}")
        scores = each.score_rows(task.score_name)
        scores.append({"encoder": "teacher", task.score_name: setting.teacher_score})
        sections[name] = Section(f"Choices at floor {each.floor:g}: {each.student}", figure=figure)
        sections[f"trials-{number}"] = Section(f"Trials: {each.student}", table=each.summary())
        sections[f"scores-{number}"] = Section(f"{task.score_name}: {each.student}", table=scores)
        students.append(
            {
                "student": each.student,
                "floor": each.floor,
                "summary": each.summary(),
                "scores": scores,
                "candidates": [
                    {**each.described(n), "rate_weight": weight} for n, weight in each.grid.items()
                ],
                "choices": {str(floor): list(choices) for floor, choices in each.choices.items()},
            }
        )
    opening = f"{task.title}, teacher {setting.teacher}, {setting.trials} trials at δ = {DELTA}."
    return Reproduction(
        heading=f"IB-MHT for distillation on {task.title}",
        finding=" ".join([opening, *(each.verdict() for each in findings)]),
        caveats=_assumptions(setting),
        parts=sections,
        results={"delta": DELTA, **asdict(setting), "students": students},
    )
