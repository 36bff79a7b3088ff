"""A static student: one vector for each token, averaged over the text.

The table is a ridge regression of the teacher's vectors on token counts. Each token's vector is a linear
function of what the teacher knows of that token alone, plus a correction if the token is common enough.
So a token that no training text holds still gets a sensible vector.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from scipy import linalg, sparse
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, StaticEmbedding, Transformer
from tokenizers import Tokenizer

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.metrics.neighbours import unit_rows
from infobound.neural.text.cache import Cache
from infobound.neural.text.models import Texts

_RIDGE = 0.3
_ROUNDS = 3
_CORRECTED_TOKENS = 6000
_MEAN_LENGTH = 0.45
"""Of the targets' mean, beside their spread. A longer mean takes up the table and blurs neighbours."""


def teachers_tokenizer(teacher: SentenceTransformer) -> Tokenizer:
    """A copy that cuts a text where the teacher does."""
    if not isinstance(teacher[0], Transformer) or not hasattr(teacher.tokenizer, "backend_tokenizer"):
        raise InputError("A static student needs a teacher that is a transformer with a fast tokenizer.")
    tokenizer = Tokenizer.from_str(teacher.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(teacher.max_seq_length, direction=teacher.tokenizer.truncation_side)
    return tokenizer


def _lone_tokens(teacher: SentenceTransformer, count: int, cache: Cache) -> Array:
    """The teacher's vector for each token as a text of its own."""
    framed = teacher.tokenizer("a", return_special_tokens_mask=True)
    inner = np.flatnonzero(np.equal(framed["special_tokens_mask"], 0))
    before, after = framed["input_ids"][: inner[0]], framed["input_ids"][inner[-1] + 1 :]

    def compute(numbers: list[str]) -> Array:
        ids = torch.tensor([[*before, int(number), *after] for number in numbers], device=teacher.device)
        vectors = teacher({"input_ids": ids, "attention_mask": torch.ones_like(ids)})["sentence_embedding"]
        return vectors[:, : teacher.truncate_dim].cpu().numpy()

    return cache.rows("tokens", teacher, list(map(str, range(count))), compute, "Reading the vocabulary")


def _of_unit_size(table: Array) -> Array:
    return table / (np.sqrt(np.square(table).sum(axis=1).mean()) + np.float32(1e-30))


def _targets(vectors: Array) -> Array:
    directions = unit_rows(vectors)
    mean = directions.mean(axis=0)
    spread = np.sqrt(directions.var(axis=0).sum())
    return directions - mean * max(0.0, 1 - _MEAN_LENGTH * spread / (np.linalg.norm(mean) + 1e-30))


def _ridge(counts: Any, features: Array, corrected: Array, targets: Array) -> Array:
    """The table, as ``features`` times a matrix plus a vector for each ``corrected`` token."""
    own, shared = counts[:, corrected].astype(np.float64), (counts @ features).astype(np.float64)
    between = own.T @ shared
    gram = np.block([[(own.T @ own).toarray(), between], [between.T, shared.T @ shared]])
    gram[np.diag_indices_from(gram)] += _RIDGE
    factor = linalg.cho_factor(gram, overwrite_a=True)
    solution = linalg.cho_solve(factor, np.vstack([own.T @ targets, shared.T @ targets])).astype(np.float32)
    table = features @ solution[len(corrected) :]
    table[corrected] += solution[: len(corrected)]
    return table


@dataclass(frozen=True)
class TokenTable:
    tokenizer: Tokenizer
    table: Array
    """Its columns are in falling order of use, so that the first few make a narrower student."""
    embedding: Array
    """The teacher's own input layer."""

    @classmethod
    def fit(cls, teacher: SentenceTransformer, texts: Texts, vectors: Array, cache: Cache) -> Self:
        """``vectors`` are the teacher's for these training texts."""
        tokenizer, targets = teachers_tokenizer(teacher), _targets(vectors)
        embedding = teacher[0].auto_model.get_input_embeddings().weight.detach().cpu().numpy()
        embedding, counts = embedding[: tokenizer.get_vocab_size()], token_counts(tokenizer, texts)
        lone = _lone_tokens(teacher, len(embedding), cache)
        lone = _of_unit_size(lone - lone.mean(axis=0))
        features = np.hstack([_of_unit_size(embedding), lone])
        uses = np.bincount(counts.indices, minlength=len(embedding))
        corrected = np.argsort(-uses, kind="stable")[: min(_CORRECTED_TOKENS, np.count_nonzero(uses))]
        # Only a vector's direction counts, so each round scales every text to the length of its target.
        scales = 1 / np.sqrt(np.maximum(counts.sum(axis=1), 1))
        for done in range(_ROUNDS):
            cache.progress("Fitting the table", done, _ROUNDS)
            scaled = sparse.diags_array(scales.astype(np.float32)) @ counts
            guess = scaled @ lone
            slope = float((guess * targets).sum() / (np.square(guess).sum() + 1e-30))
            table = slope * lone + _ridge(scaled, features, corrected, targets - slope * guess)
            fitted = counts @ table
            lengths = np.linalg.norm(fitted, axis=1)
            scales = np.linalg.norm(targets, axis=1) / np.maximum(lengths, 1e-3 * lengths.mean() + 1e-30)
        cache.progress("Fitting the table", _ROUNDS, _ROUNDS)
        axes = np.linalg.eigh(unit_rows(fitted).T @ unit_rows(fitted))[1][:, ::-1]
        return cls(tokenizer, (table @ axes).astype(np.float32), embedding)

    def model(self, width: int, device: str) -> SentenceTransformer:
        """The student that users get."""
        tokens = StaticEmbedding(Tokenizer.from_str(self.tokenizer.to_str()), self.table[:, :width].copy())
        return SentenceTransformer(modules=[tokens, Normalize()], device=device).eval()


def token_counts(tokenizer: Tokenizer, texts: Texts) -> Any:
    """A sparse matrix of how often each text holds each token."""
    ids = [each.ids for each in tokenizer.encode_batch(list(texts), add_special_tokens=False)]
    columns, starts = np.fromiter(chain.from_iterable(ids), np.int64), np.cumsum([0, *map(len, ids)])
    shape = len(ids), tokenizer.get_vocab_size()
    counts = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape)
    counts.sum_duplicates()
    return counts
