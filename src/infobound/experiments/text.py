"""Section 5 of IB-MHT: choose IBKD's λ with a guarantee, against the usual λ = 1."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from infobound.betting.forecasts import Forecast
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed, Streams
from infobound.decoders.row_games import likelihood_ratios
from infobound.experiments.datasets import TextTask
from infobound.experiments.trials import Choices, Reproduction, Truth, run_trials
from infobound.metrics.neighbours import unit_rows
from infobound.metrics.requirement import Requirement
from infobound.neural.text.cache import Cache
from infobound.neural.text.corpus import Corpus, TeacherLevels, as_texts
from infobound.neural.text.models import LAST, readings
from infobound.neural.text.students import Backbone, LoadedModels, ScoredStudent
from infobound.neural.text.training import EPOCHS, Recipe
from infobound.results.page import Section
from infobound.results.plots.trials import joint_figure
from infobound.selection.candidates import Likelihoods
from infobound.selection.select import select

Row = dict[str, Any]
Outcomes = dict[str, Array]

STUDENTS = ("nreimers/TinyBERT_L-4_H-312_v2", "nreimers/MiniLM-L6-H384-uncased")
GRID = tuple(np.linspace(0.01, 2, 100).round(4).tolist())
USUAL_WEIGHT = 1.0
DELTA = 0.1
PAPER_FLOOR = 17.8

# Each part's number of texts, and the share that it may take of a small data set.
_POOL, _PILOT, _CALIBRATION = (5749, 0.5), (1000, 0.08), (1000, 0.08)
_LEAST_UNITS = 100
_LEVELS = 256
"""Not knowing the levels' law costs the test about levels / (2 rows) nats, which must be small beside the
differences between candidates."""


@dataclass(frozen=True)
class _TextParts:
    corpus: Corpus
    pool: int
    """The first so many held-out texts are the trials' population; the others are the pilot."""
    held_out_units: Array


def _distinct_units(task: TextTask, loaded: LoadedModels) -> Array:
    """The units none of whose texts is empty, reserved for the task score, or in an earlier unit."""
    units = as_texts(task.units, task.title, task.units.shape[1])
    read = partial(readings, loaded.shortest_reader)
    seen, keys = set(read(["", *task.reserved.ravel()])), read(units.ravel())
    kept = []
    for at, unit in enumerate(zip(*[iter(keys)] * units.shape[1], strict=True)):
        if seen.isdisjoint(unit) and len(set(unit)) == len(unit):
            kept.append(at)
            seen.update(unit)
    if len(kept) < _LEAST_UNITS:
        raise InputError(
            f"At least {_LEAST_UNITS} distinct rows of {task.title} are needed, not {len(kept)}."
        )
    return units[kept]


def _split(task: TextTask, loaded: LoadedModels, cache: Cache, rng: np.random.Generator) -> _TextParts:
    units = rng.permutation(_distinct_units(task, loaded))
    texts, width = units.ravel(), units.shape[1]
    sizes = [min(most, int(share * len(texts))) for most, share in (_POOL, _PILOT, _CALIBRATION)]
    ends = np.cumsum([-(-size // width) for size in sizes])  # in units
    pool, pilot, calibration, training = np.split(np.arange(len(texts)), ends * width)
    triples = task.triples(units[ends[-1] :], partial(_teacher_vectors, loaded, cache))
    held_out = np.concatenate([pool[: sizes[0]], pilot])
    corpus = Corpus(texts, training, calibration, held_out, triples, len(held_out) // 2)
    return _TextParts(corpus, sizes[0], units[: ends[1]])


def _teacher_vectors(loaded: LoadedModels, cache: Cache, texts: Array) -> Array:
    return unit_rows(cache.vectors(loaded.teacher, texts, "Running the teacher"))


@dataclass(frozen=True)
class _StudentTrials:
    """Trials on the students of one backbone."""

    task: TextTask
    parts: _TextParts
    teacher_levels: TeacherLevels
    scored: dict[str, ScoredStudent]
    cache: Cache
    streams: Streams
    trials: int
    labels: Array
    """The levels of the held-out texts."""

    def truth(self, name: str) -> float:
        """What the student's decoder extracts on the whole pool: the very quantity that the test bounds."""
        pool = slice(self.parts.pool)
        ratios = likelihood_ratios(self.scored[name].likelihoods[pool], self.labels[pool])
        return Forecast.of_ratios(ratios).estimate

    def pilot_floors(self, names: Sequence[str]) -> list[float]:
        """The middle and the quarter points of the range of estimates on texts that no trial draws."""
        pilot = slice(self.parts.pool, None)
        outside = np.delete(self.teacher_levels.labels, self.parts.corpus.held_out[: self.parts.pool])
        shares = np.bincount(outside)[self.labels[pilot]] / len(outside)
        estimates = [Forecast.of_ratios(self.scored[n].likelihoods[pilot] / shares).estimate for n in names]
        floors = np.interp([0.5, 0.25, 0.75], [0, 1], [min(estimates), max(estimates)])
        return list(dict.fromkeys(max(0.01, round(float(floor), 2)) for floor in floors))

    def choices(self, names: list[str], floors: list[float], stage: str) -> Mapping[float, Choices]:
        costs, labels = {name: self.scored[name].hsic for name in names}, self.labels

        def rule(floor: float, rows: Array) -> str | None:
            candidates = {name: Likelihoods(self.scored[name].likelihoods[rows]) for name in names}
            found = select(candidates, labels[rows], floor=floor, delta=DELTA, cost=costs, ranking_share=0.5)
            return None if found.chosen is None else str(found.chosen)

        def draw(rng: np.random.Generator) -> Array:
            return rng.integers(self.parts.pool, size=self.parts.pool)

        rules = {floor: partial(rule, floor) for floor in floors}
        return run_trials(draw, rules, self.trials, self.streams, self.cache.progress, stage)

    def task_score(self, name: str) -> float:
        student = self.scored[name].student
        backbone = student.backbone()

        def encode(texts: Array) -> Array:
            return student.codes(self.cache.layer_means(backbone, texts, "Running the task")[LAST])

        return self.task.score(encode, self.parts.held_out_units)

    def findings(
        self, base: Backbone, grid: Sequence[float], floors: Sequence[float]
    ) -> tuple[Row, Outcomes]:
        """The record of one backbone, and where each rule's answers fell at the main floor, the first."""
        name_of = partial(base.student_name, base.widths[0])
        weights = {name_of(weight): weight for weight in grid}
        names, usual, untrained = list(weights), name_of(USUAL_WEIGHT), name_of(None)
        everyone = {*names, usual, untrained}
        truth = Truth({n: self.truth(n) for n in everyone}, {n: self.scored[n].hsic for n in everyone})
        floors = [*(floors or self.pilot_floors(names))]
        choices = self.choices(names, [*floors, PAPER_FLOOR], f"Trials of {base.name}")
        rules = {f: {"IB-MHT": choices[f], "λ = 1": [usual] * self.trials} for f in sorted(choices)}
        roles = {"untrained": untrained, "λ = 1": usual}
        if answers := Counter(filter(None, choices[floors[0]])):
            roles["commonest choice"] = answers.most_common(1)[0][0]

        def described(name: str) -> Row:
            return {"name": name, "information": truth.information[name], "cost": truth.cost[name]}

        summary = []
        for floor, by_rule in rules.items():
            least = {"least cost": truth.least_cost(floor, names)}
            for rule, chosen in by_rule.items():
                summary.append({"floor": floor, "rule": rule, **truth.summary(chosen, floor), **least})
        record = {
            "student": f"{base.source}, {self.scored[usual].student.shape.layers} layers",
            "floor": floors[0],
            "summary": summary,
            "scores": [
                {"encoder": role, **described(name), self.task.score_name: self.task_score(name)}
                for role, name in roles.items()
            ],
            "candidates": [{**described(name), "rate_weight": weight} for name, weight in weights.items()],
            "choices": {str(floor): chosen for floor, chosen in choices.items()},
        }
        return record, {rule: truth.outcomes(chosen) for rule, chosen in rules[floors[0]].items()}


def reproduce_text(
    task: TextTask,
    *,
    teacher: str | None = None,
    teacher_pooling: str | None = None,
    students: Sequence[str] = STUDENTS,
    layers: Sequence[int] | None = None,
    width: int = 32,
    grid: Sequence[float] = GRID,
    floors: Sequence[float] = (),
    trials: int = 50,
    mode: str = "fast",
    epochs: int = EPOCHS,
    cache: str | Path | None = None,
    device: str | None = None,
    rng: Seed = 0,
    progress: Progress = silent,
) -> Reproduction:
    """The paper's teachers are plain checkpoints that are read at their first token, so they get "cls"."""
    for floor in floors:
        Requirement.of(floor, "nats")
    teacher = teacher or task.teacher
    recipe = Recipe.of(students, layers, width, [*grid, USUAL_WEIGHT], mode, epochs)
    pooling = teacher_pooling or ("cls" if teacher == task.teacher else None)
    store, streams = Cache.at(cache, progress), Streams.of(rng, repr(task.units.tolist()))
    loaded = LoadedModels.load(teacher, pooling, recipe, device)
    parts = _split(task, loaded, store, streams("split"))
    teacher_levels, scored = loaded.train(parts.corpus, store, streams, _LEVELS)
    labels = teacher_levels.labels[parts.corpus.held_out]
    study = _StudentTrials(task, parts, teacher_levels, scored, store, streams, trials, labels)
    setting = {
        "teacher": teacher,
        "teacher_score": task.score(partial(_teacher_vectors, loaded, store), parts.held_out_units),
        "mode": mode,
        "width": width,
        "levels": len(teacher_levels.centroids.centres),
        "training_texts": len(parts.corpus.training),
        "triples": len(parts.corpus.triples),
        "pool": parts.pool,
        "pilot": 0 if floors else len(parts.corpus.held_out) - parts.pool,  # the texts that set the floors
        "trials": trials,
        "seed": streams.seed,
    }
    return _write_up(task, setting, [study.findings(base, grid, floors) for base in loaded.bases])


def _write_up(task: TextTask, setting: Row, findings: Sequence[tuple[Row, Outcomes]]) -> Reproduction:
    sentences = [f"{task.title}, teacher {setting['teacher']}, {setting['trials']} trials at δ = {DELTA}."]
    sections = {}
    for number, (record, outcomes) in enumerate(findings):
        student, floor = record["student"], record["floor"]
        certified, usual = (row for row in record["summary"] if row["floor"] == floor)
        sentences.append(
            f"{student}, floor {floor:g} nats: IB-MHT answered in {certified['answered']:.0%} of "
            f"trials with outage {certified['outage']:.2f}, and λ = 1 had outage {usual['outage']:.2f}."
        )
        record["scores"].append({"encoder": "teacher", task.score_name: setting["teacher_score"]})
        # The paper has two students for each data set.
        name = f"figure-{task.first_figure + number}" if number < 2 else f"student-{number + 1}"
        axes = "normalised HSIC", "decoded I(T;Y) on the pool, nats"
        figure = partial(joint_figure, outcomes, floor, *axes, title=f"{task.title}: {student}")
        sections[name] = Section(f"Choices at floor {floor:g}: {student}", figure=figure)
        sections[f"trials-{number}"] = Section(f"Trials: {student}", table=record["summary"])
        sections[f"scores-{number}"] = Section(f"{task.score_name}: {student}", table=record["scores"])
    return Reproduction(
        heading=f"IB-MHT for distillation on {task.title}",
        finding=" ".join(sentences),
        caveats=_assumptions(setting["pool"], setting["pilot"], setting["levels"]),
        parts=sections,
        results={"delta": DELTA, **setting, "students": [record for record, _ in findings]},
    )


def _assumptions(pool: int, pilot: int, levels: int) -> list[str]:
    tested = pool - pool // 2
    floors = (
        f"The floors are the middle and quarter points of the candidates' estimates on {pilot:,} "
        "texts that no trial draws."
    )
    return [
        f"Each trial draws {pool:,} texts with replacement from a pool of as many, none of them "
        "used in training; half rank the candidates and half test them.",
        "The true I(T;Y) is unknown. In its place stands a lower bound that is exact on the pool: what each "
        f"student's fixed decoder extracts about the teacher's vector, quantised to {levels:,} "
        "levels. An outage measured so can only overstate the real one.",
        *([floors] if pilot else []),
        "The cost is normalised HSIC between the student's vector and its embedding layer.",
        "λ = 1 is the same student in every trial, so its outage is 0 or 1 and it has no spread.",
        f"The paper's floor of {PAPER_FLOOR} nats is out of reach of any valid test on {tested:,} texts: "
        f"such bounds are of the order of ln {tested:,} = {math.log(tested):.2f}.",
    ]
