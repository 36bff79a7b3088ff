"""The data of the text experiments, and the task on which each scores an encoder."""

import csv
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.files.download import gunzip

Encoder = Callable[[Array], Array]
"""Gives texts their unit vectors."""

_QUERY_BLOCK = 512


def _read(folder: Path, subfolder: str, name: str) -> str:
    """A file of the folder or of its usual subfolder, gzipped or not."""
    for path in (place / (name + ending) for place in (folder, folder / subfolder) for ending in ("", ".gz")):
        if path.is_file():
            content = path.read_bytes()
            try:
                return (gunzip(content, path) if path.suffix == ".gz" else content).decode("utf-8-sig")
            except UnicodeError as error:
                raise InputError(f"{path} is not UTF-8 text.") from error
    raise InputError(f"{folder} holds no {name}: docs/text-experiments.md says where to get it.")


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
            rows = csv.reader(io.StringIO(_read(folder, "stsb", name)))
            try:
                first, second, gold = zip(*filter(None, rows), strict=True)
                pairs[split], scores[split] = np.array([first, second], object).T, np.array(gold, float)
            except (ValueError, csv.Error) as error:
                raise InputError(f"Each row of {name} must hold two sentences and a score.") from error
        return cls(
            np.concatenate([pairs["train"], pairs["dev"]]).reshape(-1, 1), pairs["test"], scores["test"]
        )

    def triples(self, training: Array, teacher: Encoder) -> Array:
        return np.empty((0, 3), object)

    def score(self, encode: Encoder, held_out: Array) -> float:
        from scipy.stats import spearmanr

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
        content = _read(folder, "msmarco", name)
        try:
            pairs = [(row["query"], row["positive"].pop(0)) for row in json.loads(content)]
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(
                f'{name} must be a JSON list of {{"query": text, "positive": [text]}}.'
            ) from error
        return cls(np.array(pairs, object).reshape(-1, 2))

    def triples(self, training: Array, teacher: Encoder) -> Array:
        """Each query's negative is the other training passage that the teacher puts nearest to it."""
        queries, passages = (teacher(texts) for texts in training.T)
        nearest = []
        for block in np.array_split(np.arange(len(queries)), len(queries) // _QUERY_BLOCK + 1):
            cosines = queries[block] @ passages.T
            cosines[np.arange(len(block)), block] = -np.inf
            nearest.append(cosines.argmax(axis=1))
        return np.column_stack([training, training[np.concatenate(nearest), 1]])

    def score(self, encode: Encoder, held_out: Array) -> float:
        """Held-out queries search all the passages of the file. A tie counts against the right passage."""
        position = {passage: at for at, passage in enumerate(dict.fromkeys(self.units[:, 1]))}
        passages, ranks = encode(np.array(list(position), object)), []
        for block in np.array_split(held_out, len(held_out) // _QUERY_BLOCK + 1):
            cosines = encode(block[:, 0]) @ passages.T
            own = cosines[np.arange(len(block)), [position[passage] for passage in block[:, 1]]]
            ranks.append((cosines >= own[:, None]).sum(axis=1))
        rank = np.concatenate(ranks)
        return float(np.mean((rank <= 10) / rank))


Task = StsBenchmark | MsMarco
