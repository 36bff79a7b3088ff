"""Students of 3,000 banking77 texts: their recall and speed, and what a share lets through."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel

import infobound as ib
from benchmarks.public_data import BANKING77, banking77
from benchmarks.timing import cpu_seconds, data_folder
from infobound.neural.text import models

SMALL, LARGE = "sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L12-v2"


def nearest(vectors):
    """The last 1,000 search among the first 2,000."""
    return np.argsort(-vectors[2000:] @ vectors[:2000].T, axis=1)[:, :10]


def speed_and_recall(given, unseen, intents):
    """Every model runs through a plain `SentenceTransformer.encode`, at its default batch size."""
    teaching, vectors = cpu_seconds(partial(SentenceTransformer(SMALL).encode, unseen), 1)
    truth = nearest(vectors)
    accuracy = (intents[truth[:, 0]] == intents[2000:]).mean()
    print(f"teacher: {len(unseen) / teaching:.0f} texts a second, nearest text's intent {accuracy:.3f}")
    print(ib.neural.distill(given, teacher=SMALL, student="static", min_recall=0.6))
    for student, shape in (("static", {"widths": [64, 128]}), (SMALL, {"layers": 1, "widths": 128})):
        menu = ib.neural.distill(given, teacher=SMALL, student=student, rate_weights=0.01, **shape)
        for name in menu.certified:
            seconds, vectors = cpu_seconds(partial(menu.choose(name).model().encode, unseen), 2)
            found = nearest(vectors)
            recall = (truth[:, :, None] == found[:, None, :]).any(axis=2).mean()
            accuracy = (intents[found[:, 0]] == intents[2000:]).mean()
            print(f"{name}: recall {recall:.3f}, intent {accuracy:.3f}, speed-up {teaching / seconds:.0f}")


def shares(given):
    print(result := ib.neural.distill(given, teacher=LARGE, student=SMALL, layers=[2, 4, 6], floor="90%"))
    print(result.table.to_string())
    with tempfile.TemporaryDirectory() as folder:
        torch.manual_seed(0)
        untaught = models.load_backbone(SMALL, 1)
        untaught[0].auto_model.load_state_dict(AutoModel.from_config(untaught[0].config).state_dict())
        models.save_model(untaught, Path(folder))
        print("Random weights:", ib.neural.distill(given, teacher=LARGE, student=folder, floor="90%"))


def main():
    folder = data_folder(__doc__)
    if not BANKING77.found(folder, "every student"):
        return
    rows = banking77(folder)
    rows = rows.iloc[np.random.default_rng(0).permutation(len(rows))]
    given, unseen = rows.iloc[:3000], rows.iloc[3000:6000]
    speed_and_recall(given.text.tolist(), unseen.text.tolist(), unseen.category.to_numpy(str))
    shares(given.text.tolist())


if __name__ == "__main__":
    main()
