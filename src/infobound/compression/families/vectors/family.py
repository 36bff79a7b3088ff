"""Bytes: the fewest bytes for each embedding."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Family, Proposal, Study
from infobound.compression.families.model import TableModel, UsersModel
from infobound.compression.families.vectors.candidates import LabelCells, Packed, likelihoods, predictions
from infobound.compression.families.vectors.cells import LabelCodec
from infobound.compression.families.vectors.codebooks import Codebooks
from infobound.compression.families.vectors.codec import MAX_WIDTH, Codec
from infobound.compression.families.vectors.index import codec_recalls
from infobound.compression.families.vectors.rows import VectorRows
from infobound.compression.families.vectors.scalar import ScalarCodec
from infobound.compression.families.vectors.search import CodecSearch, chosen_kind
from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError, MissingExtraError
from infobound.data.schema import Schema
from infobound.decoders.calibration import chances
from infobound.decoders.models.linear import Linear
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.metrics.base import Baseline, Decoding
from infobound.metrics.neighbours import ExactSearch, blocks_of
from infobound.metrics.recall import Search
from infobound.selection.ranking import Ranking

_MEDIANS, _SEARCH = "medians.npz", "search.json"


def _in_few_levels(model: TableModel) -> TableModel:
    """A softmax over a number's levels can afford only a few."""
    study = model.study
    levels = int(np.clip(len(study.frame) // 250, 2, 16))
    return replace(model, bins=study.target.quantiser(levels)) if study.target.kind == "numeric" else model


def _restored(arrays: dict[str, Array]) -> Codec:
    kind = ScalarCodec if "bits" in arrays else Codebooks if "sliced" in arrays else LabelCodec
    return kind.from_arrays(arrays)


@dataclass(frozen=True)
class Bytes(Family):
    kind = "bytes"
    options = ("min_recall", "queries", "metric", "k", "codec")
    reads_vectors = True
    output = "replaced"
    train_shares = (0.7, 0.7)
    max_train_rows = 40_000
    max_test_rows = 50_000

    schema: Schema
    codecs: dict[str, Codec]
    classifiers: dict[str, Linear]
    """Of the classes, or of the levels of a number. A `LabelCodec` needs none."""
    medians: Array
    """Of a numeric label in each level; empty for any other."""
    search: Search | None
    """Only if its queries are vectors like the indexed ones, so that new rows can retest it."""

    @classmethod
    def check_table(cls, frame: pd.DataFrame) -> None:
        if frame.shape[1] > MAX_WIDTH:
            raise InputError(f"Vectors may have at most {MAX_WIDTH:,} dimensions, not {frame.shape[1]:,}.")
        for name, dtype in frame.dtypes.items():
            if dtype.kind not in "iufb":
                raise InputError(f"Compressing to bytes needs columns of numbers, and {name!r} is not one.")
        for at in range(0, len(frame), 65536):
            with np.errstate(over="ignore"):
                finite = np.isfinite(frame.iloc[at : at + 65536].to_numpy(np.float32, na_value=np.nan)).all(
                    axis=1
                )
            if not finite.all():
                raise InputError(
                    f"The vector at position {at + finite.argmin()} has a value missing or beyond 3e38."
                )

    @classmethod
    def propose(cls, study: Study) -> Proposal:
        only, schema = chosen_kind(study), Schema.fit(study.frame)
        own = None if study.target.kind == "vector" else _in_few_levels(TableModel.fit(study, trees=False))
        model = _in_few_levels(users) if own and (users := UsersModel.of(study)) else own
        rows = VectorRows(study, schema, model.quantiser if model else None)
        whole = model or Packed(rows, None)
        baseline = model.baseline if model else Baseline(whole, "a decoder of the uncompressed vectors")
        ranking: Ranking[Any] = replace(study, terms=rows.terms).ranking(
            rows.holdout, "bytes a row", baseline
        )
        search = CodecSearch(rows, ranking, only)
        search.run(own, is_baseline=own is model)
        family = cls(schema, search.codecs, {}, rows.medians, rows.search if rows.given is None else None)
        return Proposal(family, ranking, whole, {rows.search.figure: 1.0})

    def keep(self, name: str, encoder: Packed) -> None:
        if encoder.rows.target.kind != "vector" and not isinstance(encoder, LabelCells):
            assert isinstance(encoder.decoder, Linear)
            self.classifiers[name] = encoder.decoder

    def _predictions(self, name: str, codes: Any) -> Array | None:
        codec = self.codecs[name]
        if isinstance(codec, LabelCodec):
            return codec.predictions(codec.cells(codes))
        if name not in self.classifiers:
            return None
        return predictions(self.classifiers[name], codec.decode(codes), self.medians)

    def predict(self, data: Any, name: str) -> Array | None:
        return self._predictions(name, self.encode(data, name))

    def encode(self, data: Any, name: str) -> Array:
        frame = self.schema.match(data)
        self.check_table(frame)
        blocks = blocks_of(max(len(frame), 1), frame.shape[1])
        return np.concatenate([self.codecs[name].encode(frame.iloc[b].to_numpy(np.float64)) for b in blocks])

    def code_names(self, name: str) -> list[str]:
        return [f"byte_{at}" for at in range(self.codecs[name].size)]

    def decode(self, name: str, codes: Any) -> Array:
        return self.codecs[name].decode(codes)

    def classify(self, name: str, codes: Any) -> Array:
        laws = self._predictions(name, codes)
        if laws is None or laws.ndim == 1:
            raise InputError("classify needs a result that was fitted on classes.")
        return laws.argmax(axis=1)

    def variables(self, name: str, codes: Array) -> pd.DataFrame:
        codec = self.codecs[name]
        if isinstance(codec, LabelCodec):
            return super().variables(name, codec.cells(codes))
        return as_frame(codec.decode(codes), "codes")

    def decoding(self, name: str, variables: pd.DataFrame, levels: Array) -> Decoding | None:
        codec = self.codecs[name]
        if isinstance(codec, LabelCodec):
            return Decoding(chances(codec.laws[variables["code"].to_numpy(np.int64)], levels))
        if name not in self.classifiers or self.medians.size:
            return None
        return Decoding(likelihoods(self.classifiers[name], variables.to_numpy(), levels))

    def recalls(self, name: str, indexed: pd.DataFrame, queries: pd.DataFrame) -> Array | None:
        if self.search is None:
            return None
        exact = ExactSearch.among(self.search, self.schema.encode(queries), self.schema.encode(indexed))
        return codec_recalls(self.codecs[name], self.encode(indexed, name), exact)

    def remarks(self, name: str) -> dict[str, str]:
        """A folder keeps the certified codecs alone."""
        return {
            "codebook": f"{self.codecs[name].codebook_bytes / 1000:,.0f} kB" if name in self.codecs else ""
        }

    def to_faiss(self, name: str, codes: Array | None) -> Any:
        from infobound.compression.families.vectors import faiss_index

        return faiss_index.build(self.codecs[name], len(self.schema.names), codes)

    def exports(self, name: str) -> dict[str, bytes]:
        """The empty index, if FAISS is installed and has one for these bytes."""
        with suppress(MissingExtraError, InputError):
            from infobound.compression.families.vectors import faiss_index

            return {"index.faiss": faiss_index.serialised(self.codecs[name], len(self.schema.names))}
        return {}

    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        files = {f"{name}.npz": pack_arrays(self.codecs[name].to_arrays()) for name in names}
        files |= {
            f"classifiers/{name}.npz": pack_arrays(each.to_arrays())
            for name, each in self.classifiers.items()
        }
        files |= {_SEARCH: json.dumps(vars(self.search)).encode()} if self.search else {}
        return files | ({_MEDIANS: pack_arrays({"medians": self.medians})} if self.medians.size else {})

    @classmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self:
        names, stored = list(saved.certificate["details"]), saved.within("classifiers")
        return cls(
            schema,
            {name: _restored(saved.arrays(f"{name}.npz")) for name in names},
            {file.removesuffix(".npz"): Linear.from_arrays(stored.arrays(file)) for file in stored.names},
            saved.arrays(_MEDIANS)["medians"] if _MEDIANS in saved.names else np.empty(0),
            Search(**json.loads(saved.read(_SEARCH))) if _SEARCH in saved.names else None,
        )
