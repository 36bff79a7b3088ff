"""Section 5 of IB-MHT: choose IBKD's λ with a guarantee, against the usual λ = 1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from infobound.betting.stakes import Forecast
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed, Streams
from infobound.decoders.row_games import likelihood_ratios
from infobound.experiments.text_report import DELTA, PAPER_FLOOR, Setting, TextFindings, write_up
from infobound.experiments.text_tasks import Task
from infobound.experiments.trials import Choices, Reproduction, Truth, run_trials
from infobound.metrics.requirement import Requirement
from infobound.neural.text.cache import Cache
from infobound.neural.text.corpus import Corpus, as_texts
from infobound.neural.text.models import LAST, readings
from infobound.neural.text.recipe import EPOCHS, Recipe
from infobound.neural.text.scoring import TeacherLevels, unit_length
from infobound.neural.text.students import Backbone, LoadedModels, ScoredStudent, student_name
from infobound.selection.candidates import Likelihoods
from infobound.selection.select import select

STUDENTS = ("nreimers/TinyBERT_L-4_H-312_v2", "nreimers/MiniLM-L6-H384-uncased")
GRID = tuple(np.linspace(0.01, 2, 100).round(4).tolist())
USUAL_WEIGHT = 1.0

# Each part's number of texts, and the share that it may take of a small data set.
_POOL, _PILOT, _CALIBRATION = (5749, 0.5), (1000, 0.08), (1000, 0.08)
_LEAST_UNITS = 100
_LEVELS = 256
"""Not knowing the levels' law costs the test about levels / (2 rows) nats, which must be small beside the
differences between candidates."""


@dataclass(frozen=True)
class _Parts:
    corpus: Corpus
    pool: int
    """The first so many held-out texts are the trials' population; the others are the pilot."""
    held_out_units: Array


def _distinct_units(task: Task, loaded: LoadedModels) -> Array:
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


def _split(task: Task, loaded: LoadedModels, cache: Cache, rng: np.random.Generator) -> _Parts:
    units = rng.permutation(_distinct_units(task, loaded))
    texts, width = units.ravel(), units.shape[1]
    sizes = [min(most, int(share * len(texts))) for most, share in (_POOL, _PILOT, _CALIBRATION)]
    ends = np.cumsum([-(-size // width) for size in sizes])  # in units
    pool, pilot, calibration, training = np.split(np.arange(len(texts)), ends * width)
    triples = task.triples(units[ends[-1] :], partial(_teacher_vectors, loaded, cache))
    held_out = np.concatenate([pool[: sizes[0]], pilot])
    return _Parts(
        Corpus(texts, training, calibration, held_out, triples, len(held_out) // 2),
        sizes[0],
        units[: ends[1]],
    )


def _teacher_vectors(loaded: LoadedModels, cache: Cache, texts: Array) -> Array:
    return unit_length(cache.vectors(loaded.teacher, texts, "Running the teacher"))


@dataclass(frozen=True)
class _Trials:
    """Trials on the students of one backbone."""

    task: Task
    parts: _Parts
    teacher_levels: TeacherLevels
    scored: dict[str, ScoredStudent]
    cache: Cache
    streams: Streams
    trials: int

    @property
    def labels(self) -> Array:
        return self.teacher_levels.labels[self.parts.corpus.held_out]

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

    def choices(self, names: Sequence[str], floors: Sequence[float], stage: str) -> dict[float, Choices]:
        costs, labels = {name: self.scored[name].hsic for name in names}, self.labels

        def rule(floor: float, rows: Array) -> str | None:
            candidates = {name: Likelihoods(self.scored[name].likelihoods[rows]) for name in names}
            found = select(candidates, labels[rows], floor=floor, delta=DELTA, cost=costs, ranking_share=0.5)
            return None if found.chosen is None else str(found.chosen)

        def draw(rng: np.random.Generator) -> Array:
            return rng.integers(self.parts.pool, size=self.parts.pool)

        rules = {str(floor): partial(rule, floor) for floor in floors}
        chosen = run_trials(draw, rules, self.trials, self.streams, self.cache.progress, stage)
        return {floor: chosen[str(floor)] for floor in floors}

    def task_score(self, name: str) -> float:
        student = self.scored[name].student
        backbone = student.backbone()

        def encode(texts: Array) -> Array:
            return student.codes(self.cache.layer_means(backbone, texts, "Running the task")[LAST])

        return self.task.score(encode, self.parts.held_out_units)

    def findings(self, base: Backbone, grid: Sequence[float], floors: Sequence[float]) -> TextFindings:
        name_of = partial(student_name, base, base.widths[0])
        names, usual, untrained = [name_of(each) for each in grid], name_of(USUAL_WEIGHT), name_of(None)
        everyone = list(dict.fromkeys([*names, usual, untrained]))
        truth = Truth({n: self.truth(n) for n in everyone}, {n: self.scored[n].hsic for n in everyone})
        floors = [*(floors or self.pilot_floors(names))]
        choices = self.choices(names, list(dict.fromkeys([*floors, PAPER_FLOOR])), f"Trials of {base.name}")
        roles = {"untrained": untrained, "λ = 1": usual}
        if answers := Counter(filter(None, choices[floors[0]])):
            roles["commonest choice"] = answers.most_common(1)[0][0]
        return TextFindings(
            student=f"{base.source}, {self.scored[usual].student.shape.layers} layers",
            grid=dict(zip(names, grid, strict=True)),
            usual=usual,
            truth=truth,
            choices=choices,
            scores={role: (name, self.task_score(name)) for role, name in roles.items()},
        )


def reproduce_text(
    task: Task,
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
    study = _Trials(task, parts, teacher_levels, scored, store, streams, trials)
    setting = Setting(
        teacher=teacher,
        teacher_score=task.score(partial(_teacher_vectors, loaded, store), parts.held_out_units),
        mode=mode,
        width=width,
        levels=len(teacher_levels.centroids.centres),
        training_texts=len(parts.corpus.training),
        triples=len(parts.corpus.triples),
        pool=parts.pool,
        pilot=0 if floors else len(parts.corpus.held_out) - parts.pool,
        trials=trials,
        seed=streams.seed,
    )
    return write_up(task, setting, [study.findings(base, grid, floors) for base in loaded.bases])
