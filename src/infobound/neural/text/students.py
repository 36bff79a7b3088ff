"""Train every student that a recipe names, and score each on the held-out texts."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

from infobound import __version__
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.streams import Streams, fingerprint
from infobound.metrics.neighbours import unit_rows
from infobound.neural.runtime import Checkpoint, Device, choose_device
from infobound.neural.text import models
from infobound.neural.text.cache import Cache
from infobound.neural.text.corpus import MOST_LEVELS, Corpus, TeacherLevels
from infobound.neural.text.heads import LinearHeads
from infobound.neural.text.models import EMBEDDING, LAST
from infobound.neural.text.static import TokenTable, teachers_tokenizer, token_counts
from infobound.neural.text.training import STATIC, IbkdTrainer, Recipe


@dataclass(frozen=True)
class StudentShape:
    source: str
    layers: int
    """0 for a table of token vectors."""
    width: int
    rate_weight: float | None
    """None for a student that was not trained by IBKD."""
    parameters: int
    max_tokens: int


@dataclass(frozen=True, eq=False)
class Student:
    shape: StudentShape
    backbone: Callable[[], SentenceTransformer]
    """Gives a private copy. Students with one backbone share this object."""
    weight: Array
    bias: Array
    """Of the head; both are empty for a table, which needs none."""

    def build(self) -> SentenceTransformer:
        return (
            models.with_head(self.backbone(), self.weight, self.bias) if self.bias.size else self.backbone()
        )

    def codes(self, features: Array) -> Array:
        """What the built model gives for texts on which the backbone gives ``features``."""
        return unit_rows(features @ self.weight.T + self.bias)


@dataclass(frozen=True)
class ScoredStudent:
    student: Student
    likelihoods: Array
    hsic: float
    recalls: list[Array]
    narrow: Array | None


Recalls = Callable[[Array], list[Array]]
"""Judges the search that a student's vectors for the whole corpus give."""


def _no_search(codes: Array) -> list[Array]:
    return []


@dataclass(frozen=True)
class Backbone:
    """An untrained backbone, and the widths to train on it."""

    name: str
    source: str
    model: SentenceTransformer
    widths: tuple[int, ...]

    def student_name(self, width: int, rate_weight: float | None) -> str:
        return self.name + ("-untrained" if rate_weight is None else f"-w{width}-lambda{rate_weight:.15g}")


@dataclass(frozen=True)
class LoadedModels:
    """The loaded models. Loading them all first finds a wrong name before any long work."""

    teacher: SentenceTransformer
    bases: tuple[Backbone, ...]
    recipe: Recipe
    static_widths: tuple[int, ...]

    @classmethod
    def load(
        cls,
        teacher: models.ModelName,
        pooling: str | None,
        recipe: Recipe,
        device: Device,
        prompt: str | None = None,
    ) -> Self:
        place, bases = str(choose_device(device)), []
        sources = [source for source in recipe.students if source != STATIC]
        if recipe.layers and not sources:
            raise InputError("A static student has no layers to cut.")
        for source in sources:
            for layers in recipe.layers or [None]:
                model = models.load_backbone(source, layers, place)
                name = (f"{source}:" if len(sources) > 1 else "") + f"L{models.depth(model)}"
                widths = recipe.widths_for(source, model.get_embedding_dimension())
                bases.append(Backbone(name, source, model, widths))
        taught = models.load_teacher(teacher, pooling, place, prompt)
        if static_widths := recipe.static_widths(taught.get_embedding_dimension()):
            teachers_tokenizer(taught)
        return cls(taught, tuple(bases), recipe, static_widths)

    @property
    def shortest_reader(self) -> SentenceTransformer:
        readers = [base.model for base in self.bases] + [self.teacher] * bool(self.static_widths)
        return min(readers, key=lambda model: model.max_seq_length)

    def teacher_vectors(self, texts: Array, cache: Cache) -> Array:
        return cache.vectors(self.teacher, texts, "Running the teacher")

    def _tables(
        self, levels: TeacherLevels, vectors: Array, cache: Cache, recalls: Recalls
    ) -> Iterator[tuple[str, ScoredStudent]]:
        texts, training = levels.corpus.texts, levels.corpus.training
        table = TokenTable.fit(self.teacher, texts[training], vectors[training], cache)
        counts, no_head = token_counts(table.tokenizer, texts), np.empty(0, np.float32)
        inputs = counts @ table.embedding / np.maximum(counts.sum(axis=1), 1)[:, None]
        for width in self.static_widths:
            shape = StudentShape(
                STATIC, 0, width, None, len(table.table) * width, self.teacher.max_seq_length
            )
            student = Student(shape, partial(table.model, width, str(self.teacher.device)), no_head, no_head)
            codes = models.encode(student.build(), texts)
            scores = (
                levels.likelihoods(codes),
                levels.hsic(inputs, codes),
                recalls(codes),
                levels.narrow(codes),
            )
            yield f"{STATIC}-w{width}", ScoredStudent(student, *scores)

    def train(
        self,
        corpus: Corpus,
        cache: Cache,
        streams: Streams,
        most_levels: int = MOST_LEVELS,
        recalls: Recalls = _no_search,
    ) -> tuple[TeacherLevels, dict[str, ScoredStudent]]:
        """Each backbone also competes untrained, at its own width."""
        vectors = self.teacher_vectors(corpus.texts, cache)
        teacher_levels = TeacherLevels.fit(corpus, vectors, most_levels, streams("levels"))
        # Stage 1's texts are distinct, so they keep their places at the front.
        stages = corpus.texts[corpus.training], corpus.triples.ravel()
        positions, texts = pd.factorize(np.concatenate(stages))
        teacher = torch.from_numpy(teacher_levels.teacher[corpus.training])
        triples, device = positions[len(teacher) :].reshape(-1, 3), self.teacher.device
        trainer = IbkdTrainer(texts, teacher, triples, self.recipe, streams, device, cache.progress)
        examples_hash = fingerprint(models.model_hash(self.teacher), repr(texts.tolist()), positions)
        scored = dict(self._tables(teacher_levels, vectors, cache, recalls)) if self.static_widths else {}
        for base in self.bases:
            means = cache.layer_means(base.model, corpus.texts, f"Running {base.name}")
            from_backbone = _BackboneStudents(
                base, means, teacher_levels, trainer, cache, examples_hash, recalls
            )
            for each in from_backbone.students():
                scored[base.student_name(each.student.shape.width, each.student.shape.rate_weight)] = each
        return teacher_levels, scored


def _tuned(base: SentenceTransformer, checkpoint: Checkpoint, expected: str) -> SentenceTransformer:
    """A fine-tuned backbone, read back from the cache: a grid of them need not fit in memory."""
    backbone = deepcopy(base)
    if (state := checkpoint.load()) is not None:
        backbone.load_state_dict(state["weights"][1])
    if models.model_hash(backbone) != expected:
        raise InputError(f"The certified weights are no longer in {checkpoint.path}: run distill again.")
    return backbone


@dataclass(frozen=True)
class _BackboneStudents:
    """All the students that start from one backbone."""

    base: Backbone
    means: Array
    teacher_levels: TeacherLevels
    trainer: IbkdTrainer
    cache: Cache
    examples_hash: str
    recalls: Recalls

    def students(self) -> Iterator[ScoredStudent]:
        frozen, features = partial(deepcopy, self.base.model), self.means[LAST]
        identity = np.eye(features.shape[1], dtype=np.float32)
        yield self._score(frozen, features, identity, np.zeros(len(identity), np.float32), None)
        grid = self.trainer.recipe.rate_weights
        for width in self.base.widths:
            if self.trainer.recipe.mode == "full":
                yield from (self._fine_tune(width, rate_weight) for rate_weight in grid)
                continue
            heads, checkpoint = self._start(width, grid)
            means = self.cache.layer_means(self.base.model, self.trainer.texts, "Reading the triples")
            self.trainer.fit_heads(heads, means, checkpoint, f"Training {self.base.name}-w{width}")
            for done, (head, rate_weight) in enumerate(zip(heads.export(), grid, strict=True), 1):
                yield self._score(frozen, features, *head, rate_weight)
                self.cache.progress(f"Scoring {self.base.name}-w{width}", done, len(grid))

    def _fine_tune(self, width: int, rate_weight: float) -> ScoredStudent:
        heads, checkpoint = self._start(width, (rate_weight,))
        backbone, name = deepcopy(self.base.model), self.base.student_name(width, rate_weight)
        self.trainer.fine_tune(heads, backbone, checkpoint, f"Training {name}")
        features = self.cache.vectors(backbone, self.teacher_levels.corpus.texts, f"Running {name}")
        reload = partial(_tuned, self.base.model, checkpoint, models.model_hash(backbone))
        return self._score(reload, features, *heads.export()[0], rate_weight)

    def _start(self, width: int, grid: tuple[float, ...]) -> tuple[LinearHeads, Checkpoint]:
        features = torch.from_numpy(self.means[LAST, self.teacher_levels.corpus.training])
        recipe = self.trainer.recipe
        settings = {
            "version": __version__,
            "examples": self.examples_hash,
            "backbone": models.model_hash(self.base.model),
            "training": [recipe.mode, recipe.epochs, recipe.batch_size, recipe.learning_rate, width, grid],
        }
        unnamed = Checkpoint.of(None, self.trainer.streams, settings)
        checkpoint = replace(unnamed, path=self.cache.folder / f"training-{unnamed.key}.safetensors")
        return LinearHeads(features, self.trainer.teacher, width, grid), checkpoint

    def _score(
        self,
        backbone: Callable[[], SentenceTransformer],
        features: Array,
        weight: Array,
        bias: Array,
        rate_weight: float | None,
    ) -> ScoredStudent:
        model = self.base.model
        size = sum(part.numel() for part in model.parameters()) + weight.size + bias.size
        shape = StudentShape(
            self.base.source, models.depth(model), len(bias), rate_weight, size, model.max_seq_length
        )
        student = Student(shape, backbone, weight, bias)
        codes = student.codes(features)
        # Against the untrained embedding layer, so that every λ is measured on one scale.
        hsic = self.teacher_levels.hsic(self.means[EMBEDDING], codes)
        levels = self.teacher_levels
        return ScoredStudent(
            student, levels.likelihoods(codes), hsic, self.recalls(codes), levels.narrow(codes)
        )
