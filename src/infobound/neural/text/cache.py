"""Vectors kept on disk by model and text, so that none is computed twice."""

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from sentence_transformers import SentenceTransformer

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.parallel import Progress
from infobound.files.download import cache_folder
from infobound.neural.runtime import full_precision
from infobound.neural.text.models import Texts, layer_means, model_hash

_BLOCK = 512


@dataclass(frozen=True)
class Cache:
    folder: Path
    progress: Progress

    @classmethod
    def at(cls, folder: str | PathLike[str] | None, progress: Progress) -> Self:
        path = cache_folder() / "text" if folder is None else Path(folder).expanduser()
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)  # vectors give away much of their text
        except OSError as error:
            raise InputError(f"Cannot use {path} as the cache folder: {error.strerror}.") from error
        return cls(path, progress)

    def vectors(self, model: SentenceTransformer, texts: Texts, stage: str) -> Array:
        """What ``model.encode`` gives: (texts, width)."""
        return self.rows("vectors", model, texts, partial(model.encode, show_progress_bar=False), stage)

    def layer_means(self, backbone: SentenceTransformer, texts: Texts, stage: str) -> Array:
        """What `models.layer_means` gives: (3, texts, width)."""

        def compute(new: list[str]) -> Array:
            return layer_means(backbone, new).transpose(0, 1).flatten(1).cpu().numpy()

        return self.rows("layers", backbone, texts, compute, stage).reshape(len(texts), 3, -1).swapaxes(0, 1)

    def rows(
        self,
        kind: str,
        model: SentenceTransformer,
        texts: Texts,
        compute: Callable[[list[str]], Array],
        stage: str,
    ) -> Array:
        """One ``kind`` of the model's output for each text. ``compute`` gets those that are not kept yet."""
        path = self.folder / f"{kind}-{model_hash(model)}.sqlite"
        keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
        try:
            with closing(sqlite3.connect(path, timeout=600)) as store:
                store.execute("CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB PRIMARY KEY, vector BLOB)")
                query = "SELECT vector FROM vectors WHERE text_hash = ?"
                found = {text: row[0] for text, key in keys.items() for row in store.execute(query, (key,))}
                new = sorted((text for text in keys if text not in found), key=len)
                for start in range(0, len(new), _BLOCK):
                    block = new[start : start + _BLOCK]
                    with full_precision(model.device):
                        vectors = compute(block).astype("<f4")
                    if not np.isfinite(vectors).all():
                        raise InputError(f"{stage}: the model gave a missing or infinite value.")
                    found.update(zip(block, (vector.tobytes() for vector in vectors), strict=True))
                    with store:
                        pairs = [(keys[text], found[text]) for text in block]
                        store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", pairs)
                    self.progress(stage, start + len(block), len(new))
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use the cache file {path} ({error}): delete it and run again."
            ) from error
        return np.frombuffer(bytearray().join(found[text] for text in texts), "<f4").reshape(len(texts), -1)
