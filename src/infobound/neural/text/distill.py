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
    """Train small copies of a text encoder, and find the cheapest that provably keeps what you ask.

    The chance that a copy (a *student*) is returned and misses any requirement is at most ``delta``, for a
    text drawn like the distinct ones of ``texts``, if those are independent draws from one source that no
    model was pretrained on. Nothing checks that. Half of them train; the others calibrate, rank and test. The
    same call again takes up where a killed one stopped. This needs the ``text`` extra.

    With neither ``floor`` nor ``min_recall``, the result is a *menu*: bounds on information, share and recall
    that all hold together, so that you may ``choose`` a student after looking.

    Parameters
    ----------
    texts
        From 50 to 500,000 distinct texts; expect to need a few thousand. Empty ones are dropped, and so are
        those that repeat once case and spacing are ignored. Long ones are cut at the student's token limit.
    teacher
        The Hugging Face name or the folder of any model that sentence-transformers loads. Code that ships
        with a model is never run.
    student
        One or more names or folders of transformers, each of which also competes untrained; or "static", a
        table of token vectors, which is far faster but cannot see the order of words.
    floor
        The information to keep about the teacher's vector: an amount in ``unit``, or a share such as "90%" of
        what that vector itself knows about which k-means cell it lies in. Shares crowd together, so for
        search ask for recall.
    min_recall
        A floor on the share of a new text's ``k`` nearest texts under the teacher, by cosine, that the
        student finds too. It is about the one index whose size the certificate gives: recall falls as an
        index grows.
    k
        How many neighbours a text asks for; 10 by default.
    delta
        The largest chance that the guarantee is false.
    layers
        Depths to cut each transformer to, keeping its first layers. By default it stays whole.
    widths
        Lengths of the student's vector. By default they are a twelfth, a sixth and a third of its own in the
        fast mode, and its own in the full mode. A static student is tried at those shares of the teacher's,
        and at the whole.
    rate_weights
        Values of λ in the loss InfoNCE + λ·HSIC; by default 0.01, 0.05 and 0.2. A large λ distorts cosines
        well before it loses information, so keep it small for search.
    mode
        "fast" trains linear heads, which must be narrower than the student, on the frozen student. "full"
        fine-tunes all of it, once for each width and λ.
    triples
        Rows of (anchor, positive, negative) texts, for a second stage of training. A text that occurs in one
        is only trained on, and the guarantee is then about the other texts.
    cost
        "size" counts the student's parameters. "hsic" is the normalised HSIC between its vector and its input
        embeddings: 0 for independence, 1 for a copy. Among equals, the most informative wins.
    groups
        A label for each text, where texts are not independent, such as the sentences of one document. The
        guarantee is then about a random text of a random group.
    weights
        A sampling weight for each text; a repeated text keeps its first. The guarantee is then about the
        population that the weights describe. They shape the ranking and the test, and not the training.
    independent
        Records in the certificate that you vouch for the texts, or for the groups.
    teacher_pooling
        "cls" or "mean", in place of the teacher's own pooling.
    teacher_prompt
        Goes before each text for a teacher that expects it, such as e5's "query: ". Students learn to do
        without.
    epochs
        Passes over the data, in each stage.
    batch_size
        About how many texts are in a training step.
    learning_rate
        By default 0.01 for the heads in the fast mode, and 0.0001 for the student in the full mode. The
        second stage uses a tenth of it.
    cache
        The folder for vectors and checkpoints; by default ``~/.cache/infobound/text``. It holds no text, but
        vectors reveal much about theirs. Delete it whenever your results are saved.
    device
        Where to train: by default CUDA or MPS where present, or else the CPU. The GPU paths are untested.
    unit
        "nats" or "bits", for every amount of information, a floor included.
    rng
        The seed: a whole number or a NumPy generator. None draws one from the operating system.
    progress
        Called as ``progress(stage, done, total)`` while the work goes on.

    Returns
    -------
    Distillation
        The certificate and the student. If nothing was certified, its ``chosen`` is None and printing it says
        why.

    Examples
    --------
    This downloads a small model, and keeps its first layer as the student.

    >>> import infobound as ib
    >>> animals = "cat dog horse sheep goat duck mouse whale eagle tiger".split()
    >>> verbs = "eats sleeps runs swims hides sings waits jumps fights plays".split()
    >>> texts = [f"{animal} {verb}" for animal in animals for verb in verbs]
    >>> model = "sentence-transformers/all-MiniLM-L6-v2"
    >>> result = ib.neural.distill(
    ...     texts, teacher=model, student=model, layers=1, widths=32, rate_weights=0.01, min_recall=0.4
    ... )
    >>> print(result)
    Certified: 'L1-w32-lambda0.01' keeps recall@10 ≥ 0.4 by cosine against the teacher's neighbours, ...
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
