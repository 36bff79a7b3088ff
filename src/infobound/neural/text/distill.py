"""`distill`: the smallest student that provably keeps the teacher's information."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array, check_choice
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.decoders.targets import Labels
from infobound.dependence.review import review_rows
from infobound.metrics.base import Baseline
from infobound.metrics.requirement import Floor, Requirement
from infobound.neural.runtime import Device
from infobound.neural.text.cache import Cache
from infobound.neural.text.corpus import Corpus, GivenTexts, split_corpus
from infobound.neural.text.models import ModelName, count_cut, model_hash
from infobound.neural.text.result import Distillation, DistillationRun
from infobound.neural.text.students import LoadedModels
from infobound.neural.text.training import BATCH_SIZE, EPOCHS, Recipe
from infobound.selection.candidates import Likelihoods
from infobound.selection.certify import certify
from infobound.selection.ranking import Ranking, Terms

COST_NAMES = {"size": "parameters (millions)", "hsic": "normalised HSIC"}


def distill(
    texts: Any,
    *,
    teacher: ModelName,
    student: ModelName | Sequence[ModelName],
    floor: Floor = None,
    delta: float = 0.05,
    layers: int | Sequence[int] | None = None,
    widths: int | Sequence[int] | None = None,
    rate_weights: float | Sequence[float] | None = None,
    mode: str = "fast",
    triples: Any = None,
    cost: str = "size",
    groups: Any = None,
    weights: Any = None,
    independent: bool = False,
    teacher_pooling: str | None = None,
    epochs: int = EPOCHS,
    batch_size: int = BATCH_SIZE,
    learning_rate: float | None = None,
    cache: str | PathLike[str] | None = None,
    device: Device = None,
    unit: str = "nats",
    rng: Seed = 0,
    progress: Progress = silent,
) -> Distillation:
    """Train students by IBKD, and return the cheapest with I(student's vector; teacher's vector) ≥ floor.

    P(a student is returned and falls short) ≤ δ, for a text drawn like the distinct ones of ``texts``.
    Empty and repeated texts are dropped, and the rest are split here. The same call again takes up
    where a killed one stopped.

    Args:
        teacher: A Hugging Face name or a folder.
        student: One or more of the same. Each also competes untrained.
        floor: An amount; a share of what the teacher knows, such as "90%"; or None for a menu.
        layers: Depths to cut each student to.
        widths: Lengths of the student's vector. By default a twelfth, a sixth and a third of its own in the
            fast mode, and its own in the full mode.
        rate_weights: The values of λ in InfoNCE + λ·HSIC; by default 0.01, 0.05 and 0.2.
        mode: "fast" trains linear heads on the frozen student, and "full" fine-tunes it for each width and λ.
        triples: Rows of (anchor, positive, negative) texts for the second stage. These are never tested on.
        cost: "size" or "hsic". Among equals, the most informative wins.
        groups: Marks texts that are not independent, such as the sentences of one document.
        independent: Records that you vouch for the texts, or the groups.
        weights: Sampling weights for the certificate. A repeated text keeps its first one.
        teacher_pooling: "cls" or "mean" in place of the teacher's own pooling.
        epochs: Of each stage.
        learning_rate: Of the heads in the fast mode (0.01), or of the backbone in the full mode (0.0001).
            The second stage uses a tenth of it.
        cache: The folder for vectors and checkpoints; by default ~/.cache/infobound/text.
    """
    terms = Terms([Requirement.of(floor, unit)], delta, unit).with_shares()
    check_choice(cost, COST_NAMES, "cost")
    recipe = Recipe.of(student, layers, widths, rate_weights, mode, epochs, batch_size, learning_rate)
    inputs = GivenTexts.of(texts, triples, groups, weights)
    store = Cache.at(cache, progress)
    loaded = LoadedModels.load(teacher, teacher_pooling, recipe, device)
    corpus, holdout = split_corpus(inputs, rng)
    teacher_levels, scored = loaded.train(corpus, store, holdout.streams)
    cells = f"which of {len(teacher_levels.centroids.centres):,} cells its own vector lies in"
    labels = Labels(pd.DataFrame({cells: teacher_levels.labels}), holdout.train, "class")
    sampling = review_rows(None, pd.DataFrame(), holdout.groups, independent=independent)
    holdout = replace(holdout, sampling=sampling)

    def on_held_texts(likelihoods: Array) -> Likelihoods:
        return Likelihoods(np.bincount(corpus.held_out, likelihoods, holdout.rows))

    whole = Baseline(on_held_texts(teacher_levels.likelihoods(teacher_levels.teacher)), "the teacher")
    ranking: Ranking[Likelihoods] = Ranking.of(terms, holdout, {None: labels}, COST_NAMES[cost], whole)
    for name, each in scored.items():
        price = each.hsic if cost == "hsic" else each.student.shape.parameters / 1e6
        ranking.add(name, on_held_texts(each.likelihoods), price)
    selection = certify(ranking, progress=progress)
    record = DistillationRun(
        teacher=str(teacher),
        teacher_hash=model_hash(loaded.teacher),
        teacher_pooling=teacher_pooling,
        levels=len(teacher_levels.centroids.centres),
        recipe={
            key: list(value) if isinstance(value, tuple) else value for key, value in asdict(recipe).items()
        },
        counts=_counts(inputs, corpus, count_cut(loaded.shortest_reader, corpus.texts)),
        outside_triples=corpus.in_triples > 0,
    )
    students = {name: each.student for name, each in scored.items() if name in selection.available}
    return Distillation(selection, record, students)


def _counts(inputs: GivenTexts, corpus: Corpus, cut: int) -> dict[str, int]:
    return {
        "texts given": len(inputs.texts) + inputs.empty_texts,
        "empty, dropped": inputs.empty_texts,
        "repeated, dropped": len(inputs.texts) - len(corpus.texts),
        "cut at the student's token limit": cut,
        "for training": len(corpus.training),
        "of which tied to a triple": corpus.in_triples,
        "for calibration": len(corpus.calibration),
        "for ranking and testing": len(corpus.held_out),
        "triples used": len(corpus.triples),
        "triples with an empty text, dropped": inputs.empty_triples,
    }
