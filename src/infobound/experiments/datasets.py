"""The public data of the experiments, and the task on which each set of texts scores an encoder."""

import csv
import hashlib
import io
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from scipy.stats import spearmanr

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.parallel import Progress, silent
from infobound.files.download import cache_folder, fetch, gunzip

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
_WHITE_FROM = 128
Embed = Callable[[Array], Array]
"""Gives texts their unit vectors."""

_QUERY_BLOCK = 512


def _read(places: list[Path], missing: str) -> tuple[Path, bytes]:
    """The first of ``places`` that is a file, gzipped or not, and its content."""
    for path in (Path(f"{place}{ending}") for place in places for ending in ("", ".gz")):
        if path.is_file():
            return path, gunzip(path.read_bytes(), path) if path.suffix == ".gz" else path.read_bytes()
    raise InputError(missing)


@dataclass(frozen=True)
class Digits:
    """The MNIST digits of LeCun, Cortes and Burges (CC BY-SA 3.0), in black and white."""

    name: str
    training_images: Array
    training_labels: Array
    test_images: Array
    test_labels: Array


def load_mnist(folder: Path | None = None, progress: Progress = silent) -> Digits:
    """From the four idx files in ``folder``, gzipped or not, or else from a cached download."""
    contents = {}
    for done, (name, checksum) in enumerate(CHECKSUMS.items()):
        progress("Getting MNIST", done, len(CHECKSUMS))
        if folder is None:
            contents[name] = fetch(f"{MIRROR}{name}.gz", checksum, cache_folder() / "mnist" / f"{name}.gz")
        else:
            missing = f"{folder} holds no {name}.gz: name the folder with MNIST's four idx files."
            contents[name] = _read([folder / name], missing)[1]
    progress("Getting MNIST", len(CHECKSUMS), len(CHECKSUMS))
    images, labels, test_images, test_labels = (_parse(name, content) for name, content in contents.items())
    same_counts = len(images) == len(labels) and len(test_images) == len(test_labels)
    if not same_counts or images.shape[1:] != test_images.shape[1:]:
        raise InputError(f"The images and labels in {folder} do not match in number or size.")
    original = all(hashlib.sha256(contents[name]).hexdigest() == CHECKSUMS[name] for name in CHECKSUMS)
    title = "binarised MNIST" if original else "binarised images that are not the original MNIST"
    return Digits(title, images >= _WHITE_FROM, labels, test_images >= _WHITE_FROM, test_labels)


def _parse(name: str, content: bytes) -> Array:
    """An idx file of bytes: a magic number, the big-endian length of each axis, then the values."""
    axes = 3 if "idx3" in name else 1
    start = 4 + 4 * axes
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    if content[:4] != bytes([0, 0, 8, axes]) or not 0 < math.prod(shape) == len(content) - start:
        raise InputError(f"{name} is empty, cut short or not an idx file of bytes.")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def _read_text(folder: Path, subfolder: str, name: str) -> str:
    """A file of the folder or of its usual subfolder."""
    missing = f"{folder} holds no {name}: docs/text-experiments.md says where to get it."
    path, content = _read([folder / name, folder / subfolder / name], missing)
    try:
        return content.decode("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text.") from error


@dataclass(frozen=True)
class StsBenchmark:
    """Sentence pairs with similarity scores, by Cer, Diab, Agirre, Lopez-Gazpio and Specia."""

    title: ClassVar = "STS-B"
    score_name: ClassVar = "STS-B test Spearman"
    teacher: ClassVar = "princeton-nlp/sup-simcse-roberta-large"
    first_figure: ClassVar = 6

    units: Array
    """(sentences, 1): those of the train and dev splits. A unit is never divided between parts."""
    reserved: Array
    """(pairs, 2): the test split, whose sentences serve the task score alone."""
    gold: Array

    @classmethod
    def load(cls, folder: Path) -> Self:
        pairs, scores = {}, {}
        for split in ("train", "dev", "test"):
            name = f"stsb-en-{split}.csv"
            rows = csv.reader(io.StringIO(_read_text(folder, "stsb", name)))
            try:
                first, second, gold = zip(*filter(None, rows), strict=True)
                pairs[split], scores[split] = np.array([first, second], object).T, np.array(gold, float)
            except (ValueError, csv.Error) as error:
                raise InputError(f"Each row of {name} must hold two sentences and a score.") from error
        sentences = np.concatenate([pairs["train"], pairs["dev"]]).reshape(-1, 1)
        return cls(sentences, pairs["test"], scores["test"])

    def triples(self, training: Array, teacher: Embed) -> Array:
        return np.empty((0, 3), object)

    def score(self, encode: Embed, held_out: Array) -> float:
        vectors = encode(self.reserved.ravel())
        return float(spearmanr((vectors[::2] * vectors[1::2]).sum(axis=1), self.gold).statistic)


@dataclass(frozen=True)
class MsMarco:
    """Search queries, each with a relevant passage, by Bajaj and others at Microsoft."""

    title: ClassVar = "MS MARCO"
    score_name: ClassVar = "MRR@10"
    teacher: ClassVar = "Luyu/co-condenser-marco-retriever"
    first_figure: ClassVar = 8
    reserved: ClassVar = np.empty(0, object)

    units: Array
    """(pairs, 2): a query and its passage."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        name = "msmarco_eng.json"
        content = _read_text(folder, "msmarco", name)
        try:
            pairs = [(row["query"], row["positive"].pop(0)) for row in json.loads(content)]
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(
                f'{name} must be a JSON list of {{"query": text, "positive": [text]}}.'
            ) from error
        return cls(np.array(pairs, object).reshape(-1, 2))

    def triples(self, training: Array, teacher: Embed) -> Array:
        """Each query's negative is the other training passage that the teacher puts nearest to it."""
        queries, passages = (teacher(texts) for texts in training.T)
        nearest = []
        for block in np.array_split(np.arange(len(queries)), len(queries) // _QUERY_BLOCK + 1):
            cosines = queries[block] @ passages.T
            cosines[np.arange(len(block)), block] = -np.inf
            nearest.append(cosines.argmax(axis=1))
        return np.column_stack([training, training[np.concatenate(nearest), 1]])

    def score(self, encode: Embed, held_out: Array) -> float:
        """Held-out queries search all the passages of the file. A tie counts against the right passage."""
        position = {passage: at for at, passage in enumerate(dict.fromkeys(self.units[:, 1]))}
        passages, ranks = encode(np.array(list(position), object)), []
        for block in np.array_split(held_out, len(held_out) // _QUERY_BLOCK + 1):
            cosines = encode(block[:, 0]) @ passages.T
            own = cosines[np.arange(len(block)), [position[passage] for passage in block[:, 1]]]
            ranks.append((cosines >= own[:, None]).sum(axis=1))
        rank = np.concatenate(ranks)
        return float(np.mean((rank <= 10) / rank))


TextTask = StsBenchmark | MsMarco
