"""Every command, and the files and saved folders that their lines name."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cases.base import Command
from benchmarks.cases.compression import fitted
from benchmarks.cases.neural import fitted_student
from benchmarks.cases.synthetic import codes, images, table, text_model, texts, vectors
from infobound.files.export import write_table

_MODELS = "--teacher model --student model --cache cache"
_BRIEF = "--trials 1 --epochs 1 --device cpu"

CASES = [
    Command("--help", None),
    Command("demo", None),
    Command("mi table.csv", 10**5, hidden="--target y"),
    Command("select codes.csv", 10**5, hidden="--target y --floor 0.5"),
    Command("gap table.csv", 10**5, hidden="--code w0 --hide w1"),
    Command("compress table.csv --out DIR", 10**5, hidden="--target y --floor 85%"),
    Command("apply segments table.csv", 10**5, hidden="--out coded.csv"),
    Command("apply bytes vectors.npy", 10**5, hidden="--out codes.npy"),
    Command("check segments table.csv", 10**5),
    Command("monitor segments table.csv", 10**5, hidden="--log log"),
    Command("posterior table.csv", 10**4, hidden="--target y"),
    Command("distill texts.txt --out DIR", 200, hidden=f"{_MODELS} --device cpu"),
    Command("apply student texts.txt", 200, hidden="--out codes.npy"),
    Command("reproduce rates --runs {size}", 1),
    Command("reproduce mnist", 300, hidden=f"--data images {_BRIEF}"),
    Command("reproduce mnist-deterministic", 300, hidden=f"--data images {_BRIEF}"),
    Command("reproduce sts", 300, hidden=f"--data pairs {_MODELS} {_BRIEF}"),
    Command("reproduce msmarco", 300, hidden=f"--data queries {_MODELS} {_BRIEF}"),
]


def _write_labelled(path, X, y):
    write_table(path, [pd.DataFrame(X).assign(y=y)])


def _write_images(folder, count):
    """As MNIST's four idx files."""
    folder.mkdir()
    for seed, part in enumerate(("train", "t10k")):
        pixels, labels = images(count, seed)
        for kind, values in (("images-idx3", 255 * pixels), ("labels-idx1", labels)):
            header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
            (folder / f"{part}-{kind}-ubyte").write_bytes(header + values.astype(np.uint8).tobytes())


def _write_pairs(folder, count):
    """As STS-B's three files."""
    folder.mkdir()
    for seed, part in enumerate(("train", "dev", "test")):
        pairs = pd.DataFrame(np.reshape(texts(count // 4 * 2, seed), (-1, 2)))
        pairs.assign(score=pairs.index % 6).to_csv(folder / f"stsb-en-{part}.csv", header=False, index=False)


def _write_queries(folder, count):
    folder.mkdir()
    pairs = zip(texts(count // 2), texts(count // 2, seed=1), strict=True)
    rows = [{"query": query, "positive": [passage]} for query, passage in pairs]
    (folder / "msmarco_eng.json").write_text(json.dumps(rows))


_WRITERS = {
    "table.csv": lambda path, n: _write_labelled(path, *table(n)),
    "codes.csv": lambda path, n: _write_labelled(path, *codes(n, 20)),
    "vectors.npy": lambda path, n: np.save(path, vectors(n)[0]),
    "texts.txt": lambda path, n: path.write_text("\n".join(texts(n, seed=1))),
    "segments": lambda path, n: fitted("segments").save(path),
    "bytes": lambda path, n: fitted("bytes").save(path),
    "student": lambda path, n: fitted_student().save(path),
    "model": lambda path, n: text_model(),
    "images": _write_images,
    "pairs": _write_pairs,
    "queries": _write_queries,
}


def write_inputs(command, size):
    """Into the working folder."""
    for name in _WRITERS.keys() & command.arguments(size):
        _WRITERS[name](Path(name), size)
