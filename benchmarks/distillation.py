"""What distillation certifies on STS-B and MS MARCO, and how fast it trains a grid of λ.

The first run takes about 20 minutes on one core; later ones read the cache.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

import infobound as ib
from benchmarks.public_data import MARCO, STS
from benchmarks.timing import cpu_seconds, data_folder
from infobound.cli.output import print_table
from infobound.data.checks import Array
from infobound.data.parallel import silent
from infobound.data.streams import Streams
from infobound.experiments.datasets import MsMarco, StsBenchmark
from infobound.metrics.neighbours import unit_rows
from infobound.neural.text import models
from infobound.neural.text.cache import Cache
from infobound.neural.text.corpus import Corpus, first_readings
from infobound.neural.text.students import LoadedModels
from infobound.neural.text.training import Recipe
from infobound.selection.candidates import Likelihoods

TEACHER = "sentence-transformers/all-MiniLM-L12-v2"
STUDENT = "sentence-transformers/all-MiniLM-L6-v2"
DELTA = 0.1
TEST_ROWS = 2875


def distinct(texts: Array, without: Array) -> Array:
    """Shuffled, with no repeat and none of ``without``."""
    everything = np.concatenate([without, texts])
    kept = first_readings(models.readings(models.load_backbone(STUDENT), everything))
    return np.random.default_rng(0).permutation(everything[kept[kept >= len(without)]])


def bounds(sts: StsBenchmark) -> None:
    """The whole student, the same with its vectors shuffled, and one whose output is constant."""
    texts = distinct(np.concatenate([sts.units.ravel(), sts.reserved.ravel()]), np.empty(0, object))
    texts = texts[: 5 * TEST_ROWS]
    run = partial(ib.neural.distill, texts, teacher=TEACHER, delta=DELTA)
    print(run(student=STUDENT, floor=5.0))
    menu = run(student=STUDENT).selection
    print(f"Menu from {menu.test_rows:,} test texts:")
    print_table(menu.candidate_section(front_only=True).table)

    with tempfile.TemporaryDirectory() as folder:
        constant = models.load_backbone(STUDENT, 1)
        constant[0].auto_model.encoder.layer[0].output.LayerNorm.weight.data.zero_()
        models.save_model(constant, Path(folder))
        print("Constant student:", run(student=folder))

    loaded = LoadedModels.load(TEACHER, None, Recipe.of(STUDENT, None, 32, 0.01), None)
    cache = Cache.at(None, silent)
    corpus = Corpus(
        texts, *np.split(np.arange(len(texts)), [-TEST_ROWS * 5 // 2, -2 * TEST_ROWS]), texts[:0], TEST_ROWS
    )
    teacher_levels, _ = loaded.train(corpus, cache, Streams.of(0))
    vectors = cache.layer_means(loaded.bases[0].model, texts, "")[models.LAST]
    shuffled = Likelihoods(teacher_levels.likelihoods(np.random.default_rng(1).permutation(vectors)))
    labels = teacher_levels.labels[corpus.held_out]
    print("Shuffled student:", ib.select({"shuffled": shuffled}, labels, delta=DELTA, ranking_share=0.5))


def encoder(model: SentenceTransformer) -> partial[Array]:
    return partial(Cache.at(None, silent).vectors, model, stage="")


def fine_tuning(sts: StsBenchmark, grid: tuple[float, ...] = (0.01, 0.05, 0.2, 1.0)) -> None:
    """A two-layer student, untrained and fine-tuned for each λ."""
    texts = distinct(sts.units.ravel(), sts.reserved.ravel())
    recipe = Recipe.of(STUDENT, 2, None, grid, "full")
    loaded = LoadedModels.load(TEACHER, None, recipe, None)
    corpus = Corpus(
        texts, *np.split(np.arange(len(texts)), [-2 * TEST_ROWS - 1000, -2 * TEST_ROWS]), texts[:0], TEST_ROWS
    )
    teach = partial(loaded.train, corpus, Cache.at(None, silent), Streams.of(0))
    seconds, (teacher_levels, scored) = cpu_seconds(teach, repeats=1)
    rows = []
    for name, each in scored.items():
        # A menu would bound its front alone. Here all get bounds, and share δ.
        candidate, labels = {name: Likelihoods(each.likelihoods)}, teacher_levels.labels[corpus.held_out]
        menu = ib.select(candidate, labels, delta=DELTA / len(scored), ranking_share=0.5)
        spearman = sts.score(encoder(each.student.build()), texts[:0])
        rows.append(
            {"student": name, "lower": menu.candidates[0].lower, "HSIC": each.hsic, "Spearman": spearman}
        )
    print(f"Full fine-tuning on {len(corpus.training):,} sentences, {seconds:.0f} CPU s:")
    print_table(rows)


def second_stage(marco: MsMarco) -> None:
    """Full fine-tuning with and without triples, on disjoint pairs."""
    pairs = np.random.default_rng(0).permutation(marco.units)
    first, second, searched = pairs[:600], pairs[600:1400], pairs[1400:2900]
    teacher = encoder(models.load_teacher(TEACHER))
    score = partial(MsMarco(searched).score, held_out=searched)
    run = partial(
        ib.neural.distill,
        first.ravel(),
        teacher=TEACHER,
        student=STUDENT,
        layers=2,
        rate_weights=0.01,
        mode="full",
        cost="hsic",  # By size, the untrained student could push the trained one off the menu.
        batch_size=32,
        epochs=2,
        delta=DELTA,
    )
    untrained = encoder(models.load_backbone(STUDENT, 2))
    rows = [
        {"encoder": "teacher", "MRR@10": score(teacher)},
        {"encoder": "untrained", "MRR@10": score(lambda texts: unit_rows(untrained(texts)))},
    ]
    for title, triples in (("stage 1", None), ("stages 1 and 2", marco.triples(second, teacher))):
        chosen = run(triples=triples).choose("L2-w384-lambda0.01")
        rows.append(
            {"encoder": title, "MRR@10": score(encoder(chosen.model())), "lower": chosen.selection.floor}
        )
    print(f"{len(searched):,} held-out queries among their passages:")
    print_table(rows)


def grid_speed(sts: StsBenchmark) -> None:
    """The fast mode against sentence-transformers' own way to train a head on a frozen model, once a λ."""
    from sentence_transformers.sentence_transformer.losses import MSELoss

    texts = distinct(sts.units.ravel(), sts.reserved.ravel())[:1280]
    grid = np.linspace(0.01, 2, 10)

    def ours() -> None:
        with tempfile.TemporaryDirectory() as cold:
            ib.neural.distill(
                texts, teacher=TEACHER, student=STUDENT, layers=2, widths=64, rate_weights=grid, cache=cold
            )

    def teach() -> torch.Tensor:
        return SentenceTransformer(TEACHER).encode(list(texts), convert_to_tensor=True).clone()

    def one_head() -> None:
        backbone = models.load_backbone(STUDENT, 2).requires_grad_(False)
        student = models.with_head(backbone, np.eye(64, 384, dtype=np.float32), np.zeros(64, np.float32))
        loss, optimiser = MSELoss(student), torch.optim.Adam(student[2].parameters())
        for _ in range(3):
            for batch in np.arange(len(texts) // 2).reshape(-1, 128):
                optimiser.zero_grad()
                loss([student.preprocess(list(texts[batch]))], targets[batch, :64]).backward()
                optimiser.step()

    own = cpu_seconds(ours, repeats=1)[0]
    teaching, targets = cpu_seconds(teach, repeats=1)
    peer = teaching + len(grid) * cpu_seconds(one_head, repeats=1)[0]
    print(
        f"{len(grid)} heads on {len(texts):,} texts, empty cache: {own:.1f} CPU s with certificate; "
        f"sentence-transformers {peer:.1f} (one head timed, times {len(grid)}); ratio {peer / own:.1f}"
    )


def main() -> None:
    folder = data_folder(__doc__)
    if STS.found(folder, "the bounds, fine-tuning and the speed of a grid"):
        sts = StsBenchmark.load(folder)
        bounds(sts)
        fine_tuning(sts)
        grid_speed(sts)
    if MARCO.found(folder, "the second stage"):
        second_stage(MsMarco.load(folder))


if __name__ == "__main__":
    main()
