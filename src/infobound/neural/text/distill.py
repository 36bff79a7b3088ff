"""`distill`: the smallest student that provably keeps the teacher's information."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from os import PathLike
from typing import Any

from infobound.data.checks import Array, check_choice, check_fraction
from infobound.data.errors import InputError
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed
from infobound.metrics.catalogue import at_least
from infobound.metrics.recall import Search
from infobound.metrics.requirement import Floor, Requirement
from infobound.neural.runtime import Device
from infobound.neural.text.cache import Cache
from infobound.neural.text.corpus import MARKED, Corpus, GivenTexts, marks_of, split_corpus
from infobound.neural.text.judging import JudgedVectors, TeacherNeighbours, empty_ranking
from infobound.neural.text.models import ModelName, count_cut, model_hash, texts_a_second
from infobound.neural.text.result import Distillation, DistillationRun
from infobound.neural.text.students import LoadedModels, ScoredStudent
from infobound.neural.text.training import BATCH_SIZE, EPOCHS, STATIC, Recipe
from infobound.selection.certify import certify
from infobound.selection.ranking import Terms

COST_NAMES = {"size": "parameters (millions)", "hsic": "normalised HSIC"}


def distill(
    texts: Any,
    *,
    teacher: ModelName,
    student: ModelName | Sequence[ModelName],
    floor: Floor = None,
    min_recall: float | None = None,
    k: int | None = None,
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
    teacher_prompt: str | None = None,
    epochs: int = EPOCHS,
    batch_size: int = BATCH_SIZE,
    learning_rate: float | None = None,
    cache: str | PathLike[str] | None = None,
    device: Device = None,
    unit: str = "nats",
    rng: Seed = 0,
    progress: Progress = silent,
) -> Distillation:
    """Train students, and return the cheapest that keeps the teacher's information or its neighbours.

    P(a student is returned and falls short) ≤ δ, for a text drawn like the distinct ones of ``texts``.
    Empty and repeated texts are dropped, and the rest are split here. The same call again takes up
    where a killed one stopped.

    Args:
        teacher: A Hugging Face name or a folder.
        student: One or more of the same, each of which also competes untrained; or "static", a table of
            token vectors, which is far faster than any transformer.
        floor: On I(student's vector; teacher's vector): an amount, or a share of what the teacher knows,
            such as "90%". With neither this nor ``min_recall``, the result is a menu.
        min_recall: A floor on the share of a text's k nearest under the teacher, by cosine, that the
            student finds too.
        k: 10 by default.
        layers: Depths to cut each student to.
        widths: Lengths of the student's vector. By default a twelfth, a sixth and a third of its own in the
            fast mode, and its own in the full mode. A table is tried at those shares and at the whole of
            the teacher's.
        rate_weights: The values of λ in InfoNCE + λ·HSIC; by default 0.01, 0.05 and 0.2.
        mode: "fast" trains linear heads on the frozen student, and "full" fine-tunes it for each width and λ.
        triples: Rows of (anchor, positive, negative) texts for the second stage. These are never tested on.
        cost: "size" or "hsic". Among equals, the most informative wins.
        groups: Marks texts that are not independent, such as the sentences of one document.
        independent: Records that you vouch for the texts, or the groups.
        weights: Sampling weights for the certificate. A repeated text keeps its first one.
        teacher_pooling: "cls" or "mean" in place of the teacher's own pooling.
        teacher_prompt: Goes before each text for the teacher, such as e5's "query: ". Students take none.
        epochs: Of each stage.
        learning_rate: Of the heads in the fast mode (0.01), or of the backbone in the full mode (0.0001).
            The second stage uses a tenth of it.
        cache: The folder for vectors and checkpoints; by default ~/.cache/infobound/text.
    """
    terms = Terms([Requirement.of(floor, unit), at_least("recall", min_recall, "min_recall")], delta, unit)
    if min_recall is not None:
        check_fraction(min_recall, "min_recall")
    search = Search.of("cosine", k)
    check_choice(cost, COST_NAMES, "cost")
    recipe = Recipe.of(student, layers, widths, rate_weights, mode, epochs, batch_size, learning_rate)
    inputs = GivenTexts.of(texts, triples, groups, weights)
    if triples is not None and recipe.students == (STATIC,):
        raise InputError("A static student learns from the teacher alone, and takes no triples.")
    store = Cache.at(cache, progress)
    loaded = LoadedModels.load(teacher, teacher_pooling, recipe, device, teacher_prompt)
    corpus, holdout = split_corpus(inputs, rng)
    neighbours = TeacherNeighbours.of(corpus, loaded.teacher_vectors(corpus.texts, store), search)
    teacher_levels, scored = loaded.train(corpus, store, holdout.streams, recalls=neighbours.recalls)
    ranking = empty_ranking(
        terms.with_shares(), holdout, teacher_levels, neighbours, COST_NAMES[cost], independent
    )
    for name, each in scored.items():
        price = each.hsic if cost == "hsic" else each.student.shape.parameters / 1e6
        ranking.add(name, JudgedVectors(teacher_levels, each.likelihoods, each.recalls, each.narrow), price)
    selection = certify(ranking, progress=progress)
    timed = corpus.texts[corpus.training]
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
        teacher_prompt=teacher_prompt,
        k=search.k,
        indexed=neighbours.indexed,
        column=header if isinstance(header := getattr(texts, "name", None), str) else None,
        teacher_speed=texts_a_second(loaded.teacher, timed),
        speeds=_speeds(scored, timed),
        marks=marks_of(timed[:MARKED]),
        needs=f"sentence-transformers {version('sentence-transformers').partition('.')[0]}.0 or later",
    )
    students = {name: each.student for name, each in scored.items() if name in selection.available}
    return Distillation(selection, record, students)


def _speeds(scored: Mapping[str, ScoredStudent], texts: Array) -> dict[str, float]:
    """Students of one source and depth are timed once: beside a transformer, a head costs nothing."""
    timed: dict[tuple[str, int, int], float] = {}
    speeds = {}
    for name, each in scored.items():
        shape = each.student.shape
        work = shape.source, shape.layers, 0 if shape.layers else shape.width
        if work not in timed:
            timed[work] = texts_a_second(each.student.build(), texts)
        speeds[name] = timed[work]
    return speeds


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
