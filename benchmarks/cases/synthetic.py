"""Seeded inputs for the cases. Rows from different seeds are draws from the same law."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_WORDS = "the a cat dog bank card river money runs sleeps lost found red old near why"


def scored_table(rows, seed=0):
    """16 numeric and 4 text columns, one with gaps, and a noisy number that depends on six of them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 16)).round(3)
    words = rng.integers(0, 12, (rows, 4))
    score = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.7 * x[:, 3] + (words[:, 0] % 3 == 0) - (x[:, 4] > 1)
    x[rng.random(rows) < 0.1, 5] = np.nan
    frame = pd.DataFrame(x).add_prefix("n")
    for at in range(4):
        frame[f"w{at}"] = pd.Categorical.from_codes(words[:, at], list("abcdefghijkl")).astype("str")
    return frame, pd.Series(score + 0.5 * rng.logistic(size=rows), name="y")


def table(rows, seed=0):
    X, score = scored_table(rows, seed)
    return X, score > 0.5


def people(rows, seed=0):
    """`table` with a group that one of the useful columns gives away."""
    X, y = table(rows, seed)
    noise = np.random.default_rng([seed, 1]).normal(size=rows)
    return X.assign(sex=np.where(X.n3 + noise > 0, "female", "male")), y


def weights(rows):
    return np.random.default_rng(2).uniform(0.5, 2, rows)


def groups(rows):
    return np.arange(rows) // 4


def vectors(rows, width=384, seed=0):
    """In 20 classes, with a spectrum that falls as that of sentence embeddings does."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 20, rows)
    x = rng.standard_normal((rows, width), np.float32)
    x[:, :20] += 3 * np.eye(20, dtype=np.float32)[y]
    x *= np.exp(-np.arange(width, dtype=np.float32) / 60) + 0.02
    return x, y


def correlated(rows, width):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, width))
    return x, 0.8 * x + 0.6 * rng.normal(size=x.shape)


def codes(rows, count):
    """Candidates of 2 to 39 levels, each with its own share of noise, and their label of ten classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, rows)
    noisy = (np.where(rng.random(rows) < rng.random(), rng.integers(0, 10, rows), y) for _ in range(count))
    coded = ((7 * t + rng.integers(0, 2, rows)) % rng.integers(2, 40) for t in noisy)
    return {f"c{at}": code for at, code in enumerate(coded)}, y


def one_code(rows):
    rng = np.random.default_rng(0)
    t = rng.integers(0, 16, rows)
    return t, np.where(rng.random(rows) < 0.6, t % 10, rng.integers(0, 10, rows))


def joint(rows):
    return np.random.default_rng(0).dirichlet(np.full(10, 0.5), rows)


def word_counts(rows):
    rng = np.random.default_rng(0)
    cells = np.repeat(np.arange(rows), 30), rng.zipf(1.3, 30 * rows) % 2000
    return sparse.csr_array((np.ones(30 * rows), cells))


def texts(count, seed=0):
    return [" ".join(row) for row in np.random.default_rng(seed).choice(_WORDS.split(), (count, 9))]


def images(count, seed=0):
    """Black-and-white, 28 × 28, in ten classes: a tenth of the pixels of the class's pattern are flipped."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 10, count)
    patterns = np.random.default_rng(0).random((10, 7, 7)).repeat(4, axis=1).repeat(4, axis=2) < 0.3
    return patterns[y] ^ (rng.random((count, 28, 28)) < 0.1), y


def text_model():
    """The first layer of a pretrained model, as the folder "model". Whole, it would be most of each time."""
    from infobound.neural.text import models

    if not Path("model").exists():
        Path("model").mkdir()
        models.save_model(models.load_backbone(TEXT_MODEL, 1), Path("model"))
    return "model"
